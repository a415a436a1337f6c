"""The Morphing Attack Potential of ISO/IEC 20059, with MMPMR, from the recognisers' decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

import numpy as np

from smadbench.evaluation.groups import group_names
from smadbench.evaluation.intervals import DRAWS, first_draws, share_interval
from smadbench.evaluation.metrics import Counts, Flags, Floats

FMR = 0.001
ENOUGH_PAIRS = round(3 / FMR)
"""By the rule of three, fewer non-mated pairs cannot bound that false match rate."""


@dataclass(frozen=True)
class Share:
    """A percentage, with its 95% interval."""

    value: float
    interval: tuple[float, float]
    count: int
    out_of: int

    @property
    def text(self) -> str:
        return "{:.1f} [{:.1f}, {:.1f}]".format(self.value, *self.interval)


@dataclass(frozen=True)
class OperatingPoint:
    """A recogniser's threshold. A score equal to it is no match."""

    threshold: float
    scores: str
    """What they are: "cosine distance", "similarity" and so on."""
    is_given: bool = True
    non_mated_pairs: int = 0
    fmr: float | None = None
    fnmr: Share | None = None

    @property
    def unsupported(self) -> bool:
        return not self.is_given and self.non_mated_pairs < ENOUGH_PAIRS


@dataclass(frozen=True)
class Attacks:
    """Each morph's attempts at a gate."""

    accepted: Counts
    """(morphs, recognisers): how many probes match, of the contributor with the fewest that do."""
    attempts: int
    """The fewest probes that any contributor has."""
    recognisers: Mapping[str, OperatingPoint]
    subject: Sequence[str]
    subject2: Sequence[str]
    tool: Sequence[str]
    remarks: Sequence[str] = ()
    """On what failed or was left out."""


@dataclass(frozen=True)
class Potential:
    matrix: list[list[Share]]
    """[r - 1][c - 1]: the morphs that c recognisers or more each match with r probes or more of
    every contributor."""
    mmpmr: dict[str, Share]
    """By recogniser: the morphs that it matches with some probe of every contributor."""
    tools: dict[str, Potential] = field(default_factory=dict)

    @property
    def morphs(self) -> int:
        return self.matrix[0][0].out_of

    def as_json(self) -> dict[str, Any]:
        parts = {"map": "value", "intervals": "interval", "counts": "count"}
        return {
            **{
                k: [[getattr(c, part) for c in row] for row in self.matrix]
                for k, part in parts.items()
            },
            "morphs": self.morphs,
            "mmpmr": {name: vars(share) for name, share in self.mmpmr.items()},
            "tools": {name: own.as_json() for name, own in self.tools.items()},
        }


def fewest_matches(morph: Counts, contributor: Counts, is_match: Flags) -> Counts:
    """Each morph's entry in `Attacks.accepted`, from its comparisons. Both count from 0."""
    width = int(contributor.max()) + 1
    cells, size = morph * width + contributor, (int(morph.max()) + 1) * width
    matches = np.where(
        np.bincount(cells, minlength=size), np.bincount(cells, is_match, size), np.inf
    )
    return np.asarray(matches.reshape(-1, width).min(axis=1), dtype=np.int64)


def potential_of(attacks: Attacks, draws: int = DRAWS) -> Potential:
    """For all the morphs, and for each tool's."""
    accepted, names = attacks.accepted, list(attacks.recognisers)
    fooled = (accepted[:, None] > np.arange(attacks.attempts)[:, None]).sum(axis=2)
    cells = (fooled[..., None] > np.arange(len(names))).reshape(len(accepted), -1)
    flags, tool = np.hstack([cells, accepted > 0]), np.array(attacks.tool)
    tools = group_names("tool", attacks.tool)
    parts = [np.ones(len(tool), bool), *(tool == name for name in tools)]

    def of_part(found: list[Share]) -> Potential:
        *matrix, last = map(list, batched(found, len(names), strict=True))
        return Potential(matrix, dict(zip(names, last, strict=True)))

    whole, *rest = map(of_part, shares(flags, parts, attacks.subject, attacks.subject2, draws))
    whole.tools.update(zip(tools, rest, strict=True))
    return whole


def shares(
    flags: Flags,
    parts: Sequence[Flags],
    subject: Sequence[str],
    subject2: Sequence[str],
    draws: int,
) -> list[list[Share]]:
    """For each part of the rows, the share that has each column's flag.

    Intervals are from a bootstrap over subjects, and no narrower than Wilson's.
    """
    counted = [np.column_stack([flags[part], np.ones(part.sum())]).astype("f4") for part in parts]
    totals: list[list[Floats]] = [[] for _ in parts]
    for weights in first_draws(subject, subject2, draws):
        for own, part, columns in zip(totals, parts, counted, strict=True):
            own.append(weights[part].astype("f4").T @ columns)

    def share(count: int, size: int, drawn: Floats) -> Share:
        ends, value = share_interval(count, size, drawn), 100 * count / size
        return Share(value, (min(*ends, value), max(*ends, value)), count, size)

    found = []
    for own, part in zip(totals, parts, strict=True):
        with np.errstate(invalid="ignore"):
            drawn = 100 * (summed := np.vstack(own).astype(float))[:, :-1] / summed[:, -1:]
        counts, size = flags[part].sum(axis=0).tolist(), int(part.sum())
        found.append(
            [share(count, size, column) for count, column in zip(counts, drawn.T, strict=True)]
        )
    return found


def threshold_at_fmr(non_mated: Floats) -> float:
    """The largest distance below which at most that share of the non-mated pairs lie."""
    allowed = int(len(non_mated) * FMR + 1e-9)
    return float(np.partition(non_mated, allowed)[allowed])

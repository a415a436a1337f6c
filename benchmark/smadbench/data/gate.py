"""A set's morphs at a gate: compared with their contributors' probes by face recognisers."""

from collections.abc import Mapping
from zlib import crc32

import numpy as np
import pandas as pd

from smadbench.api import Recogniser
from smadbench.data.dataset import Dataset
from smadbench.data.embeddings import EmbeddingView
from smadbench.data.probes import (
    HOW_TO_ADD,
    Chosen,
    ProbePool,
    images_with_pool,
    unchecked_remarks,
)
from smadbench.data.views import AlignedView
from smadbench.errors import UserError
from smadbench.evaluation.attack_potential import (
    Attacks,
    OperatingPoint,
    fewest_matches,
    shares,
    threshold_at_fmr,
)
from smadbench.evaluation.intervals import DRAWS
from smadbench.evaluation.metrics import Counts, Floats
from smadbench.imaging.embedding import Embeddings, all_distances, distances
from smadbench.protocol import Align

_MOST_NON_MATED = 2000
"""Bona fide images, and as many probes."""
_CHUNK = 512


def at_the_gate(
    dataset: Dataset, recognisers: Mapping[str, Recogniser], given: Mapping[str, float], probes: int
) -> tuple[Attacks, pd.DataFrame]:
    """The attacks, with up to `probes` of each contributor, and their morphs.

    A threshold that is not `given` is the set's own.
    """
    images, pool = images_with_pool(dataset)
    align = Align().model_copy(update={"max_failures": 1})
    morphs, chosen = _with_both_probes(images, pool, probes)  # A set with none is refused at once.
    if (known := pool.with_copies_known(align, align_first=True)) is not pool:
        morphs, chosen = _with_both_probes(images, pool := known, probes)
    photographs, bona_fide = pool.photographs, _BonaFidePairs(pool, probes)
    needed = np.unique(np.concatenate([chosen.probes, *bona_fide.rows]))
    shown = pd.concat([morphs, photographs.iloc[needed]], ignore_index=True)
    aligned, remarks = AlignedView(align).prepare([shown]), []
    accepted, points = [], {}
    for name, recogniser in recognisers.items():
        vectors = EmbeddingView(aligned, recogniser).prepare([shown]).embeddings(shown)
        own = np.full((len(photographs), vectors.shape[1]), np.nan, np.float32)
        own[needed] = vectors[len(morphs) :]
        points[name] = point = bona_fide.operating_point(
            name, own, recogniser.metric, given.get(name)
        )
        apart = _distances(vectors, chosen.rows, own, chosen.probes, recogniser.metric)
        accepted.append(fewest_matches(chosen.rows, chosen.sides, apart < point.threshold))
        if (failed := np.isnan(vectors[:, 0])).any():
            remarks.append(
                f"{name} has no embedding of {failed[: len(morphs)].sum():,} morphs and "
                f"{failed[len(morphs) :].sum():,} other photographs. They count as no match"
            )
    if lacking := int(images["is_morph"].sum()) - len(morphs):
        remarks.append(f"{lacking:,} morphs lack a probe of a contributor, and are left out")
    counts = np.bincount(2 * chosen.rows + chosen.sides)
    if counts.min() < counts.max():
        remarks.append(
            f"Contributors have {counts.min()} to {counts.max()} probes. All are tried, and r goes "
            "up to the fewest"
        )
    subject, subject2, tool = (morphs[name].tolist() for name in ("subject", "subject2", "tool"))
    remarks += unchecked_remarks(dataset.name, chosen.unchecked)
    return Attacks(
        np.array(accepted).T, int(counts.min()), points, subject, subject2, tool, remarks
    ), morphs


def _with_both_probes(
    images: pd.DataFrame, pool: ProbePool, count: int
) -> tuple[pd.DataFrame, Chosen]:
    """The morphs that have a probe of both contributors, in an order that follows from content."""
    morphs = images[images["is_morph"]].sort_values(["content_key", "tool"])
    chosen = pool.choose(morphs, count)
    whole = np.intersect1d(chosen.rows[chosen.sides == 0], chosen.rows[chosen.sides == 1])
    if not len(whole):
        name = images["dataset"].iloc[0]
        raise UserError(f"{name} has no morph with a probe of both its contributors. {HOW_TO_ADD}")
    if len(whole) < len(morphs):
        chosen = pool.choose(morphs := morphs.iloc[whole], count)
    return morphs, chosen


class _BonaFidePairs:
    """Bona fide images against probes: of their own subject (mated), and of all the others."""

    def __init__(self, pool: ProbePool, count: int) -> None:
        table = pool.photographs
        self._subject = table["subject"].to_numpy()
        order = np.argsort([crc32(key.encode()) for key in table["content_key"]], kind="stable")
        order = order[~table["photograph_key"].iloc[order].duplicated().to_numpy()]
        references, probes = (
            order[~table["is_probe"].to_numpy()[order]],
            order[pool.can_be_probe[order]],
        )
        mated = pool.choose(table.iloc[references], count)
        pairs = np.column_stack([references[mated.rows], mated.probes])
        # Where bona fide images are the probes, two of them make one pair, whichever comes first.
        self._mated = pairs[np.sort(np.unique(np.sort(pairs), axis=0, return_index=True)[1])].T
        self._one, self._other = references[:_MOST_NON_MATED], probes[:_MOST_NON_MATED]
        people = pd.factorize(self._subject)[0]
        self._non_mated = people[self._one, None] != people[self._other]
        if not table["is_probe"].any():
            self._non_mated &= self._one[:, None] < self._other
        self.rows = (*self._mated, self._one, self._other)

    def operating_point(
        self, name: str, vectors: Embeddings, metric: str, given: float | None
    ) -> OperatingPoint:
        apart = all_distances(vectors[self._one], vectors[self._other], metric)[self._non_mated]
        apart = apart[~np.isnan(apart)]
        if given is None and not len(apart):
            raise UserError(
                f"There are no bona fide images of two people to set {name}'s threshold from. "
                f"Give it with --threshold {name}=NUMBER."
            )
        threshold = threshold_at_fmr(apart) if given is None else given
        fmr, fnmr = 100 * float(np.mean(apart < threshold)) if len(apart) else None, None
        if self._mated.size:
            references, probes = self._mated
            missed = ~(_distances(vectors, references, vectors, probes, metric) < threshold)
            people, everyone = self._subject[references].tolist(), np.ones(len(missed), bool)
            ((fnmr,),) = shares(missed[:, None], [everyone], people, [""] * len(people), DRAWS)
        return OperatingPoint(
            threshold, f"{metric} distance", given is not None, len(apart), fmr, fnmr
        )


def _distances(one: Embeddings, rows: Counts, other: Embeddings, to: Counts, metric: str) -> Floats:
    chunks = (slice(at, at + _CHUNK) for at in range(0, len(rows), _CHUNK))
    return np.concatenate([distances(one[rows[part]], other[to[part]], metric) for part in chunks])

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, Field

from smadbench.api import Detector, LabelledImages, Run, Scorer, score_crops
from smadbench.detectors._saved import rebuilt
from smadbench.errors import UserError
from smadbench.protocol.document import key_name
from smadbench.protocol.model import Distinct, Listed
from smadbench.storage import read_record, write_record

_RECORD = "fusion.json"
_PENALTY = 1.0


class Part(NamedTuple):
    """A member's finished job."""

    description: dict[str, Any]
    source: str
    folder: Path
    seen_conditions: tuple[str, ...]


class Fusion(Detector):
    """A weighted sum of other detectors' scores, calibrated on the validation images."""

    members: Annotated[
        tuple[Annotated[str, AfterValidator(key_name)], ...], Listed, Distinct, Field(min_length=2)
    ]
    # The harness fills in the rest.
    identity: str = ""
    """Of the members' code, settings and starting weights."""
    parts: Annotated[tuple[Part, ...], Field(exclude=True)] = ()
    sources: Annotated[tuple[str, ...], Field(exclude=True)] = ()
    """Each FILE.py:CLASS that a saved member may be imported from."""

    def seen_conditions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.seen_conditions))

    def fit(self, train: LabelledImages, run: Run) -> None:
        """The harness gives it the validation images, as the members know their training ones."""
        if not self.parts:
            raise UserError("A fusion is fitted only in a protocol that has its members.")
        for number, part in enumerate(self.parts):
            shutil.copytree(part.folder / "model", run.directory / str(number), dirs_exist_ok=True)
        members = [part.description for part in self.parts]
        scorers = self._scorers(members, run.directory, run.device)
        scores = np.column_stack([score_crops(scorer, train.crops) for scorer in scorers])
        weights, bias = calibrate(scores, train.is_morph)
        for name, weight in zip(self.members, weights, strict=True):
            run.attach(f"weight_{Path(name).name}", weight)
        record = {"members": members, "weights": weights, "bias": bias}
        write_record(run.directory / _RECORD, record)

    def load(self, directory: Path, device: str) -> Scorer:
        record = read_fusion(directory)
        scorers = self._scorers(record["members"], directory, device)
        return lambda crops: combined(record, [scorer(crops) for scorer in scorers])

    def _scorers(self, members: list[dict[str, Any]], directory: Path, device: str) -> list[Scorer]:
        named = {Path(source).name: source for source in self.sources}
        sources = [part.source for part in self.parts]
        return [
            rebuilt(member, sources[at] if sources else named.get(member["use"])).load(
                directory / str(at), device
            )
            for at, member in enumerate(members)
        ]


def read_fusion(directory: Path) -> dict[str, Any]:
    return read_record(directory / _RECORD)


def combined(record: dict[str, Any], scores: Sequence[ArrayLike]) -> NDArray[np.float64]:
    """A saved fusion's scores, from each member's. Any failure fails it."""
    parts = [
        w * np.ravel(own).astype(float) for w, own in zip(record["weights"], scores, strict=True)
    ]
    return np.asarray(np.sum(parts, axis=0) + record["bias"])


def calibrate(
    scores: NDArray[np.float64], is_morph: NDArray[np.bool_]
) -> tuple[list[float], float]:
    """Logistic regression on (n, members), with the classes weighing the same.

    No weight is negative, so a small validation set cannot turn a member upside down. The penalty
    keeps them finite when the classes are separable.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    spread[np.ptp(scores, axis=0) == 0] = np.inf
    signs = np.where(is_morph, 1.0, -1.0)
    rows = signs[:, None] * np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    counts = np.where(is_morph, is_morph.sum(), (~is_morph).sum())
    shares, penalty = counts.min() / counts, np.append(np.full(len(centre), _PENALTY), 0)

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        margins = rows @ values
        total = shares @ np.logaddexp(0, -margins) + penalty @ values**2 / 2
        return total, penalty * values - (shares * expit(-margins)) @ rows

    bounds = [*[(0, None)] * len(centre), (None, None)]
    found = minimize(loss, np.zeros(len(penalty)), jac=True, bounds=bounds).x
    weights = found[:-1] / spread
    return weights.tolist(), float(found[-1] - weights @ centre)

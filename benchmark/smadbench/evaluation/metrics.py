"""Error rates from scores, as docs/metrics.md defines them. All values are percentages."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Counts = NDArray[np.signedinteger]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

METRIC_DEFINITIONS = 1
"""Raise this with any change to a metric or its interval. Jobs and boards then start anew."""

# Each point allows one error in N.
BPCER_POINTS = {"bpcer5": 5, "bpcer10": 10, "bpcer20": 20, "bpcer100": 100}
MACER_POINTS = {"macer_at_bpcer_1pct": 100, "macer_at_bpcer_10pct": 10, "macer_at_bpcer_20pct": 5}

HEADLINE = ("d_eer", *BPCER_POINTS)

LABELS = {
    "d_eer": "D-EER",
    **{key: f"BPCER{n} (MACER ≤ {100 // n}%)" for key, n in BPCER_POINTS.items()},
    **{key: f"MACER (BPCER ≤ {100 // n}%)" for key, n in MACER_POINTS.items()},
    "auc": "AUC",
}


@dataclass(frozen=True)
class Curve:
    """Operating points by rising threshold, from "all are morphs" to "none is".

    Errors are kept as whole counts, so that "at most one in N" is decided exactly. They may have
    a second axis of bootstrap draws, and each point and metric is then an array over those.
    """

    missed: Counts
    """Morphs below the threshold."""
    passed: Counts
    """Bona fide images below the threshold."""

    @property
    def macer(self) -> Floats:
        return np.asarray(100 * self.missed / self.missed[-1])

    @property
    def bpcer(self) -> Floats:
        return np.asarray(100 * (self.passed[-1] - self.passed) / self.passed[-1])

    def bpcer_within(self, macers: ArrayLike) -> Floats:
        """The lowest BPCER with MACER at most each of these percentages."""
        last = self.macer.searchsorted(np.add(macers, 1e-9), "right") - 1
        return np.asarray(self.bpcer[last])

    def last_within_macer(self, one_in: int) -> Any:
        allowed = self.missed[-1] // one_in
        return self._last(lambda at: self.missed[at, *self._draws] <= allowed)

    def first_within_bpcer(self, one_in: int) -> Any:
        needed = self.passed[-1] - self.passed[-1] // one_in
        return self._last(lambda at: self.passed[at, *self._draws] < needed) + 1

    def crossing(self) -> tuple[Any, Any]:
        """The last point with MACER below BPCER, and how far towards the next they meet."""
        (morphs, bonafide), draws = self._sizes, self._draws

        def lead(at: Any) -> Any:
            return (
                self.missed[at, *draws] * bonafide + (self.passed[at, *draws] - bonafide) * morphs
            )

        at = self._last(lambda at: lead(at) < 0)
        return at, lead(at) / (lead(at) - lead(at + 1))

    def metric(self, key: str) -> Any:
        missed, passed, draws = self.missed, self.passed, self._draws
        morphs, bonafide = self._sizes
        if key in BPCER_POINTS:
            at = self.last_within_macer(BPCER_POINTS[key])
            rate = (bonafide - passed[at, *draws]) / bonafide
        elif key in MACER_POINTS:
            rate = missed[self.first_within_bpcer(MACER_POINTS[key]), *draws] / morphs
        elif key == "d_eer":
            at, part = self.crossing()
            before, after = missed[at, *draws], missed[at + 1, *draws]
            rate = (before + part * (after - before)) / morphs
        elif key == "auc":
            widths, heights = missed[1:] - missed[:-1], passed[1:] + passed[:-1]
            twice_area = np.einsum("p...,p...->...", widths, heights, dtype=np.int64)
            rate = twice_area / (2 * morphs * bonafide)
        else:
            raise KeyError(key)
        return 100 * rate

    @property
    def _sizes(self) -> tuple[Counts, Counts]:
        return self.missed[-1].astype(np.int64), self.passed[-1].astype(np.int64)

    @cached_property
    def _draws(self) -> tuple[Counts, ...]:
        """With a point for each draw, `counts[points, *draws]` is each draw's count there."""
        return tuple(np.arange(size) for size in self.missed.shape[1:])

    def _last(self, holds: Callable[[Any], Any]) -> Any:
        """The last point at which something holds that does so from the first, by bisection."""
        points = len(self.missed)
        if not self._draws:
            return bisect_left(range(points), True, key=lambda at: not holds(at)) - 1
        last = np.zeros_like(self._draws[0])
        for bit in reversed(range(points.bit_length())):
            further = np.minimum(last + 2**bit, points - 1)
            last = np.where(holds(further), further, last)
        return last


def as_morph_if_failed(scores: ArrayLike) -> Floats:
    """Gives every failure to process (NaN) the highest possible score."""
    values = np.asarray(scores, dtype=np.float64)
    return np.where(np.isnan(values), np.inf, values)


def _by_class(scores: ArrayLike, is_morph: ArrayLike) -> tuple[Floats, Floats]:
    """The morphs' scores and the bona fide ones, each in rising order."""
    values, flags = as_morph_if_failed(scores), np.asarray(is_morph, dtype=bool)
    if flags.all() or not flags.any():
        raise ValueError("Error rates need both bona fide images and morphs.")
    morphs, bonafide = values.compress(flags), values.compress(~flags)
    morphs.sort()
    bonafide.sort()
    return morphs, bonafide


def _steps(scores: ArrayLike, is_morph: ArrayLike) -> Curve:
    """The points just below and just above each score of the smaller class. Some may repeat."""
    morphs, bonafide = _by_class(scores, is_morph)
    few, many = sorted((morphs, bonafide), key=len)
    edges = np.flatnonzero(np.concatenate([[True], few[1:] != few[:-1], [True]]))
    distinct = few[edges[:-1]]
    below = many.searchsorted(distinct)
    tied = np.flatnonzero(many.take(below, mode="clip") == distinct)
    of_few, of_many = edges.repeat(2), np.empty(2 * len(edges), dtype=np.int64)
    of_many[0], of_many[1:-1:2], of_many[2::2], of_many[-1] = 0, below, below, len(many)
    of_many[2 * tied + 2] = many.searchsorted(distinct[tied], "right")
    return Curve(of_few, of_many) if few is morphs else Curve(of_many, of_few)


def det_curve(scores: ArrayLike, is_morph: ArrayLike) -> Curve:
    """The operating points at which the curve turns."""
    steps = _steps(scores, is_morph)
    new = np.diff(steps.missed + steps.passed, prepend=-1) > 0
    missed, passed = steps.missed[new], steps.passed[new]
    turns = np.ones(len(missed), dtype=bool)
    turns[1:-1] = (missed[2:] != missed[:-2]) & (passed[2:] != passed[:-2])
    return Curve(missed[turns], passed[turns])


def compute_metrics(scores: ArrayLike, is_morph: ArrayLike) -> dict[str, float]:
    """D-EER, BPCER5/10/20/100, MACER at three BPCERs, and AUC. NaN scores count as morphs."""
    curve = _steps(scores, is_morph)
    return {key: float(curve.metric(key)) for key in LABELS}


def unsupported(bonafide: int, morphs: int) -> list[str]:
    """The operating points at which a sample this small could not show even one error."""
    return [key for key, n in BPCER_POINTS.items() if morphs < n] + [
        key for key, n in MACER_POINTS.items() if bonafide < n
    ]


def fix_thresholds(scores: ArrayLike, is_morph: ArrayLike) -> dict[str, float]:
    """Thresholds for later use, each midway between two neighbouring scores."""
    classes = _by_class(scores, is_morph)
    distinct = np.union1d(*classes)
    curve = Curve(*(np.append(own.searchsorted(distinct), len(own)) for own in classes))
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    cuts = np.concatenate([distinct[:1], middles, np.nextafter(distinct[-1:], np.inf)])
    at, part = curve.crossing()
    points = {
        "d_eer": at + (part > 0.5),
        "bpcer10": curve.last_within_macer(10),
        "bpcer20": curve.last_within_macer(20),
    }
    return {key: float(cuts[point]) for key, point in points.items()}


def errors_at(threshold: float, scores: ArrayLike, is_morph: ArrayLike) -> dict[str, float]:
    """MACER and BPCER when scores at or above `threshold` are called morphs."""
    called, flags = as_morph_if_failed(scores) >= threshold, np.asarray(is_morph, dtype=bool)
    return {
        "macer": 100 * float(np.mean(~called[flags])),
        "bpcer": 100 * float(np.mean(called[~flags])),
    }


def balanced_loss(scores: Floats, is_morph: Flags) -> float:
    """Cross-entropy of scores read as log-odds, with both classes weighing the same."""
    losses = np.logaddexp(0, np.where(is_morph, -scores, scores))
    return float(losses[is_morph].mean() + losses[~is_morph].mean()) / 2

"""Error rates from scores, as docs/metrics.md defines them. All values are percentages."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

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

    Errors are kept as whole counts, so that "at most one in N" is decided exactly.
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
        return self.bpcer[self.macer.searchsorted(np.add(macers, 1e-9), "right") - 1]

    def last_within_macer(self, one_in: int) -> int:
        return int(self.missed.searchsorted(self.missed[-1] // one_in, "right")) - 1

    def first_within_bpcer(self, one_in: int) -> int:
        return int(self.passed.searchsorted(self.passed[-1] - self.passed[-1] // one_in))

    def crossing(self) -> tuple[int, float]:
        """The last point with MACER below BPCER, and how far towards the next they meet."""
        morphs, bonafide = float(self.missed[-1]), float(self.passed[-1])
        gap = self.missed * bonafide + self.passed * morphs
        at = int(gap.searchsorted(morphs * bonafide)) - 1
        return at, float((morphs * bonafide - gap[at]) / (gap[at + 1] - gap[at]))

    def metrics(self) -> dict[str, float]:
        missed, passed = self.missed, self.passed
        morphs, bonafide = int(missed[-1]), int(passed[-1])
        at, part = self.crossing()
        rates = {"d_eer": (missed[at] + part * (missed[at + 1] - missed[at])) / morphs}
        for key, one_in in BPCER_POINTS.items():
            rates[key] = (bonafide - passed[self.last_within_macer(one_in)]) / bonafide
        for key, one_in in MACER_POINTS.items():
            rates[key] = missed[self.first_within_bpcer(one_in)] / morphs
        twice_area = np.dot(missed[1:] - missed[:-1], passed[1:] + passed[:-1])
        rates["auc"] = twice_area / (2 * morphs * bonafide)
        return {key: 100 * float(rate) for key, rate in rates.items()}

    def corners(self) -> Flags:
        """The points that remain when those inside a level or upright stretch are dropped."""
        keep = np.ones(len(self.missed), dtype=bool)
        keep[1:-1] = (self.missed[2:] != self.missed[:-2]) & (self.passed[2:] != self.passed[:-2])
        return keep


def as_morph_if_failed(scores: ArrayLike) -> Floats:
    """Gives every failure to process (NaN) the highest possible score."""
    values = np.asarray(scores, dtype=np.float64)
    return np.where(np.isnan(values), np.inf, values)


def operating_points(scores: ArrayLike, is_morph: ArrayLike) -> tuple[Curve, Floats]:
    """Every operating point, and the distinct scores: point i has its threshold at score i."""
    values, flags = as_morph_if_failed(scores), np.asarray(is_morph, dtype=bool)
    if flags.all() or not flags.any():
        raise ValueError("Error rates need both bona fide images and morphs.")
    both = np.concatenate([np.sort(values[flags]), np.sort(values[~flags])])
    order = both.argsort(kind="stable")  # Merges the two sorted runs in linear time.
    rising = both[order]
    below = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1], [True]]))
    missed = np.concatenate([[0], np.cumsum(order < flags.sum())])[below]
    return Curve(missed, below - missed), rising[below[:-1]]


def det_curve(scores: ArrayLike, is_morph: ArrayLike) -> Curve:
    """The operating points at which the curve turns."""
    curve, _ = operating_points(scores, is_morph)
    keep = curve.corners()
    return Curve(curve.missed[keep], curve.passed[keep])


def compute_metrics(scores: ArrayLike, is_morph: ArrayLike) -> dict[str, float]:
    """D-EER, BPCER5/10/20/100, MACER at three BPCERs, and AUC. NaN scores count as morphs."""
    return det_curve(scores, is_morph).metrics()


def unsupported(bonafide: int, morphs: int) -> list[str]:
    """The operating points at which a sample this small could not show even one error."""
    return [key for key, n in BPCER_POINTS.items() if morphs < n] + [
        key for key, n in MACER_POINTS.items() if bonafide < n
    ]


def fix_thresholds(scores: ArrayLike, is_morph: ArrayLike) -> dict[str, float]:
    """Thresholds for later use, each midway between two neighbouring scores."""
    curve, distinct = operating_points(scores, is_morph)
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

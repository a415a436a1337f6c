"""95% intervals from a bootstrap over subjects."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from smadbench.evaluation.metrics import (
    BPCER_POINTS,
    LABELS,
    MACER_POINTS,
    Counts,
    Curve,
    Flags,
    Floats,
    as_morph_if_failed,
    det_curve,
)

DRAWS = 1000
_Z = 1.959964
_KEPT_WEIGHTS = 50_000_000


def weighted_metrics(
    scores: Floats, is_morph: Flags, rows: Counts
) -> Callable[[Counts], list[float]]:
    """A function from every image's weight to the metrics of `rows`: NaN if a class is empty."""
    values, flags = as_morph_if_failed(scores[rows]), is_morph[rows]
    curve, order = det_curve(values, flags), values.argsort(kind="stable")
    classes = [
        (rows[order[members[order]]], below, np.zeros(members.sum() + 1, dtype=np.int64))
        for members, below in ((flags, curve.missed), (~flags, curve.passed))
    ]

    def metrics(weights: Counts) -> list[float]:
        counts = []
        for images, below, running in classes:
            weights.take(images).cumsum(out=running[1:])
            counts.append(running.take(below))
        if counts[0][-1] and counts[1][-1]:
            return list(Curve(*counts).metrics().values())
        return [np.nan] * len(LABELS)

    return metrics


def middle_95(samples: ArrayLike) -> tuple[float, float]:
    """Draws that left a class empty do not count. With no others, nothing is ruled out."""
    values = np.asarray(samples)
    if np.isnan(values).all():
        return -100, 100
    low, high = np.nanpercentile(values, [2.5, 97.5]).tolist()
    return low, high


def bounds(
    metrics: Mapping[str, float], samples: Mapping[str, list[float]], bonafide: int, morphs: int
) -> dict[str, tuple[float, float]]:
    """The middle 95% of each metric's samples.

    The bootstrap cannot see errors that the sample happens to lack, so no interval is narrower
    than Wilson's for independent images.
    """
    sizes = dict.fromkeys(BPCER_POINTS, bonafide) | dict.fromkeys(MACER_POINTS, morphs)
    both = 4 / (1 / morphs + 1 / bonafide)
    result = {}
    for key, values in samples.items():
        low, high = middle_95(values)
        floor, ceiling = wilson(metrics[key] / 100, sizes.get(key, both))
        result[key] = (max(min(low, floor, metrics[key]), 0), max(high, ceiling, metrics[key]))
    return result


def share_interval(count: float, size: int, drawn: Floats) -> tuple[float, float]:
    """The middle 95% of a percentage's draws, and no narrower than Wilson's interval."""
    ends = [*wilson(count / size, size), *(middle_95(drawn) if np.isfinite(drawn).any() else ())]
    return min(ends), max(ends)


def subject_draws(subject: Sequence[str], subject2: Sequence[str]) -> Iterator[Counts]:
    """Each image's weight in one seeded bootstrap draw after another, without end.

    A morph weighs the product of its contributors' draws. An image with no id is its own subject.
    """
    numbers: dict[str | int, int] = {}
    pairs = list(zip(subject, subject2, strict=True))
    ones = [numbers.setdefault(a or b or row, len(numbers)) for row, (a, b) in enumerate(pairs)]
    others = [numbers.setdefault(b, len(numbers)) if a and b and a != b else -1 for a, b in pairs]
    first, second, people = np.array(ones), np.array(others), len(numbers)
    random = np.random.default_rng(0)
    while True:
        drawn = np.bincount(random.integers(people, size=people), minlength=people + 1)
        drawn[-1] = 1  # For images with no second contributor.
        yield drawn.take(first) * drawn.take(second)


def first_draws(subject: Sequence[str], subject2: Sequence[str], draws: int) -> Iterable[Counts]:
    """All the runs on one test set use the same draws, so they are kept if they fit in memory."""
    if len(subject) * draws > _KEPT_WEIGHTS:
        return islice(subject_draws(subject, subject2), draws)
    return _kept_draws(tuple(subject), tuple(subject2), draws)


@lru_cache(maxsize=2)
def _kept_draws(subject: tuple[str, ...], subject2: tuple[str, ...], draws: int) -> list[Counts]:
    return [weights.astype(np.int16) for weights in islice(subject_draws(subject, subject2), draws)]


def wilson(rate: float, size: float) -> tuple[float, float]:
    """The 95% interval, in percent, of a share of `size` independent trials."""
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * (rate * (1 - rate) / size + _Z**2 / (4 * size**2)) ** 0.5 / (1 + _Z**2 / size)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)

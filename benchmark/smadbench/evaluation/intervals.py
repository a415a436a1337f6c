"""95% intervals from a bootstrap over subjects."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smadbench.evaluation.metrics import (
    BPCER_POINTS,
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
_BATCH_WEIGHTS, _LEAST_BATCH = 4_000_000, 32
_BLOCK = 32

Weights = NDArray[np.int16]
"""Each image's weight in each of a batch of draws, as (images, draws)."""


def weighted_metrics(
    scores: Floats, is_morph: Flags, rows: Counts, keys: Sequence[str]
) -> Callable[[Weights], Floats]:
    """A function to those metrics of `rows`, as (draws, keys). NaN if a class is empty."""
    values, flags = as_morph_if_failed(scores[rows]), is_morph[rows]
    curve, order = det_curve(values, flags), values.argsort()
    morphs, bonafide = rows[order[flags[order]]], rows[order[~flags[order]]]

    def metrics(weights: Weights) -> Floats:
        missed = _sums_of_first(curve.missed, morphs, weights)
        passed = _sums_of_first(curve.passed, bonafide, weights)
        with np.errstate(invalid="ignore"):
            drawn = np.column_stack([*map(Curve(missed, passed).metric, keys)])
        drawn[(missed[-1] == 0) | (passed[-1] == 0)] = np.nan
        return drawn

    return metrics


def _sums_of_first(counts: Counts, images: Counts, weights: Weights) -> Counts:
    """For each count, the total weight in each draw of that many of the first images.

    NumPy's cumsum adds one number at a time. Summing within blocks, all blocks at once, is ten
    times as fast. To overflow a block's 16 bits, a draw would need one subject 32 times.
    """
    blocks = np.resize(np.append(0, images), (len(images) // _BLOCK + 1, _BLOCK))
    within = weights.take(blocks.T, axis=0)
    within[0, 0] = 0
    for earlier, later in pairwise(within):
        later += earlier
    before = within[-1].cumsum(axis=0, dtype=np.int32) - within[-1]
    block, place = np.divmod(counts, _BLOCK)
    sums: Counts = before.take(block, axis=0)
    sums += within[place, block]
    return sums


def middle_95(samples: ArrayLike) -> tuple[float, float]:
    """Draws that left a class empty do not count. With no others, nothing is ruled out."""
    values = np.asarray(samples)
    if not len(values := values[~np.isnan(values)]):
        return -100, 100
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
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


def subject_draws(subject: Sequence[str], subject2: Sequence[str], draws: int) -> Iterator[Weights]:
    """Seeded bootstrap draws, in batches of bounded size.

    A morph weighs the product of its contributors' draws. An image with no id is its own subject.
    """
    numbers: dict[str | int, int] = {}
    pairs = list(zip(subject, subject2, strict=True))
    ones = [numbers.setdefault(a or b or row, len(numbers)) for row, (a, b) in enumerate(pairs)]
    others = [numbers.setdefault(b, len(numbers)) if a and b and a != b else -1 for a, b in pairs]
    first, second, people = np.array(ones), np.array(others), len(numbers)
    random, size = np.random.default_rng(0), max(_BATCH_WEIGHTS // len(pairs), _LEAST_BATCH)
    for start in range(0, draws, size):
        # The last count stays 1, for images with no second contributor.
        drawn = np.ones((min(size, draws - start), people + 1), np.int16)
        for counts in drawn:
            counts[:-1] = np.bincount(random.integers(people, size=people), minlength=people)
        drawn = drawn.T.copy()
        yield drawn.take(first, axis=0) * drawn.take(second, axis=0)


def first_draws(subject: Sequence[str], subject2: Sequence[str], draws: int) -> Iterable[Weights]:
    """All the runs on one test set use the same draws, so they are kept if they fit in memory."""
    if len(subject) * draws > _KEPT_WEIGHTS:
        return subject_draws(subject, subject2, draws)
    return _kept_draws(tuple(subject), tuple(subject2), draws)


@lru_cache(maxsize=2)
def _kept_draws(subject: tuple[str, ...], subject2: tuple[str, ...], draws: int) -> list[Weights]:
    return list(subject_draws(subject, subject2, draws))


def wilson(rate: float, size: float) -> tuple[float, float]:
    """The 95% interval, in percent, of a share of `size` independent trials."""
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * (rate * (1 - rate) / size + _Z**2 / (4 * size**2)) ** 0.5 / (1 + _Z**2 / size)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)

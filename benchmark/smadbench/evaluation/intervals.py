"""95% intervals from a bootstrap over subjects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from smadbench.evaluation.metrics import (
    BPCER_POINTS,
    LABELS,
    MACER_POINTS,
    Counts,
    Curve,
    Flags,
    Floats,
    as_morph_if_failed,
    compute_metrics,
    det_curve,
)

DRAWS = 1000
_Z = 1.959964


def intervals(
    scores: Floats,
    is_morph: Flags,
    subject: Sequence[str],
    subject2: Sequence[str],
    draws: int = DRAWS,
) -> dict[str, tuple[float, float]]:
    """The interval of each metric."""
    samples = resampled(scores, is_morph, subject_draws(subject, subject2), draws)
    morphs = int(is_morph.sum())
    return bounds(compute_metrics(scores, is_morph), samples, len(scores) - morphs, morphs)


def resampled(
    scores: Floats, is_morph: Flags, weightings: Iterable[Counts], draws: int = DRAWS
) -> dict[str, Floats]:
    """Each metric in each of the first `draws` weightings that leave both classes."""
    values = as_morph_if_failed(scores)
    curve = det_curve(values, is_morph)
    order = values.argsort(kind="stable")
    classes = [
        (images, below, np.zeros(len(images) + 1, dtype=np.int64))
        for images, below in (
            (order[is_morph[order]], curve.missed),
            (order[~is_morph[order]], curve.passed),
        )
    ]
    samples: list[list[float]] = []
    for weights in weightings:
        counts = []
        for images, below, running in classes:
            weights.take(images).cumsum(out=running[1:])
            counts.append(running.take(below))
        if counts[0][-1] and counts[1][-1]:
            samples.append(list(Curve(*counts).metrics().values()))
        if len(samples) == draws:
            break
    return dict(zip(LABELS, np.array(samples).T, strict=True))


def bounds(
    metrics: Mapping[str, float], samples: Mapping[str, Floats], bonafide: int, morphs: int
) -> dict[str, tuple[float, float]]:
    """The middle 95% of each metric's samples.

    The bootstrap cannot see errors that the sample happens to lack, so no interval is narrower
    than Wilson's for independent images.
    """
    sizes = dict.fromkeys(BPCER_POINTS, bonafide) | dict.fromkeys(MACER_POINTS, morphs)
    both = 4 / (1 / morphs + 1 / bonafide)
    result = {}
    for key, values in samples.items():
        low, high = np.percentile(values, [2.5, 97.5]).tolist()
        floor, ceiling = wilson(metrics[key] / 100, sizes.get(key, both))
        result[key] = (min(low, floor, metrics[key]), max(high, ceiling, metrics[key]))
    return result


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


def wilson(rate: float, size: float) -> tuple[float, float]:
    """The 95% interval, in percent, of a share of `size` independent trials."""
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * (rate * (1 - rate) / size + _Z**2 / (4 * size**2)) ** 0.5 / (1 + _Z**2 / size)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)

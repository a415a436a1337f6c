"""95% intervals from a bootstrap over subjects."""

from collections.abc import Sequence

import numpy as np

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


def intervals(
    scores: Floats,
    is_morph: Flags,
    subject: Sequence[str],
    subject2: Sequence[str],
    draws: int = DRAWS,
) -> dict[str, tuple[float, float]]:
    """The interval of each metric. An image with no subject id is a subject of its own.

    A morph weighs the product of its contributors' draws. The bootstrap cannot see errors that
    the sample happens to lack, so no interval is narrower than Wilson's for independent images.
    """
    values = as_morph_if_failed(scores)
    curve = det_curve(values, is_morph)
    first, second, people = _contributors(subject, subject2)
    order = values.argsort(kind="stable")
    classes = [
        (first[images], second[images], below, np.zeros(len(images) + 1, dtype=np.int64))
        for images, below in (
            (order[is_morph[order]], curve.missed),
            (order[~is_morph[order]], curve.passed),
        )
    ]
    random = np.random.default_rng(0)
    samples: list[list[float]] = []
    while len(samples) < draws:
        drawn = np.bincount(random.integers(people, size=people), minlength=people + 1)
        drawn[people] = 1
        counts = []
        for one, other, below, running in classes:
            np.cumsum(drawn.take(one) * drawn.take(other), out=running[1:])
            counts.append(running.take(below))
        if counts[0][-1] and counts[1][-1]:
            samples.append(list(Curve(*counts).metrics().values()))
    lows, highs = np.percentile(samples, [2.5, 97.5], axis=0)

    morphs, bonafide = int(curve.missed[-1]), int(curve.passed[-1])
    sizes = dict.fromkeys(BPCER_POINTS, bonafide) | dict.fromkeys(MACER_POINTS, morphs)
    both = 4 / (1 / morphs + 1 / bonafide)
    result = {}
    for (key, value), low, high in zip(curve.metrics().items(), lows, highs, strict=True):
        floor, ceiling = _wilson(value / 100, sizes.get(key, both))
        result[key] = (min(float(low), floor, value), max(float(high), ceiling, value))
    return result


def _contributors(subject: Sequence[str], subject2: Sequence[str]) -> tuple[Counts, Counts, int]:
    """Numbers the people. The number after the last stands for "no second contributor"."""
    numbers: dict[str | int, int] = {}
    pairs = list(zip(subject, subject2, strict=True))
    first = [numbers.setdefault(a or b or row, len(numbers)) for row, (a, b) in enumerate(pairs)]
    second = [numbers.setdefault(b, len(numbers)) if a and b and a != b else -1 for a, b in pairs]
    return np.array(first), np.array(second) % (len(numbers) + 1), len(numbers)


def _wilson(rate: float, size: float) -> tuple[float, float]:
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * (rate * (1 - rate) / size + _Z**2 / (4 * size**2)) ** 0.5 / (1 + _Z**2 / size)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)

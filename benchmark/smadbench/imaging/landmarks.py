"""Portraits with landmarks, from a landmark file or estimated from five points."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smadbench.api import Pixels
from smadbench.errors import UserError
from smadbench.imaging.warp import Points, moved
from smadbench.tables import read_text

SUFFIXES = (".tem", ".pts")

# The left half of a mean face, in eye distances from the point between the pupils: the brow, the
# cheek and the jaw, then the hairline. Measured on the Face Research Lab London Set.
_HALF = np.array(
    [
        *[(-0.92, -0.12), (-0.69, -0.36), (-0.22, -0.17)],
        *[(-1.11, 0.11), (-1.04, 0.85), (-0.86, 1.37), (-0.62, 1.62)],
        *[(-0.97, -0.61), (-0.65, -1.12)],
    ]
)
_MIRROR = np.array([-1, 1])
_TEMPLATE = np.vstack([_HALF[:7], _HALF[:7] * _MIRROR, (0, 1.84), _HALF[7:], _HALF[7:] * _MIRROR])
_EYES_AND_MOUTH = np.array([(-0.5, 0, 1), (0.5, 0, 1), (0, 1.1, 1)])


@dataclass(frozen=True)
class Portrait:
    image: Pixels
    points: Points
    """Landmarks, the two pupils first."""
    face: tuple[int, ...]
    """The landmarks on the brows, cheeks and jaw."""
    estimated: bool = False
    """Whether the landmarks are rough, so that optical flow must refine a morph."""

    @property
    def eye_distance(self) -> float:
        return float(np.linalg.norm(self.points[0] - self.points[1]))


def from_five_points(image: Pixels, five: Points) -> Portrait:
    """Fits the mean face to the eyes and the mouth."""
    matrix = np.linalg.solve(_EYES_AND_MOUTH, [five[0], five[1], five[3:].mean(axis=0)]).T
    points = np.vstack([five, moved(_TEMPLATE, matrix)])
    return Portrait(image, points, tuple(range(5, 20)), estimated=True)


def landmark_file(image: Path) -> Path | None:
    return next((file for end in SUFFIXES if (file := image.with_suffix(end)).is_file()), None)


def from_file(image: Pixels, file: Path) -> Portrait:
    """WebMorph's 189 points (.tem) or the usual 68 (.pts): a count, then `x y` lines."""
    text = read_text(file, 1 << 20)
    pairs = re.findall(r"^\s*(-?[\d.]+)[ \t,;]+(-?[\d.]+)\s*$", text, re.MULTILINE)
    count = re.search(r"^\s*(?:n_points:\s*)?(\d+)\s*$", text, re.MULTILINE)
    if not count or count[1] not in ("189", "68") or len(pairs) < int(count[1]):
        raise UserError(f"{file} must hold a count, 189 or 68, and then that many `x y` lines.")
    points = np.array(pairs[: int(count[1])], dtype=float)
    if len(points) == 189:
        return Portrait(image, points, (*range(71, 83), *range(109, 115), *range(125, 134)))
    pupils = points[36:48].reshape(2, 6, 2).mean(axis=1)
    return Portrait(image, np.vstack([pupils, points]), tuple(range(2, 29)))

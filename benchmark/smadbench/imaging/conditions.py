"""Test conditions: what may happen to a portrait before a detector sees it.

Each takes an image with its five points, and returns the changed image with its five points.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from smadbench.api import Pixels
from smadbench.imaging.files import jpeg_bytes
from smadbench.imaging.warp import Points, cut, moved, similarity, template

METHOD = 1
"""Raise this with any change to a condition, so that results under it are not compared."""

CHIP_BYTES = 15_000
_PHOTO_INCHES = (35 / 25.4, 45 / 25.4)
_SCREEN_LINES_PER_INCH = 175
_SCREEN_DEGREES = (15, 75, 0)

Changed = tuple[Pixels, Points]


@dataclass(frozen=True)
class Condition:
    apply: Callable[[Pixels, Points, Generator], Changed]
    morphs_only: bool = False


def passport_photo(image: Pixels, points: Points, dpi: int) -> Changed:
    """The face as a 35 × 45 mm photograph, with the eyes 10 mm apart or a little less."""
    width, height = (round(inches * dpi) for inches in _PHOTO_INCHES)
    matrix = similarity(points, template(width, 0.88) + np.array([0, (height - width) / 2]))
    return cut(image, matrix, width, height), moved(points, matrix)


def chip_jpeg(photo: Pixels) -> bytes:
    """The best JPEG that fits a passport's chip."""
    low, high = 1, 95
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (
            (middle, high) if len(jpeg_bytes(photo, middle)) <= CHIP_BYTES else (low, middle - 1)
        )
    return jpeg_bytes(photo, low)


def _on_a_chip(image: Pixels, points: Points, random: Generator) -> Changed:
    photo, points = passport_photo(image, points, 300)
    return np.asarray(Image.open(io.BytesIO(chip_jpeg(photo)))), points


def _print_scan(dpi: int, image: Pixels, points: Points, random: Generator) -> Changed:
    """Ink spread, a halftone screen, a tone curve, a colour cast, paper grain and sensor noise."""
    photo, points = passport_photo(image, points, dpi)
    gamma, paper = random.uniform(0.9, 1.15), random.uniform(0.9, 0.98, 3)
    curve = (0.06 + (paper - 0.06) * np.linspace(0, 1, 256)[:, None] ** gamma).astype(np.float32)
    inked = np.asarray(
        cv2.LUT(cv2.GaussianBlur(photo, (0, 0), dpi / 450), curve[:, None]), np.float32
    )
    height, width = photo.shape[:2]
    inked += inked * (1 - inked) * _screen(dpi, height, width)
    grain = random.standard_normal((height // 2, width // 2), dtype=np.float32)
    inked += cv2.resize(grain * 0.008, (width, height))[..., None]
    scanned = cv2.GaussianBlur(inked, (0, 0), 0.6) * 255
    scanned += (random.random(photo.shape, dtype=np.float32) - 0.5) * 5
    return cast(Pixels, scanned.round().clip(0, 255).astype(np.uint8)), points


@lru_cache(maxsize=2)
def _screen(dpi: int, height: int, width: int) -> NDArray[np.float32]:
    """Each ink's dot pattern. At 300 dpi it aliases into moiré, as it does in a real scan."""
    y, x = np.indices((height, width))[..., None] * (2 * np.pi * _SCREEN_LINES_PER_INCH / dpi)
    cos, sin = np.cos(np.radians(_SCREEN_DEGREES)), np.sin(np.radians(_SCREEN_DEGREES))
    return np.asarray(0.1 * (np.cos(x * cos + y * sin) + np.cos(y * cos - x * sin)), np.float32)


def _sharpened(image: Pixels, points: Points, random: Generator) -> Changed:
    """A mild unsharp mask, at a radius that follows the size of the face."""
    sigma = max(float(np.linalg.norm(points[0] - points[1])) / 100, 0.6)
    soft = cv2.GaussianBlur(image, (0, 0), sigma)
    return cast(Pixels, cv2.addWeighted(image, 1.6, soft, -0.6, 0)), points


CONDITIONS = {
    "jpeg_15kb": Condition(_on_a_chip),
    "simulated_print_scan_300": Condition(partial(_print_scan, 300)),
    "simulated_print_scan_600": Condition(partial(_print_scan, 600)),
    "sharpened_morphs": Condition(_sharpened, morphs_only=True),
}

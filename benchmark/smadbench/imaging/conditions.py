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
from smadbench.imaging.print_scan import halftone, print_and_scan
from smadbench.imaging.warp import Points, cut, moved, shrink, similarity, template

METHOD = 1
"""Raise this with any change to a condition, so that results under it are not compared."""

CHIP_BYTES = 15_000
_PHOTO_INCHES = (35 / 25.4, 45 / 25.4)
_SCREEN_LINES_PER_INCH = 175
_SCREEN_DEGREES = (15, 75, 0)
_UPLOAD_EYE_DISTANCE = 60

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
    photo, points = passport_photo(image, points, dpi)
    return print_and_scan(photo, dpi / 450, _screen(dpi, *photo.shape[:2]), random), points


@lru_cache(maxsize=2)
def _screen(dpi: int, height: int, width: int) -> NDArray[np.float32]:
    return halftone(height, width, 2 * np.pi * _SCREEN_LINES_PER_INCH / dpi, _SCREEN_DEGREES)


def _sharpened(image: Pixels, points: Points, random: Generator) -> Changed:
    """A mild unsharp mask, at a radius that follows the size of the face."""
    sigma = max(float(np.linalg.norm(points[0] - points[1])) / 100, 0.6)
    soft = cv2.GaussianBlur(image, (0, 0), sigma)
    return cast(Pixels, cv2.addWeighted(image, 1.6, soft, -0.6, 0)), points


def _low_resolution(image: Pixels, points: Points, random: Generator) -> Changed:
    """As in a small web upload. A face that is smaller still is left alone."""
    distance = max(float(np.linalg.norm(points[0] - points[1])), _UPLOAD_EYE_DISTANCE)
    small, matrix = shrink(image, _UPLOAD_EYE_DISTANCE / distance)
    return small, moved(points, matrix)


CONDITIONS = {
    "jpeg_15kb": Condition(_on_a_chip),
    "simulated_print_scan_300": Condition(partial(_print_scan, 300)),
    "simulated_print_scan_600": Condition(partial(_print_scan, 600)),
    "sharpened_morphs": Condition(_sharpened, morphs_only=True),
    "low_resolution": Condition(_low_resolution),
}

"""How sharp a face is."""

import math

import cv2

from smadbench.api import Pixels


def inner_face(crop: Pixels) -> Pixels:
    """From the brows to the lips of an aligned crop."""
    size = len(crop)
    return crop[round(0.36 * size) : round(0.84 * size), round(0.28 * size) : round(0.72 * size)]


def log_sharpness(crop: Pixels) -> float:
    """The logarithm of the variance of the inner face's Laplacian."""
    laplacian = cv2.Laplacian(cv2.cvtColor(inner_face(crop), cv2.COLOR_RGB2GRAY), cv2.CV_32F)
    return math.log(float(laplacian.var()) + 1e-3)

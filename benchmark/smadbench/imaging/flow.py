"""Optical flow that brings two roughly aligned faces together."""

import cv2
import numpy as np
from numpy.typing import NDArray

from smadbench.api import Pixels

Field = NDArray[np.float32]
"""One (x, y) pair per pixel."""

_WORKING_EYE_DISTANCE = 72


def flow_between(one: Pixels, other: Pixels, eye_distance: float) -> Field:
    """How far each feature of `one` must move to lie on that of `other`.

    It is smoothed well above the scale of skin texture, so that it moves eyes and lips, and
    neither matches pores nor tears anything.
    """
    height, width = one.shape[:2]
    scale = _WORKING_EYE_DISTANCE / eye_distance
    size = (round(width * scale), round(height * scale))
    a, b = (
        _features(cv2.resize(image, size, interpolation=cv2.INTER_AREA)) for image in (one, other)
    )
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    method.setPatchSize(12)
    forward, backward = method.calc(a, b, None), method.calc(b, a, None)  # type: ignore[call-overload]
    # Where the two directions disagree, as in hair and backgrounds, nothing really corresponds.
    trust = np.exp(-np.square(forward + backward).sum(axis=2, keepdims=True) / 8)
    flow = _blurred(trust * (forward - backward) / 2, 9) / (_blurred(trust, 9)[..., None] + 0.05)
    limit = 0.08 * _WORKING_EYE_DISTANCE
    return np.asarray(cv2.resize(flow.clip(-limit, limit) / scale, (width, height)), np.float32)


def _features(image: np.ndarray) -> Pixels:
    """Local contrast, which does not depend on skin colour or lighting."""
    light = np.log(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) + 10)
    detail = _blurred(light, 1) - _blurred(light, 8)
    spread = np.sqrt(_blurred(np.square(detail), 10)) + 0.03
    return np.asarray((128 + 50 * detail / spread).clip(0, 255), dtype=np.uint8)


def _blurred(values: np.ndarray, sigma: float) -> Field:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma), dtype=np.float32)

"""What the MLflow model is called with: paths, image files' bytes, or arrays."""

import base64
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from smadbench.api import checked_pixels
from smadbench.data.alignment import Source
from smadbench.errors import UserError
from smadbench.tracking.presentation import bad_request

MAX_IMAGE_BYTES, MAX_SERVED_IMAGES = 32_000_000, 256
_NO_PATHS = "A served model opens no path. Send each image file's bytes as base64, under `image`."


def sources_in(given: Any) -> list[Source]:
    """One image or several, or a table of `path` or `image`, with any `probe` in that form."""
    if not _is_served():
        return _sources(given, is_served=False)
    try:
        return _sources(given, is_served=True)
    except (UserError, TypeError) as error:
        raise bad_request(str(error)) from None


def _sources(given: Any, is_served: bool) -> list[Source]:
    is_encoded, probes = False, None
    if isinstance(given, pd.DataFrame | Mapping):
        if not (column := next((name for name in ("image", "path") if name in given), "")):
            raise UserError("The table needs a column named `image`, or `path`.")
        if column == "path" and is_served:
            raise UserError(_NO_PATHS)
        if "probe" in given:
            probes = _sources({column: given["probe"]}, is_served)
        given, is_encoded = given[column], column == "image"
    if isinstance(given, np.ndarray) and given.dtype.kind in "OUS":
        given = given.ravel().tolist()
    is_one = isinstance(given, str | Path | bytes) or getattr(given, "ndim", 0) == 3
    items = [given] if is_one else list(given)
    if is_served and len(items) > MAX_SERVED_IMAGES:
        raise UserError(f"Send at most {MAX_SERVED_IMAGES} images at a time.")
    sources = [_source(one, f"image {at}", is_served or is_encoded) for at, one in enumerate(items)]
    if probes is None:
        return sources
    if len(probes) != len(sources):
        raise UserError(f"There are {len(sources)} images and {len(probes)} probes. Give each one.")
    return [source._replace(probe=probe) for source, probe in zip(sources, probes, strict=True)]


def _is_served() -> bool:
    """By MLflow's own server, or by MLServer."""
    marks = ("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "__pyfunc_model_path__")
    return any(mark in os.environ for mark in marks) or "mlserver" in sys.modules


def _source(item: Any, name: str, is_encoded: bool) -> Source:
    if isinstance(item, str | Path):
        if not is_encoded:
            return Source("", str(item))
        try:
            item = base64.b64decode("".join(str(item).split()), validate=True)
        except ValueError:
            raise UserError(f"{name} is not base64. {_NO_PATHS}") from None
    if isinstance(item, bytes | bytearray):
        content: Any = bytes(item)
    else:
        content = np.asarray(item)
        # JSON has no bytes, so whole numbers in their range stand for them.
        if content.dtype.kind == "i" and content.size and 0 <= content.min() <= content.max() < 256:
            content = content.astype(np.uint8)
        checked_pixels(content, 3)
    if _is_served() and memoryview(content).nbytes > MAX_IMAGE_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_IMAGE_BYTES:,} bytes.")
    return Source("", name, content=content)

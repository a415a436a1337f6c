"""A batch for a scorer, as a file."""

from pathlib import Path
from typing import Any

import numpy as np

from smadbench.api import Photograph


def write_batch(file: Path, batch: Any) -> None:
    """Of an array, of photographs or of pairs of photographs, as `.npz`."""
    if isinstance(batch, np.ndarray):
        np.savez(file, batch)
        return
    is_paired = not isinstance(batch[0], Photograph)
    flat = [one for pair in batch for one in pair] if is_paired else batch
    points = [np.empty(0) if one.landmarks is None else one.landmarks for one in flat]
    np.savez(file, *(one.pixels for one in flat), *points, is_paired=is_paired)


def read_batch(file: Path) -> Any:
    with np.load(file) as saved:
        arrays = [saved[f"arr_{at}"] for at in range(len({*saved} - {"is_paired"}))]
        is_paired = saved.get("is_paired", False)
    if not (count := len(arrays) // 2):
        return arrays[0]
    parts = zip(arrays[:count], arrays[count:], strict=True)
    flat = [Photograph(pixels, points if points.size else None) for pixels, points in parts]
    return list(zip(flat[::2], flat[1::2], strict=True)) if is_paired else flat

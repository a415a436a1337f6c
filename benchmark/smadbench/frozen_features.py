"""A frozen network's features, computed once for all the seeds and steps that see an image.

Only the harness turns this on, so `predict` keeps nothing of a user's photographs.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from smadbench.storage import fingerprint, home, whole_file

Features = NDArray[np.float32]


@dataclass
class Sharing:
    key: str
    saved_seconds: float = 0
    """What the reused features once took, so that a job's times are those it would have alone."""


_sharing = ContextVar[Sharing | None]("sharing", default=None)


@contextmanager
def sharing_features(*key: object) -> Iterator[Sharing]:
    """Shares them with all other work under this key, which names the code and the machine."""
    sharing = Sharing(fingerprint(*key))
    with _sharing.set(sharing):
        yield sharing


def frozen_features(
    images: NDArray[np.uint8], network: str, compute: Callable[[NDArray[np.uint8]], Features]
) -> Features:
    """`compute(images)`, a row for each. `network` must change with all that those depend on."""
    if (sharing := _sharing.get()) is None:
        return compute(images)
    folder = home("cache", "features", fingerprint(sharing.key, network, images.shape[1:]))
    files = [folder / f"{hashlib.sha256(image.tobytes()).hexdigest()}.npz" for image in images]
    rows: dict[Path, Features] = {}
    for file in files:
        with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile):
            with file.open("rb") as opened, np.load(opened) as stored:
                rows[file], seconds = stored["features"], float(stored["seconds"])
            sharing.saved_seconds += seconds
    if new := [at for at, file in enumerate(files) if file not in rows]:
        started = time.perf_counter()
        computed = compute(images[new])
        seconds = (time.perf_counter() - started) / len(new)
        for at, features in zip(new, computed, strict=True):
            rows[files[at]] = features
            with whole_file(files[at]) as partial:
                np.savez(partial, features=features, seconds=seconds)
    return np.stack([rows[file] for file in files])

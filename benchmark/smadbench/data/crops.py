"""The crop store: each distinct image is aligned once, for every run that needs it.

A store is one file of raw crops, which only grows, and an SQLite index from an image's content
to its row. Pixels reach the disk before the index names them, so a crash loses only work.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray

from smadbench.api import Crops, Pixels
from smadbench.data.dataset import ALIGNED
from smadbench.data.manifest import parse_landmarks
from smadbench.imaging import conditions
from smadbench.imaging.files import UnreadableImage, read_image
from smadbench.imaging.warp import Points, cut, moved, similarity, template
from smadbench.progress import in_threads
from smadbench.protocol import Align
from smadbench.storage import FORMAT, fingerprint, home

METHOD = 2
"""Raise this with any change that alters a crop, so that stored crops and jobs are not reused."""

_COMMIT_EVERY = 256


class _Source(NamedTuple):
    key: str
    file: str
    landmarks: str
    condition: str


def store_name(align: Align) -> str:
    return f"{FORMAT}.{METHOD}-{align.size}px-{align.scale}"


class CropStore:
    def __init__(self, align: Align) -> None:
        self._align = align
        self._shape = (align.size, align.size, 3)
        self._bytes = 3 * align.size**2
        self.folder = home("cache", "crops", store_name(align))
        self._pixels = self.folder / "pixels"

    def align(self, images: pd.DataFrame, label: str, condition: str = "") -> pd.DataFrame:
        """Adds `crop`, the image's row in the store, and `failure`, which says why it is -1.

        Under a test condition, the face is taken to be where it was found in the clean image.
        """
        clean = (images["digest"] + images["landmarks"]).tolist()
        keys, places = clean, images["landmarks"].tolist()
        if condition:
            failures = self.align(images, label)["failure"].tolist()
            found = self._points("key", clean)
            spared = ~images["is_morph"] & conditions.CONDITIONS[condition].morphs_only
            keys = [
                key if failure or skip else f"{key} {condition} {conditions.METHOD}"
                for key, failure, skip in zip(clean, failures, spared, strict=True)
            ]
            places = [
                " ".join(map(str, points[0].ravel())) if len(points) else "" for points in found
            ]
        with FileLock(self.folder / "lock"), self._index() as index:
            self._pixels.touch()
            with index:  # Forget any rows that a truncated file has lost.
                stored = self._pixels.stat().st_size // self._bytes
                index.execute("DELETE FROM crops WHERE row >= ?", (stored,))
            rows = dict(index.execute("SELECT key, row FROM crops"))
            new = {
                key: _Source(key, file, place, condition if key != plain else "")
                for key, plain, file, place in zip(keys, clean, images["file"], places, strict=True)
                if key not in rows
            }
            unreadable = self._append(index, new, label) if new else {}
            rows = dict(index.execute("SELECT key, row FROM crops")) if new else rows
        crop = [rows.get(key, -1) for key in keys]
        failure = [
            unreadable.get(key, "no face") if row < 0 else ""
            for key, row in zip(keys, crop, strict=True)
        ]
        return images.assign(crop=crop, failure=failure)

    def crops(self, rows: NDArray[np.int64]) -> Crops:
        shape = (int(rows.max()) + 1, *self._shape)
        return Crops(np.memmap(self._pixels, np.uint8, "r", shape=shape), rows)

    def landmarks(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """(n, 5, 2), in crop pixels."""
        return np.array([points[1] for points in self._points("row", rows.tolist())])

    def _points(self, column: str, values: list[object]) -> list[NDArray[np.float32]]:
        """Each image's five points in the source and in the crop; empty if it has no face."""
        with self._index() as index:
            stored = dict(index.execute(f"SELECT {column}, landmarks FROM crops"))
        return [np.frombuffer(stored.get(v, b""), np.float32).reshape(-1, 5, 2) for v in values]

    @contextmanager
    def _index(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.folder / "index.sqlite", timeout=600)) as index:
            index.execute(
                "CREATE TABLE IF NOT EXISTS crops (key TEXT PRIMARY KEY, row INT, landmarks BLOB)"
            )
            yield index

    def _append(
        self, index: sqlite3.Connection, new: dict[str, _Source], label: str
    ) -> dict[str, str]:
        """Aligns and stores `new`. Unreadable files are returned, to be tried again next time."""
        unreadable = {}
        (row,) = index.execute("SELECT COALESCE(MAX(row), -1) + 1 FROM crops").fetchone()
        needs_mtcnn = not all(source.landmarks for source in new.values())
        with _face_finder(needs_mtcnn) as find, self._pixels.open("r+b") as file:
            file.seek(row * self._bytes)
            work = in_threads(label, lambda source: self._crop(source, find), list(new.values()))
            results = zip(new, work, strict=True)
            while chunk := list(islice(results, _COMMIT_EVERY)):
                entries = []
                for key, result in chunk:
                    if isinstance(result, UnreadableImage):
                        unreadable[key] = str(result)
                    elif result is None:
                        entries.append((key, -1, b""))
                    else:
                        file.write(result[0].data)
                        entries.append((key, row, result[1].astype(np.float32).tobytes()))
                        row += 1
                file.flush()
                os.fsync(file.fileno())
                with index:
                    index.executemany("INSERT INTO crops VALUES (?, ?, ?)", entries)
        return unreadable

    def _crop(
        self, source: _Source, find: Callable[[Pixels], Points | None]
    ) -> tuple[Pixels, Points] | UnreadableImage | None:
        try:
            image = read_image(Path(source.file))
        except UnreadableImage as error:
            return error
        size, (height, width) = self._align.size, image.shape[:2]
        target = template(size, self._align.scale)
        if source.landmarks == ALIGNED:
            side = max(height, width)
            corner = np.array([width - side, height - side]) / 2 - 0.5
            points: Points | None = (target + 0.5) * side / size + corner
        else:
            points = parse_landmarks(source.landmarks) if source.landmarks else find(image)
        if points is None:
            return None
        if source.condition:
            random = np.random.default_rng(int(fingerprint(source.key), 16))
            image, points = conditions.CONDITIONS[source.condition].apply(image, points, random)
        matrix = similarity(points, target)
        return cut(image, matrix, size), np.array([points, moved(points, matrix)])


@contextmanager
def _face_finder(needed: bool) -> Iterator[Callable[[Pixels], Points | None]]:
    if not needed:
        yield lambda _: None
        return
    from smadbench.data.faces import FaceFinder
    from smadbench.training.device import one_thread_each

    with one_thread_each():
        yield FaceFinder()

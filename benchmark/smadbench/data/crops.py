"""The crop store: each distinct image is aligned once, for every run that needs it.

A store is one file of raw crops, which only grows, and an SQLite index from an image's content
to its row. Pixels reach the disk before the index names them, so a crash loses only work.
"""

import os
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray

from smadbench.api import Crops, Pixels
from smadbench.data.alignment import NO_FACE, Source, crop_of, face_finder
from smadbench.imaging import conditions
from smadbench.progress import in_threads, say
from smadbench.protocol import Align
from smadbench.storage import cache_database, home, stamp

METHOD = 3
"""Raise this with any change that alters a crop, so that stored crops and jobs are not reused."""

_COMMIT_EVERY = 256


def store_name(align: Align) -> str:
    return f"1.{METHOD}-{align.size}px-{align.scale}"


def crop_keys(images: pd.DataFrame, condition: str = "") -> list[str]:
    """What each image's crop is stored under. One that a condition leaves alone keeps its key."""
    keys = images["digest"] + images["landmarks"]
    if condition:
        spared = ~images["is_morph"] & conditions.CONDITIONS[condition].morphs_only
        keys = keys.where(spared, keys + f" {condition} {conditions.METHOD}")
    return keys.tolist()


class _OnlyRows:
    """Some rows of the store. It gives no way to the others, which may be test images."""

    def __init__(self, pixels: Pixels, rows: NDArray[np.int64]) -> None:
        self.shape = (len(rows), *pixels.shape[1:])
        self._read: Callable[[Any], Pixels] = lambda at: np.asarray(pixels.take(rows[at], axis=0))

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, at: Any) -> Pixels:
        return self._read(at)

    def take(self, at: Any, axis: int) -> Pixels:
        return self._read(at)

    def __reduce__(self) -> tuple[object, ...]:
        return np.asarray, (self[:],)  # For a data loader's processes.


class CropStore:
    def __init__(self, align: Align) -> None:
        self._align = align
        self._shape = (align.size, align.size, 3)
        self._bytes = 3 * align.size**2
        self.folder = home("cache", "crops", store_name(align))
        self._pixels = self.folder / "pixels"

    def align(self, images: pd.DataFrame, label: str, condition: str = "") -> pd.DataFrame:
        """Adds `crop`, the image's row in the store, and `failure`, which says why it is -1.

        A condition is applied only to images whose clean crop is there already.
        """
        sources, keys = self.sources(images, condition), crop_keys(images, condition)
        with FileLock(self.folder / "lock"), self._index() as index:
            self._forget_damaged(index)
            rows = dict(index.execute("SELECT key, row FROM crops"))
            new = {s.key: s for s in sources if s.key not in rows and s.condition == condition}
            if new:
                self._append(index, [*new.values()], label)
                rows = dict(index.execute("SELECT key, row FROM crops"))
            reasons = dict(index.execute("SELECT key, reason FROM unreadable"))
        crop = [rows.get(key, -1) for key in keys]
        failure = [
            reasons.get(source.key, NO_FACE) if row < 0 else ""
            for source, row in zip(sources, crop, strict=True)
        ]
        return images.assign(crop=crop, failure=failure)

    def missing(self, images: pd.DataFrame, condition: str = "") -> pd.DataFrame:
        """Those that have not been aligned yet, or could not be read."""
        with self._index() as index:
            rows = dict(index.execute("SELECT key, row FROM crops"))
        keys = zip(crop_keys(images), crop_keys(images, condition), strict=True)
        return images[[key not in rows and rows.get(clean) != -1 for clean, key in keys]]

    def faceless(self, images: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether each has been tried, and found to show no face."""
        with self._index() as index:
            keys = {key for (key,) in index.execute("SELECT key FROM crops WHERE row < 0")}
        return np.array([key in keys for key in crop_keys(images)], dtype=bool)

    def unreadable(self) -> dict[str, str]:
        """The crops whose file could not be read when it was last tried, with the reason."""
        with self._index() as index:
            return dict(index.execute("SELECT key, reason FROM unreadable"))

    def sources(self, images: pd.DataFrame, condition: str = "") -> list[Source]:
        """What to cut. Under a test condition, only images whose face was found are cut again."""
        columns = (crop_keys(images), images["file"].tolist(), images["landmarks"].tolist())
        clean = list(map(Source, *columns, strict=True))
        if not condition:
            return clean
        pairs = zip(self.located(images, condition), clean, strict=True)
        return [found if found.landmarks and found.condition else given for found, given in pairs]

    def located(self, images: pd.DataFrame, condition: str = "") -> list[Source]:
        """Each with the landmarks, if any, that were found in the clean image."""
        clean = crop_keys(images)
        columns = (crop_keys(images, condition), clean, images["file"], self._points("key", clean))
        return [
            Source(
                key, file, " ".join(map(str, points[:1].ravel())), condition if key != own else ""
            )
            for key, own, file, points in zip(*columns, strict=True)
        ]

    def crops(self, rows: NDArray[np.int64]) -> Crops:
        shape = (int(rows.max(initial=0)) + 1, *self._shape)
        pixels = np.memmap(self._pixels, np.uint8, "r", shape=shape)
        return Crops(_OnlyRows(pixels, rows), np.arange(len(rows)))

    def landmarks(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """(n, 5, 2), in crop pixels."""
        return np.array([points[1] for points in self._points("row", rows.tolist())])

    def _points(self, column: str, values: Sequence[object]) -> list[NDArray[np.float32]]:
        """Each image's five points in the source and in the crop; empty if it has no face."""
        with self._index() as index:
            stored = dict(index.execute(f"SELECT {column}, landmarks FROM crops"))
        return [np.frombuffer(stored.get(v, b""), np.float32).reshape(-1, 5, 2) for v in values]

    def _index(self) -> AbstractContextManager[sqlite3.Connection]:
        return cache_database(
            self.folder / "index.sqlite",
            "crops (key TEXT PRIMARY KEY, row INT, landmarks BLOB, checksum INT)",
            "unreadable (key TEXT PRIMARY KEY, reason TEXT)",
            "written (id PRIMARY KEY, stamp)",
        )

    def _forget_damaged(self, index: sqlite3.Connection) -> None:
        """Checks every crop, but only if the file has changed since the index last saw it."""
        if index.execute("SELECT stamp FROM written").fetchone() == (stamp(self._pixels),):
            return
        lost = []
        with self._pixels.open("a+b") as file:
            stored = index.execute("SELECT key, row, checksum FROM crops WHERE row >= 0")
            for key, row, checksum in stored:
                file.seek(row * self._bytes)
                if zlib.crc32(file.read(self._bytes)) != checksum:
                    lost.append((key,))
        if lost:
            say(f"{len(lost):,} stored crops were damaged, and will be cut again.", "yellow")
        index.executemany("DELETE FROM crops WHERE key = ?", lost)
        self._commit(index)

    def _commit(self, index: sqlite3.Connection) -> None:
        index.execute("INSERT OR REPLACE INTO written VALUES (0, ?)", (stamp(self._pixels),))
        index.commit()

    def _append(self, index: sqlite3.Connection, new: list[Source], label: str) -> None:
        """Aligns and stores `new`. An unreadable file gets no row, and is tried again next time."""
        index.executemany("DELETE FROM unreadable WHERE key = ?", [(s.key,) for s in new])
        index.commit()
        needs_mtcnn = not all(source.landmarks for source in new)
        with face_finder(needs_mtcnn) as find, self._pixels.open("r+b") as file:
            # No row is written twice, as another process may have it mapped.
            row = file.seek(0, os.SEEK_END) // self._bytes
            file.seek(row * self._bytes)
            work = in_threads(label, lambda source: crop_of(source, self._align, find), new)
            results = zip(new, work, strict=True)
            while chunk := list(islice(results, _COMMIT_EVERY)):
                entries = []
                for source, result in chunk:
                    if not isinstance(result, str):
                        crop, points = result[0].data, result[1].astype(np.float32).tobytes()
                        file.write(crop)
                        entries.append((source.key, row, points, zlib.crc32(crop)))
                        row += 1
                    elif result == NO_FACE:
                        entries.append((source.key, -1, b"", 0))
                    else:
                        index.execute("INSERT INTO unreadable VALUES (?, ?)", (source.key, result))
                file.flush()
                os.fsync(file.fileno())
                index.executemany("INSERT INTO crops VALUES (?, ?, ?, ?)", entries)
                self._commit(index)

"""The crop store: each distinct image is aligned once, for every run that needs it.

A store is one file of raw crops, which only grows, and an SQLite index from an image's content
to its row. Pixels reach the disk before the index names them, so a crash loses only work.
"""

import os
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import islice

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray

from smadbench.api import Crops
from smadbench.data.alignment import NO_FACE, Source, crop_of, face_finder
from smadbench.imaging import conditions
from smadbench.progress import in_threads, say
from smadbench.protocol import Align
from smadbench.storage import FORMAT, cache_database, home, stamp

METHOD = 2
"""Raise this with any change that alters a crop, so that stored crops and jobs are not reused."""

_COMMIT_EVERY = 256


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
        """Adds `crop`, the image's row in the store, and `failure`, which says why it is -1."""
        sources = self.sources(images, label, condition)
        with FileLock(self.folder / "lock"), self._index() as index:
            self._forget_damaged(index)
            rows = dict(index.execute("SELECT key, row FROM crops"))
            new = {source.key: source for source in sources if source.key not in rows}
            unreadable = self._append(index, [*new.values()], label) if new else {}
            rows = dict(index.execute("SELECT key, row FROM crops")) if new else rows
        crop = [rows.get(source.key, -1) for source in sources]
        failure = [
            unreadable.get(source.key, NO_FACE) if row < 0 else ""
            for source, row in zip(sources, crop, strict=True)
        ]
        return images.assign(crop=crop, failure=failure)

    def missing(self, images: pd.DataFrame) -> list[Source]:
        """Those that have not been aligned yet."""
        with self._index() as index:
            known = {key for (key,) in index.execute("SELECT key FROM crops")}
        return [source for source in self.sources(images, "") if source.key not in known]

    def sources(self, images: pd.DataFrame, label: str, condition: str = "") -> list[Source]:
        """Under a test condition, the face is taken to be where it was found in the clean image."""
        keys = (images["digest"] + images["landmarks"]).tolist()
        clean = list(map(Source, keys, images["file"].tolist(), images["landmarks"].tolist()))
        if not condition:
            return clean
        spared = self.align(images, label)["crop"] < 0
        spared |= ~images["is_morph"] & conditions.CONDITIONS[condition].morphs_only
        return [
            source
            if unchanged
            else Source(
                f"{source.key} {condition} {conditions.METHOD}",
                source.file,
                " ".join(map(str, points[0].ravel())),
                condition,
            )
            for source, unchanged, points in zip(
                clean, spared, self._points("key", keys), strict=True
            )
        ]

    def crops(self, rows: NDArray[np.int64]) -> Crops:
        shape = (int(rows.max()) + 1, *self._shape)
        return Crops(np.memmap(self._pixels, np.uint8, "r", shape=shape), rows)

    def landmarks(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """(n, 5, 2), in crop pixels."""
        return np.array([points[1] for points in self._points("row", rows.tolist())])

    def _points(self, column: str, values: Sequence[object]) -> list[NDArray[np.float32]]:
        """Each image's five points in the source and in the crop; empty if it has no face."""
        with self._index() as index:
            stored = dict(index.execute(f"SELECT {column}, landmarks FROM crops"))
        return [np.frombuffer(stored.get(v, b""), np.float32).reshape(-1, 5, 2) for v in values]

    def _index(self) -> AbstractContextManager[sqlite3.Connection]:
        crops = "crops (key TEXT PRIMARY KEY, row INT, landmarks BLOB, checksum INT)"
        return cache_database(
            self.folder / "index.sqlite", crops, "written (id PRIMARY KEY, stamp)"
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

    def _append(self, index: sqlite3.Connection, new: list[Source], label: str) -> dict[str, str]:
        """Aligns and stores `new`. Unreadable files are returned, to be tried again next time."""
        unreadable = {}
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
                        unreadable[source.key] = result
                file.flush()
                os.fsync(file.fileno())
                index.executemany("INSERT INTO crops VALUES (?, ?, ?, ?)", entries)
                self._commit(index)
        return unreadable

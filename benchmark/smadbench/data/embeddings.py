"""A recogniser's embeddings as a view. Each is computed once, and stays in the home folder."""

import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from smadbench.api import Crops, Pixels, Recogniser
from smadbench.data.alignment import Source
from smadbench.data.crops import crop_keys
from smadbench.data.splits import pooled
from smadbench.data.views import AlignedView, ImageView, read_photograph
from smadbench.evaluation.metrics import Flags
from smadbench.evaluation.table import CLEAN
from smadbench.imaging.embedding import Embeddings, crop, loaded, signature
from smadbench.progress import bar, in_threads
from smadbench.recognisers import identity_of, name_of
from smadbench.storage import cache_database, fingerprint, home, remembered

NO_EMBEDDING = "no embedding"
_BATCH = 64


class EmbeddingView(ImageView):
    """Each is of a crop that is cut from the file, at the landmarks that `aligned` has found."""

    def __init__(self, aligned: AlignedView, recogniser: Recogniser) -> None:
        self._aligned, self.align = aligned, aligned.align
        self.asked = self.recogniser = recogniser
        self._identity = identity_of(recogniser)
        self.name = f"{self._identity}, {aligned.name}"
        self.label = f"{name_of(recogniser)} embeddings"
        self._file = home("cache", "embeddings") / f"{fingerprint(self.name)}.sqlite"
        self._failed: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        """A worker only reads what is stored, and may not be able to import the recogniser."""
        return vars(self) | {"asked": None, "recogniser": None}

    @cached_property
    def signature(self) -> list[float]:
        work = partial(signature, self.recogniser)
        return remembered("embeddings", self._identity, list[float], work)

    def missing(self, images: pd.DataFrame, condition: str = CLEAN) -> pd.DataFrame:
        with self._stored() as stored:
            known = {key for (key,) in stored.execute("SELECT key FROM embeddings")}
        new = images[[key not in known for key in crop_keys(images, condition)]]
        return new[~self._aligned.store.faceless(new)]

    def prepare(self, tables: Sequence[pd.DataFrame], condition: str = CLEAN) -> EmbeddingView:
        """Of images that `aligned` has prepared."""
        images = pooled(tables)
        with FileLock(f"{self._file}.lock"):
            if len(new := self.missing(images[self._aligned.usable(images)], condition)):
                sources = {one.key: one for one in self._aligned.store.located(new, condition)}
                self._embed([*sources.values()], condition)
        with self._stored() as stored:
            failed = stored.execute("SELECT key FROM embeddings WHERE length(vector) = 0")
            self._failed = {key for (key,) in failed}
        return self

    def usable(self, images: pd.DataFrame, condition: str = CLEAN) -> Flags:
        failed = np.array([key in self._failed for key in crop_keys(images, condition)], bool)
        return self._aligned.usable(images) & ~failed

    def embeddings(self, images: pd.DataFrame, condition: str = CLEAN) -> Embeddings:
        """With NaN for each image that is not usable."""
        found = self._column("vector", keys := crop_keys(images, condition))
        width = max(map(len, found.values()), default=0) // 4
        absent = np.full(max(width, 1), np.nan, np.float32).tobytes()
        flat = np.frombuffer(b"".join(found.get(key) or absent for key in keys), np.float32)
        return flat.reshape(len(keys), max(width, 1))

    def shown(self, images: pd.DataFrame, condition: str = CLEAN) -> Crops:
        return Crops(self.embeddings(images, condition), np.arange(len(images)))

    def seconds(self, images: pd.DataFrame) -> float:
        found = self._column("seconds", keys := crop_keys(images))
        return float(sum(found.get(key, 0) for key in keys))

    def failures(self, images: pd.DataFrame) -> list[str]:
        reasons = zip(self._aligned.failures(images), crop_keys(images), strict=True)
        return [why or (NO_EMBEDDING if key in self._failed else "") for why, key in reasons]

    def unreadable(
        self, tables: Sequence[pd.DataFrame], conditions: Sequence[str] = ()
    ) -> list[str]:
        return self._aligned.unreadable(tables)

    def _embed(self, sources: list[Source], condition: str) -> None:
        embed, view = loaded(self.recogniser), self.recogniser.input_view()

        def cut(source: Source) -> Pixels:
            return crop(read_photograph(source, self.align), view)

        label = f"Computing {self.label}" + (f" under {condition}" if condition else "")
        with bar(label, len(sources)) as update, self._stored() as stored:
            for number, chunk in enumerate(batched(sources, _BATCH, strict=False)):
                crops, started = list(in_threads("", cut, list(chunk))), time.perf_counter()
                vectors = [b"" if np.isnan(v).any() else v.tobytes() for v in embed(crops)]
                each = (time.perf_counter() - started) / len(chunk)
                rows = [(one.key, v, each) for one, v in zip(chunk, vectors, strict=True)]
                stored.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)
                stored.commit()
                update(number * _BATCH + len(chunk), "")

    def _column(self, name: str, keys: list[str]) -> dict[str, Any]:
        query = f"SELECT key, {name} FROM embeddings WHERE key IN (SELECT value FROM json_each(?))"
        with self._stored() as stored:
            return dict(stored.execute(query, [json.dumps(keys)]))

    def _stored(self) -> AbstractContextManager[sqlite3.Connection]:
        return cache_database(self._file, "embeddings (key TEXT PRIMARY KEY, vector, seconds)")

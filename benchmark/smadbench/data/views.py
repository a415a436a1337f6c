"""A view of the images: what a detector is shown of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smadbench.api import (
    WHOLE_PHOTOGRAPHS,
    AnyView,
    Crops,
    LabelledImages,
    Photograph,
    Photographs,
    View,
)
from smadbench.data.alignment import NO_FACE, Source, photograph_of
from smadbench.data.crops import CropStore, crop_keys, store_name
from smadbench.data.digests import DIGEST_LENGTH
from smadbench.data.splits import pooled
from smadbench.errors import UserError, some
from smadbench.evaluation.metrics import Flags
from smadbench.evaluation.table import CLEAN
from smadbench.progress import in_threads, say
from smadbench.protocol import Align
from smadbench.storage import path_digest


class ImageView(ABC):
    align: Align
    asked: AnyView
    name: str
    """Changes with anything that changes what is shown."""
    label: str
    """As results describe it."""

    @abstractmethod
    def usable(self, images: pd.DataFrame, condition: str = CLEAN) -> Flags: ...

    @abstractmethod
    def shown(self, images: pd.DataFrame, condition: str = CLEAN) -> Crops:
        """Of images that are all usable."""

    def landmarks(self, images: pd.DataFrame) -> NDArray[np.float32]:
        """In crop pixels. NaN in a view that shows no crops."""
        return np.full((len(images), 5, 2), np.nan, np.float32)

    @abstractmethod
    def failures(self, images: pd.DataFrame) -> list[str]:
        """Why each image cannot be shown; empty where it can."""

    @abstractmethod
    def unreadable(
        self, tables: Sequence[pd.DataFrame], conditions: Sequence[str] = ()
    ) -> list[str]:
        """The keys of the images that are lacking for a reason that may pass."""

    def seconds(self, images: pd.DataFrame) -> float:
        """The time that went into showing them, if that is part of the detector's own work."""
        return 0

    def labelled(self, images: pd.DataFrame) -> LabelledImages:
        """The usable images."""
        images = images[self.usable(images)]
        is_morph = images["is_morph"].to_numpy(dtype=bool)
        dataset, subject, subject2, tool = (
            np.array(images[name].tolist(), dtype=np.str_)
            for name in ("dataset", "subject", "subject2", "tool")
        )
        shown, landmarks = self.shown(images), self.landmarks(images)
        return LabelledImages(shown, is_morph, dataset, subject, subject2, tool, landmarks)


class AlignedView(ImageView):
    """Crops of one size and scale."""

    def __init__(self, align: Align) -> None:
        self.align, self.store = align, CropStore(align)
        self.asked, self.name = View(align.size, align.scale), store_name(align)
        self.label = f"{align.size} px, scale {align.scale:g}"
        self._rows: dict[str, int] = {}
        # Until the images are prepared, those that were unreadable last time stand in.
        self._failures = self.store.unreadable()

    def prepare(self, tables: Sequence[pd.DataFrame], condition: str = CLEAN) -> AlignedView:
        """Cuts the crops that are new, and stops if too much of any data set fails."""
        for name, images in pooled(tables).groupby("dataset", sort=False):
            place = f"{name!s} under {condition}" if condition else str(name)
            aligned = self.store.align(images, f"Aligning {place}", condition)
            keys = crop_keys(images, condition)
            self._rows |= zip(keys, aligned["crop"].tolist(), strict=True)
            self._failures |= zip(keys, aligned["failure"].tolist(), strict=True)
            failed = aligned[aligned["crop"] < 0]
            if len(failed) > ((self.rows(images) < 0).sum() if condition else 0):
                which = some(failed["path"] + " (" + failed["failure"] + ")")
                remark = f"{len(failed):,} of {len(images):,} images in {place} failed: {which}."
                if len(failed) > (limit := self.align.max_failures) * len(images):
                    raise UserError(
                        f"{remark} That is over the limit of {100 * limit:g}%. "
                        "Mend them, or raise it with --set align.max_failures=N%."
                    )
                outcome = "A detector of crops skips them in training, and calls them morphs."
                say(f"{remark} {outcome}", "yellow")
        self._failures = {key: why for key, why in self._failures.items() if why}
        return self

    def missing(self, images: pd.DataFrame, condition: str = CLEAN) -> pd.DataFrame:
        return self.store.missing(images, condition)

    def rows(self, images: pd.DataFrame, condition: str = CLEAN) -> NDArray[np.int64]:
        """Each image's row in the store, or -1."""
        return np.array([self._rows[key] for key in crop_keys(images, condition)], dtype=np.int64)

    def usable(self, images: pd.DataFrame, condition: str = CLEAN) -> Flags:
        return self.rows(images, condition) >= 0

    def shown(self, images: pd.DataFrame, condition: str = CLEAN) -> Crops:
        return self.store.crops(self.rows(images, condition))

    def landmarks(self, images: pd.DataFrame) -> NDArray[np.float32]:
        return self.store.landmarks(self.rows(images))

    def failures(self, images: pd.DataFrame) -> list[str]:
        return [self._failures.get(key, "") for key in crop_keys(images)]

    def unreadable(
        self, tables: Sequence[pd.DataFrame], conditions: Sequence[str] = ()
    ) -> list[str]:
        lacking = {key for key, why in self._failures.items() if why != NO_FACE}
        names = (CLEAN, *conditions) if lacking else ()
        return sorted(lacking & {k for t in tables for name in names for k in crop_keys(t, name)})


class PhotographView(ImageView):
    """Whole photographs, read from their files, with the landmarks that `aligned` has found."""

    def __init__(self, aligned: AlignedView) -> None:
        self._aligned, self.align = aligned, aligned.align
        self.asked, self.name = WHOLE_PHOTOGRAPHS, f"{WHOLE_PHOTOGRAPHS}, {aligned.name}"
        self.label = WHOLE_PHOTOGRAPHS

    def usable(self, images: pd.DataFrame, condition: str = CLEAN) -> Flags:
        return np.array([not why for why in self.failures(images)], dtype=bool)

    def shown(self, images: pd.DataFrame, condition: str = CLEAN) -> Photographs:
        sources = self._aligned.store.located(images, condition)
        store = PhotographStore(partial(read_photograph, align=self.align), sources)
        return Photographs(store, np.arange(len(images)))

    def failures(self, images: pd.DataFrame) -> list[str]:
        return ["" if why == NO_FACE else why for why in self._aligned.failures(images)]

    def unreadable(
        self, tables: Sequence[pd.DataFrame], conditions: Sequence[str] = ()
    ) -> list[str]:
        return self._aligned.unreadable(tables)


def read_photograph(source: Source, align: Align) -> Photograph:
    """Of a source that has been located."""
    found = photograph_of(source, align, lambda _: None)
    is_same = path_digest(source.file).startswith(source.key[:DIGEST_LENGTH])
    if isinstance(found, str) or not is_same:
        raise UserError(f"{source.file} has changed or gone since this command began.")
    return found


class PhotographStore:
    def __init__(self, read: Callable[[Any], Photograph], sources: Sequence[Any]) -> None:
        self._read, self._sources, self.shape = read, sources, (len(sources),)

    def take(self, rows: Any, axis: int) -> Photograph | list[Photograph]:
        if not np.ndim(rows):
            return self._read(self._sources[rows])
        return list(in_threads("", self._read, [self._sources[row] for row in rows]))

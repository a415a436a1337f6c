"""The view of a differential detector: each suspect image beside its probe."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smadbench.api import Crops, Pairs, Photographs, SingleView
from smadbench.data.probes import probes_of
from smadbench.data.views import ImageView
from smadbench.evaluation.metrics import Flags
from smadbench.evaluation.table import CLEAN


class PairView(ImageView):
    """Of a table of pairs. A test condition changes the suspect image, and never the probe."""

    def __init__(self, each: ImageView) -> None:
        self.each, self.align = each, each.align
        self.name, self.label = f"pairs of {each.name}", f"{each.label}, with a probe"

    @property
    def asked(self) -> Pairs:  # type: ignore[override]
        return Pairs(cast(SingleView, self.each.asked))

    def usable(self, images: pd.DataFrame, condition: str = CLEAN) -> Flags:
        return self.each.usable(images, condition) & self.each.usable(probes_of(images))

    def shown(self, images: pd.DataFrame, condition: str = CLEAN) -> Crops:
        return paired(self.each.shown(images, condition), self.each.shown(probes_of(images)))

    def seconds(self, images: pd.DataFrame) -> float:
        return self.each.seconds(images) + self.each.seconds(probes_of(images))

    def landmarks(self, images: pd.DataFrame) -> NDArray[np.float32]:
        return self.each.landmarks(images)

    def failures(self, images: pd.DataFrame) -> list[str]:
        reasons = zip(
            self.each.failures(images), self.each.failures(probes_of(images)), strict=True
        )
        return [own or (probe and f"probe: {probe}") for own, probe in reasons]

    def unreadable(
        self, tables: Sequence[pd.DataFrame], conditions: Sequence[str] = ()
    ) -> list[str]:
        probes = self.each.unreadable([probes_of(table) for table in tables])
        return sorted({*self.each.unreadable(tables, conditions), *probes})


def paired(suspects: Crops, probes: Crops) -> Crops:
    return type(suspects)(_PairStore(suspects, probes), np.arange(len(suspects)))


class _PairStore:
    def __init__(self, suspects: Crops, probes: Crops) -> None:
        self._suspects, self._probes = suspects, probes
        self.shape = (len(suspects), 2, *suspects.store.shape[1:])

    def take(self, rows: Any, axis: int) -> Any:
        both = self._suspects[rows], self._probes[rows]
        if not isinstance(self._suspects, Photographs):
            return np.stack(both, axis=np.ndim(rows))
        return list(zip(*both, strict=True)) if np.ndim(rows) else both

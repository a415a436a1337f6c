"""Fitting a detector outside any job, on generated images, to check it or to time it."""

import time
from functools import partial
from pathlib import Path

import numpy as np

from smadbench.api import (
    WHOLE_PHOTOGRAPHS,
    AnyView,
    Crops,
    LabelledImages,
    Pairs,
    Photograph,
    Photographs,
    Pixels,
    Recogniser,
    Scorer,
    Validation,
    View,
    score_crops,
)
from smadbench.data.building.render import Camera, render
from smadbench.data.pair_view import paired
from smadbench.data.views import PhotographStore
from smadbench.evaluation.metrics import balanced_loss, compute_metrics
from smadbench.imaging.embedding import loaded
from smadbench.imaging.warp import cut, similarity, template

SMALL_VIEW = View(128, 0.9)


class DryRun:
    """A `Run` that records only how long each epoch took."""

    def __init__(self, folder: Path, validation: LabelledImages, device: str = "cpu") -> None:
        self.seed, self.device = 0, device
        self.epoch_seconds: list[float] = []
        self._began = time.perf_counter()
        self.directory, self.cache = folder / "model", folder / "cache"
        self.directory.mkdir(parents=True)
        self.cache.mkdir()
        self._validation, self._best = validation, np.inf

    def validate(self, scorer: Scorer, step: int, **curves: float) -> Validation:
        self.epoch_seconds.append(time.perf_counter() - self._began)
        scores, labels = score_crops(scorer, self._validation.crops), self._validation.is_morph
        loss = balanced_loss(np.nan_to_num(scores), labels)
        is_best, self._best = not loss >= self._best, min(self._best, loss)
        self._began = time.perf_counter()
        return Validation(compute_metrics(scores, labels), loss, is_best)

    def attach(self, name: str, item: object) -> None:
        pass


def generated_images(count: int, view: AnyView = SMALL_VIEW, first: int = 0) -> LabelledImages:
    """`count` rendered people, and each averaged with the next. Probes are another camera's."""
    each, people = view.of if isinstance(view, Pairs) else view, np.arange(first, first + count)
    frame = each.input_view() if isinstance(each, Recogniser) else each
    size, scale = frame if isinstance(frame, View) else (256, 0.7)
    target = template(size, scale)

    def drawn(camera: int) -> list[Pixels]:
        faces = (render(int(person), Camera.random(camera)) for person in people)
        return [cut(face.image, similarity(face.points[:5], target), size) for face in faces]

    def shown(crops: list[Pixels]) -> Crops:
        rows = np.arange(len(crops))
        if each == WHOLE_PHOTOGRAPHS:
            return Photographs(PhotographStore(partial(Photograph, landmarks=target), crops), rows)
        return Crops(loaded(each)(crops) if isinstance(each, Recogniser) else np.array(crops), rows)

    crops = drawn(0)
    crops += [crops[n] // 2 + crops[n - 1] // 2 for n in range(count)]
    is_morph, ids = np.arange(len(crops)) >= count, np.tile(people.astype(str), 2)
    return LabelledImages(
        paired(shown(crops), shown(drawn(1) * 2)) if isinstance(view, Pairs) else shown(crops),
        is_morph,
        np.full(len(crops), "generated"),
        ids,
        np.where(is_morph, np.roll(ids, 1), ""),
        np.where(is_morph, "average", ""),
        np.tile(target.astype(np.float32), (len(crops), 1, 1)),
    )

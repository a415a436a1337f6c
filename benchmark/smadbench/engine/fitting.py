"""Fitting a job's detector, and fixing its thresholds. No test image comes near this."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

import numpy as np
import pandas as pd

from smadbench.api import (
    Crops,
    Detector,
    LabelledImages,
    Photographs,
    Run,
    Scorer,
    Validation,
    score_crops,
)
from smadbench.data.demo import is_generated
from smadbench.data.probes import is_paired
from smadbench.data.views import ImageView
from smadbench.engine.code import name_and_content
from smadbench.engine.dry_run import generated_images
from smadbench.engine.job import Epoch, Job, JobState, Measured
from smadbench.engine.kept_images import gives_kept_scores, keep_scores
from smadbench.engine.machine import choose_device, describe_machine
from smadbench.engine.trial_cache import TrialCache
from smadbench.engine.workers import keep_traceback
from smadbench.errors import UserError
from smadbench.evaluation.metrics import (
    Flags,
    Floats,
    balanced_loss,
    compute_metrics,
    fix_thresholds,
)
from smadbench.progress import bar
from smadbench.storage import fingerprint, read_record, whole_file, write_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VALIDATION_SCORES = "validation.json"


def fit(job: Job, view: ImageView, device: str, name: str, pause_at: int | None) -> JobState:
    """Fits as far as step `pause_at`, or to the end, unless that is already done."""
    with job.lock():
        if (state := job.state()).has_reached(pause_at):
            return state
        job.model.mkdir(exist_ok=True)
        epochs = getattr(job.code.build(job.settings), "epochs", None)
        with (cache := TrialCache(job.cache_key)).in_use(), bar(f"  {name}", epochs) as show:
            return _Fitting(job, view, device, cache, pause_at, show).fit()


def are_sound(scores: Floats, detector: Detector, images: LabelledImages) -> bool:
    """One that is frozen, or finds faces itself, may fail on some images. Others have diverged."""
    may_fail = detector.is_frozen() or isinstance(images.crops, Photographs)
    given = scores[~np.isnan(scores)] if may_fail else scores
    return bool(len(given) and np.isfinite(given).all())


def describe(job: Job, view: ImageView, device: str) -> None:
    """Lets a finished job's detector attach its figures."""
    with job.lock(), (cache := TrialCache(job.cache_key)).in_use():
        _Fitting(job, view, device, cache).describe()


def _validation_images(job: Job, view: ImageView) -> tuple[LabelledImages, Flags]:
    """Those that are usable and that all required detectors scored, and which rows they are."""
    table = job.training.validation
    columns = [_validation_scores(other, table) for other in job.required]
    given = np.array(columns).reshape(len(columns), len(table)).T
    rows = view.usable(table) & ~np.isnan(given).any(axis=1)
    images = replace(view.labelled(table[rows]), scores=given[rows] if columns else None)
    return images if table.empty else _with_both_classes(images), rows


def _validation_scores(job: Job, table: pd.DataFrame) -> Floats:
    """For each row of the table. A single-image detector gives a pair its suspect's score."""
    scores = np.array(read_record(job.folder / _VALIDATION_SCORES)["scores"], dtype=float)
    is_per_image = is_paired(table) and not is_paired(job.training.validation)
    return scores[table["suspect_row"].to_numpy(dtype=int)] if is_per_image else scores


def _with_both_classes(images: LabelledImages) -> LabelledImages:
    if images.is_morph.all() or not images.is_morph.any():
        raise UserError("Every image of one class failed in training or in validation.")
    return images


@dataclass
class _Run:
    """All that a detector is lent."""

    seed: int
    device: str
    directory: Path
    cache: Path
    validate: Callable[..., Validation]
    attach: Callable[..., None]


class _Paused(BaseException):
    """Not an Exception, so that a detector's own error handling does not swallow it."""


class _Diverged(Exception):
    pass


class _Fitting:
    def __init__(
        self,
        job: Job,
        view: ImageView,
        device: str,
        cache: TrialCache,
        pause_at: int | None = None,
        show: Callable[[int, str], None] = lambda *_: None,
    ) -> None:
        self._job, self._state, self._cache = job, job.state(), cache
        self._pause_at, self._show = pause_at, show
        self._detector, self._device = job.code.build(job.settings), choose_device(device)
        lent = (job.seed, self._device, job.model, cache.folder, self._validate, self._attach)
        self._run: Run = _Run(*lent)
        self._view = view
        self._validation, self._validation_rows = _validation_images(job, view)
        if job.required:
            self._train = self._validation
        elif self._detector.is_frozen():
            self._train = view.labelled(job.training.train[:0])
        else:
            self._train = _with_both_classes(view.labelled(job.training.train))
        self._saved_at = self._epoch_began = time.perf_counter()
        self._warm = False

    def fit(self) -> JobState:
        job, state = self._job, self._state
        state.machine = describe_machine(self._device)
        state.train_images, state.error = len(self._train), ""
        random.seed(job.seed)
        np.random.seed(job.seed)  # noqa: NPY002  For detectors that use the global generator.
        try:
            with job.code.running():
                # Only a seed's other steps see its training images again.
                has_other_steps = job.training.step and not job.training.is_synthetic_only
                with self._sharing_features() if has_other_steps else nullcontext():
                    self._detector.fit(self._train, self._run)
                with self._sharing_features():
                    self._finish(self._detector.load(job.model, self._device))
        except _Paused:
            state.status = "paused"
        except _Diverged:
            state.status, state.error = "diverged", "its validation scores are not finite"
        except (Exception, SystemExit) as error:
            state.status, state.error = "crashed", keep_traceback(job, error)
        self._save()
        return state

    def describe(self) -> None:
        with self._job.code.running():
            self._detector.describe(self._train, self._run)
        self._cache.seal()
        self._state.described = True
        self._job.save(self._state)  # Drawing is no part of the time to fit.

    @contextmanager
    def _sharing_features(self) -> Iterator[None]:
        with self._job.sharing_features(self._device) as sharing:
            yield
        self._state.seconds += sharing.saved_seconds

    def _finish(self, scorer: Scorer) -> None:
        job, state = self._job, self._state
        scores = np.empty(0)
        if len(self._validation):
            state.validation, scores = self._measure(scorer)
            state.thresholds = fix_thresholds(scores, self._validation.is_morph)
        by_row = np.full(len(self._validation_rows), np.nan)
        by_row[self._validation_rows] = scores
        write_record(job.folder / _VALIDATION_SCORES, {"scores": by_row.tolist()})
        if not job.code.is_built_in:
            self._keep_evidence(scorer)
        state.output = fingerprint(scores.tolist() or state.kept_scores)
        named = [] if job.code.is_built_in else job.code.paths(job.settings)
        named = [path for path in named if name_and_content(path) not in state.unneeded_paths]
        files = [file for file in (*job.model.rglob("*"), *named) if file.is_file()]
        state.model_bytes = sum(file.stat().st_size for file in files)
        state.model_bytes += sum(other.state().model_bytes for other in job.required)
        state.status = "finished"
        self._cache.seal()

    def _keep_evidence(self, scorer: Scorer) -> None:
        job, state = self._job, self._state
        if len(self._validation):
            state.kept_images, state.kept_scores = keep_scores(scorer, self._validation_input)
        else:
            # It may raise on a cartoon, and a worker lacks its recogniser.
            with suppress(Exception):
                drawn = generated_images(3, self._view.asked).crops
                state.kept_images, state.kept_scores = keep_scores(scorer, drawn)
        if not self._detector.is_frozen():
            state.unneeded_paths = [
                name_and_content(path)
                for path, settings in job.code.without_each_path(job.settings)
                if gives_kept_scores(job, settings, state, self._device)
            ]

    def _validate(self, scorer: Scorer, step: int, **curves: float) -> Validation:
        seconds, state = time.perf_counter() - self._epoch_began, self._state
        self._cache.seal()
        measured, _ = self._measure(scorer)
        if state.status == "finished":  # `describe` asks, and must change nothing.
            return Validation(measured.metrics, measured.loss, False)
        # A step that a resumed fit validates again keeps the time that it took to train.
        earlier = next((epoch for epoch in state.history if epoch.step == step), None)
        epoch = Epoch(
            **dict(measured),
            step=step,
            curves={name: value for name, value in curves.items() if np.isfinite(value)},
            seconds=earlier.seconds if earlier else seconds,
            warm=earlier.warm if earlier else self._warm,
        )
        state.history = [*(other for other in state.history if other.step < step), epoch]
        state.status = "new"
        self._save()
        self._show(step, f"validation D-EER {epoch.metrics['d_eer']:.1f}%")
        if self._pause_at and step >= self._pause_at:
            raise _Paused
        self._warm = self._warm or earlier is None
        self._epoch_began = time.perf_counter()
        best = state.best_epoch(self._job.select) or epoch
        return Validation(epoch.metrics, epoch.loss, best is epoch, step - best.step)

    def _attach(self, name: str, item: Figure | float) -> None:
        if isinstance(item, SupportsFloat):
            self._state.attached[name] = float(item)
            return
        from smadbench.evaluation.plots import marked

        (folder := self._job.folder / "figures").mkdir(exist_ok=True)
        with whole_file(folder / f"{Path(name).name}.png") as partial:
            marked(item, is_generated(self._job.training.validation)).savefig(partial, dpi=120)

    @property
    def _validation_input(self) -> Crops | Floats:
        images = self._validation
        return images.crops if images.scores is None else images.scores

    def _measure(self, scorer: Scorer) -> tuple[Measured, Floats]:
        scores, labels = score_crops(scorer, self._validation_input), self._validation.is_morph
        if not are_sound(scores, self._detector, self._validation):
            raise _Diverged
        loss = balanced_loss(np.nan_to_num(scores, nan=np.nanmax(scores)), labels)
        return Measured(metrics=compute_metrics(scores, labels), loss=loss), scores

    def _save(self) -> None:
        job, state, now = self._job, self._state, time.perf_counter()
        state.seconds += now - self._saved_at
        self._saved_at = now
        job.code.save_files_read(job.settings, state.status)
        job.save(state)

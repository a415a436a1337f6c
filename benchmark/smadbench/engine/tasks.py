"""The kinds of task: prepare a view, search, fit, describe and score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from smadbench.data.embeddings import EmbeddingView
from smadbench.data.splits import TestSet, TrainingSet, pooled
from smadbench.data.views import AlignedView, ImageView
from smadbench.engine import fitting, scoring
from smadbench.engine.code import Values
from smadbench.engine.job import Job, JobState
from smadbench.engine.runner import Runner
from smadbench.engine.search import Study, Trial, search
from smadbench.engine.spec import DetectorSpec, settings_text
from smadbench.engine.task import Inputs, Task, TaskFailed, key_of
from smadbench.errors import UserError
from smadbench.evaluation import metrics
from smadbench.imaging import conditions
from smadbench.protocol import Tuning


class Prepare(Task):
    """Each crop or embedding is stored by its own content, so this is never redone whole."""

    kind = "prepare"

    def __init__(
        self, view: AlignedView | EmbeddingView, tables: Sequence[pd.DataFrame], condition: str
    ) -> None:
        self.view, self.tables, self.condition = view, list(tables), condition
        self.makes = "crop" if isinstance(view, AlignedView) else "embedding"
        what = f"crops of {view.align.size} px" if isinstance(view, AlignedView) else view.label
        self.name = f"{condition or 'clean'} {what}"
        self.place = {"view": view.name, "condition": condition}

    def inputs(self) -> Inputs:
        return self.place

    def missing(self) -> pd.DataFrame:
        return self.view.missing(pooled(self.tables), self.condition)

    def is_done(self) -> bool:
        return self.missing().empty

    def run(self, runner: Runner) -> None:
        self.view.prepare(self.tables, self.condition)


@dataclass(eq=False)
class Training(Task):
    """What searching and fitting share: a detector, its images and a seed."""

    name: str
    spec: DetectorSpec
    training: TrainingSet
    seed: int
    view: ImageView
    tuning: Tuning
    searches: Sequence[Search]
    """Whose winners settle its settings, from the furthest detector that it inherits from."""
    required: Sequence[Fit]

    def __post_init__(self) -> None:
        self.needs = [*self.searches, *self.required]
        self.place = {
            "detector": self.spec.name,
            "training set": self.training.name,
            "step": self.training.step_label,
            "seed": str(self.seed),
        }

    def data_inputs(self) -> Inputs:
        """What does not depend on the detector."""
        train, validation = self.training.digests
        return {
            "the training data": None if self.spec.is_frozen else train,
            "the validation data": validation,
            "the alignment": self.view.name,
            "the selection rule": self.tuning.select,
            "the metric definitions": metrics.METRIC_DEFINITIONS,
        }

    def job(self, chosen: Values | None = None) -> Job:
        """With the `chosen` settings of a trial, or else with those that have won."""
        code, required = self.spec.code, tuple(fit.job() for fit in self.required)
        winners = {search.spec: search.chosen for search in self.searches}
        if chosen is not None:
            winners[self.spec] = chosen
        settings = self.spec.settings(winners)
        inputs = {**code.inputs(settings), **self._shared_inputs(), **self._seed_inputs(required)}
        select, cache_key = self.tuning.select, self.cache_key
        return Job(code, settings, self.training, self.seed, select, inputs, cache_key, required)

    @property
    def cache_key(self) -> str:
        return key_of("cache", self.spec.inputs, self._shared_inputs())

    def _shared_inputs(self) -> Inputs:
        code = self.spec.code
        return {
            **code.files.inputs,
            "the detector's folder": code.location,
            **self.data_inputs(),
            "which images are readable": self.view.unreadable(self.training.tables),
        }

    def _seed_inputs(self, required: Sequence[Job]) -> Inputs:
        models = [(job.key, job.state().output) for job in required]
        return {"the seed": self.seed, "a model that it requires": models}


class _NotReached(Exception):
    pass


class Search(Training):
    """It keeps nothing of its own: it is replayed from its trials' jobs."""

    kind = "search"
    study: Study | None = None
    _replayed: Sequence[Job] = ()

    @property
    def chosen(self) -> Values:
        winner = self.study.winner if self.study else None
        assert winner is not None
        return winner.chosen

    def inputs(self) -> Inputs:
        tuning = {"the tuning": self.tuning.model_dump()}
        seed = self._seed_inputs([fit.job() for fit in self.required])
        return {**self.spec.inputs, **self._shared_inputs(), **seed, **tuning}

    def known_jobs(self) -> Sequence[Job]:
        """Those of a whole grid, or else of the trials that the last replay reached."""
        return [self.job(cell) for cell in self.spec.grid or ()] or self._replayed

    def is_done(self) -> bool:
        seen: dict[str, Job] = {}

        def recall(trials: list[Trial], rung: int | None) -> list[JobState]:
            seen.update((trial.job.key, trial.job) for trial in trials)
            states = [trial.job.state() for trial in trials]
            if not all(state.has_reached(rung) for state in states):
                raise _NotReached
            return states

        try:
            self.study = search(self.spec, self.tuning, self.job, recall)
        except _NotReached:
            self.study = None
        self._replayed = list(seen.values())
        return self.study is not None and self.study.winner is not None

    def run(self, runner: Runner) -> None:
        def fit(trials: list[Trial], rung: int | None) -> list[JobState]:
            return runner.workers.each(
                lambda trial: runner.fit(trial.job, self.view, self._name(trial), rung), trials
            )

        self.study = study = search(self.spec, self.tuning, self.job, fit)
        # Diverging is a finding about a setting. Crashing is a fault, even if another trial won.
        for trial in study.trials:
            if trial.state.status == "crashed" or study.winner is None:
                runner.failures.append(f"{self._name(trial)}: {trial.state.error}")
        if study.winner is None:
            raise TaskFailed

    def _name(self, trial: Trial) -> str:
        return f"{self.name} {settings_text(trial.chosen)}"


class Fit(Training):
    """It ends by fixing thresholds on the validation images."""

    kind = "fit"

    def inputs(self) -> Inputs:
        return self.job().inputs

    def is_done(self) -> bool:
        return self.job().state().status == "finished"

    def run(self, runner: Runner) -> None:
        chosen = [settings_text(s.chosen) for s in self.searches if s.spec is self.spec]
        if error := runner.fit(self.job(), self.view, " ".join([self.name, *chosen]), None).error:
            raise TaskFailed(error)


class Describe(Task):
    kind = "describe"

    def __init__(self, fit: Fit) -> None:
        self.fit, self.needs, self.name, self.place = fit, [fit], fit.name, fit.place

    def inputs(self) -> Inputs:
        return {"the model": self.fit.key}

    def is_done(self) -> bool:
        return self.fit.job().state().described

    def run(self, runner: Runner) -> None:
        if not self.is_done():
            try:
                runner.call(fitting.describe, self.fit.job(), self.fit.view)
            except (TaskFailed, UserError) as error:
                raise TaskFailed(f"it is tested, but `describe` failed: {error}") from None


class Score(Task):
    kind = "score"

    def __init__(self, name: str, fit: Fit, test: TestSet, required: Sequence[Score]) -> None:
        self.name, self.fit, self.test, self._required = name, fit, test, required
        self.needs, self.place = [fit, *required], {**fit.place, "test set": test.name}
        self.is_ranked = False
        """Otherwise it only serves a detector that requires it."""

    @property
    def file(self) -> Path:
        return self.fit.job().folder / f"test-{self.key}.json"

    def inputs(self) -> Inputs:
        job, test = self.fit.job(), self.test
        return {
            "the model": (job.key, job.state().output),
            "the test data": test.digest,
            "the list of conditions": [(name, conditions.METHOD) for name in test.conditions],
            "which images are readable": self.fit.view.unreadable([test.images], test.conditions),
        }

    def is_done(self) -> bool:
        return self.file.exists()

    def run(self, runner: Runner) -> None:
        if not self.is_done():
            files = [other.file for other in self._required]
            runner.call(scoring.score, self.fit.job(), self.fit.view, self.test, self.file, files)

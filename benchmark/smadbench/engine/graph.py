"""A protocol as a graph of tasks. `plan`, `plan --time` and `run` all walk it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import pandas as pd

from smadbench.api import WHOLE_PHOTOGRAPHS, AnyView, Detector, Pairs, Recogniser, View
from smadbench.data.dataset import class_counts
from smadbench.data.embeddings import EmbeddingView
from smadbench.data.pair_view import PairView
from smadbench.data.plan import DataPlan
from smadbench.data.probes import HOW_TO_ADD, probes_of
from smadbench.data.splits import TestSet, TrainingSet, need_both_classes
from smadbench.data.views import AlignedView, ImageView, PhotographView
from smadbench.engine.history import History
from smadbench.engine.kept_images import drift_of
from smadbench.engine.spec import DetectorSpec
from smadbench.engine.task import Task
from smadbench.engine.tasks import Describe, Fit, Prepare, Score, Search, Training
from smadbench.evaluation.table import CLEAN
from smadbench.storage import fingerprint


@dataclass(frozen=True)
class Plan(DataPlan):
    """A data plan, with the detectors to run on it."""

    specs: list[DetectorSpec]

    def as_json(self) -> dict[str, Any]:
        """The jobs with their image counts, and why each task that is not done will be."""
        graph = Graph(self)
        pending = graph.pending()
        return {
            "protocol": self.name,
            "demo": self.is_demo,
            "tests": [
                {"name": test.name, "fingerprint": test.fingerprint, **class_counts(test.images)}
                for test in self.tests
            ],
            "jobs": [self._job_json(fit, pending.get(fit, "")) for fit in graph.ranked],
            "tasks": [
                {
                    "kind": t.kind,
                    "name": t.name,
                    "done": t not in pending,
                    "why": pending.get(t, ""),
                }
                for t in graph.tasks
            ],
        }

    def _job_json(self, fit: Fit, why: str) -> dict[str, Any]:
        training, place, spec = fit.training, fit.place, fit.spec
        leakage = min(self.leakage(training, test) for test in self.tests)
        searches = any(search.place == place for search in fit.searches)
        return {
            "detector": fit.spec.name,
            "trained_on": spec.about.trained_on if spec.is_frozen else training.name,
            "step": place["step"],
            "seed": fit.seed,
            "sample_size": training.synthetic,
            "total_bonafide": training.total_bonafide,
            "train": class_counts(training.train[:0] if spec.is_frozen else training.train),
            "validation": class_counts(training.validation),
            "straddling": training.straddling,
            "leakage": spec.about.leakage if spec.is_frozen else leakage,
            "trials": fit.spec.trial_count(self.protocol.tuning) if searches else 1,
            "done": not why,
            "why": why,
        }


class Graph:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.history = plan, History(plan.name)
        self.tasks: list[Task] = []
        """Each after all that it waits for."""
        self.ranked: list[Fit] = []
        self.checked: set[str] = set()
        """The jobs whose models have been tried on their kept images."""
        self._view, self._search = cache(self._new_view), cache(self._new_search)
        self._prepare = cache(self._new_prepare)
        self._fit, self._score = cache(self._new_fit), cache(self._new_score)
        align = plan.protocol.align
        self._default = View(align.size, align.scale)
        self.default_view = cast(AlignedView, self._view(self._default))
        for spec in plan.specs:
            cases = [(training, seed) for training in plan.trainings for seed in training.seeds]
            for training, seed in cases[:1] if spec.is_frozen else cases:
                self.ranked.append(fit := self._fit(spec, training, seed))
                overrides = spec.code.kind.describe is not Detector.describe
                figures = [self._add(Describe(fit))] if overrides else []
                for test in (
                    t for t in plan.tests if spec.is_frozen or t.tool == training.left_out
                ):
                    score = self._score(fit, test)
                    score.is_ranked, score.after = True, figures

    def pending(self) -> dict[Task, str]:
        """Why each task that is not done will be."""
        self.check_finished_models()
        return self._pending(self.tasks)

    def check_finished_models(self) -> None:
        """If an outside detector's model has changed its scores, all its jobs get new keys."""
        trainings = [task for task in self.tasks if isinstance(task, Training)]
        outside = [task for task in trainings if not task.spec.code.is_built_in]
        pending = self._pending(trainings) if outside else {}
        drifted = set()
        for task in outside:
            files = task.spec.code.files
            if files in drifted or any(need in pending for need in task.needs):
                continue
            jobs = task.known_jobs() if isinstance(task, Search) else [task.job()]
            self.checked |= {job.key for job in jobs}
            if drift := next(filter(None, map(drift_of, jobs)), ""):
                files.drift = fingerprint(files.drift, drift)
                drifted.add(files)

    def _pending(self, tasks: Sequence[Task]) -> dict[Task, str]:
        reasons: dict[Task, str] = {}
        for task in tasks:
            if need := next((need for need in task.needs if need in reasons), None):
                other = need.place["detector"]
                is_own = other == task.place["detector"]
                reasons[task] = reasons[need] if is_own else f"it waits for {other}"
            elif isinstance(task, Prepare):
                if count := len(task.missing()):
                    reasons[task] = f"{count:,} images have no {task.makes} yet"
            elif not task.is_done():
                reasons[task] = self.history.why(task)
        return reasons

    def _add[T: Task](self, task: T) -> T:
        self.tasks.append(task)
        return task

    def _new_view(self, asked: AnyView) -> ImageView:
        if isinstance(asked, Pairs):
            return PairView(self._view(asked.of))
        if isinstance(asked, Recogniser):
            return EmbeddingView(self.default_view, asked)
        if not isinstance(asked, View):
            return PhotographView(self.default_view)
        view = AlignedView(self.plan.protocol.align.model_copy(update=asked._asdict()))
        self._prepare(view, CLEAN).tables += self.plan.image_tables
        return view

    def _new_prepare(self, view: AlignedView | EmbeddingView, condition: str) -> Prepare:
        return self._add(Prepare(view, [], condition))

    def _show(self, view: ImageView, images: pd.DataFrame, condition: str = CLEAN) -> None:
        """Has them prepared. Whole photographs are not stored, but made as they are read."""
        if isinstance(view, PairView):
            self._show(view.each, images, condition)
            if condition == CLEAN:
                self._show(view.each, probes_of(images))
        elif isinstance(view, AlignedView | EmbeddingView):
            tables = self._prepare(view, condition).tables
            tables += [] if any(table is images for table in tables) else [images]

    def _paired(self, spec: DetectorSpec, training: TrainingSet) -> TrainingSet:
        pairs = training.paired
        assert pairs is not None
        # A frozen detector can do without thresholds.
        needed = filter(len, [pairs.validation]) if spec.is_frozen else pairs.tables
        for table in needed:
            what = f"{spec.name} takes pairs, and the part of {pairs.name} that has probes"
            need_both_classes(self.plan.loaded, ("probes",), table, what, f" {HOW_TO_ADD}")
        return pairs

    def _new_search(self, spec: DetectorSpec, training: TrainingSet) -> Search:
        return self._add(
            Search(*self._training(spec, training, self.plan.protocol.seeds[0], False))
        )

    def _new_fit(self, spec: DetectorSpec, training: TrainingSet, seed: int) -> Fit:
        return self._add(Fit(*self._training(spec, training, seed, True)))

    def _new_score(self, fit: Fit, test: TestSet) -> Score:
        name = f"{fit.name} → {test.name}" if len(self.plan.tests) > 1 else fit.name
        for condition in (CLEAN, *test.conditions):
            self._show(fit.view, test.images, condition)
        required = [self._score(other, test) for other in fit.required]
        return self._add(Score(name, fit, test, required))

    def _training(self, spec: DetectorSpec, training: TrainingSet, seed: int, final: bool) -> Any:
        plan, seeds = self.plan, self.plan.protocol.seeds
        searched = [one for one in spec.lineage if one.search and (final or one is not spec)]
        searches = [
            self._search(one, plan.trainings[0] if one.is_frozen else plan.searched_on(training))
            for one in searched
        ]
        required = [
            self._fit(other, training, seeds[0] if other.is_frozen else seed)
            for other in spec.requires
        ]
        view = self._view(_covering(required) if required else spec.view(self._default))
        if isinstance(view, PairView):
            training = self._paired(spec, training)
        for table in [training.validation] if spec.is_frozen or required else training.tables:
            self._show(view, table)
        step = "synthetic only" if training.is_synthetic_only else f"+{training.step_label}"
        parts = (
            training.name if len({t.name for t in plan.trainings}) > 1 else "",
            step if training.step else "",
            f"seed {seed}" if len(seeds) > 1 else "",
        )
        name = " ".join([spec.name, *(() if spec.is_frozen else filter(None, parts))])
        return name, spec, training, seed, view, plan.protocol.tuning, searches, required


def _covering(fits: Sequence[Fit]) -> AnyView:
    """The view from which each of theirs can be made."""
    asked = [fit.view.asked for fit in fits]
    each = {view.of if isinstance(view, Pairs) else view for view in asked}
    is_one_crop = len(each) == 1 and isinstance(next(iter(each)), View)
    common = each.pop() if is_one_crop else WHOLE_PHOTOGRAPHS
    return Pairs(common) if any(isinstance(view, Pairs) for view in asked) else common

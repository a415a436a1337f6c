"""Runs a protocol. This driver alone talks to Optuna and MLflow."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from smadbench.data.audit import Audit
from smadbench.errors import UserError
from smadbench.experiment.aligned import AlignedImages
from smadbench.experiment.audit import audit_plan
from smadbench.experiment.contender import Contender, Values
from smadbench.experiment.job import Epoch, Job, JobState, keep_traceback
from smadbench.experiment.machine import choose_device
from smadbench.experiment.plan import Plan, plan_protocol
from smadbench.experiment.portions import TrainingSet
from smadbench.experiment.publish import Publisher
from smadbench.experiment.result import Result, score_test_set
from smadbench.experiment.search import search
from smadbench.experiment.table import ResultTable, job_name, result_tables
from smadbench.progress import bar, say
from smadbench.storage import home
from smadbench.tracking import Tracker


@dataclass
class Outcome:
    plan: Plan
    audit: Audit
    results: list[Result] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    fitted: set[str] = field(default_factory=set)
    """The keys of the jobs that trained in this run. The others were already done."""
    summary_run_id: str = ""
    ui_command: str = ""
    seconds: float = 0

    @property
    def tables(self) -> list[ResultTable]:
        return result_tables(self.plan, self.results, self.audit)

    def as_json(self) -> dict[str, Any]:
        return {
            "protocol": self.plan.name,
            "demo": self.plan.is_demo,
            "results": [result.as_json() for result in self.results],
            "audit": asdict(self.audit),
            "failures": self.failures,
            "jobs_trained": len(self.fitted),
            "summary_run_id": self.summary_run_id,
            "seconds": self.seconds,
        }


def run_protocol(
    protocol: str | Path,
    *,
    detectors: Sequence[str] = (),
    overrides: Sequence[str] = (),
    data: Path | str | None = None,
    device: str = "auto",
) -> Outcome:
    """Searches, fits, tests and logs. Work that an earlier run finished is reused."""
    started = time.perf_counter()
    plan = plan_protocol(protocol, detectors=detectors, overrides=overrides, data=data)
    outcome = _Driver(plan, choose_device(device)).run()
    outcome.seconds = time.perf_counter() - started
    return outcome


class _Driver:
    def __init__(self, plan: Plan, device: str) -> None:
        self._plan, self._device = plan, device
        tracker = Tracker()
        tables = [t for training in plan.trainings for t in (training.train, training.validation)]
        self._images = AlignedImages(tables + [t.images for t in plan.tests], plan.protocol.align)
        self._outcome = Outcome(plan, audit_plan(plan, self._images))
        for finding in self._outcome.audit.findings:
            say(f"Audit: {finding.message}", "yellow")
        self._publisher = Publisher(plan, self._outcome.audit, tracker)
        self._caches: set[str] = set()

    def run(self) -> Outcome:
        plan, outcome = self._plan, self._outcome
        steps = [(c, training) for c in plan.contenders for training in plan.trainings]
        winners: dict[tuple[str, TrainingSet], Values | None] = {}
        with bar(plan.name, len(steps)) as update:
            for done, (entry, training) in enumerate(steps, 1):
                basis = plan.searched_on(training)
                inherited = winners[entry.like.name, basis] if entry.like else {}
                if inherited is not None:
                    contender = entry.given(inherited)
                    if (entry.name, basis) not in winners:
                        winners[entry.name, basis] = self._search(contender, training)
                    if (chosen := winners[entry.name, basis]) is not None:
                        for seed in plan.protocol.seeds:
                            self._fit_and_test(contender, training, seed, chosen)
                self._clear_caches()
                update(done, "")
        if outcome.results:
            outcome.summary_run_id = self._publisher.summary(outcome.results)
        outcome.ui_command = self._publisher.tracker.ui_command()
        return outcome

    def _search(self, contender: Contender, training: TrainingSet) -> Values | None:
        """The winning settings, or None if every trial failed."""
        if not contender.search:
            return {}
        plan = self._plan
        seed = plan.protocol.seeds[0]
        found = search(
            contender,
            plan.protocol.tuning,
            lambda chosen: plan.job(contender, training, seed, chosen),
            lambda job, chosen, rung: self._fit(contender, job, chosen, rung),
        )
        self._publisher.search(contender, found)
        # Diverging is a finding about a setting. Crashing is a fault, even if another trial won.
        for trial in found.trials:
            if trial.state.status == "crashed" or found.winner is None:
                name = job_name(plan, contender, trial.job, trial.chosen)
                self._outcome.failures.append(f"{name}: {trial.state.error}")
        if found.winner is None:
            return None
        plan.remember_winner(contender, training, found.winner.chosen)
        return found.winner.chosen

    def _fit_and_test(
        self, contender: Contender, training: TrainingSet, seed: int, chosen: Values
    ) -> None:
        plan = self._plan
        job = plan.job(contender, training, seed, chosen)
        name = job_name(plan, contender, job, chosen)
        state = self._fit(contender, job, chosen, None)
        if state.status != "finished":
            self._outcome.failures.append(f"{name}: {state.error}")
            return
        try:
            if not state.described:
                self._caches.add(job.cache_key)
                state = job.describe(self._images, self._device)
            scored = [score_test_set(job, t, self._images, self._device) for t in plan.tests]
        except UserError:
            raise
        except Exception as error:
            self._outcome.failures.append(f"{name}: {keep_traceback(job, error)}")
            return
        for test, tested in zip(plan.tests, scored, strict=True):
            result = Result(
                contender, chosen, job, state, test, tested, plan.leakage(training, test)
            )
            result.run_id = self._publisher.final(result, self._images)
            self._outcome.results.append(result)

    def _fit(self, contender: Contender, job: Job, chosen: Values, rung: int | None) -> JobState:
        name = job_name(self._plan, contender, job, chosen)
        before = job.state().seconds
        with bar(f"  {name}", getattr(job.detector, "epochs", None)) as update:

            def show(epoch: Epoch) -> None:
                update(epoch.step, f"validation D-EER {epoch.metrics['d_eer']:.1f}%")

            state = job.fit(self._images, self._device, rung, show)
        if state.seconds > before:
            self._outcome.fitted.add(job.key)
            self._caches.add(job.cache_key)
            if state.error:
                say(f"{name}: failed: {state.error}", "red")
            elif state.validation:
                d_eer = state.validation.metrics["d_eer"]
                say(f"{name}: validation D-EER {d_eer:.1f}% in {state.seconds:.0f} s")
        return state

    def _clear_caches(self) -> None:
        while self._caches:
            key = self._caches.pop()
            with FileLock(home("locks") / f"cache-{key}"):
                shutil.rmtree(home("cache", "trials", key))

"""Runs a protocol."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from smadbench.data.audit import Audit
from smadbench.engine.graph import Graph, Plan
from smadbench.engine.machine import check_device
from smadbench.engine.results import result_of
from smadbench.engine.runner import Runner, start_workers
from smadbench.engine.task import Task
from smadbench.engine.tasks import Score, Search
from smadbench.engine.walk import prepare, walk
from smadbench.evaluation.result import Result, by_row, over_seeds
from smadbench.experiment.disk import home_in_use
from smadbench.experiment.plan import plan_protocol
from smadbench.markup import TextTable
from smadbench.tracking.publish import Publisher
from smadbench.tracking.tables import result_tables


@dataclass
class Outcome:
    plan: Plan
    audit: Audit
    results: list[Result]
    failures: list[str]
    fitted: set[str]
    """The keys of the jobs that trained in this run. The others were already done."""
    summary_run_id: str
    undelivered: int
    """Records that wait on disk, because the tracking server was away."""
    ui_command: str
    experiment: str
    """Its name in MLflow, or empty if the tracking server never answered."""
    seconds: float

    @property
    def tables(self) -> list[TextTable]:
        return result_tables(self.plan, self.results)

    def as_json(self) -> dict[str, Any]:
        return {
            "protocol": self.plan.name,
            "demo": self.plan.is_demo,
            "results": [result.as_json() for result in self.results],
            "rows": [_row_json(seeds) for seeds in by_row(self.results)],
            "audit": asdict(self.audit),
            "failures": self.failures,
            "jobs_trained": len(self.fitted),
            "summary_run_id": self.summary_run_id,
            "experiment": self.experiment,
            "undelivered": self.undelivered,
            "seconds": self.seconds,
        }


def _row_json(seeds: list[Result]) -> dict[str, Any]:
    facts, mean = seeds[0].facts, over_seeds(seeds)
    place = {"detector": facts.name, "trained_on": facts.train, "tested_on": facts.test}
    runs = {"step": facts.step, "run_ids": [result.run_id for result in seeds]}
    return {**place, **runs, **mean.metrics, "intervals": mean.intervals}


def run_protocol(
    protocol: str | Path,
    *,
    detectors: Sequence[str] = (),
    overrides: Sequence[str] = (),
    data: Path | str | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> Outcome:
    """Searches, fits, tests and logs. Finished work is reused, unless `force` is set."""
    if not scheduler:
        check_device(device)  # Planning may read every image.
    plan = plan_protocol(protocol, detectors=detectors, overrides=overrides, data=data)
    return run_plan(plan, device, workers, scheduler, force)


def run_plan(
    plan: Plan,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> Outcome:
    started, device = time.perf_counter(), device.strip().lower()
    by_task: dict[Task, Result] = {}

    def publish(task: Task, succeeded: bool) -> None:
        if isinstance(task, Search):
            publisher.search(task)
        elif isinstance(task, Score) and task.is_ranked and succeeded:
            by_task[task] = result_of(plan, task, audit)
            publisher.final(by_task[task], task, audit)

    with home_in_use(), start_workers(workers, scheduler, device) as pool:
        # Each local worker is shown one GPU only.
        runner = Runner(pool, device.partition(":")[0] if workers else device, force)
        plan = plan.with_copies_together()
        graph, publisher = Graph(plan), Publisher(plan)
        audit = prepare(graph, runner)
        walk(graph, runner, publish)
        results = [by_task[task] for task in graph.tasks if task in by_task]
        outcome = finished(plan, audit, results, publisher, started)
    return replace(outcome, failures=sorted(runner.failures), fitted=runner.fitted)


def finished(
    plan: Plan, audit: Audit, results: list[Result], publisher: Publisher, started: float
) -> Outcome:
    """Logs the summary."""
    summary_run_id = publisher.finish(results, audit)
    delivery = (
        summary_run_id,
        publisher.undelivered,
        publisher.tracker.ui_command(),
        publisher.experiment,
    )
    return Outcome(plan, audit, results, [], set(), *delivery, time.perf_counter() - started)

"""Carries out the jobs of one command."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from smadbench.data.views import ImageView
from smadbench.engine import fitting
from smadbench.engine.job import Job, JobState
from smadbench.engine.machine import check_device
from smadbench.engine.task import TaskFailed
from smadbench.engine.workers import Workers, reporting_failure
from smadbench.errors import UserError
from smadbench.progress import say


class Runner:
    def __init__(self, workers: Workers, device: str, force: bool = False) -> None:
        self.workers, self.force, self._device = workers, force, device
        self.failures: list[str] = []
        self.fitted: set[str] = set()
        """The keys of the jobs that trained. The others were already done."""
        self._forgotten: set[str] = set()
        self._forgetting = threading.Lock()

    def call(self, work: Callable[..., Any], job: Job, view: ImageView, *arguments: Any) -> Any:
        """Calls `work` on a worker. Raises TaskFailed if it fails for a reason of its own."""
        return self.workers.run(reporting_failure, job, work, view, self._device, *arguments)

    def fit(self, job: Job, view: ImageView, name: str, rung: int | None) -> JobState:
        with self._forgetting:
            if self.force and job.key not in self._forgotten:
                self._forgotten.add(job.key)
                job.forget()
        if (state := job.state()).has_reached(rung):
            return state
        try:
            state = self.call(fitting.fit, job, view, name, rung)
        except TaskFailed as error:
            state = state.model_copy(update={"status": "crashed", "error": str(error)})
        self.fitted.add(job.key)
        if state.error:
            say(f"{name}: failed: {state.error}", "red")
        elif state.validation:
            d_eer = state.validation.metrics["d_eer"]
            say(f"{name}: validation D-EER {d_eer:.1f}% in {state.seconds:.0f} s")
        return state


@contextmanager
def start_workers(count: int | None, scheduler: str | None, device: str) -> Iterator[Workers]:
    if count is not None and (scheduler or count < 1):
        raise UserError("Give --workers a number from 1 up, or else give --scheduler.")
    if not scheduler:
        check_device(device)
    if count is None and not scheduler:
        yield Workers()
        return
    try:
        from smadbench.engine.cluster import connected
    except ModuleNotFoundError as error:
        raise UserError(
            f"--workers and --scheduler need {error.name}. In the smadbench folder, run: "
            'pip install ".[cluster]"'
        ) from None
    with connected(count or 0, scheduler, device) as workers:
        yield workers

"""Delivers finished work to MLflow, once each.

The work itself is in the jobs' folders. While the server is away its records wait, and those
still waiting at the end are delivered by the next run of the same command. A fault that waiting
would not mend stops the command.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from smadbench.data.audit import Audit
from smadbench.data.plan import DEMO_NOTICE
from smadbench.data.splits import TestSet
from smadbench.engine.graph import Plan
from smadbench.engine.tasks import Score, Search
from smadbench.evaluation.result import Result
from smadbench.markup import markdown_text
from smadbench.progress import say
from smadbench.storage import fingerprint
from smadbench.tracking.contents import Contents, run_key
from smadbench.tracking.launcher import Launcher
from smadbench.tracking.outage import ServerUnavailable
from smadbench.tracking.records import RunRecord
from smadbench.tracking.tracker import Tracker

_RETRY_SECONDS = 60


class Publisher:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._contents, self.tracker = plan, Contents(plan), Tracker()
        self._launcher = Launcher(self.tracker.store)
        self._waiting: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()
        self._retry_at = 0.0
        description = markdown_text(DEMO_NOTICE if plan.is_demo else plan.protocol.description)

        def open_experiment() -> None:
            self.tracker.use_protocol(plan.name, description)
            self._launcher.adopt(f"launch {plan.name}")

        self._send(open_experiment)

    @property
    def undelivered(self) -> int:
        return len(self._waiting)

    @property
    def experiment(self) -> str:
        """Its name, which is empty until the server has answered."""
        return self.tracker.experiment.name if self.tracker.experiment else ""

    def search(self, task: Search) -> None:
        study, contents, log_once = task.study, self._contents, self.tracker.log_once
        assert study is not None
        judged = [(t.job.key, t.outcome, t.measured and t.measured.loss) for t in study.trials]

        def log() -> None:
            parent = log_once(fingerprint(task.name, judged), partial(contents.search, task, study))
            for number, trial in enumerate(study.trials, 1):
                record = partial(contents.trial, task, trial, number, parent, trial is study.winner)
                log_once(fingerprint(parent, number), record)

        self._send(log)

    def final(self, result: Result, task: Score, audit: Audit) -> None:
        key = fingerprint(run_key(result), task.fit.job().state().described)
        self._deliver(result, key, partial(self._contents.final, result, task, audit))

    def tested(self, result: Result, test: TestSet, audit: Audit) -> None:
        """A result that has no job."""
        record = partial(self._contents.tested, result, result.facts.name, test, audit)
        self._deliver(result, run_key(result), record)

    def _deliver(self, result: Result, key: str, record: Callable[[], RunRecord]) -> None:
        """Sets the result's `run_id`, now or when it is delivered."""

        def log() -> None:
            result.run_id = self.tracker.log_once(key, record)

        self._send(log)

    def finish(self, results: Sequence[Result], audit: Audit) -> str:
        """Delivers all that waits, and the summary. Returns the summary's id, if it has one."""
        tracker, run_id = self.tracker, ""

        def log() -> None:
            nonlocal run_id
            if run_ids := [result.run_id for result in results]:
                tracker.mark_latest(run_ids)
                key = fingerprint("summary", run_ids)
                run_id = tracker.log_once(key, partial(self._contents.summary, results, audit))
                files = {"Table": "table.md", "DET plot": "det.png"}
                tracker.add_links({name: tracker.link(run_id, f) for name, f in files.items()})
                name = markdown_text(self._plan.name)
                self._launcher.note(f"The results are in [{name}]({tracker.link(run_id)}).")

        self._retry_at = 0
        self._send(log)
        return run_id

    def _send(self, log: Callable[[], None]) -> None:
        with self._lock:
            self._waiting.append(log)
            while self._waiting and time.monotonic() >= self._retry_at:
                try:
                    self._waiting[0]()
                except ServerUnavailable as error:
                    say(f"{error} Results wait on disk until it is back.", "yellow")
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                else:
                    self._waiting.popleft()

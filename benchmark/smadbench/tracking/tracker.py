"""Writes finished work to MLflow, once each.

It uses the client and never the fluent API, which would attach this machine's paths to every run
and could not leave the experiment that `mlflow run` starts it in.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from smadbench.errors import UserError
from smadbench.tracking.experiments import Experiment, name_chosen_by_user, open_experiment
from smadbench.tracking.outage import PermissionRefused, reporting_faults, without_passwords
from smadbench.tracking.presentation import present
from smadbench.tracking.records import DatasetRecord, LoggedRun, RunRecord, RunSetUp, metric_key
from smadbench.tracking.run_writer import lacks_files, write_files, write_run
from smadbench.tracking.store import Store, pages
from smadbench.tracking.views import view_address

if TYPE_CHECKING:
    from mlflow import MlflowClient

_KEY = "smadbench.key"
_RAN_AT = "smadbench.ran_at"
_RENAMED, _WITHDRAWN = "smadbench.renamed", "smadbench.withdrawn"
_WITHDRAWN_NAME = " (withdrawn)"


class Tracker:
    """The runs in the store that MLflow's own settings point to."""

    def __init__(self) -> None:
        self.store = Store()
        self.remembered, self._lock = self.store.remembered, self.store.lock
        self.experiment: Experiment | None = None
        self._started = str(time.time_ns() // 1_000_000)
        self._artifact_roots: dict[str, str] = {}

    @property
    def _client(self) -> MlflowClient:
        return self.store.client

    @property
    def _opened(self) -> Experiment:
        assert self.experiment, "Call use_protocol or use_experiment first."
        return self.experiment

    @reporting_faults()
    def use_protocol(self, protocol: str, description: str | None = None) -> None:
        """Runs will go to the experiment that the user has named, or else to the protocol's."""
        self.use_experiment(name := name_chosen_by_user(self._client) or protocol)
        if description is not None:  # The text above a user's experiment is that user's.
            self.add_links({}, description if name == protocol else None)

    def use_experiment(self, name: str) -> None:
        try:
            with self._lock, reporting_faults():
                self.experiment = open_experiment(self.store, name)
        except PermissionRefused:
            raise PermissionRefused(
                f"The tracking server does not permit you to write to the experiment '{name}'. "
                "Ask its owner for the EDIT permission, or name one of your own: set "
                "MLFLOW_EXPERIMENT_NAME, or give `mlflow run` --experiment-name. "
                "Boards rank every experiment that you may read."
            ) from None

    @reporting_faults()
    def add_links(self, links: Mapping[str, str], description: str | None = None) -> None:
        with self._lock:
            self._opened.add_links(links, description)

    @reporting_faults()
    def log_once(self, key: str, describe: Callable[[], RunRecord]) -> str:
        """The id of the run with this key. `describe` is called only if something is lacking."""
        with self._lock:
            found = ""
            for run in self._client.search_runs([self._opened.id], f"tags.`{_KEY}` = '{key}'"):
                if run.info.status not in ("FINISHED", "FAILED"):  # Its logging was cut short.
                    self._client.set_terminated(run.info.run_id, "KILLED")
                    with suppress(PermissionRefused), reporting_faults():  # It takes MANAGE.
                        self._client.delete_run(run.info.run_id)
                    continue
                found = run.info.run_id
                if lacks_files(run, self.store.uri):
                    write_files(self._client, found, describe())
                    self._client.set_tag(found, "smadbench.restored_at", self._started)
            return found or write_run(self._opened, self._labelled(describe(), key))

    def _labelled(self, record: RunRecord, key: str) -> RunRecord:
        tags = {**record.tags, _KEY: key}
        if record.kind == "final":
            tags[_RAN_AT] = self._started
        # A user's experiment may hold several protocols, and their demos.
        protocol = tags.get("protocol", self._opened.name)
        name = record.name if protocol == self._opened.name else f"{record.name} ({protocol})"
        return replace(record, name=name, tags=tags)

    @reporting_faults()
    def mark_latest(self, run_ids: Sequence[str]) -> None:
        """Notes that this command gave these runs' scores, unless the last one did so too.

        An undone edit leads back to an old run, which a board must then know to be the current one.
        """
        with self._lock:
            experiments = [found.experiment_id for found in pages(self._client.search_experiments)]
            newest = self._client.search_runs(
                experiments,
                f"tags.`{_RAN_AT}` LIKE '%'",
                max_results=len(run_ids),
                order_by=[f"tags.`{_RAN_AT}` DESC"],
            )
            times = {run.info.run_id: run.data.tags[_RAN_AT] for run in newest}
            if times.keys() != set(run_ids) or len(set(times.values())) > 1:
                for run_id in (r for r in run_ids if times.get(r) != self._started):
                    self._client.set_tag(run_id, _RAN_AT, self._started)

    @reporting_faults()
    def runs(self, kinds: Sequence[str]) -> list[LoggedRun]:
        """Every run of these kinds in every experiment, oldest first."""

        def ask() -> list[tuple[object, ...]]:
            names = {e.experiment_id: e.name for e in pages(self._client.search_experiments)}
            search = partial(self._client.search_runs, [*names])
            found = [run for k in kinds for run in pages(partial(search, f"tags.kind = '{k}'"))]
            rows: list[tuple[object, ...]] = []
            for run in sorted(found, key=lambda run: (run.info.end_time or 0, run.info.run_id)):
                info, tags = run.info, run.data.tags
                self._artifact_roots[info.run_id] = info.artifact_uri
                experiment = names[info.experiment_id]
                place = (experiment, tags.get("protocol", experiment))
                named = (info.run_id, *place, info.run_name, tags["kind"])
                ran_at = int(tags.get(_RAN_AT) or info.end_time or 0)
                is_imported = tags["kind"] != "final" and _RAN_AT not in tags
                kept = (tags.get(_RENAMED, ""), tags.get(_WITHDRAWN))
                rows.append((*named, info.status == "FINISHED", ran_at, is_imported, *kept))
            return rows

        question = [kinds, [field.name for field in fields(LoggedRun)]]
        return [LoggedRun(*row) for row in self.remembered(question, ask)]

    @reporting_faults()
    def rename(self, run: LoggedRun, old: str, new: str) -> None:
        """`old` is its row's name, with which the run's own begins."""
        self._client.set_tag(run.id, _RENAMED, new)
        self._client.update_run(run.id, name=run.name.replace(old, new, 1))

    @reporting_faults()
    def withdraw(self, run: LoggedRun, reason: str | None) -> None:
        """With None, it is brought back."""
        name = run.name.removesuffix(_WITHDRAWN_NAME) + ("" if reason is None else _WITHDRAWN_NAME)
        self._client.update_run(run.id, name=name)
        if reason is not None:
            self._client.set_tag(run.id, _WITHDRAWN, reason)
        elif run.withdrawn is not None:
            self._client.delete_tag(run.id, _WITHDRAWN)

    @reporting_faults()
    def set_up(self, run_id: str) -> RunSetUp:
        run = self._client.get_run(run_id)
        datasets = [
            DatasetRecord(
                one.dataset.name,
                one.dataset.digest,
                one.tags[0].value,
                json.loads(one.dataset.profile or "{}"),
            )
            for one in (run.inputs.dataset_inputs if run.inputs else ())
        ]
        return RunSetUp(run.data.tags, datasets)

    def download(self, run_id: str, artifact: str, folder: Path) -> Path:
        # The package comes first, so that other threads wait until all of it is imported.
        from mlflow import MlflowException, artifacts

        try:
            with reporting_faults():
                if root := self._artifact_roots.get(run_id):  # This saves reading the run again.
                    where = {"dst_path": str(folder), "tracking_uri": self.store.uri}
                    return Path(artifacts.download_artifacts(f"{root}/{artifact}", **where))
                return Path(self._client.download_artifacts(run_id, artifact, str(folder)))
        except (MlflowException, OSError) as error:
            cause = without_passwords(error)
            raise UserError(f"Run {run_id} has no {artifact} to load: {cause}") from None

    @reporting_faults()
    def add_artifact(self, run_id: str, file: Path, folder: str) -> None:
        self._client.log_artifact(run_id, str(file), folder)

    @reporting_faults()
    def add_to_model(self, run_id: str, file: Path, folder: str, name: str, summary: str) -> None:
        """The tag shows it in the UI, and tells a cached copy of the model that it is old."""
        self._client.log_artifact(run_id, str(file), f"model/{folder}")
        with self._lock:
            present(self._client, self._client.get_run(run_id))
            self._client.set_tag(
                run_id, metric_key(folder, name.casefold()), f"{summary} ({time.ctime()})"
            )

    def link(self, run_id: str, artifact: str = "") -> str:
        """The address within the UI of a run, or of one of its files."""
        page = f"/artifacts/{artifact}" if artifact else ""
        return f"#/experiments/{self._opened.id}/runs/{run_id}{page}?workflowType=machine_learning"

    def ui_command(self, run_id: str = "") -> str:
        """The command, or for a server the address, that shows these runs or just one."""
        every = view_address(self.experiment.id) if self.experiment else ""
        return self.store.ui_command(self.link(run_id) if run_id else every)

"""Writes finished work to MLflow, once each.

It uses the client and never the fluent API, which would attach this machine's paths to every run
and could not leave the experiment that `mlflow run` starts it in.
"""

import json
import logging
import os
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock, Timeout

from smadbench.errors import UserError, is_disk_full
from smadbench.storage import FORMAT, fingerprint, home, read_record, stamp, write_record
from smadbench.tracking.outage import is_outage, reporting_outage
from smadbench.tracking.presentation import present
from smadbench.tracking.records import DatasetRecord, LoggedRun, RunRecord, RunSetUp, metric_key
from smadbench.tracking.relocation import follow_move
from smadbench.tracking.views import view_address, view_tags

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import DatasetInput, Run

_KEY = "smadbench.key"
_FILES = "smadbench.files"
_RAN_AT = "smadbench.ran_at"
_RENAMED, _WITHDRAWN = "smadbench.renamed", "smadbench.withdrawn"
_WITHDRAWN_NAME = " (withdrawn)"
_ADDED_LATER = ("explain", "model/cameras")
_NOTE = "mlflow.note.content"
_MAX_NOTE = 5000
_MENU_ITEM = re.compile(r"\*\*\[([\w ]+)\]\((#\S+)\)\*\* · ")


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        yield from (page := search(page_token=page.token))


def _legible(key: str, value: float) -> float:
    """The UI prints every digit. A threshold or a count must keep them all."""
    return (
        value if key.endswith("/threshold") or key.startswith("count/") else float(f"{value:.7g}")
    )


def _menu(links: Mapping[str, str]) -> str:
    return "".join(f"**[{name}]({link})** · " for name, link in links.items())


class Tracker:
    """The store that MLflow's own settings point to."""

    def __init__(self) -> None:
        self._uri = _tracking_uri()
        # Processes that open a new SQLite store together crash in its migrations.
        file = Path(unquote(self._uri.removeprefix("sqlite:///")))
        beside = self._uri.startswith("sqlite:///") and os.access(file.parent, os.W_OK)
        lock = f"{file}.lock" if beside else home("locks") / f"mlflow-{fingerprint(self._uri)}"
        self._lock = FileLock(lock)
        self._experiment, self._started = "", str(time.time_ns() // 1_000_000)
        self._artifact_roots: dict[str, str] = {}
        self._files = [f"{file}", f"{file}-wal"] if self._uri.startswith("sqlite:///") else []

    def remembered(self, question: object, ask: Callable[[], Any]) -> Any:
        """The last answer, if the store is a file that has not changed since.

        That saves the seconds that MLflow takes to import and to open a store.
        """
        file = home("cache", "answers") / fingerprint(FORMAT, self._uri, question)
        stamps = [stamp(part) for part in self._files]
        with suppress(OSError, UserError):
            if any(stamps) and (record := read_record(file))["stamps"] == stamps:
                return record["answer"]
        write_record(file, {"stamps": stamps, "answer": (answer := ask())})
        return answer

    @cached_property
    def _client(self) -> MlflowClient:
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        with self._lock:
            try:
                client = MlflowClient(self._uri)
                client.search_experiments(max_results=1)
            except MlflowException as error:
                if is_outage(error) or is_disk_full(error):
                    raise
                raise UserError(
                    f"MLflow's store cannot be opened. Check MLFLOW_TRACKING_URI. {error}"
                ) from None
            if self._files:
                follow_move(Path(self._files[0]).absolute())
        return client

    @reporting_outage
    def use_experiment(self, name: str, description: str | None = None) -> None:
        """Without a description, any that the experiment has is kept."""
        with self._lock:
            experiment = self._client.get_experiment_by_name(name)
            if experiment is None:
                tags = {"mlflow.experimentKind": "custom_model_development"}
                self._experiment = self._client.create_experiment(name, tags=tags | view_tags())
            elif experiment.lifecycle_stage == "deleted":
                raise UserError(
                    f"The MLflow experiment '{name}' was deleted. Bring it back with "
                    f"`mlflow experiments restore -x {experiment.experiment_id}`, "
                    "or free its name with `mlflow gc`."
                )
            else:
                self._experiment = experiment.experiment_id
                if not view_tags().items() <= experiment.tags.items():
                    self._update_views()
        if description is not None:
            self.add_links({}, description)

    def _update_views(self) -> None:
        """For an experiment of an earlier release. Its tags go last, so that a kill repeats it."""
        search = partial(self._client.search_runs, [self._experiment], "tags.kind = 'final'")
        for run in [*_pages(search)][::-1]:
            present(self._client, self._client.get_run(run.info.run_id))
        for key, view in view_tags().items():
            self._client.set_experiment_tag(self._experiment, key, view)
        self.add_links({})

    @reporting_outage
    def add_links(self, links: Mapping[str, str], description: str | None = None) -> None:
        """Changes the text above all of the experiment's pages, which leads to its results."""
        with self._lock:
            before = self._client.get_experiment(self._experiment).tags.get(_NOTE, "")
            text = _menu(self._view_links() | dict(_MENU_ITEM.findall(before)) | {**links})
            text += _MENU_ITEM.sub("", before) if description is None else description
            if text != before:
                self._client.set_experiment_tag(self._experiment, _NOTE, text[:_MAX_NOTE])

    @reporting_outage
    def log_once(self, key: str, describe: Callable[[], RunRecord]) -> str:
        """The id of the run with this key. `describe` is called only if something is lacking."""
        with self._lock:
            found = ""
            for run in self._client.search_runs([self._experiment], f"tags.`{_KEY}` = '{key}'"):
                if run.info.status not in ("FINISHED", "FAILED"):  # Its logging was cut short.
                    self._client.set_terminated(run.info.run_id, "KILLED")
                    self._client.delete_run(run.info.run_id)
                    continue
                found = run.info.run_id
                if self._lacks_files(run):
                    self._log_files(found, describe())
                    self._client.set_tag(found, "smadbench.restored_at", self._started)
            return found or self._log(key, describe())

    @reporting_outage
    def mark_latest(self, run_ids: Sequence[str]) -> None:
        """Notes that this command gave these runs' scores, unless the last one did so too.

        An undone edit leads back to an old run, which a board must then know to be the current one.
        """
        with self._lock:
            experiments = [found.experiment_id for found in _pages(self._client.search_experiments)]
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

    @reporting_outage
    def runs(self, kinds: Sequence[str]) -> list[LoggedRun]:
        """Every run of these kinds in every experiment, oldest first."""

        def ask() -> list[tuple[object, ...]]:
            names = {e.experiment_id: e.name for e in _pages(self._client.search_experiments)}
            search = partial(self._client.search_runs, [*names])
            found = [run for k in kinds for run in _pages(partial(search, f"tags.kind = '{k}'"))]
            rows: list[tuple[object, ...]] = []
            for run in sorted(found, key=lambda run: (run.info.end_time or 0, run.info.run_id)):
                info, tags = run.info, run.data.tags
                self._artifact_roots[info.run_id] = info.artifact_uri
                named = (info.run_id, names[info.experiment_id], info.run_name, tags["kind"])
                ran_at = int(tags.get(_RAN_AT) or info.end_time or 0)
                is_imported = tags["kind"] != "final" and _RAN_AT not in tags
                kept = (tags.get(_RENAMED, ""), tags.get(_WITHDRAWN))
                rows.append((*named, info.status == "FINISHED", ran_at, is_imported, *kept))
            return rows

        return [LoggedRun(*fields) for fields in self.remembered(kinds, ask)]

    @reporting_outage
    def rename(self, run: LoggedRun, old: str, new: str) -> None:
        """`old` is its row's name, with which the run's own begins."""
        self._client.set_tag(run.id, _RENAMED, new)
        self._client.update_run(run.id, name=run.name.replace(old, new, 1))

    @reporting_outage
    def withdraw(self, run: LoggedRun, reason: str | None) -> None:
        """With None, it is brought back."""
        name = run.name.removesuffix(_WITHDRAWN_NAME) + ("" if reason is None else _WITHDRAWN_NAME)
        self._client.update_run(run.id, name=name)
        if reason is not None:
            self._client.set_tag(run.id, _WITHDRAWN, reason)
        elif run.withdrawn is not None:
            self._client.delete_tag(run.id, _WITHDRAWN)

    @reporting_outage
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

    @reporting_outage
    def download(self, run_id: str, artifact: str, folder: Path) -> Path:
        from mlflow.artifacts import download_artifacts
        from mlflow.exceptions import MlflowException

        try:
            if root := self._artifact_roots.get(run_id):  # This saves reading the run again.
                where = {"dst_path": str(folder), "tracking_uri": self._uri}
                return Path(download_artifacts(f"{root}/{artifact}", **where))
            return Path(self._client.download_artifacts(run_id, artifact, str(folder)))
        except (MlflowException, OSError) as error:
            if is_outage(error):
                raise
            raise UserError(f"Run {run_id} has no {artifact} to load: {error}") from None

    @reporting_outage
    def add_artifact(self, run_id: str, file: Path, folder: str) -> None:
        self._client.log_artifact(run_id, str(file), folder)

    @reporting_outage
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
        return f"#/experiments/{self._experiment}/runs/{run_id}{page}?workflowType=machine_learning"

    def _view_links(self) -> dict[str, str]:
        return {
            "Ranking": view_address(self._experiment),
            "Compare curves": view_address(self._experiment, charts=True),
            "Searches": view_address(self._experiment, "search"),
        }

    @reporting_outage
    def adopt_launcher(self, name: str) -> None:
        """Names the run that `mlflow run` made for itself, and ends those of killed commands."""
        for lock in home("locks").glob(f"launch-{fingerprint(self._uri)}-*"):
            with suppress(Timeout), FileLock(lock, blocking=False):
                run_id = lock.name.rpartition("-")[2]
                for run in self._client.search_runs(["0"], f"run_id = '{run_id}'"):
                    if run.info.status == "RUNNING":
                        self._client.set_terminated(run_id, "KILLED")
                lock.unlink(missing_ok=True)
        if launcher := os.environ.get("MLFLOW_RUN_ID"):
            self._client.update_run(launcher, name=name)
            self._launched = FileLock(home("locks") / f"launch-{fingerprint(self._uri)}-{launcher}")
            self._launched.acquire()  # Held for as long as this command lives.

    @reporting_outage
    def note_launcher(self, note: str) -> None:
        if launcher := os.environ.get("MLFLOW_RUN_ID"):
            self._client.set_tag(launcher, _NOTE, note)

    def ui_command(self, run_id: str = "") -> str:
        """The command, or for a server the address, that shows these runs or just one."""
        address = urlsplit(self._uri)
        if address.scheme in ("http", "https"):
            server = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
            page = self.link(run_id) if run_id else view_address(self._experiment)
            return f"{server.rstrip('/')}/{page}"
        if not self._files:  # Such an address may hold a password.
            return 'mlflow ui --backend-store-uri "$MLFLOW_TRACKING_URI"'
        if Path(self._files[0]).absolute() == Path.cwd() / "mlflow.db":
            return "mlflow ui"
        return f"mlflow ui --backend-store-uri {shlex.quote(self._uri)}"

    def _log(self, key: str, record: RunRecord) -> str:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        tags = {name: str(value) for name, value in record.tags.items()}
        tags |= {_KEY: key, "smadbench.format": str(FORMAT), "kind": record.kind}
        if record.kind == "final":
            tags[_RAN_AT] = self._started
        # Going back in the UI loses a saved view, so every page leads to them.
        links = _menu(self._view_links()).removesuffix(" · ")
        tags[_NOTE] = f"{links}\n\n{record.note}"[:_MAX_NOTE]
        if record.parent:
            tags["mlflow.parentRunId"] = record.parent
        started = now - int(record.seconds * 1000)
        run_id: str = self._client.create_run(
            self._experiment, started, tags, record.name
        ).info.run_id
        series = {name: {0: value} for name, value in record.metrics.items()} | {**record.curves}
        self._client.log_batch(
            run_id,
            [
                Metric(key, _legible(key, value), now, step)
                for key, values in series.items()
                for step, value in values.items()
            ],
            [Param(name, str(value)) for name, value in record.params.items()],
        )
        if record.datasets:
            self._client.log_inputs(run_id, [_input(dataset) for dataset in record.datasets])
        self._log_files(run_id, record)
        self._client.set_terminated(run_id, "FAILED" if record.failed else "FINISHED", now)
        return run_id

    def _log_files(self, run_id: str, record: RunRecord) -> None:
        if record.write_artifacts is None:
            return
        with tempfile.TemporaryDirectory() as scratch:
            record.write_artifacts(Path(scratch))
            folders = {"": Path(scratch), **record.folders}
            for place, folder in folders.items():
                self._client.log_artifacts(run_id, str(folder), place or None)
            count = sum(file.is_file() for folder in folders.values() for file in folder.rglob("*"))
        if record.kind == "final":
            present(self._client, self._client.get_run(run_id))
        self._client.set_tag(run_id, _FILES, count)

    def _lacks_files(self, run: Run) -> bool:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        if not (logged := int(run.data.tags.get(_FILES, 0))):
            return False
        store = get_artifact_repository(run.info.artifact_uri, self._uri)

        def count(place: str | None) -> int:
            found = [item for item in store.list_artifacts(place) if item.path not in _ADDED_LATER]
            return sum(count(item.path) if item.is_dir else 1 for item in found)

        return count(None) < logged


def _tracking_uri() -> str:
    """MLflow's own answer, for which it is imported only where that could differ from this one."""
    uri, default = os.environ.get("MLFLOW_TRACKING_URI"), Path("mlflow.db").absolute()
    if "mlflow" not in sys.modules and (uri or default.exists()):
        return uri or f"sqlite:///{quote(default.as_posix(), '/:')}"
    import mlflow

    return mlflow.get_tracking_uri()


def _input(dataset: DatasetRecord) -> DatasetInput:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    source = json.dumps({"tags": {"smadbench.dataset": dataset.name}})
    entity = Dataset(dataset.name, dataset.digest, "code", source, None, json.dumps(dataset.counts))
    return DatasetInput(entity, [InputTag("mlflow.data.context", dataset.role)])

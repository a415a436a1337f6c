"""Writes finished work to MLflow, once each.

It uses the client and never the fluent API, which would attach this machine's paths to every run
and could not leave the experiment that `mlflow run` starts it in.
"""

import json
import logging
import os
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
from filelock import FileLock
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param
from mlflow.exceptions import MlflowException

from smadbench.errors import UserError
from smadbench.storage import FORMAT, fingerprint, home
from smadbench.tracking.views import view_address, view_tags

_KEY = "smadbench.key"
_NOTE = "mlflow.note.content"
_MAX_NOTE = 5000


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    digest: str
    role: str
    counts: Mapping[str, int]


@dataclass(frozen=True)
class RunRecord:
    name: str
    kind: str
    note: str = ""
    """Markdown, shown at the top of the run's page."""
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, object] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    datasets: Sequence[DatasetRecord] = ()
    write_artifacts: Callable[[Path], None] | None = None
    model: Path | None = None
    """A folder to log as `model/`."""
    parent: str | None = None
    seconds: float = 0
    failed: bool = False


def metric_key(*parts: str) -> str:
    """Joins parts into a key that MLflow accepts. Different parts never give the same key."""
    safe = [re.sub(r"[^\w\- ]", "_", part)[:60] for part in parts]
    marked = (
        s if s == p else f"{s}-{fingerprint(p)[:4]}" for s, p in zip(safe, parts, strict=True)
    )
    return "/".join(marked)


class Tracker:
    """The store that MLflow's own settings point to."""

    def __init__(self) -> None:
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self._uri = mlflow.get_tracking_uri()
        # Processes that open a new SQLite store together crash in its migrations.
        self._lock = FileLock(home("locks") / f"mlflow-{fingerprint(self._uri)}")
        self._experiment = ""
        with self._lock:
            try:
                self._client = mlflow.MlflowClient()
                self._client.search_experiments(max_results=1)
            except MlflowException as error:
                raise UserError(
                    f"MLflow's store cannot be opened. Check MLFLOW_TRACKING_URI. {error}"
                ) from None

    def use_experiment(self, name: str, description: str) -> None:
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
        self.describe_experiment(description)

    def describe_experiment(self, description: str, links: Mapping[str, str] = {}) -> None:
        """Sets the text above all of the experiment's pages, led by links to its results."""
        views = {
            "Ranking": self.view_link(),
            "Compare curves": view_address(self._experiment, True),
        }
        menu = " · ".join(f"**[{name}]({link})**" for name, link in (views | {**links}).items())
        self._client.set_experiment_tag(
            self._experiment, _NOTE, f"{menu} · {description}"[:_MAX_NOTE]
        )

    def log_once(self, key: str, describe: Callable[[], RunRecord]) -> str:
        """The id of the run with this key. `describe` is called only if there is none yet."""
        with self._lock:
            for run in self._client.search_runs([self._experiment], f"tags.`{_KEY}` = '{key}'"):
                if run.info.status != "RUNNING":
                    return str(run.info.run_id)
                self._client.delete_run(run.info.run_id)  # Its logging was cut short.
            return self._log(key, describe())

    def download(self, run_id: str, artifact: str, folder: Path) -> Path:
        try:
            return Path(self._client.download_artifacts(run_id, artifact, str(folder)))
        except (MlflowException, OSError) as error:
            raise UserError(f"Run {run_id} has no {artifact} to load: {error}") from None

    def add_artifact(self, run_id: str, file: Path, folder: str) -> None:
        self._client.log_artifact(run_id, str(file), folder)

    def link(self, run_id: str, artifact: str = "") -> str:
        """The address within the UI of a run, or of one of its files."""
        page = f"/artifacts/{artifact}" if artifact else ""
        return f"#/experiments/{self._experiment}/runs/{run_id}{page}?workflowType=machine_learning"

    def view_link(self) -> str:
        """The address within the UI of the experiment's final runs."""
        return view_address(self._experiment)

    def label_launcher(self, name: str, note: str) -> None:
        """Points the run that `mlflow run` made for itself, if there is one, to the results."""
        if launcher := os.environ.get("MLFLOW_RUN_ID"):
            self._client.update_run(launcher, name=name)
            self._client.set_tag(launcher, _NOTE, note)

    def ui_command(self) -> str:
        """The command, or for a server the address, that shows these runs."""
        address = urlsplit(self._uri)
        if address.scheme in ("http", "https"):
            server = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
            return f"{server.rstrip('/')}/{self.view_link()}"
        if address.scheme != "sqlite":  # Such an address may hold a password.
            return 'mlflow ui --backend-store-uri "$MLFLOW_TRACKING_URI"'
        if Path(self._uri.removeprefix("sqlite:///")).absolute() == Path.cwd() / "mlflow.db":
            return "mlflow ui"
        return f"mlflow ui --backend-store-uri {shlex.quote(self._uri)}"

    def _log(self, key: str, record: RunRecord) -> str:
        now = int(time.time() * 1000)
        tags = {name: str(value) for name, value in record.tags.items()}
        tags |= {_KEY: key, "smadbench.format": str(FORMAT), "kind": record.kind}
        if record.note:
            fits = len(record.note) <= _MAX_NOTE
            tags[_NOTE] = record.note if fits else record.note[:_MAX_NOTE].rpartition("\n")[0]
        if record.parent:
            tags["mlflow.parentRunId"] = record.parent
        started = now - int(record.seconds * 1000)
        run_id: str = self._client.create_run(
            self._experiment, started, tags, record.name
        ).info.run_id
        series = {name: {0: value} for name, value in record.metrics.items()} | {**record.curves}
        self._client.log_batch(
            run_id,
            [Metric(k, v, now, step) for k, values in series.items() for step, v in values.items()],
            [Param(name, str(value)) for name, value in record.params.items()],
        )
        if record.datasets:
            self._client.log_inputs(run_id, [_input(dataset) for dataset in record.datasets])
        if record.write_artifacts:
            with tempfile.TemporaryDirectory() as folder:
                record.write_artifacts(Path(folder))
                self._client.log_artifacts(run_id, folder)
        if record.model:
            self._client.log_artifacts(run_id, str(record.model), "model")
        self._client.set_terminated(run_id, "FAILED" if record.failed else "FINISHED", now)
        return run_id


def _input(dataset: DatasetRecord) -> DatasetInput:
    source = json.dumps({"tags": {"smadbench.dataset": dataset.name}})
    entity = Dataset(dataset.name, dataset.digest, "code", source, None, json.dumps(dataset.counts))
    return DatasetInput(entity, [InputTag("mlflow.data.context", dataset.role)])

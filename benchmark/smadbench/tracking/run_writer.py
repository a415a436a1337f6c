"""Writes one record to MLflow as a run, with its files."""

import json
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from smadbench.storage import FORMAT
from smadbench.tracking.experiments import MAX_NOTE, NOTE, Experiment
from smadbench.tracking.presentation import present
from smadbench.tracking.records import DatasetRecord, RunRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import DatasetInput, Run

_FILES = "smadbench.files"
_ADDED_LATER = ("explain", "model/cameras")


def write_run(experiment: Experiment, record: RunRecord) -> str:
    """Returns its id. It is marked as ended only when all of it is there."""
    from mlflow.entities import Metric, Param

    client, now = experiment.client, int(time.time() * 1000)
    tags = {name: str(value) for name, value in record.tags.items()}
    tags |= {"smadbench.format": str(FORMAT), "kind": record.kind}
    # Going back in the UI loses a saved view, so every page leads to them.
    links = experiment.menu().removesuffix(" · ")
    tags[NOTE] = f"{links}\n\n{record.note}"[:MAX_NOTE]
    if record.parent:
        tags["mlflow.parentRunId"] = record.parent
    started = now - int(record.seconds * 1000)
    run_id: str = client.create_run(experiment.id, started, tags, record.name).info.run_id
    series = {name: {0: value} for name, value in record.metrics.items()} | {**record.curves}
    client.log_batch(
        run_id,
        [
            Metric(key, _legible(key, value), now, step)
            for key, values in series.items()
            for step, value in values.items()
        ],
        [Param(name, str(value)) for name, value in record.params.items()],
    )
    if record.datasets:
        client.log_inputs(run_id, [_input(dataset) for dataset in record.datasets])
    write_files(client, run_id, record)
    client.set_terminated(run_id, "FAILED" if record.failed else "FINISHED", now)
    return run_id


def write_files(client: MlflowClient, run_id: str, record: RunRecord) -> None:
    if record.write_artifacts is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        record.write_artifacts(Path(scratch))
        folders = {"": Path(scratch), **record.folders}
        for place, folder in folders.items():
            client.log_artifacts(run_id, str(folder), place or None)
        count = sum(file.is_file() for folder in folders.values() for file in folder.rglob("*"))
    if record.kind == "final":
        present(client, client.get_run(run_id))
    client.set_tag(run_id, _FILES, count)


def lacks_files(run: Run, tracking_uri: str) -> bool:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    if not (logged := int(run.data.tags.get(_FILES, 0))):
        return False
    store = get_artifact_repository(run.info.artifact_uri, tracking_uri)

    def count(place: str | None) -> int:
        found = [item for item in store.list_artifacts(place) if item.path not in _ADDED_LATER]
        return sum(count(item.path) if item.is_dir else 1 for item in found)

    return count(None) < logged


def _legible(key: str, value: float) -> float:
    """The UI prints every digit. A threshold or a count must keep them all."""
    return (
        value if key.endswith("/threshold") or key.startswith("count/") else float(f"{value:.7g}")
    )


def _input(dataset: DatasetRecord) -> DatasetInput:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    source = json.dumps({"tags": {"smadbench.dataset": dataset.name}})
    entity = Dataset(dataset.name, dataset.digest, "code", source, None, json.dumps(dataset.counts))
    return DatasetInput(entity, [InputTag("mlflow.data.context", dataset.role)])

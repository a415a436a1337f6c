"""Loading the model that a final run logged."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from smadbench.api import Detector, Scorer
from smadbench.detectors._discovery import find_detector
from smadbench.errors import UserError
from smadbench.experiment.result import Result
from smadbench.protocol import Align
from smadbench.storage import fingerprint, home, read_record, write_record
from smadbench.tracking import Tracker

_DESCRIPTION = "detector.json"


@dataclass(frozen=True)
class SavedModel:
    detector: Detector
    directory: Path
    align: Align
    thresholds: dict[str, float]
    """Fixed on validation data. A score at or above one is called a morph."""

    def scorer(self, device: str = "cpu") -> Scorer:
        return self.detector.load(self.directory, device)


def write_description(folder: Path, result: Result, align: Align) -> None:
    detector = result.job.detector
    names = {field: value.name for field, value in detector if isinstance(value, Path)}
    record = {
        "use": result.contender.use,
        "params": detector.model_dump(mode="json") | names,
        "align": align.model_dump(mode="json"),
        "thresholds": result.state.thresholds,
    }
    write_record(folder / _DESCRIPTION, record)


def load_run(run_id: str, detector: str | None = None) -> SavedModel:
    """A final run's model. One from your own file needs `detector="FILE.py:CLASS"`."""
    tracker = Tracker()
    with tempfile.TemporaryDirectory() as folder:
        record = read_record(tracker.download(run_id, _DESCRIPTION, Path(folder)))
    if ".py:" in record["use"] and detector is None:
        raise UserError(
            f"Run {run_id} used {record['use']}. A run's code is never imported unasked: "
            "name the file with --detector FILE.py:CLASS."
        )
    kind = find_detector(detector or record["use"])
    directory = tracker.download(run_id, "model", home("cache", "models", fingerprint(run_id)))
    align = Align.model_validate(record["align"])
    return SavedModel(kind.model_validate(record["params"]), directory, align, record["thresholds"])

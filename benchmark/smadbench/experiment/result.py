"""A fitted job's scores on a test set."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from smadbench.evaluation.metrics import errors_at
from smadbench.evaluation.report import Report, evaluate
from smadbench.evaluation.scores import Scores
from smadbench.experiment.aligned import AlignedImages
from smadbench.experiment.contender import Contender, Values
from smadbench.experiment.job import Job, JobState, score_crops
from smadbench.experiment.portions import TestSet
from smadbench.storage import fingerprint, read_record, write_record

_PRIVATE = ("is_morph", "file", "digest", "landmarks", "split")


class _Stored(BaseModel):
    scores: list[float]
    report: Report
    seconds: float


@dataclass
class Result:
    contender: Contender
    chosen: Values
    job: Job
    state: JobState
    test: TestSet
    scores: Scores
    report: Report
    scoring_seconds: float
    leakage: str
    run_id: str = ""

    @property
    def errors_at_thresholds(self) -> dict[str, dict[str, float]]:
        """The test set's MACER and BPCER at each threshold fixed on validation data."""
        return {
            name: errors_at(threshold, self.scores.values, self.scores.is_morph)
            for name, threshold in self.state.thresholds.items()
        }

    @property
    def best_epoch(self) -> int | None:
        epoch = self.state.best_epoch(self.job.select)
        return epoch.step if epoch else None

    def as_json(self) -> dict[str, Any]:
        training = self.job.training
        return {
            "detector": self.contender.name,
            "trained_on": training.name,
            "tested_on": self.test.name,
            "step": training.step_label,
            "seed": self.job.seed,
            "sample_size": training.synthetic,
            "total_bonafide": training.total_bonafide,
            "params": self.job.params,
            "best_epoch": self.best_epoch,
            "thresholds": self.state.thresholds,
            "at_validation_threshold": self.errors_at_thresholds,
            "leakage": self.leakage,
            "fingerprint": self.test.fingerprint,
            "run_id": self.run_id,
            **self.report.as_json(),
        }


def score_test_set(
    job: Job, test: TestSet, images: AlignedImages, device: str
) -> tuple[Scores, Report, float]:
    """Scores every test image with the saved model, unless that is already done."""
    rows, failures = images.rows(test.images), images.failures(test.images)
    columns = {str(k): test.images[k].tolist() for k in test.images if k not in _PRIVATE}
    columns = {
        name: cells for name, cells in (columns | {"failure": failures}).items() if any(cells)
    }
    is_morph = test.images["is_morph"].to_numpy(dtype=bool)
    file = job.folder / f"test-{fingerprint(test.key, failures)}.json"
    if file.exists():
        stored = _Stored.model_validate(read_record(file))
        return Scores(np.array(stored.scores), is_morph, columns), stored.report, stored.seconds

    values = np.full(len(rows), np.nan)
    scorer = job.detector.load(job.folder / "model", device)
    started = time.perf_counter()
    if (rows >= 0).any():
        values[rows >= 0] = score_crops(scorer, images.store.crops(rows[rows >= 0]))
    seconds = time.perf_counter() - started
    scores = Scores(values, is_morph, columns)
    report = evaluate(scores)
    write_record(file, _Stored(scores=values.tolist(), report=report, seconds=seconds).model_dump())
    return scores, report, seconds

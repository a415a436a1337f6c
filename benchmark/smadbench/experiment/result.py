"""A fitted job's scores on a test set."""

import time
from dataclasses import dataclass
from functools import cache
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


@dataclass(frozen=True)
class Tested:
    scores: Scores
    report: Report
    seconds: float


@dataclass
class Result:
    contender: Contender
    chosen: Values
    job: Job
    state: JobState
    test: TestSet
    tested: dict[str, Tested]
    """By test condition. The clean images are under the empty name."""
    leakage: str
    run_id: str = ""

    @property
    def scores(self) -> Scores:
        return self.tested[""].scores

    @property
    def report(self) -> Report:
        return self.tested[""].report

    def errors_at_thresholds(self, condition: str = "") -> dict[str, dict[str, float]]:
        """The test set's MACER and BPCER at each threshold fixed on validation data."""
        scores = self.tested[condition].scores
        return {
            name: errors_at(threshold, scores.values, scores.is_morph)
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
            "at_validation_threshold": self.errors_at_thresholds(),
            "leakage": self.leakage,
            "fingerprint": self.test.fingerprint,
            "run_id": self.run_id,
            **self.report.as_json(),
            "conditions": {
                name: self.tested[name].report.as_json()
                | {"at_validation_threshold": self.errors_at_thresholds(name)}
                for name in self.test.conditions
            },
        }


def score_test_set(
    job: Job, test: TestSet, images: AlignedImages, device: str
) -> dict[str, Tested]:
    """Scores every test image, clean and under each condition, unless that is already done."""
    failures = images.failures(test.images)
    columns = {str(k): test.images[k].tolist() for k in test.images if k not in _PRIVATE}
    columns = {
        name: cells for name, cells in (columns | {"failure": failures}).items() if any(cells)
    }
    is_morph = test.images["is_morph"].to_numpy(dtype=bool)
    load = cache(lambda: job.detector.load(job.folder / "model", device))
    tested = {}
    for condition in ("", *test.conditions):
        file = job.folder / f"test-{fingerprint(test.key, failures, condition)}.json"
        if not file.exists():
            rows = (
                images.rows_under(test.images, condition) if condition else images.rows(test.images)
            )
            values, scorer = np.full(len(rows), np.nan), load()
            started = time.perf_counter()
            if (rows >= 0).any():
                values[rows >= 0] = score_crops(scorer, images.store.crops(rows[rows >= 0]))
            seconds = time.perf_counter() - started
            report = evaluate(Scores(values, is_morph, columns))
            write_record(
                file, _Stored(scores=values.tolist(), report=report, seconds=seconds).model_dump()
            )
        stored = _Stored.model_validate(read_record(file))
        scores = Scores(np.array(stored.scores), is_morph, columns)
        tested[condition] = Tested(scores, stored.report, stored.seconds)
    return tested

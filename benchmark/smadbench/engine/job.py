"""One job: a detector fitted to one training set with one seed. Its folder is its whole state."""

import platform
import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from pydantic import BaseModel

from smadbench.data.splits import TrainingSet
from smadbench.engine.code import DetectorCode, Values
from smadbench.engine.machine import describe_machine
from smadbench.engine.task import Inputs, key_of
from smadbench.frozen_features import Sharing, sharing_features
from smadbench.protocol.model import Selection
from smadbench.storage import home, read_record, write_record


class Measured(BaseModel):
    """One look at the validation images."""

    metrics: dict[str, float]
    loss: float

    def rank(self, select: Selection) -> tuple[float, float]:
        """Lower is better. Rounding stops a last-digit difference from breaking a true tie."""
        value = round(self.metrics[select], 9)
        return -value if select == "auc" else value, self.loss


class Epoch(Measured):
    step: int
    curves: dict[str, float]
    seconds: float
    warm: bool


class JobState(BaseModel):
    status: Literal["new", "paused", "finished", "diverged", "crashed"] = "new"
    history: list[Epoch] = []
    seconds: float = 0
    machine: dict[str, str] = {}
    error: str = ""
    validation: Measured | None = None
    """Of the saved model, as are the thresholds."""
    thresholds: dict[str, float] = {}
    output: str = ""
    """A digest of the saved model's validation scores, for the keys of tasks that use it."""
    kept_images: str = ""
    kept_scores: list[float] = []
    """An outside detector's scores of a few crops, which its model must go on giving."""
    unneeded_paths: list[str] = []
    """The files and folders in its settings that only `fit` needs, by name and content."""
    train_images: int = 0
    model_bytes: int = 0
    attached: dict[str, float] = {}
    described: bool = False

    def has_reached(self, step: int | None) -> bool:
        """Whether there is nothing left to fit before `step`, or before the end."""
        paused_there = bool(step and self.status == "paused" and self.history[-1].step >= step)
        return paused_there or self.status in ("finished", "diverged")

    def best_epoch(self, select: Selection, until: float = np.inf) -> Epoch | None:
        epochs = [epoch for epoch in self.history if epoch.step <= until]
        return min(epochs, key=lambda epoch: epoch.rank(select), default=None)

    @property
    def images_per_second(self) -> float:
        times = [epoch.seconds for epoch in self.history if epoch.warm]
        times = times or [epoch.seconds for epoch in self.history] or [self.seconds]
        return self.train_images * len(times) / sum(times)


@dataclass(frozen=True, eq=False)
class Job:
    code: DetectorCode
    settings: Values
    training: TrainingSet
    seed: int
    select: Selection
    inputs: Inputs
    cache_key: str
    required: tuple[Job, ...] = ()
    """The finished jobs of the detectors that it requires."""

    @cached_property
    def key(self) -> str:
        return key_of("fit", self.inputs)

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.code.params(self.settings)

    @property
    def folder(self) -> Path:
        return home("jobs") / self.key

    @property
    def model(self) -> Path:
        return self.folder / "model"

    def sharing_features(self, device: str) -> AbstractContextManager[Sharing]:
        """With the other jobs of this code on this machine, as another rounds differently."""
        return sharing_features(self.code.fingerprint, platform.node(), describe_machine(device))

    def lock(self) -> FileLock:
        self.folder.mkdir(exist_ok=True)
        return FileLock(self.folder / "lock")

    def state(self) -> JobState:
        file = self.folder / "state.json"
        state = JobState.model_validate(read_record(file)) if file.exists() else JobState()
        return JobState() if state.status == "finished" and not self.model.is_dir() else state

    def save(self, state: JobState) -> None:
        write_record(self.folder / "state.json", state.model_dump())

    def forget(self) -> None:
        """Deletes its work. The state goes first, so that nothing half deleted passes for done."""
        with self.lock():
            (self.folder / "state.json").unlink(missing_ok=True)
            for path in {*self.folder.iterdir()} - {self.folder / "lock"}:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

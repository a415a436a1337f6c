"""How long a plan's remaining work would take on this machine, in one process."""

import math
import platform
import tempfile
import time
from pathlib import Path

from smadbench.api import AnyView, score_crops
from smadbench.data.alignment import crop_of, face_finder
from smadbench.data.views import AlignedView
from smadbench.engine.dry_run import DryRun, generated_images
from smadbench.engine.graph import Graph, Plan
from smadbench.engine.machine import choose_device
from smadbench.engine.spec import DetectorSpec
from smadbench.engine.tasks import Prepare, Score, Search, Training
from smadbench.imaging.embedding import loaded
from smadbench.progress import cores, in_threads, say
from smadbench.protocol import Tuning
from smadbench.storage import remembered

_ALIGNED_SAMPLE = 16


def estimate_seconds(plan: Plan, device: str = "auto") -> float:
    """Times a little of each kind of work, and scales it up. Detectors' timings are remembered."""
    total, pending = 0.0, Graph(plan).pending()
    for task in pending:
        job = task.fit if isinstance(task, Score) else task
        if isinstance(task, Prepare):
            total += _preparing(task)
        # A detector that takes others' scores needs next to no time.
        if not isinstance(job, Training) or job.required:
            continue
        fitting, scoring = _rates(job.spec, job.view.asked, device)
        epoch = len(job.training.train) * fitting + len(job.training.validation) * scoring
        epochs = job.spec.code.params(job.spec.typical).get("epochs", 1)
        if isinstance(task, Score):
            total += len(task.test.images) * (1 + len(task.test.conditions)) * scoring
        elif isinstance(task, Search):
            total += _passes(job.spec.trial_count(job.tuning), epochs, job.tuning) * epoch
        elif not any(search.place == job.place for search in job.searches):  # Or a trial does it.
            total += epochs * epoch
    return total


def _passes(trials: int, epochs: int, tuning: Tuning) -> int:
    """The epochs of all trials together, if half go on at each rung."""
    total = reached = 0
    for rung in sorted(rung for rung in tuning.rungs if tuning.prune and rung < epochs):
        total, reached, trials = total + trials * (rung - reached), rung, math.ceil(trials / 2)
    return total + trials * (epochs - reached)


def _rates(spec: DetectorSpec, view: AnyView, device: str) -> list[float]:
    """Seconds per image: for an epoch of fitting, and for scoring."""
    settings = {
        **spec.typical,
        **({"epochs": 3} if "epochs" in spec.code.kind.model_fields else {}),
    }

    def measure() -> list[float]:
        say(f"Timing {spec.name}")
        detector, chosen = spec.code.build(settings), choose_device(device)
        batches = 2 if chosen == "cpu" else 16
        images = generated_images(getattr(detector, "batch_size", 32) * batches // 2, view)
        with tempfile.TemporaryDirectory() as folder, spec.code.running():
            run = DryRun(Path(folder), generated_images(2, view), chosen)
            started = time.perf_counter()
            detector.fit(images, run)
            fitting = min(run.epoch_seconds or [time.perf_counter() - started])
            scorer = detector.load(run.directory, chosen)
            started = time.perf_counter()
            score_crops(scorer, images.crops)
            return [fitting / len(images), (time.perf_counter() - started) / len(images)]

    asked = (spec.code.inputs(settings), repr(view), device, platform.node(), cores())
    return remembered("timings", asked, list[float], measure)


def _preparing(task: Prepare) -> float:
    """Crops are timed for clean images only, as a condition needs their faces found first."""
    if not isinstance(task.view, AlignedView):
        recogniser = task.view.recogniser
        embed, crops = loaded(recogniser), generated_images(4, recogniser.input_view()).crops[:]
        started = time.perf_counter()
        embed(list(crops))
        return (time.perf_counter() - started) * len(task.missing()) / len(crops)
    new = [] if task.condition else task.view.store.sources(task.missing())
    if not (sample := new[:: len(new) // _ALIGNED_SAMPLE + 1]):
        return 0
    with face_finder(not all(source.landmarks for source in sample)) as find:
        started = time.perf_counter()
        list(in_threads("", lambda source: crop_of(source, task.view.align, find), sample))
    return (time.perf_counter() - started) * len(new) / len(sample)

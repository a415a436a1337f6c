"""A finished job's scores of a test set."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from smadbench.api import Pairs, score_crops
from smadbench.data.crops import crop_keys
from smadbench.data.probes import is_paired
from smadbench.data.splits import TestSet
from smadbench.data.views import ImageView
from smadbench.engine.job import Job
from smadbench.engine.machine import choose_device
from smadbench.evaluation.metrics import Counts, Floats
from smadbench.evaluation.table import CLEAN
from smadbench.storage import read_record, write_record


def score(
    job: Job, view: ImageView, device: str, test: TestSet, file: Path, required: Sequence[Path]
) -> None:
    """Scores every image under every condition, from its view or from the `required` scores."""
    device = choose_device(device)
    scorer = job.code.scorer(job.settings, job.model, device)
    others = [read_scores(path) for path in required]
    scores: dict[str, Floats] = {}
    rows, places = distinct_rows(view, test.images)
    images = test.images.iloc[rows]
    seconds = sum(taken for _, taken in others) + view.seconds(images)
    for condition in (CLEAN, *test.conditions):
        # An image that a condition leaves alone keeps its score.
        kept = np.equal(crop_keys(images, condition), crop_keys(images)) & (condition != CLEAN)
        values = np.where(kept, scores.get(CLEAN, np.nan), np.nan)
        given = np.array([other[condition][rows] for other, _ in others]).reshape(-1, len(images)).T
        new = view.usable(images, condition) & ~kept & ~np.isnan(given).any(axis=1)
        if new.any():
            shown = given[new] if others else view.shown(images[new], condition)
            started = time.perf_counter()
            with job.sharing_features(device) as sharing:
                values[new] = score_crops(scorer, shown)
            taken = time.perf_counter() - started + sharing.saved_seconds
            seconds += taken if condition == CLEAN else 0
        scores[condition] = values
    if np.isnan(scores[CLEAN]).all():
        raise ValueError("It gave nan for every test image.")
    job.code.save_files_read(job.settings, "finished")
    by_row = {condition: values[places].tolist() for condition, values in scores.items()}
    write_record(file, {"scores": by_row, "seconds": seconds})


def distinct_rows(view: ImageView, images: pd.DataFrame) -> tuple[Counts, Counts]:
    """The rows to score, and which of them each row is. Only a probe can tell two pairs apart."""
    is_repeated = is_paired(images) and not isinstance(view.asked, Pairs)
    places = pd.factorize(images["suspect_row"])[0] if is_repeated else np.arange(len(images))
    return np.unique(places, return_index=True)[1], places


def read_scores(file: Path) -> tuple[dict[str, Floats], float]:
    """The scores by condition, and the seconds that the clean images took."""
    record = read_record(file)
    return {name: np.array(values) for name, values in record["scores"].items()}, record["seconds"]

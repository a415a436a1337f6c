"""`detector check`: what the harness relies on, tried in seconds on a few images."""

import json
import random
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from smadbench.api import AnyView, LabelledImages, Pairs, Scorer, score_crops
from smadbench.data.prepared import prepared_view
from smadbench.data.probes import HOW_TO_ADD, images_with_pool
from smadbench.data.registry import open_dataset
from smadbench.engine.batches import read_batch, write_batch
from smadbench.engine.code import DetectorCode, Values
from smadbench.engine.discovery import DETECTORS
from smadbench.engine.dry_run import SMALL_VIEW, DryRun, generated_images
from smadbench.engine.fitting import are_sound
from smadbench.errors import UserError
from smadbench.evaluation.metrics import Floats
from smadbench.protocol import Align
from smadbench.protocol.load import explain

SCORES = "It fits, and gives one finite score per image"
_EACH_CLASS = 24, 8
"""To fit on, and to score."""

Sample = tuple[LabelledImages, LabelledImages]


@dataclass(frozen=True)
class Check:
    name: str
    problem: str
    """Empty if it passed."""


def check_detector(
    name: str, settings: Mapping[str, Any] = {}, dataset: str | None = None
) -> list[Check]:
    """Fits the detector twice, shrunk as in a demo. `name` may be a file, or FILE.py:CLASS.

    The images are generated, unless `dataset` names a registered set to take a few from.
    """
    if (file := Path(f"{name.removesuffix('.py')}.py")).is_file() and name not in DETECTORS.names():
        name = f"{file}:"
    code = DetectorCode(name)
    stand_ins = {} if settings.keys() & code.kind.demo_settings else code.kind.demo_settings
    values = {**shrunk(code, {}), **stand_ins, **settings}
    try:
        detector = code.build(values)
    except ValidationError as error:
        where = f"{name.removesuffix(':')} with --set"
        raise explain(error, lambda _: where, lambda _: code.kind.model_fields) from None
    if detector.required_detectors():
        raise UserError(f"{name} takes other detectors' scores, so only a protocol can run it.")
    with code.running():
        view = detector.input_view(SMALL_VIEW)
    images = None
    if dataset:
        images, pool = images_with_pool(open_dataset(dataset.lower()))
        if isinstance(view, Pairs) and (images := pool.pairs(images, 1)).empty:
            raise UserError(f"{name} takes a probe, and {dataset} has none. {HOW_TO_ADD}")
    return run_checks(code, values, sample_of(images, view, Align()))


def shrunk(code: DetectorCode, settings: Values) -> dict[str, Any]:
    fields, given = code.kind.model_fields, dict[str, Any](settings)
    limits = code.kind.demo_limits.items()
    return given | {key: min(given.get(key, fields[key].default), most) for key, most in limits}


def sample_of(images: pd.DataFrame | None, asked: AnyView, align: Align) -> Sample:
    """A few of the images to fit on, and others to score. Without any, they are generated."""
    if images is None:
        return generated_images(12, asked), generated_images(12, asked, first=12)
    to_fit, to_score = _EACH_CLASS
    chosen = images.sample(frac=1, random_state=0).groupby("is_morph").head(to_fit + to_score)
    classes = chosen.groupby("is_morph")["path"]
    is_scored = classes.cumcount() < np.minimum(to_score, (classes.transform("size") + 1) // 2)
    view = prepared_view(asked, align, [chosen])
    return view.labelled(chosen[~is_scored]), view.labelled(chosen[is_scored])


def run_checks(code: DetectorCode, settings: Values, sample: Sample) -> list[Check]:
    (train, held_out), detector = sample, code.build(settings)
    with tempfile.TemporaryDirectory() as folder, code.running():
        write_batch(file := Path(folder, "images.npz"), held_out.crops[:])

        def fitted(label: str) -> Scorer:
            random.seed(0)
            np.random.seed(0)  # noqa: NPY002  As a job does.
            run = DryRun(Path(folder, label), held_out)
            detector.fit(train, run)
            return detector.load(run.directory, "cpu")

        def singly() -> list[Any]:
            batch = read_batch(file)
            return [scorer(batch[at : at + 1]) for at in range(len(batch))]

        def elsewhere() -> Any:
            # Under another name, as the model must not depend on where it was fitted.
            moved = Path(folder, "first", "model").rename(Path(folder, "moved"))
            arguments = [code.source, json.dumps(settings, default=str), str(moved), str(file)]
            command = [sys.executable, "-m", __name__, *arguments]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise RuntimeError(done.stderr)
            return np.load(file.with_suffix(".npy"))

        try:
            scorer = fitted("first")
            if not are_sound(scores := score_crops(scorer, held_out.crops), detector, held_out):
                return [Check(SCORES, "Its scores are NaN or infinite.")]
        except Exception, SystemExit:
            return [Check(SCORES, traceback.format_exc())]
        repeats: dict[str, Callable[[], Any]] = {
            "Scores do not depend on the batch size": singly,
            "Scores do not depend on the order": lambda: np.ravel(
                scorer(read_batch(file)[::-1].copy())
            )[::-1],
            "A new process loads it and gives the same scores": elsewhere,
            "The same seed gives the same scores": lambda: fitted("second")(read_batch(file)),
        }
        return [Check(SCORES, ""), *(Check(k, _differs(scores, f)) for k, f in repeats.items())]


def _differs(scores: Floats, repeat: Callable[[], Any]) -> str:
    try:
        again = np.array(repeat(), dtype=float).reshape(scores.shape)
    except Exception, SystemExit:
        return traceback.format_exc()
    if (np.isnan(again) != (failed := np.isnan(scores))).any():
        return "Its scores differ in which are NaN."
    gap, given = float(np.abs(again - scores)[~failed].max()), scores[~failed]
    # Float32 rounds differently in batches of different sizes.
    allowed = 1e-3 * float(np.ptp(given)) + 1e-5 * float(np.abs(given).max())
    return "" if gap <= allowed else f"Scores differ by up to {gap:.3g}."


if __name__ == "__main__":
    source, text, directory, batch = sys.argv[1:]
    loaded = DetectorCode(source).scorer(json.loads(text), Path(directory), "cpu")
    np.save(Path(batch).with_suffix(".npy"), np.asarray(loaded(read_batch(Path(batch))), float))

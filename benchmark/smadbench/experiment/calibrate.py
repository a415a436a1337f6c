"""`smadbench calibrate`: a camera's threshold, from its bona fide photographs."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from smadbench.data.portrait_list import STRANGER, list_portraits
from smadbench.engine import cameras
from smadbench.errors import UserError
from smadbench.evaluation.calibration import Calibration, calibration_of, people_needed
from smadbench.experiment.photo_files import with_probes
from smadbench.experiment.predict import Predictor
from smadbench.experiment.saved import load_run
from smadbench.protocol.model import percent
from smadbench.spelling import canonical_name
from smadbench.tables import is_morph_word
from smadbench.tracking.tracker import Tracker


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    unnamed: int
    """Photographs with no subject id, each of which was taken for another person."""
    failures: dict[str, str]
    """Why each of these files has no score. They play no part in the threshold."""
    highest: dict[str, float]
    """The files whose scores set the threshold or pass it. A morph may hide among them."""


def calibrate_camera(
    run_id: str,
    photographs: Path | str,
    bpcer: str | float,
    camera: str,
    *,
    probe: Path | str | None = None,
    folders: str = "groups",
    detector: str | None = None,
    aligned: bool = False,
    device: str = "auto",
) -> Calibrated:
    """Stores a threshold with the run, from a folder or a manifest. `bpcer` is like "1%"."""
    rate, camera = _percentage(bpcer), " ".join(camera.split())
    if not canonical_name(camera) or len(camera) > 60:
        raise UserError("--camera takes a name of up to 60 characters.")
    if probe and Path(probe).expanduser().is_file():
        raise UserError(f"--probe {probe}: name a folder, with a probe for each photograph.")
    images = _bona_fide(Path(photographs).expanduser(), folders)
    _need_people(images, rate, "")
    predictor = Predictor(load_run(run_id, detector), aligned=aligned, device=device)
    sources = with_probes([*zip(images["file"], images["path"], strict=True)], probe)
    found = dict(zip(images["file"], predictor.scores(sources), strict=True))
    scores = {file: score for file, score in found.items() if not isinstance(score, str)}
    failures = {file: why for file, why in found.items() if isinstance(why, str)}
    images = images[images["file"].isin(scores)]
    _need_people(images, rate, f" whose photographs could be scored ({len(failures):,} could not)")
    calibration = calibration_of(
        [*scores.values()], images["subject"].tolist(), rate, camera, aligned
    )
    with tempfile.TemporaryDirectory() as folder:
        file = cameras.write_camera(Path(folder), calibration)
        summary = (
            f"BPCER {rate:g}% at {calibration.threshold:.4g}, from {calibration.people:,} people"
        )
        Tracker().add_to_model(run_id, file, cameras.FOLDER, camera, summary)
    deciding = calibration.scores[calibration.rank(calibration.threshold) - 1]
    highest = sorted(
        (file for file in scores if scores[file] >= deciding), key=lambda f: -scores[f]
    )
    unnamed = int(images["subject"].str.startswith(STRANGER).sum())
    return Calibrated(calibration, unnamed, failures, {file: scores[file] for file in highest})


def _percentage(bpcer: str | float) -> float:
    try:
        share = percent(bpcer) or float(bpcer)
    except ValueError:
        share = 0
    if not 0 < share <= 0.5:
        raise UserError(f"--bpcer {bpcer}: write a percentage up to 50 with its sign, such as 1%.")
    return round(100 * share, 9)


def _bona_fide(source: Path, folders: str) -> pd.DataFrame:
    if not source.exists():
        raise UserError(f"{source}: no such folder or manifest.")
    images = list_portraits("camera", source, folders)
    for path in images["path"]:
        if any(is_morph_word(folder.partition("_")[0]) for folder in path.split("/")[:-1]):
            raise UserError(f"{path} lies in a folder of morphs. Give only bona fide photographs.")
    return images


def _need_people(images: pd.DataFrame, bpcer: float, which: str) -> None:
    if (people := images["subject"].nunique()) < (needed := people_needed(bpcer)):
        raise UserError(
            f"A BPCER of {bpcer:g}% needs photographs of at least {needed:,} people, and there are "
            f"{people:,}{which}. Add some, or ask for a higher rate."
        )

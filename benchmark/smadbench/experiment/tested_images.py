"""From a run's scores back to its test images, on this machine."""

import tempfile
from pathlib import Path

import pandas as pd

from smadbench.data.dataset import Dataset
from smadbench.data.digests import with_digests
from smadbench.data.plan import open_by_name
from smadbench.data.splits import image_ids
from smadbench.errors import UserError
from smadbench.evaluation.scores import read_scores
from smadbench.evaluation.table import CLEAN
from smadbench.tracking.tracker import Tracker


def logged_scores(run_id: str, condition: str = CLEAN) -> pd.DataFrame:
    """With `dataset`, `path`, `probe_path`, `logged_id`, `score` and `was_morph`."""
    name = f"scores-{condition}.csv" if condition else "scores.csv"
    with tempfile.TemporaryDirectory() as folder:
        scores = read_scores(Tracker().download(run_id, name, Path(folder)))
    table = pd.DataFrame({key: scores.column(key) for key in ("dataset", "path")})
    ids = scores.column("image_id")
    return table.assign(
        probe_path=scores.column("probe_path"),
        logged_id=ids,
        score=scores.scores[CLEAN],
        was_morph=scores.is_morph,
    )


def with_files(picks: pd.DataFrame, data: Path | str | None) -> tuple[pd.DataFrame, list[Dataset]]:
    """Some rows of `logged_scores`, joined to their data sets."""
    datasets = [open_by_name(name, data or None) for name in set(picks["dataset"])]
    every = pd.concat(map(with_digests, datasets)).drop(columns="score", errors="ignore")
    images = picks.merge(every, on=["dataset", "path"])
    is_other = (images["logged_id"] != "") & (images["logged_id"] != image_ids(images))
    if len(images) < len(picks) or is_other.any():
        raise UserError("That run's test images have changed or gone since it ran.")
    return images, datasets


def picture_file(out: Path | str) -> Path:
    if (file := Path(out).expanduser()).suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
        raise UserError(f"--out {file}: name a .png, .pdf, .svg or .jpg file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file

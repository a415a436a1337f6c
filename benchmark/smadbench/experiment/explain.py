"""Class activation maps for a finished run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from smadbench.api import WHOLE_PHOTOGRAPHS, AnyView, Pixels, View
from smadbench.data.demo import is_generated
from smadbench.data.prepared import prepared_view
from smadbench.errors import UserError
from smadbench.evaluation.plots import marked, plain
from smadbench.experiment.saved import load_run
from smadbench.experiment.tested_images import logged_scores, picture_file, with_files
from smadbench.tracking.tracker import Tracker


@dataclass(frozen=True)
class Explanation:
    file: Path
    logged: bool
    """Whether it also went to MLflow, which needs every data set in it to be redistributable."""


def explain_run(
    run_id: str,
    out: Path | str | None = None,
    *,
    count: int = 6,
    data: Path | str | None = None,
    detector: str | None = None,
) -> Explanation:
    """Draws `count` test images of each class, spread from its lowest score to its highest."""
    saved, table = load_run(run_id, detector), logged_scores(run_id).dropna()
    if saved.takes_probe or saved.signature:
        raise UserError(f"Run {run_id} takes a probe or embeddings, so it has no activation maps.")
    table = table.drop_duplicates(["dataset", "path"])  # In pairs, an image recurs.
    picks = pd.concat(
        part.iloc[np.unique(np.linspace(0, len(part) - 1, count).round().astype(int))]
        for _, part in table.sort_values("score").groupby("was_morph")
    )
    images, datasets = with_files(picks, data)
    asked: AnyView = (
        WHOLE_PHOTOGRAPHS if saved.takes_photographs else View(saved.align.size, saved.align.scale)
    )
    view = prepared_view(asked, saved.align, [images])
    if not view.usable(images).all():
        raise UserError(f"The test images of run {run_id} have changed or gone since it ran.")
    crops: Any = view.shown(images)[:]
    try:
        with saved.code.running():
            maps = saved.code.build(saved.settings).explain(saved.directory, "cpu", crops)
    except NotImplementedError:
        raise UserError(
            f"Run {run_id} used {saved.code.kind.__name__}, which has no activation maps: "
            "they need a convolutional network, or a detector that defines explain."
        ) from None

    file = picture_file(out or f"explain-{run_id[:8]}.png")
    pixels = [one.pixels for one in crops] if saved.takes_photographs else crops
    marked(_figure(images, pixels, maps, count), is_generated(images)).savefig(file, dpi=130)
    if logged := all(dataset.redistributable for dataset in datasets):
        Tracker().add_artifact(run_id, file, "explain")
    return Explanation(file, logged)


def _figure(images: pd.DataFrame, crops: Sequence[Pixels], maps: ArrayLike, count: int) -> Figure:
    evidence = np.asarray(maps, dtype=float)
    limit = float(np.abs(evidence).max()) or 1
    figure = Figure(figsize=(2.2 * count + 1, 5.2), layout="constrained")
    grid = figure.subplots(2, count, squeeze=False)
    places = images.groupby("was_morph").cumcount()
    for row, column, crop, values in zip(
        images.to_dict("records"), places, crops, evidence, strict=True
    ):
        axes, frame = grid[int(row["was_morph"]), column], (0, 1, 0, 1)
        axes.imshow(crop.mean(axis=2), "gray", extent=frame, vmin=0, vmax=255)
        shown = axes.imshow(
            values, "RdBu_r", vmin=-limit, vmax=limit, alpha=0.55, extent=frame,
            interpolation="bicubic",
        )  # fmt: skip
        label = "morph" if row["was_morph"] else "bona fide"
        axes.set_title(f"{label}, score {row['score']:.2f}\n{plain(row['path'][-34:])}", size=7)
    for axes in grid.flat:
        axes.set_axis_off()
    figure.colorbar(shown, ax=grid, shrink=0.8, label="← bona fide      evidence      morph →")
    return figure

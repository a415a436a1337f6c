"""`smadbench errors`: a run's worst misses and false alarms. Nothing here goes to MLflow."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from smadbench.api import WHOLE_PHOTOGRAPHS
from smadbench.data.demo import is_generated
from smadbench.data.prepared import prepared_view
from smadbench.evaluation.metrics import as_morph_if_failed, fix_thresholds
from smadbench.evaluation.plots import marked, plain
from smadbench.experiment.tested_images import logged_scores, picture_file, with_files
from smadbench.imaging.warp import shrink
from smadbench.protocol import Align

_ACROSS, _THUMBNAIL = 6, 400


@dataclass(frozen=True)
class Mistake:
    file: str
    score: float | None
    """None is a failure to process, which counts as a morph."""
    tool: str
    probe: str = ""
    """In a protocol with probes: its path in the data set."""


@dataclass(frozen=True)
class Mistakes:
    threshold: float
    """At the test set's D-EER."""
    misses: list[Mistake]
    false_alarms: list[Mistake]
    miss_count: int
    false_alarm_count: int
    sheet: str
    """The contact sheet, if there is any mistake."""


def worst_errors(
    run_id: str,
    out: Path | str | None = None,
    *,
    count: int = 12,
    condition: str = "",
    data: Path | str | None = None,
) -> Mistakes:
    """Up to `count` of each kind, the most confident first."""
    table = logged_scores(run_id, condition := condition.strip().lower())
    scores, is_morph = as_morph_if_failed(table["score"]), table["was_morph"].to_numpy()
    threshold = fix_thresholds(scores, is_morph)["d_eer"]
    ordered = table.assign(order=np.where(is_morph, scores, -scores))
    wrong = ordered[(scores >= threshold) != is_morph].sort_values("order", kind="stable")
    misses, alarms = wrong[wrong["was_morph"]], wrong[~wrong["was_morph"]]
    if wrong.empty:
        return Mistakes(threshold, [], [], 0, 0, "")
    images, _ = with_files(pd.concat([misses[:count], alarms[:count]]), data)
    file = picture_file(out or f"errors-{run_id[:8]}.png")
    marked(_contact_sheet(images, condition), is_generated(images)).savefig(file, dpi=130)
    worst = [_listed(images[images["was_morph"] == kind]) for kind in (True, False)]
    return Mistakes(threshold, worst[0], worst[1], len(misses), len(alarms), str(file))


def _listed(images: pd.DataFrame) -> list[Mistake]:
    rows = zip(images["file"], images["score"], images["tool"], images["probe_path"], strict=True)
    return [Mistake(file, None if np.isnan(score) else score, *rest) for file, score, *rest in rows]


def _contact_sheet(images: pd.DataFrame, condition: str) -> Figure:
    view = prepared_view(WHOLE_PHOTOGRAPHS, Align(), [images.drop(columns="score")])
    parts = {"Misses": images[images["was_morph"]], "False alarms": images[~images["was_morph"]]}
    heights = {title: -(-len(part) // _ACROSS) for title, part in parts.items() if len(part)}
    figure = Figure((2.1 * _ACROSS, 2.7 * sum(heights.values()) + 0.6), layout="constrained")
    sections = figure.subfigures(len(heights), squeeze=False, height_ratios=[*heights.values()])
    for section, (title, down) in zip(sections.flat, heights.items(), strict=True):
        section.suptitle(f"{title}, the worst first")
        part = parts[title]
        for at, row in enumerate(part.to_dict("records")):
            axes = section.add_subplot(down, _ACROSS, at + 1)
            if view.usable(one := part[at : at + 1]).all():
                pixels = view.shown(one, condition)[0][0]
                axes.imshow(shrink(pixels, _THUMBNAIL / max(pixels.shape))[0])
            score = "not processed" if np.isnan(row["score"]) else f"score {row['score']:.3g}"
            axes.set_title(f"{score}\n{plain(row['path'][-34:])}", size=7)
            axes.set_axis_off()
    return figure

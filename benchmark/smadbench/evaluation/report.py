"""Everything that is reported about one set of scores."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from smadbench.evaluation.intervals import DRAWS, intervals
from smadbench.evaluation.metrics import compute_metrics, unsupported
from smadbench.evaluation.scores import Direction, Scores, read_class_scores, read_scores

MAX_GROUPS = 30
_NOT_GROUPS = {"path", "subject", "subject2", "split", "landmarks", "failure"}


@dataclass(frozen=True)
class Report:
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    bonafide: int
    morph: int
    failed: int
    """Failures to process. They are among the images above, scored as morphs."""
    unsupported: list[str]
    """Operating points that the sample is too small to support."""
    resampled: str
    """What the intervals resample: "subjects", or "images" where ids are missing."""
    groups: dict[str, dict[str, "Report"]] = field(default_factory=dict)
    """Reports by column and value, such as `groups["tool"]["splice"]`."""

    def as_json(self) -> dict[str, Any]:
        rest = {key: value for key, value in vars(self).items() if key != "metrics"}
        groups = {
            column: {value: report.as_json() for value, report in reports.items()}
            for column, reports in self.groups.items()
        }
        return self.metrics | rest | {"groups": groups}

    def text(self, key: str) -> str:
        """A value with its interval, marked † if the sample is too small for it."""
        span = " [{:.1f}, {:.1f}]".format(*self.intervals[key]) if self.intervals else ""
        return f"{self.metrics[key]:.2f}{span}{'†' if key in self.unsupported else ''}"


def evaluate(scores: Scores, draws: int = DRAWS, by_group: bool = True) -> Report:
    """Metrics with 95% intervals (none if `draws` is 0), overall and by group."""
    morphs = int(scores.is_morph.sum())
    bonafide = len(scores.values) - morphs
    subject, subject2 = scores.column("subject"), scores.column("subject2")
    return Report(
        compute_metrics(scores.values, scores.is_morph),
        intervals(scores.values, scores.is_morph, subject, subject2, draws) if draws else {},
        bonafide,
        morphs,
        int(np.isnan(scores.values).sum()),
        unsupported(bonafide, morphs),
        "subjects" if all(subject) else "images",
        _groups(scores, draws) if by_group else {},
    )


def evaluate_file(
    path: Path | str,
    higher: Direction | None = None,
    morph_label: str | None = None,
    draws: int = DRAWS,
    *,
    labels: Path | None = None,
    morphs: Path | None = None,
) -> Report:
    """What `smadbench metrics` prints. With `morphs`, `path` holds the bona fide scores only."""
    if morphs:
        return evaluate(read_class_scores(Path(path), morphs, higher), draws)
    return evaluate(read_scores(Path(path), higher, morph_label, labels), draws)


def _groups(scores: Scores, draws: int) -> dict[str, dict[str, Report]]:
    """A group that lacks one class, as a tool's morphs do, is judged against all of that class."""
    groups: dict[str, dict[str, Report]] = {}
    for column, cells in scores.columns.items():
        if column in _NOT_GROUPS or len(names := set(cells) - {""}) > MAX_GROUPS:
            continue
        values = np.array(cells)
        for name in sorted(names):
            keep = values == name
            for members in (scores.is_morph, ~scores.is_morph):
                if not (keep & members).any():
                    keep = keep | members
            if not keep.all():
                report = evaluate(scores.where(keep), draws, by_group=False)
                groups.setdefault(column, {})[name] = report
    return groups

"""Rates and intervals from a score table. Every figure that is shown comes from `evaluate`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from smadbench.evaluation.differences import Difference, difference
from smadbench.evaluation.group_errors import GroupErrors, group_errors
from smadbench.evaluation.groups import group_names, groups, too_many_values
from smadbench.evaluation.intervals import DRAWS, bounds, first_draws, weighted_metrics
from smadbench.evaluation.metrics import LABELS, Counts, compute_metrics, unsupported
from smadbench.evaluation.scores import Direction, read_class_scores, read_scores
from smadbench.evaluation.table import CLEAN, ScoreTable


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
    groups: dict[str, dict[str, Report]] = field(default_factory=dict)
    """Reports by column and value, such as `groups["tool"]["splice"]`."""
    at_shared_threshold: GroupErrors | None = None
    remarks: list[str] = field(default_factory=list)
    """On the columns that have too many values to be among the groups."""
    samples: dict[str, list[float]] = field(default_factory=dict, compare=False, repr=False)
    """Each metric in each draw. Tables of the same images share their draws, and so are paired."""

    def as_json(self) -> dict[str, Any]:
        rest = {
            key: value for key, value in vars(self).items() if key not in ("metrics", "samples")
        }
        groups = {
            column: {value: report.as_json() for value, report in reports.items()}
            for column, reports in self.groups.items()
        }
        shared = self.at_shared_threshold and asdict(self.at_shared_threshold)
        return self.metrics | rest | {"groups": groups, "at_shared_threshold": shared}

    def text(self, key: str) -> str:
        """A value with its interval, marked † if the sample is too small for it."""
        span = " [{:.1f}, {:.1f}]".format(*self.intervals[key]) if self.intervals else ""
        return f"{self.metrics[key]:.2f}{span}{'†' if key in self.unsupported else ''}"


def evaluate(
    table: ScoreTable,
    condition: str = CLEAN,
    *,
    draws: int = DRAWS,
    by: Iterable[str] | None = None,
    keep_samples: Sequence[str] = (),
) -> Report:
    """Metrics with 95% intervals (none if `draws` is 0), overall and by group.

    `by` names the columns to group by; the default is all of them. With `keep_samples`, only those
    metrics are resampled, and their draws stay for `mean_report` and `paired_difference`.
    """
    scores, is_morph, subject = table.scores[condition], table.is_morph, table.column("subject")
    parts: dict[tuple[str, str], Counts] = {("", ""): np.arange(len(scores))}
    columns = {name: table.column(name) for name in (table.columns if by is None else by)}
    parts |= groups(table, columns)
    keys = keep_samples or list(LABELS)
    if draws:
        meters = [weighted_metrics(scores, is_morph, rows, keys) for rows in parts.values()]
        batches = first_draws(subject, table.column("subject2"), draws)
        samples = np.hstack([[meter(weights) for meter in meters] for weights in batches])
    has_id, reports = np.fromiter(map(bool, subject), bool), []
    for number, rows in enumerate(parts.values()):
        metrics, morphs = compute_metrics(scores[rows], is_morph[rows]), int(is_morph[rows].sum())
        counts = (len(rows) - morphs, morphs)
        drawn = dict(zip(keys, samples[number].T.tolist(), strict=True)) if draws else {}
        report = Report(
            metrics,
            bounds(metrics, drawn, *counts),
            *counts,
            failed=int(np.isnan(scores[rows]).sum()),
            unsupported=unsupported(*counts),
            resampled="subjects" if has_id[rows].all() else "images",
            samples={key: drawn[key] for key in keep_samples},
        )
        reports.append(report)
    for (column, value), report in zip(list(parts)[1:], reports[1:], strict=True):
        reports[0].groups.setdefault(column, {})[value] = report
    shared = group_errors([table], condition, columns, draws) if by is None else None
    return replace(reports[0], at_shared_threshold=shared, remarks=too_many_values(columns))


def mean_report(reports: Sequence[Report], whole: Report) -> Report:
    """The mean over seeds, tools or conditions of the test set whose counts `whole` has."""
    metrics = means(report.metrics for report in reports)
    samples = {
        key: np.mean([report.samples[key] for report in reports], axis=0).tolist()
        for key in reports[0].samples
    }
    intervals = bounds(metrics, samples, whole.bonafide, whole.morph)
    failed = max(report.failed for report in reports)
    return replace(
        whole, metrics=metrics, intervals=intervals, failed=failed, groups={}, samples=samples
    )


def paired_difference(
    first: Sequence[Report], second: Sequence[Report], key: str = "d_eer"
) -> Difference:
    """The first less the second, on the same images. Each has a report for each of its seeds."""
    one, other = (np.mean([r.samples[key] for r in seeds], axis=0) for seeds in (first, second))
    ours, theirs = ([report.metrics[key] for report in seeds] for seeds in (first, second))
    return difference(ours, theirs, one - other, min(first[0].bonafide, first[0].morph))


def means(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for part in parts:
        for key, value in part.items():
            values.setdefault(key, []).append(value)
    return {key: fmean(rates) for key, rates in values.items()}


def by_tool(table: ScoreTable, report: Report) -> dict[str, Report]:
    """The report of each tool that made morphs. A set's only tool has the report of the whole."""
    of_morphs = set(compress(table.column("tool"), table.is_morph.tolist()))
    tools = [tool for tool in group_names("tool", table.column("tool")) if tool in of_morphs]
    return {tool: report.groups.get("tool", {}).get(tool, report) for tool in tools}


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
        return evaluate(read_class_scores(Path(path), morphs, higher), draws=draws)
    return evaluate(read_scores(Path(path), higher, morph_label, labels), draws=draws)

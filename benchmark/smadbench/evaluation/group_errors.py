"""BPCER and MACER of each group at one threshold, as NIST and ISO/IEC 19795-10 report them.

A D-EER for each group would give each its own threshold, and so hide what differs between them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from smadbench.evaluation.differences import Difference, difference, holm
from smadbench.evaluation.groups import group_cells, group_names
from smadbench.evaluation.intervals import first_draws, share_interval
from smadbench.evaluation.metrics import Floats, as_morph_if_failed, fix_thresholds
from smadbench.evaluation.table import ScoreTable

THRESHOLD_NOTE = "The threshold is the one at the whole test set's D-EER, and all groups share it."
_KINDS = ("bpcer", "macer")


@dataclass(frozen=True)
class Rate:
    """A percentage. With several seeds, it and `errors` are their means."""

    value: float
    interval: tuple[float, float]
    errors: float
    images: int
    gap: Difference | None = None
    """Less the rate of the column's other groups."""

    @property
    def text(self) -> str:
        return "{:.2f} [{:.1f}, {:.1f}]".format(self.value, *self.interval)

    @property
    def counts(self) -> str:
        return f"{round(self.errors, 1):,g} of {self.images:,}"


Rates = dict[str, Rate]
"""`bpcer` and `macer`, or just the one whose class a group has."""


@dataclass(frozen=True)
class GroupErrors:
    thresholds: list[float]
    """Each seed's."""
    pooled: Rates
    groups: dict[str, dict[str, Rates]]
    """By column and value."""

    def worst_tool(self) -> tuple[str, Rate] | None:
        tools = {k: v["macer"] for k, v in self.groups.get("tool", {}).items() if "macer" in v}
        return max(tools.items(), key=lambda tool: tool[1].value, default=None)


def group_errors(
    seeds: Sequence[ScoreTable], condition: str, columns: Iterable[str], draws: int
) -> GroupErrors | None:
    """Of one detector's tables for the same images. None if no column has two groups."""
    table = seeds[0]
    cells = {column: group_cells(column, table.column(column)) for column in columns}
    names = {column: group_names(column, cells[column]) for column in cells}
    if not (names := {column: found for column, found in names.items() if len(found) > 1}):
        return None
    scores = [as_morph_if_failed(seed.scores[condition]) for seed in seeds]
    thresholds = [fix_thresholds(own, table.is_morph)["d_eer"] for own in scores]
    is_wrong = ((np.array(scores) >= np.array(thresholds)[:, None]) != table.is_morph).astype(float)
    (pooled,) = _rates(table, is_wrong, [""], [""] * len(table.is_morph), draws).values()
    groups = {c: _rates(table, is_wrong, names[c], cells[c], draws) for c in names}
    return GroupErrors(thresholds, pooled, groups)


def _rates(
    table: ScoreTable, is_wrong: Floats, names: list[str], cells: list[str], draws: int
) -> dict[str, Rates]:
    numbers = {name: number for number, name in enumerate(names)}
    bins = 2 * np.array([numbers.get(cell, len(names)) for cell in cells]) + table.is_morph

    def totals(weights: Floats | None) -> Floats:
        """By group and class, without the images that are in no group."""
        return np.bincount(bins, weights, 2 * len(names) + 2).reshape(-1, 2)[:-1].astype(float)

    images, by_seed = totals(None), np.array([totals(own) for own in is_wrong])
    members = [np.flatnonzero(bins == number) for number in range(images.size)]
    wrong = [rows[is_wrong[:, rows].any(axis=0)] for rows in members]
    mean, sums = is_wrong.mean(axis=0), [np.empty((2, images.size, 0))]
    for weights in first_draws(table.column("subject"), table.column("subject2"), draws):
        errors = [mean[rows] @ weights.take(rows, axis=0) for rows in wrong]
        sizes = [weights.take(rows, axis=0).sum(axis=0, dtype=np.int32) for rows in members]
        sums.append(np.array([errors, sizes]))
    drawn = np.dstack(sums).transpose(2, 0, 1).reshape(draws, 2, *images.shape)
    rates: dict[str, Rates] = {name: {} for name in names}
    for side, kind in enumerate(_KINDS):
        counts = _Counts(
            images[:, side], by_seed[..., side], drawn[:, 0, :, side], drawn[:, 1, :, side]
        )
        present = np.flatnonzero(counts.images).tolist()
        gaps = {at: counts.gap(at) for at in present} if len(present) > 1 else {}
        # Two groups make one comparison.
        gaps = holm(gaps) if len(gaps) > 2 else gaps
        for at in present:
            rates[names[at]][kind] = replace(counts.rate(at), gap=gaps.get(at))
    return rates


@dataclass(frozen=True)
class _Counts:
    """Of one class. The last axis is the group."""

    images: Floats
    errors_by_seed: Floats
    drawn_errors: Floats
    drawn_images: Floats

    def rate(self, group: int) -> Rate:
        errors, images = float(self.errors_by_seed[:, group].mean()), int(self.images[group])
        interval = share_interval(
            errors, images, _percent(self.drawn_errors, self.drawn_images, group)
        )
        return Rate(100 * errors / images, interval, errors, images)

    def gap(self, group: int) -> Difference:
        others = np.arange(len(self.images)) != group
        by_seed, drawn = (
            _percent(errors, images, group) - _percent(errors, images, others)
            for errors, images in (
                (self.errors_by_seed, self.images[None]),
                (self.drawn_errors, self.drawn_images),
            )
        )
        # A bootstrap sees no variance in a group without errors, so a binomial's is the floor.
        share = self.errors_by_seed.mean(axis=0).sum() / self.images.sum()
        sizes = np.array([self.images[group], self.images[others].sum()])
        least = 1e4 * share * (1 - share) * (1 / sizes).sum()
        return difference(by_seed.tolist(), [0], drawn, int(self.images.sum()), least)


def _percent(errors: Floats, images: Floats, groups: int | np.ndarray) -> Floats:
    chosen = np.atleast_1d(np.arange(images.shape[1])[groups])
    with np.errstate(invalid="ignore"):
        return np.asarray(100 * errors[:, chosen].sum(axis=1) / images[:, chosen].sum(axis=1))

"""The columns by which results are broken down, and the rows of each group."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from smadbench.evaluation.metrics import Counts
from smadbench.evaluation.table import ScoreTable
from smadbench.spelling import canonical_name, first_spellings

_MOST_VALUES = 30
_MOST_TOOLS = 200
_NOT_GROUPS = {
    "image_id",
    "path",
    "is_morph",
    "subject",
    "subject2",
    "split",
    "landmarks",
    "failure",
    "morphed_from",
    "morphed_from2",
    "probe_id",
    "probe_path",
}


def group_cells(column: str, cells: Sequence[str]) -> list[str]:
    """Each image's group. Letter case makes no other, and ages come in bands of ten years."""
    if column in _NOT_GROUPS:
        return [""] * len(cells)
    spelling = first_spellings([cells], canonical_name)
    if column.rpartition("_")[2] == "age":
        spelling = {cell: _band(name) for cell, name in spelling.items()}
    return [spelling[cell] for cell in cells]


def _band(age: str) -> str:
    if not (years := re.fullmatch(r"(\d{1,3})([.,]\d+)?", age)):
        return age
    decade = int(years[1]) // 10 * 10
    return f"{decade}-{decade + 9}"


def group_names(column: str, cells: Iterable[str]) -> list[str]:
    """There are none if the column has too many values, as one with each image's date would."""
    names = set(cells) - {""}
    return sorted(names) if len(names) <= _limit(column) else []


def too_many_values(columns: Mapping[Any, Sequence[str]]) -> list[str]:
    """A remark for each column by which results cannot be broken down."""
    names = [name for name in columns if name not in _NOT_GROUPS]
    counts = {name: len(set(group_cells(name, columns[name])) - {""}) for name in names}
    return [
        f"Results are not broken down by {name}, as its {count:,} values are over the limit of "
        f"{_limit(name)}."
        for name, count in counts.items()
        if count > _limit(name)
    ]


def groups(table: ScoreTable, columns: Iterable[str]) -> Iterator[tuple[tuple[str, str], Counts]]:
    """A group that lacks one class, as a tool's morphs do, is judged against all of that class."""
    for column in columns:
        names = group_names(column, cells := group_cells(column, table.column(column)))
        values = np.array(cells if names else [])
        for name in names:
            keep = values == name
            for members in (table.is_morph, ~table.is_morph):
                if not (keep & members).any():
                    keep = keep | members
            if not keep.all():
                yield (column, name), np.flatnonzero(keep)


def _limit(column: str) -> int:
    return _MOST_TOOLS if column == "tool" else _MOST_VALUES

"""The score table, from which every figure is made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from smadbench.evaluation.metrics import Counts, Flags, Floats
from smadbench.storage import columns_digest
from smadbench.tables import write_table

CLEAN = ""
"""The condition of the test images as they are."""
WITH_PROBES = " with probes"
"""How the name of a test set ends whose rows are pairs of a suspect image and a probe."""


def counts_text(test: str, bonafide: int, morph: int) -> str:
    if test.endswith(WITH_PROBES):
        return f"{bonafide:,} pairs with a bona fide image and {morph:,} with a morph"
    return f"{bonafide:,} bona fide images and {morph:,} morphs"


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """A row for each image, or each image and probe, with its score under each condition.

    A test set's rows are in the order of their `image_id`, which follows from an image's content.
    So tables of the same images line up, whatever their files are called.
    """

    is_morph: Flags
    scores: Mapping[str, Floats]
    """By test condition. Higher means morph, and NaN is a failure to process."""
    columns: Mapping[str, list[str]] = field(default_factory=dict)
    """Text about each image: image_id, path, subject, subject2, tool, processing and so on."""

    def column(self, name: str) -> list[str]:
        return self.columns.get(name) or [""] * len(self.is_morph)

    def take(self, rows: Counts) -> ScoreTable:
        places = rows.tolist()
        return ScoreTable(
            self.is_morph[rows],
            {condition: values[rows] for condition, values in self.scores.items()},
            {name: [cells[row] for row in places] for name, cells in self.columns.items()},
        )

    def subject_numbers(self) -> tuple[list[int], list[int]]:
        """Each image's contributors, numbered from 1 as they appear. 0 is unknown."""
        numbers = {"": 0}
        first, second = (
            [numbers.setdefault(subject, len(numbers)) for subject in self.column(name)]
            for name in ("subject", "subject2")
        )
        return first, second

    def truth_digest(self) -> str:
        """Covers the labels, subjects and tools, row by row, but not what subjects are called."""
        return columns_digest(
            [self.is_morph.tolist(), *self.subject_numbers(), self.column("tool")]
        )

    def digest(self) -> str:
        """Covers all that the table holds."""
        scores = [values.tolist() for values in self.scores.values()]
        names = [*self.scores, *self.columns]
        return columns_digest([names, self.is_morph.tolist(), *scores, *self.columns.values()])

    def write(self, path: Path, condition: str = CLEAN) -> None:
        """Writes a score file."""
        first = {
            "path": self.column("path"),
            "label": np.where(self.is_morph, "morph", "bonafide").tolist(),
            "score": self.scores[condition].tolist(),
        }
        write_table(path, first | {k: v for k, v in self.columns.items() if k not in first})

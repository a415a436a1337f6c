"""Per-image scores, and the files that hold them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from smadbench.errors import UserError
from smadbench.evaluation.metrics import Flags, Floats
from smadbench.tables import Table, parse_table, read_text, write_table

Direction = Literal["morph", "bonafide"]

_FAILED = {"", "na", "n/a", "#n/a", "none", "null"}
_BOB_LINE = re.compile(r"\s*([+-]?1)(?:\s*[,;]\s*|\s+)(\S+)\s*")


@dataclass(frozen=True)
class Scores:
    """Scores where higher means morph and NaN is a failure to process."""

    values: Floats
    is_morph: Flags
    columns: Mapping[str, list[str]] = field(default_factory=dict)
    """Text about each image: path, subject, subject2, tool, processing and so on."""

    def column(self, name: str) -> list[str]:
        return self.columns.get(name) or [""] * len(self.values)

    def where(self, keep: Flags) -> "Scores":
        rows = np.flatnonzero(keep).tolist()
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Scores(self.values[keep], self.is_morph[keep], columns)

    def write(self, path: Path) -> None:
        labels = np.where(self.is_morph, "morph", "bonafide").tolist()
        first = {"path": self.column("path"), "label": labels, "score": self.values.tolist()}
        write_table(path, first | {k: v for k, v in self.columns.items() if k not in first})


def read_scores(
    path: Path, higher: Direction | None = None, morph_label: str | None = None
) -> Scores:
    """Reads a score file. A foreign format needs `higher`: direction is never guessed."""
    text = read_text(path)
    table = _bob_table(path, text)
    foreign = table is not None or "prediction_score" in text[:65536].lower()
    table = table or parse_table(path, text, ("label", "score"))
    if foreign and higher is None:
        raise UserError(
            f"{path} is in another project's format. Say which class scores higher with "
            "--higher morph or --higher bonafide (bob.measure, SMDD and SPL-MAD: bonafide)."
        )
    is_morph = np.array(table.morph_flags(morph_label))
    if is_morph.all() or not is_morph.any():
        absent = "bona fide images" if is_morph.all() else "morphs"
        raise UserError(f"{path} has no {absent}. Error rates need both classes.")
    values = _numbers(table)
    if np.isnan(values).all():
        raise UserError(f"{path}: every score is missing.")
    columns = {k: v for k, v in table.columns.items() if k not in ("label", "score")}
    return Scores(-values if higher == "bonafide" else values, is_morph, columns)


def _bob_table(path: Path, text: str) -> Table | None:
    """bob.measure's two columns without a header: 1 (bona fide) or -1, then the score."""
    rows: list[tuple[int, str, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if match := _BOB_LINE.fullmatch(line):
            rows.append((number, "morph" if match[1] == "-1" else "bonafide", match[2]))
        elif line.strip() and not line.startswith("#"):
            if not rows:
                return None
            raise UserError(f"{path}, line {number}: expected 1 or -1, then a score.")
    if not rows:
        return None
    lines, labels, scores = zip(*rows, strict=True)
    return Table(path, {"label": list(labels), "score": list(scores)}, list(lines))


def _numbers(table: Table) -> Floats:
    cells = table.columns["score"]
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        pass
    has_points = any("." in cell for cell in cells)
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        if has_points and "," in cell:
            raise table.error(
                row,
                f"'{cell}' has a comma in a file with decimal points. "
                "Use one decimal mark and no thousands separator.",
            )
        try:
            number = cell.replace(",", ".").replace("−", "-")
            values[row] = np.nan if cell.lower() in _FAILED else float(number)
        except ValueError:
            raise table.error(
                row, f"'{cell}' is not a score. Write a number, or nan for a failure to process."
            ) from None
    return values

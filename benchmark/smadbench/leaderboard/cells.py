"""A board as tables of text, for the terminal, the exports and the site."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from smadbench.evaluation.metrics import HEADLINE, LABELS
from smadbench.evaluation.result import audit_notes
from smadbench.evaluation.table import counts_text
from smadbench.leaderboard.board import REPORTED, SUBMITTED, Board, Row
from smadbench.markup import TextTable, size_text

BRIEF = ("Rank", "Detector", "Trained on", "Seeds", *(LABELS[key] for key in HEADLINE))
UNVERIFIED = "These scores were made elsewhere and cannot be verified."


class Cell(NamedTuple):
    text: str
    order: float | None = None
    """What it sorts by, if not by its text."""
    detail: str = ""


def cells(board: Board, row: Row) -> dict[str, Cell]:
    facts = row.facts
    rates = row.at_threshold
    return {
        "Rank": Cell(f"{row.rank}{' ≈' if row.like_best and row.rank > 1 else ''}", row.rank),
        "Detector": Cell(row.name),
        "Trained on": Cell(trained_on(row)),
        "Seeds": Cell(str(len(row.seeds)), len(row.seeds)),
        **{LABELS[key]: _metric(board, row, key) for key in HEADLINE},
        "Worst tool": _worst(row.tools),
        "Worst condition": _worst(row.conditions),
        "MACER / BPCER (validation threshold)": (
            Cell("{macer:.1f} / {bpcer:.1f}".format(**rates), sum(rates.values()))
            if rates
            else Cell("-")
        ),
        "Worst tool's MACER (validation threshold)": _worst(row.tool_macers),
        "Failed": Cell(f"{row.failed:,}", row.failed),
        "Images/s": _amount(facts.images_per_second, "{:,.0f}".format),
        "Model size": _amount(facts.model_bytes, size_text),
        "Trials": _amount(facts.trials, "{:,.0f}".format),
    }


def trained_on(row: Row) -> str:
    step = row.facts.step
    return (row.facts.trained_on or "not declared") + (f" {step}" if step not in ("", "0%") else "")


def notes(board: Board) -> list[str]:
    lines = [
        f"{counts_text(board.test, board.bonafide, board.morph)}; fingerprint "
        f"{board.fingerprint}. Rates are percentages, with all tools pooled, averaged over seeds, "
        "with 95% intervals over subjects; ± is the standard deviation between seeds.",
        "≈ marks a row that cannot be told from the best, over subjects and seeds.",
    ]
    if any(key in board.unsupported for key in HEADLINE):
        lines.append("† The test set is too small to support this operating point.")
    lines += board.rows[0].report.remarks
    if board.demo:
        lines.append("Generated cartoon faces: these figures say nothing about real data.")
    return lines


def warnings(rows: list[Row]) -> list[str]:
    """What must be said wherever these rows' figures are shown."""
    unverified = [f"{row.label}: {UNVERIFIED}" for row in rows if row.source == SUBMITTED]
    unverified = [UNVERIFIED] if len(unverified) == len(rows) else unverified
    caveats = [f"{row.label}: {text}." for row in rows for text in row.caveats]
    return list(dict.fromkeys([*unverified, *audit_notes(row.facts for row in rows), *caveats]))


def text_tables(board: Board, brief: bool = False) -> list[TextTable]:
    """One table for each source of rows."""
    tables = []
    for source, rows in board.sections.items():
        every = [cells(board, row) for row in rows]
        columns = {
            name: [f"{own[name].text} {own[name].detail}".strip() for own in every]
            for name in (BRIEF if brief else every[0])
        }
        remarks = [*notes(board), *warnings(rows)]
        tables.append(TextTable(f"{board.title}: {source}", columns, remarks, text_columns=3))
    return tables + ([reported_table(board)] if board.reported else [])


def reported_table(board: Board) -> TextTable:
    headings = {
        "detector": "Detector",
        "train": "Trained on",
        "step": "Step",
        "tool": "Tool",
        **LABELS,
        "source": "Source",
        "remark": "Remark",
    }
    columns = {
        heading: [paper.get(key, "") for paper in board.reported]
        for key, heading in headings.items()
        if any(paper.get(key) for paper in board.reported)
    }
    note = "Not ranked: the papers' test images and definitions may differ from these."
    return TextTable(f"{board.title}: {REPORTED}", columns, [note], text_columns=2)


def _metric(board: Board, row: Row, key: str) -> Cell:
    spread = f" ± {row.spread[key]:.1f}" if row.spread else ""
    text = f"{row.metrics[key]:.2f}{'†' if key in board.unsupported else ''}{spread}"
    return Cell(text, row.metrics[key], "[{:.1f}, {:.1f}]".format(*row.intervals[key]))


def _worst(rates: Mapping[str, float]) -> Cell:
    if not rates:
        return Cell("-")
    name = max(rates, key=rates.__getitem__)
    return Cell(f"{rates[name]:.1f}", rates[name], name)


def _amount(value: float | None, text: Callable[[float], str]) -> Cell:
    return Cell("-") if value is None else Cell(text(value), value)

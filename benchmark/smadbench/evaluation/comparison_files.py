"""Comparison scores in the files of the Morphing Attack Potential's reference implementation."""

import re
from itertools import dropwhile
from operator import not_
from pathlib import Path

import numpy as np
from pydantic import FiniteFloat, StrictBool, TypeAdapter, ValidationError

from smadbench.errors import UserError, some
from smadbench.evaluation.attack_potential import Attacks, OperatingPoint, fewest_matches
from smadbench.evaluation.metrics import Floats
from smadbench.evaluation.scores import score_column
from smadbench.tables import Table, read_text

INFO = "FRS_Info.json"
_SCORE = re.compile(r"[-−+]?\d*[.,]?\d+(e[-+]?\d+)?|nan", re.IGNORECASE)

Lines = dict[tuple[str, str], Floats]
"""The scores against each probe, by morph and contributor."""


def read_comparisons(folder: Path) -> Attacks:
    """A NAME.txt for each recogniser that FRS_Info.json lists, there or in the folder above."""
    if not folder.is_dir():
        raise UserError(f"--scores {folder}: no such folder.")
    if not (info := _file_named(INFO, folder) or _file_named(INFO, folder.resolve().parent)):
        raise UserError(
            f"Neither {folder} nor the folder above it holds {INFO}, with the thresholds."
        )
    points, scores = _read_info(info), {}
    for name in points:
        if not (file := _file_named(f"{name}.txt", folder)):
            raise UserError(f"{info} lists {name}, and {folder} holds no {name}.txt.")
        scores[name] = _read_lines(file)
    (first, keys), *_ = ((name, sorted(lines)) for name, lines in scores.items())
    people: dict[str, list[str]] = {}
    for morph, contributor in keys:
        people.setdefault(morph, []).append(contributor)
    if alone := [morph for morph, own in people.items() if len(own) < 2]:
        raise UserError(f"{first}.txt has only one contributor for {some(alone)}.")
    morph_of = np.repeat(np.arange(len(people)), [len(own) for own in people.values()])
    side_of = np.concatenate([np.arange(len(own)) for own in people.values()])
    accepted, remarks = [], []
    for name, lines in scores.items():
        if differing := sorted(lines.keys() ^ {*keys}):
            listed = some(" ".join(key) for key in differing)
            raise UserError(f"{name}.txt and {first}.txt do not both have a line for {listed}.")
        counts, point = [len(lines[key]) for key in keys], points[name]
        values = np.concatenate([lines[key] for key in keys])
        is_match = (
            values > point.threshold if point.scores == "similarity" else values < point.threshold
        )
        accepted.append(fewest_matches(morph_of.repeat(counts), side_of.repeat(counts), is_match))
        if failed := np.isnan(values).sum():
            remarks.append(
                f"{name} has no score for {failed:,} comparisons. They count as no match"
            )
    attempts = min(len(values) for lines in scores.values() for values in lines.values())
    # S1 and S2 say only which contributor of its morph a line is for, and name nobody.
    has_ids = len({who for _, who in keys}) > max(map(len, people.values()))
    subject, subject2 = ([own[at] if has_ids else "" for own in people.values()] for at in (0, 1))
    tool = [""] * len(people)
    return Attacks(np.array(accepted).T, attempts, points, subject, subject2, tool, remarks)


def _file_named(name: str, folder: Path) -> Path | None:
    found = [file for file in folder.iterdir() if file.name.lower() == name.lower()]
    return min(found, key=lambda file: file.name != name, default=None)


def _read_info(file: Path) -> dict[str, OperatingPoint]:
    try:
        listed = TypeAdapter(dict[str, tuple[FiniteFloat, StrictBool]]).validate_json(
            read_text(file)
        )
    except ValidationError:
        listed = {}
    if not listed:
        raise UserError(
            f"{file} must give each recogniser's threshold, and whether its scores are "
            'similarities, as in {"ArcFace": [0.4932, false]}.'
        )
    return {
        name: OperatingPoint(threshold, "similarity" if is_similarity else "distance")
        for name, (threshold, is_similarity) in listed.items()
    }


def _read_lines(file: Path) -> Lines:
    """A line is a morph, a contributor and the scores. Titles and a header may come first."""
    text = read_text(file)
    typical = max(text.split("\n")[:50], key=lambda line: sum(map(str.isdigit, line)))
    mark = next((mark for mark in ("\t", ";", ", ", " ") if mark in typical), ",")
    rows: dict[tuple[str, str], tuple[int, list[str]]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip(' "') for cell in line.split(None if mark == " " else mark)]
        cells = list(dropwhile(not_, cells[::-1]))[::-1]  # A spreadsheet pads short rows.
        if not any(cells) or not (rows or any(_SCORE.fullmatch(cell) for cell in cells[2:])):
            continue
        if len(cells) < 3 or not all(cells[:2]):
            raise UserError(
                f"{file}, line {number}: expected a morph, a contributor and the scores."
            )
        key = (cells[0].casefold(), cells[1].casefold())
        if (before := rows.setdefault(key, (number, cells[2:]))[0]) != number:
            raise UserError(
                f"{file}, line {number}: {' '.join(cells[:2])} is on line {before} too."
            )
    if not rows:
        raise UserError(f"{file} holds no scores.")
    numbers = [number for number, cells in rows.values() for _ in cells]
    flat = [cell for _, cells in rows.values() for cell in cells]
    values = score_column(Table(file, {"score": flat}, numbers))
    ends = np.cumsum([len(cells) for _, cells in rows.values()])[:-1]
    return dict(zip(rows, np.split(values, ends), strict=True))

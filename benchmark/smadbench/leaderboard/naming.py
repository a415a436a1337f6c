"""Finding a row or a run by its name, its id or the first characters of that."""

import re
from collections.abc import Sequence
from pathlib import Path

from smadbench.errors import UserError, nearest
from smadbench.leaderboard.board import KINDS, Leaderboard, Row, build_leaderboard
from smadbench.progress import say
from smadbench.tracking.records import LoggedRun
from smadbench.tracking.tracker import Tracker

_SHOWN = 20


def every_row(built: Leaderboard) -> list[Row]:
    return [row for board in built.boards for row in board.rows] + built.withdrawn


def rows_called(text: str, rows: Sequence[Row]) -> list[Row]:
    """A name may be followed by a training set and a step, as in `net frll +50%`."""
    asked = _plain(text)

    def names(row: Row) -> list[str]:
        train, step = row.facts.train, row.facts.step_name
        own = [f"{row.name} {end}" for end in ("", train, step, f"{train} {step}")]
        return [*own, *(name for run in row.runs for name in (run.name, run.short_name))]

    for found in (
        [row for row in rows if _plain(row.label) == asked],
        [row for row in rows if asked in map(_plain, names(row))],
        [row for row in rows if any(_has_id(run, asked) for run in row.runs)],
    ):
        if found:
            return found
    return []


def one_row(text: str, rows: Sequence[Row]) -> Row:
    if len(found := rows_called(text, rows)) == 1:
        return found[0]
    if not found:
        labels = {row.label for row in rows}
        raise UserError(f"No row is named '{text}'. {nearest(text, labels)}")
    places = [
        f"{r.run_ids[0][:8]}  {r.label}, in {r.facts.protocol} on {r.facts.test}" for r in found
    ]
    raise _ambiguous(text, places)


def find_row(text: str, protocol: str | Path | None = None) -> Row:
    return one_row(text, every_row(build_leaderboard(protocol)))


def find_run(text: str) -> str:
    """A run's id. A row of several seeds stands for its first."""
    if re.fullmatch(r"[0-9a-f]{32}", asked := _plain(text)):
        return asked
    rows = every_row(build_leaderboard())
    named = {run for row in rows_called(text, rows) for run in row.runs}
    exact = [run for run in named if asked in (_plain(run.name), _plain(run.short_name))]
    by_id = [run for run in Tracker().runs(list(KINDS)) if _has_id(run, asked)]
    if not (runs := by_id if not named or named.intersection(by_id) else exact):
        row = one_row(text, rows)
        if len(row.seeds) > 1:
            say(f"{row.label} has several seeds. This is seed {row.seeds[0]}: {row.run_ids[0]}")
        return row.run_ids[0]
    if len(runs) > 1:
        raise _ambiguous(text, sorted(f"{r.id[:8]}  {r.name}, in {r.experiment}" for r in runs))
    return runs[0].id


def _plain(text: str) -> str:
    return re.sub(r" \+(?=\d)", " ", " ".join(text.casefold().split()))


def _has_id(run: LoggedRun, start: str) -> bool:
    return bool(start) and run.id.startswith(start)


def _ambiguous(text: str, choices: list[str]) -> UserError:
    more = ["`smadbench result list` shows them all."] if choices[_SHOWN:] else []
    lines = "\n  ".join(["", *choices[:_SHOWN], *more])
    return UserError(f"'{text}' could mean several. Give one's full name or its id:{lines}")

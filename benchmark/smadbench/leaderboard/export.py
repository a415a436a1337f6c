"""A leaderboard as files, and as a run in MLflow."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from smadbench.errors import UserError
from smadbench.evaluation.metrics import HEADLINE
from smadbench.leaderboard.board import KINDS, REPORTED, Board, Leaderboard, Row
from smadbench.leaderboard.cells import text_tables, trained_on, warnings
from smadbench.markup import LATEX_NEEDS, markdown_text
from smadbench.progress import say
from smadbench.storage import fingerprint, whole_file
from smadbench.tables import write_rows
from smadbench.tracking.descriptions import described
from smadbench.tracking.outage import PermissionRefused
from smadbench.tracking.records import RunRecord
from smadbench.tracking.tracker import Tracker

_CURVES = 8
_NOT_OF_A_ROW = {"seed", "best_epoch", "thresholds", "audit", "overlap", "provenance"}


def as_json(leaderboard: Leaderboard) -> dict[str, Any]:
    boards = [
        {
            **{key: getattr(board, key) for key in ("test", "fingerprint", "bonafide", "morph")},
            **{key: getattr(board, key) for key in ("demo", "unsupported", "audit", "reported")},
            "rows": [_row(row) for row in board.rows],
        }
        for board in leaderboard.boards
    ]
    return {"boards": boards, "left_off": [asdict(run) for run in leaderboard.left_off]}


def export(leaderboard: Leaderboard, file: Path | str) -> None:
    """Writes a .csv, .md, .json or .tex table, or the DET plots as .pdf."""
    path = Path(file).expanduser()
    write = writer_for(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as partial:
        write(leaderboard, partial)


def writer_for(path: Path) -> Callable[[Leaderboard, Path], object]:
    writers: dict[str, Callable[[Leaderboard, Path], object]] = {
        ".csv": _csv,
        ".json": lambda whole, to: to.write_text(json.dumps(as_json(whole), indent=1)),
        ".md": lambda whole, to: to.write_text(_markdown(whole), encoding="utf-8"),
        ".tex": lambda whole, to: to.write_text(_latex(whole), encoding="utf-8"),
        ".pdf": _pdf,
    }
    if path.suffix.lower() not in writers or path.is_dir():
        raise UserError(f"--export {path}: name a file that ends in one of {', '.join(writers)}.")
    return writers[path.suffix.lower()]


def log_leaderboard(leaderboard: Leaderboard) -> None:
    """Logs each ranking, unless it is there already, in each experiment that it draws on.

    On a shared server, those that this user may only read are passed over.
    """
    tracker, withdrawn = Tracker(), {row.run_ids[0] for row in leaderboard.withdrawn}

    def log() -> None:
        for name in sorted({name for board in leaderboard.boards for name in board.experiments}):
            boards = [board for board in leaderboard.boards if name in board.experiments]
            own = Leaderboard(
                boards, [run for run in leaderboard.left_off if run.run_id in withdrawn]
            )
            try:
                tracker.use_experiment(name)
            except PermissionRefused:
                say(f"The ranking is not logged in '{name}', which you may only read.")
                continue
            run_id = tracker.log_once(_key(own), partial(_record, own))
            tracker.add_links({"Leaderboard": tracker.link(run_id, "leaderboard.md")})

    tracker.remembered(_key(leaderboard), log)
    # Logging changes the store, so ask again now, and the next command need not open it.
    tracker.remembered(_key(leaderboard), log)
    tracker.runs(list(KINDS))


def _key(leaderboard: Leaderboard) -> str:
    rows = [row for board in leaderboard.boards for row in board.rows]
    return fingerprint("leaderboard", [(row.name, row.run_ids, row.caveats) for row in rows])


def _record(leaderboard: Leaderboard) -> RunRecord:
    def write(folder: Path) -> None:
        for ending in ("md", "csv"):
            export(leaderboard, folder / f"leaderboard.{ending}")

    tables = [table for board in leaderboard.boards for table in text_tables(board, brief=True)]
    note = described(tables, "leaderboard.md")
    return RunRecord("leaderboard", "leaderboard", note, write_artifacts=write)


def _row(row: Row) -> dict[str, Any]:
    facts = row.facts.model_dump(mode="json", exclude=_NOT_OF_A_ROW)
    kept = ("source", "rank", "like_best", "name", "label", "seeds", "run_ids", "failed", "caveats")
    groups = ("intervals", "spread", "tools", "conditions", "at_threshold", "tool_macers")
    return facts | row.metrics | {key: getattr(row, key) for key in kept + groups}


def _csv(leaderboard: Leaderboard, path: Path) -> None:
    write_rows(path, [row for board in leaderboard.boards for row in _flat(board)])


def _flat(board: Board) -> list[dict[str, Any]]:
    rows = []
    for row in board.rows:
        whole = _row(row)
        first = ("test", "source", "rank", "like_best", "name", "trained_on", "step")
        flat = {key: whole[key] for key in first} | {"seeds": len(row.seeds)}
        for key in HEADLINE:
            low, high = row.intervals[key]
            flat |= {key: whole[key], f"{key}_low": low, f"{key}_high": high}
            flat[f"{key}_sd"] = row.spread.get(key, "")
        for group in ("tools", "conditions", "at_threshold", "tool_macers", "about"):
            flat |= {f"{group}/{name}": value for name, value in whole[group].items()}
        flat["about/training_data"] = ", ".join(row.facts.about.training_data)
        flat["caveats"] = "; ".join(row.caveats)
        flat["audit"] = " ".join(row.facts.audit)
        rows.append(flat | {k: v for k, v in whole.items() if not isinstance(v, dict | list)})
    for paper in board.reported:
        figures = {key: float(paper[key]) for key in HEADLINE if paper.get(key)}
        if tool := paper.get("tool"):  # One tool's D-EER is not that of the whole set.
            figures = {f"tools/{tool}": figures["d_eer"]}
        names = {"name": paper["detector"], "trained_on": paper["train"], "step": paper["step"]}
        names["caveats"] = paper.get("remark", "")
        rows.append({"test": board.test, "source": REPORTED, **names, **figures})
    return rows


def _markdown(leaderboard: Leaderboard) -> str:
    parts = [table.markdown() for board in leaderboard.boards for table in text_tables(board)]
    left_off = (f"Left off: {run.name}: {run.reason}" for run in leaderboard.left_off)
    return "\n".join([*parts, *(f"{markdown_text(line)}\n" for line in left_off)])


def _latex(leaderboard: Leaderboard) -> str:
    tables = [table for board in leaderboard.boards for table in text_tables(board, brief=True)]
    return "\n".join([LATEX_NEEDS, *(table.latex() for table in tables)])


def _pdf(leaderboard: Leaderboard, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages

    from smadbench.evaluation.plots import det_figure, marked

    with rc_context({"pdf.fonttype": 42}), PdfPages(path) as pages:  # Publishers refuse Type 3.
        for board in leaderboard.boards:
            for source, rows in board.sections.items():
                curves = {f"{r.rank}. {r.name}, {trained_on(r)}": r.det for r in rows[:_CURVES]}
                notes = warnings(rows[:_CURVES])
                pages.savefig(marked(det_figure(board.title, {source: curves}, notes), board.demo))

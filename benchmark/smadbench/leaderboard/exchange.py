"""Results as files that travel between labs."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from smadbench.errors import UserError
from smadbench.evaluation.report import evaluate
from smadbench.evaluation.result import Result
from smadbench.evaluation.result_file import FILE, read_result, write_result
from smadbench.leaderboard.board import KINDS, build_leaderboard, is_of_protocol
from smadbench.leaderboard.cells import UNVERIFIED
from smadbench.leaderboard.naming import find_row, find_run
from smadbench.storage import fingerprint
from smadbench.tracking.records import LoggedRun, RunRecord
from smadbench.tracking.tracker import Tracker


def export_results(runs: Sequence[str], folder: Path | str = ".") -> list[Path]:
    """Writes a file for each run, named by its protocol, detector and content.

    Each of `runs` is a run, a row with all its seeds, or a protocol with all its ranked rows.
    """
    tracker, files = Tracker(), []
    logged = {run.id: run for run in tracker.runs(list(KINDS))}
    run_ids = [run_id for text in runs for run_id in _runs_meant(text, [*logged.values()])]
    (target := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
    for run_id in dict.fromkeys(run_ids):
        with tempfile.TemporaryDirectory() as scratch:
            result = read_result(tracker.download(run_id, FILE, Path(scratch)))
        if run_id in logged and logged[run_id].renamed:
            result.facts = result.facts.model_copy(update={"name": logged[run_id].renamed})
        facts = result.facts
        name = re.sub(r"[^\w-]+", "_", f"{facts.protocol}-{facts.name}", flags=re.ASCII)
        files.append(target / f"{name.strip('-')[:80]}-{_content(result)[:8]}.{FILE}")
        write_result(result, files[-1])
    return files


def _runs_meant(text: str, logged: list[LoggedRun]) -> list[str]:
    if any(is_of_protocol(run, text) for run in logged):
        boards = build_leaderboard(text).boards
        return [run_id for board in boards for row in board.rows for run_id in row.run_ids]
    if any(run.id.startswith(text.lower()) for run in logged) or " seed " in text:
        return [find_run(text)]
    return find_row(text).run_ids


def import_results(paths: Sequence[Path | str]) -> list[str]:
    """Logs result files, or folders of them, once each. None is logged unless all are whole."""
    files = []
    for path in (Path(path).expanduser() for path in paths):
        inside = sorted(path.rglob(f"*{FILE}")) if path.is_dir() else [path]
        if not inside:
            raise UserError(f"{path} holds no file that ends in {FILE}.")
        files += inside
    for file in files:
        read_result(file)
    tracker = Tracker()
    return [log_submitted(tracker, read_result(file)) for file in files]


def log_submitted(tracker: Tracker, result: Result) -> str:
    """Logs scores that were made elsewhere, with their metrics worked out here."""
    facts = result.facts

    def describe() -> RunRecord:
        metrics = evaluate(result.table, draws=0, by=()).metrics
        return RunRecord(
            f"submitted: {facts.name}",
            "submitted",
            UNVERIFIED,
            {"detector": facts.name, "test": facts.test, "seed": facts.seed},
            {"protocol": facts.protocol, "fingerprint": facts.fingerprint},
            {f"submitted/{key}": value for key, value in metrics.items()},
            write_artifacts=lambda folder: write_result(result, folder / FILE),
        )

    tracker.use_protocol(facts.protocol)
    return tracker.log_once(_content(result), describe)


def _content(result: Result) -> str:
    scores = {condition: values.tolist() for condition, values in result.table.scores.items()}
    return fingerprint(result.facts.model_dump_json(), result.table.truth_digest(), scores)

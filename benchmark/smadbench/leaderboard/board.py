"""Boards: one for each test fingerprint, with a row for each detector over its seeds."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import stdev

from smadbench.errors import UserError, nearest
from smadbench.evaluation.det import GRID, mean_det
from smadbench.evaluation.differences import holm
from smadbench.evaluation.metrics import HEADLINE, unsupported
from smadbench.evaluation.report import mean_report, means, paired_difference
from smadbench.evaluation.result import LEARNS_NOTHING
from smadbench.leaderboard.attempts import (
    LeftOff,
    Runs,
    attempts,
    data_changes,
    with_format_1_matched,
    without_corrected,
)
from smadbench.leaderboard.summary import Summary, summary_of
from smadbench.progress import in_threads
from smadbench.protocol.published import published_figures
from smadbench.tracking.outage import ServerFault
from smadbench.tracking.records import LoggedRun
from smadbench.tracking.tracker import Tracker

RUN_HERE, SUBMITTED, REPORTED = "run here", "submitted scores", "reported in a paper"
KINDS = {"final": RUN_HERE, "submitted": SUBMITTED}


class Row:
    """Every figure is a mean over the seeds."""

    def __init__(self, runs: Runs) -> None:
        self.runs = dict(sorted(runs.items(), key=lambda pair: pair[1].facts.seed))
        seeds = list(self.runs.values())
        self.seed_reports = reports = [summary.report for summary in seeds]
        self.run_ids, self.seeds = [run.id for run in self.runs], [s.facts.seed for s in seeds]
        self.source, self.facts = KINDS[next(iter(runs)).kind], seeds[0].facts
        self.name, self.rank, self.like_best = self.facts.name, 0, False
        self.label = self.name
        """Its name, with what tells it from the board's other rows of that name."""
        self.withdrawn = next((run.withdrawn for run in runs if run.withdrawn is not None), None)
        self.report = report = mean_report(reports, reports[0])
        self.metrics, self.intervals, self.failed = report.metrics, report.intervals, report.failed
        self.spread = {k: stdev(r.metrics[k] for r in reports) for k in HEADLINE if len(seeds) > 1}
        self.tools = means(summary.tools for summary in seeds)
        self.conditions = means(summary.conditions for summary in seeds)
        self.at_threshold = means(summary.at_threshold for summary in seeds)
        self.tool_macers = means(summary.tool_macers for summary in seeds)
        self.det = mean_det(GRID, [summary.det for summary in seeds])
        is_clean = self.facts.leakage in ("subject-disjoint", LEARNS_NOTHING)
        self.caveats = [] if is_clean else [self.facts.leakage]


@dataclass(frozen=True)
class Board:
    fingerprint: str
    test: str
    bonafide: int
    morph: int
    sections: dict[str, list[Row]]
    """By source. Each is ranked on its own."""
    experiments: list[str]
    reported: list[dict[str, str]]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sections.values() for row in rows]

    @property
    def demo(self) -> bool:
        return any(row.facts.demo for row in self.rows)

    @property
    def title(self) -> str:
        return f"{'DEMO: ' if self.demo else ''}Tested on {self.test}"

    @property
    def unsupported(self) -> list[str]:
        return unsupported(self.bonafide, self.morph)

    @property
    def audit(self) -> list[str]:
        return list(dict.fromkeys(finding for row in self.rows for finding in row.facts.audit))


@dataclass(frozen=True)
class Leaderboard:
    boards: list[Board] = field(default_factory=list)
    left_off: list[LeftOff] = field(default_factory=list)
    withdrawn: list[Row] = field(default_factory=list)
    """They are among those left off, too."""


def build_leaderboard(protocol: str | Path | None = None) -> Leaderboard:
    """Ranks the runs in MLflow: those of one protocol and its demo, or all of them."""
    tracker, result = Tracker(), Leaderboard()
    runs = _of_protocol(tracker.runs(list(KINDS)), protocol)

    def read(run: LoggedRun) -> Summary | LeftOff:
        try:
            if not run.finished:
                raise UserError("its logging has not finished")
            return summary_of(tracker, run.id)
        except ServerFault:
            raise
        except UserError as error:
            return LeftOff(run.id, run.name, str(error))

    found = dict(zip(runs, in_threads("Reading runs", read, runs), strict=True))
    summaries = {run: one for run, one in found.items() if isinstance(one, Summary)}
    result.left_off.extend(one for one in found.values() if isinstance(one, LeftOff))
    current = without_corrected(with_format_1_matched(tracker, summaries), result.left_off)
    by_test: dict[str, Runs] = defaultdict(dict)
    for run, summary in current.items():
        if summary.facts.overlap:
            result.left_off.append(LeftOff(run.id, run.name, summary.facts.overlap))
        else:
            by_test[summary.facts.fingerprint][run] = summary
    boards = [_board(same, result) for same in by_test.values()]
    result.boards.extend(board for board in boards if board.rows)
    result.boards.sort(key=lambda board: (board.demo, board.test))
    _mark_outdated([row for board in result.boards for row in board.rows], current)
    return result


def is_of_protocol(run: LoggedRun, protocol: str | Path) -> bool:
    """In whichever experiment. An experiment's own name stands for all that it holds."""
    name = Path(protocol).name.lower().removesuffix(".yaml").removesuffix(".yml")
    names = (name, f"{name}-demo", str(protocol).lower())
    return run.protocol.lower() in names or run.experiment.lower() in names


def _of_protocol(runs: list[LoggedRun], protocol: str | Path | None) -> list[LoggedRun]:
    if not runs:
        raise UserError(
            "MLflow holds no results. Run a protocol in this folder, or set MLFLOW_TRACKING_URI."
        )
    if protocol is None:
        return runs
    if chosen := [run for run in runs if is_of_protocol(run, protocol)]:
        return chosen
    name = Path(protocol).stem
    raise UserError(
        f"MLflow holds no results of '{name}'. {nearest(name, {r.protocol for r in runs})}"
    )


def _board(runs: Runs, whole: Leaderboard) -> Board:
    left_off = whole.left_off
    # A run made here says what the fingerprint stands for, so that a forgery never displaces one.
    first = runs[min(runs, key=lambda run: (run.kind != "final", not runs[run].facts.provenance))]
    reason = "its images or conditions are not those that its fingerprint stands for"
    alike = {run: summary for run, summary in runs.items() if _shape(summary) == _shape(first)}
    left_off += [LeftOff(run.id, run.name, reason) for run in runs if run not in alike]
    rows = [Row(attempt) for attempt in attempts(alike, left_off)]
    _tell_apart(rows)
    _label(rows)
    for row in (row for row in rows if row.withdrawn is not None):
        whole.withdrawn.append(row)
        reason = f"withdrawn at a D-EER of {row.metrics['d_eer']:.2f} on {row.facts.test}"
        left_off.append(
            LeftOff(row.run_ids[0], row.label, f"{reason}: {row.withdrawn}".removesuffix(": "))
        )
    rows = [row for row in rows if row.withdrawn is None]
    for row in rows:
        if any(summary.truth != first.truth for summary in row.runs.values()):
            row.caveats.append("not paired, as its images cannot be matched one by one")
    sources = [source for source in KINDS.values() if any(row.source == source for row in rows)]
    papers = sorted({row.facts.protocol for row in rows if row.facts.shipped})
    return Board(
        first.facts.fingerprint,
        first.facts.test,
        first.report.bonafide,
        first.report.morph,
        {source: _ranked([row for row in rows if row.source == source]) for source in sources},
        sorted({run.experiment for run in runs}),
        [p for name in papers for p in published_figures(name) if p["test"] == first.facts.test],
    )


def _shape(summary: Summary) -> tuple[object, ...]:
    return summary.report.bonafide, summary.report.morph, sorted(summary.conditions)


def _mark_outdated(rows: list[Row], runs: Runs) -> None:
    """Says so where another row has since run on a corrected version of a row's data."""
    newest: dict[str, dict[str, str]] = {}
    for run in sorted((run for run in runs if not run.is_imported), key=lambda run: run.ran_at):
        newest |= provenance.data if (provenance := runs[run].facts.provenance) else {}
    for row in rows:
        if not any(run.is_imported for run in row.runs) and (
            old := data_changes(row.facts, newest)
        ):
            row.caveats.append(f"not run since {old} changed")


def _tell_apart(rows: list[Row]) -> None:
    """Every attempt under one name stays on the board, numbered up to the one that ran last."""
    attempts_at = defaultdict(list)
    for row in rows:
        attempts_at[row.source, row.name, row.facts.trained_on, row.facts.step].append(row)
    for same in attempts_at.values():
        for number, row in enumerate(same, 1):
            renamed = next((run.renamed for run in row.runs if run.renamed), row.name)
            if renamed == row.name:
                row.name += f" ({number})" if number > 1 else ""
                continue
            if len(same) > 1:  # A new name must not hide that the test set was tried again.
                row.caveats.append(f"attempt {number} of {len(same)} under the name {row.name}")
            row.name = renamed


def _label(rows: list[Row]) -> None:
    named = defaultdict(list)
    for row in rows:
        named[row.name].append(row)
    for same in named.values():
        steps = {row.facts.step for row in same}
        for row in same:
            alike = (r for r in same if bool(r.facts.train_images) == bool(row.facts.train_images))
            parts = [row.name, row.facts.train if len({r.facts.train for r in alike}) > 1 else ""]
            parts += [row.facts.step_name] if len(steps) > 1 else []
            row.label = " ".join(filter(None, parts))
            row.label += " (submitted)" if row.source == SUBMITTED else ""


def _ranked(rows: list[Row]) -> list[Row]:
    rates = {row: round(row.metrics["d_eer"], 9) for row in rows}
    best, *others = rows = sorted(rows, key=rates.__getitem__)
    gaps = holm({row: paired_difference(row.seed_reports, best.seed_reports) for row in others})
    for row in rows:
        row.rank = 1 + sum(rate < rates[row] for rate in rates.values())
        row.like_best = row.rank == 1 or not gaps[row].is_different
    return rows

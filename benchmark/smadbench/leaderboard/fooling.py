"""A detector's results on the morphs that fool a recogniser, since only those matter at a gate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from smadbench.errors import UserError
from smadbench.evaluation.metrics import HEADLINE, LABELS
from smadbench.evaluation.report import Report, evaluate, mean_report
from smadbench.evaluation.table import ScoreTable
from smadbench.leaderboard.board import Row, build_leaderboard
from smadbench.leaderboard.measured import Measured
from smadbench.leaderboard.naming import every_row, one_row
from smadbench.markup import TextTable
from smadbench.tracking.potential import PotentialReport
from smadbench.tracking.tracker import Tracker

_SHOWN = ("d_eer", "bpcer10", "bpcer20")


@dataclass(frozen=True)
class Breakdown:
    reports: dict[str, dict[str, Report]]
    """By row and kind of morph, each against all the bona fide images and averaged over seeds."""

    def as_json(self) -> dict[str, Any]:
        return {
            row: {kind: report.as_json() for kind, report in kinds.items()}
            for row, kinds in self.reports.items()
        }

    @property
    def table(self) -> TextTable:
        lines = [(row, *line) for row, kinds in self.reports.items() for line in kinds.items()]
        columns = {
            "Detector": [row for row, _, _ in lines],
            "Morphs": [kind for _, kind, _ in lines],
            "Tested": [f"{report.morph:,}" for *_, report in lines],
            **{LABELS[key]: [report.text(key) for *_, report in lines] for key in _SHOWN},
        }
        notes = ["A morph fools a recogniser that matches it with a probe of both contributors."]
        if any({*_SHOWN} & {*report.unsupported} for *_, report in lines):
            notes.append("† The sample is too small to support this operating point.")
        return TextTable("Error rates in percent, with 95% intervals", columns, notes, 2)


def by_fooling(potential: PotentialReport, rows: Sequence[str]) -> Breakdown:
    """Of rows that were tested on morphs of the set whose attack potential is given."""
    known = every_row(build_leaderboard())
    return Breakdown({text: _reports(potential, one_row(text, known)) for text in rows})


def _reports(potential: PotentialReport, row: Row) -> dict[str, Report]:
    tables = [result.table for result in Measured(Tracker(), row).results]
    if not all(potential.fooled.keys() & {*table.column("image_id")} for table in tables):
        raise UserError(
            f"{row.label} was tested on {row.facts.test}, and has no score for a morph of "
            f"{potential.name} as that set is now. Run it on that set."
        )
    by_seed = [_by_kind(potential, table) for table in tables]
    seeds = {kind: [own[kind] for own in by_seed] for kind in by_seed[0]}
    return {kind: mean_report(reports, reports[0]) for kind, reports in seeds.items()}


def _by_kind(potential: PotentialReport, table: ScoreTable) -> dict[str, Report]:
    flags = [potential.fooled.get(image, ()) for image in table.column("image_id")]
    kinds = {"that fool no recogniser": [bool(own) and not any(own) for own in flags]}
    if len(names := list(potential.recognisers)) > 1:
        kinds["that fool some recogniser"] = [any(own) for own in flags]
    kinds |= {
        f"that fool {name}": [bool(own and own[at]) for own in flags]
        for at, name in enumerate(names)
    }
    columns = {
        kind: ["yes" if flag else "" for flag in own] for kind, own in kinds.items() if any(own)
    }
    whole = evaluate(
        replace(table, columns={**table.columns, **columns}), by=columns, keep_samples=HEADLINE
    )
    # A group that takes in every morph has no report of its own.
    return {"all": whole} | {kind: whole.groups.get(kind, {}).get("yes", whole) for kind in columns}

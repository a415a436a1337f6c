"""`smadbench potential`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from smadbench.cli.options import AsJson, DataFolder
from smadbench.cli.protocols import working
from smadbench.cli.show import show, show_json, show_table
from smadbench.errors import UserError


def potential(
    dataset: Annotated[str | None, Argument(metavar="[SET]", help="A set with probes.")] = None,
    recognisers: Annotated[
        list[str] | None,
        Option(
            "--recogniser",
            metavar="NAME...",
            help="facenet, dlib, FILE.onnx or FILE.py:CLASS, each with any settings after commas, "
            "as in dlib,weights=FOLDER.",
        ),
    ] = None,
    thresholds: Annotated[
        list[str] | None,
        Option(
            "--threshold",
            metavar="[NAME=]DISTANCE",
            help="In place of the one at a false match rate of 0.1%. Repeatable.",
        ),
    ] = None,
    probes: Annotated[int, Option(min=1, max=100, help="The most of each contributor.")] = 10,
    rows: Annotated[
        list[str] | None,
        Option(metavar="ROW...", help="Split these rows' results by whether a morph fools one."),
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="DIR", help="The reference implementation's files, for SET.")
    ] = None,
    data: DataFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure how often a set's morphs would pass face recognition: MAP and MMPMR."""
    if bool(scores) == bool(dataset or recognisers or thresholds or rows) or not (
        scores or dataset
    ):
        raise UserError("Give SET --recogniser NAME..., or else --scores DIR alone.")
    with working():
        if scores:
            from smadbench.experiment.potential_files import potential_from_scores

            report = potential_from_scores(scores)
        else:
            from smadbench.experiment.potential import attack_potential

            report = attack_potential(
                str(dataset),
                recognisers or (),
                thresholds=thresholds or (),
                probes=probes,
                data=data,
            )
        tables, figures = report.tables, report.as_json()
        if rows:
            from smadbench.leaderboard.fooling import by_fooling

            tables.append((breakdown := by_fooling(report, rows)).table)
            figures["rows"] = breakdown.as_json()
    if as_json:
        show_json(figures)
    for table in () if as_json else tables:
        show("")
        show_table(table.title, table.columns, table.text_columns)
    show("\n".join(["", *(note for table in tables for note in table.notes)]), stderr=as_json)
    show(f"The plot is with the run {report.run_id[:8]}: {report.ui_command}", "bold", as_json)

"""`smadbench run` and `smadbench plan`."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from smadbench.cli.options import AsJson, DataFolder, Detectors, Device, Overrides, ProtocolName
from smadbench.cli.show import show, show_json, show_table
from smadbench.errors import some

if TYPE_CHECKING:
    from smadbench.experiment.run import Outcome


def run(
    protocol: ProtocolName,
    detectors: Detectors = None,
    overrides: Overrides = None,
    data: DataFolder = None,
    device: Device = "auto",
    workers: Annotated[
        int | None, Option(metavar="N", help="Spread jobs over this machine's GPUs or cores.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread jobs over a Dask cluster.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Redo finished work too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a protocol and log its results to MLflow. Run it again to resume."""
    with working():
        from smadbench.experiment.run import run_protocol

        outcome = run_protocol(
            protocol,
            detectors=detectors or (),
            overrides=overrides or (),
            data=data,
            device=device,
            workers=workers,
            scheduler=scheduler,
            force=force,
        )
    show_outcome(outcome, as_json)


@contextmanager
def working() -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Detectors and libraries may print.
            yield
    except KeyboardInterrupt:
        show("Stopped. The same command carries on from here.", "yellow", stderr=True)
        raise Exit(130) from None


def show_outcome(outcome: Outcome, as_json: bool) -> None:
    from smadbench.data.plan import DEMO_NOTICE

    if as_json:
        show_json(outcome.as_json())
    elif outcome.results:
        tables = outcome.tables
        for table in tables:
            show("")
            show_table(table.title, table.columns)
        notes = [note for table in tables for note in table.notes if note != DEMO_NOTICE]
        show("\n".join(["", *notes]))
    for failure in outcome.failures:
        show(f"Failed: {failure}", "red", stderr=True)
    work = f"Trained {len(outcome.fitted)} jobs" if outcome.plan.specs else "Tested"
    show(f"{work} in {outcome.seconds:.0f} s.", stderr=as_json)
    if outcome.experiment:
        show(f"Browse the experiment '{outcome.experiment}': {outcome.ui_command}", "bold", as_json)
    if outcome.plan.is_demo:
        show(DEMO_NOTICE, "bold yellow", as_json)
    if outcome.undelivered:
        show(
            "The tracking server is away, so some results are only on disk. Run the same command "
            "when it is back: it will deliver them, and train nothing again.",
            "red",
            stderr=True,
        )
    if outcome.failures or outcome.undelivered:
        raise Exit(1)


def plan(
    protocol: ProtocolName,
    detectors: Detectors = None,
    overrides: Overrides = None,
    data: DataFolder = None,
    timed: Annotated[
        bool, Option("--time", help="Estimate the duration, by timing each detector briefly.")
    ] = False,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Check a protocol, and show its jobs, their image counts and why each would be run."""
    with working():
        from smadbench.data.plan import DEMO_NOTICE, leakage_notes
        from smadbench.evaluation.table import counts_text
        from smadbench.experiment.plan import plan_protocol

        found = plan_protocol(
            protocol, detectors=detectors or (), overrides=overrides or (), data=data
        )
        planned = found.as_json()
        if timed:
            from smadbench.experiment.estimate import estimate_seconds

            planned["estimated_seconds"] = estimate_seconds(found, device)
    if as_json:
        return show_json(planned)
    jobs = planned["jobs"]
    pair = "{bonafide:,} / {morph:,}".format_map
    columns = {
        "Detector": [job["detector"] for job in jobs],
        "Trained on": [job["trained_on"] for job in jobs],
        "Step": [job["step"] or "-" for job in jobs],
        "Seed": [job["seed"] for job in jobs],
        "Added": [job["sample_size"] or "-" for job in jobs],
        "Total bona fide": [job["total_bonafide"] for job in jobs],
        "Training (bona fide / morph)": [pair(job["train"]) for job in jobs],
        "Validation": [pair(job["validation"]) for job in jobs],
        "Straddling (left out)": [job["straddling"] for job in jobs],
        "Trials": [job["trials"] for job in jobs],
        "Done": ["yes" if job["done"] else "no" for job in jobs],
    }
    show_table(planned["protocol"], columns, text_columns=2)
    for test in planned["tests"]:
        counts = counts_text(test["name"], test["bonafide"], test["morph"])
        show(f"Tested on {test['name']}: {counts}.")
    _show_reasons([task for task in planned["tasks"] if not task["done"]])
    for note in leakage_notes(job["leakage"] for job in jobs):
        show(note, "yellow")
    if timed:
        minutes = math.ceil(planned["estimated_seconds"] / 60)
        rough = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
        show(f"Estimated time for what is left, in one process on this machine: about {rough}.")
    else:
        show("Add --time to estimate how long it will take.")
    if planned["demo"]:
        show(DEMO_NOTICE, "bold yellow")
    return None


def _show_reasons(tasks: list[dict[str, str]]) -> None:
    names: dict[str, dict[str, list[str]]] = {}
    for task in tasks:
        names.setdefault(task["why"], {}).setdefault(task["kind"], []).append(task["name"])
    show("To do:" if tasks else "Every task is done.", "bold")
    for why, kinds in names.items():
        show(f"  {why}")
        for kind, listed in kinds.items():
            show(f"    {kind}: {some(listed, 4)}")

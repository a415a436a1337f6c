"""`smadbench run` and `smadbench plan`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Exit, Option

from smadbench.cli.options import AsJson, DataFolder, Detectors, Overrides, ProtocolName
from smadbench.cli.show import show, show_json, show_table


def run(
    protocol: ProtocolName,
    detectors: Detectors = None,
    overrides: Overrides = None,
    data: DataFolder = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    as_json: AsJson = False,
) -> None:
    """Run a protocol and log its results to MLflow. Run it again to resume."""
    from smadbench.experiment.plan import DEMO_NOTICE
    from smadbench.experiment.run import run_protocol

    with redirect_stdout(sys.stderr):  # Detectors and libraries may print.
        outcome = run_protocol(
            protocol, detectors=detectors or (), overrides=overrides or (), data=data, device=device
        )
    if as_json:
        show_json(outcome.as_json())
    elif outcome.results:
        tables = outcome.tables
        for table in tables:
            show("")
            show_table(table.title, table.columns)
        show("\n".join(["", *(note for note in tables[0].notes if note != DEMO_NOTICE)]))
    for failure in outcome.failures:
        show(f"Failed: {failure}", "red", stderr=True)
    show(f"Trained {len(outcome.fitted)} jobs in {outcome.seconds:.0f} s.", stderr=as_json)
    show(f"Browse the experiment '{outcome.plan.name}': {outcome.ui_command}", "bold", as_json)
    if outcome.plan.is_demo:
        show(DEMO_NOTICE, "bold yellow", as_json)
    if outcome.failures:
        raise Exit(1)


def plan(
    protocol: ProtocolName,
    detectors: Detectors = None,
    overrides: Overrides = None,
    data: DataFolder = None,
    as_json: AsJson = False,
) -> None:
    """Check a protocol, and show its jobs, their image counts and what is already done."""
    from smadbench.experiment.plan import DEMO_NOTICE, UNCHECKED, plan_protocol

    with redirect_stdout(sys.stderr):
        planned = plan_protocol(
            protocol, detectors=detectors or (), overrides=overrides or (), data=data
        ).as_json()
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
        show("Tested on {name}: {bonafide:,} bona fide images and {morph:,} morphs.".format(**test))
    if any(job["leakage"] == UNCHECKED for job in jobs):
        show(f"Some images have no subject ids: {UNCHECKED}.", "yellow")
    if planned["demo"]:
        show(DEMO_NOTICE, "bold yellow")
    return None

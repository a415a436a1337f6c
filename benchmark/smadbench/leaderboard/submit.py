"""The ways onto a board: a class, an ONNX model, a program, or scores made elsewhere."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from smadbench.api import WHOLE_PHOTOGRAPHS
from smadbench.data.audit import Audit, audit_tests
from smadbench.data.plan import DataPlan, plan_data
from smadbench.data.splits import TestSet
from smadbench.engine.graph import Plan
from smadbench.engine.machine import check_device
from smadbench.engine.repeating import command_for, without_folders
from smadbench.engine.results import common_facts, provenance
from smadbench.engine.spec import Submission
from smadbench.evaluation.result import About, Facts, Result
from smadbench.evaluation.scores import Direction
from smadbench.evaluation.table import CLEAN, ScoreTable
from smadbench.experiment.disk import home_in_use
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.run import Outcome, finished, run_plan
from smadbench.leaderboard.admission import admit
from smadbench.leaderboard.exchange import log_submitted
from smadbench.leaderboard.housekeeping import checked_name
from smadbench.leaderboard.program import Program
from smadbench.leaderboard.test_list import TestList, read_listed_scores
from smadbench.protocol import load_protocol
from smadbench.storage import fingerprint
from smadbench.tracking.publish import Publisher
from smadbench.tracking.tracker import Tracker

Where = Path | str


def submit_detector(
    protocol: Where,
    name: str,
    detector: str,
    about: About | None = None,
    *,
    overrides: Sequence[str] = (),
    data: Where | None = None,
    device: str = "auto",
) -> Outcome:
    """Checks, trains and tests an installed detector, or FILE.py:CLASS, under the protocol."""
    submission = _submission(name, about, detector=without_folders(detector))
    check_device(device)
    plan = plan_protocol(protocol, detectors=[detector], overrides=overrides, data=data)
    *_, spec = plan.specs
    return _run(plan, submission, device, checked=not (spec.code.is_built_in or spec.requires))


def submit_onnx(
    protocol: Where,
    name: str,
    file: Where,
    about: About | None = None,
    *,
    preprocess: str,
    higher: Direction,
    bgr: bool = False,
    output: str | None = None,
    view: str | None = None,
    overrides: Sequence[str] = (),
    data: Where | None = None,
) -> Outcome:
    """Checks and tests a frozen model. `view` is "whole", or a crop's "SIZE,SCALE"."""
    options = {
        "preprocess": preprocess,
        "higher": higher,
        "bgr": bgr,
        "output": output,
        "view": view,
    }
    submission = _submission(name, about, onnx=without_folders(str(file)), **options)
    changes = [
        f"detectors.onnx_model.{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in ({"file": str(file)} | options).items()
        if value is not None
    ]
    plan = plan_protocol(
        protocol, detectors=["onnx_model"], overrides=[*changes, *overrides], data=data
    )
    plan = replace(plan, loaded=replace(plan.loaded, overrides=overrides))
    return _run(plan, submission, "cpu", checked=True)


def submit_command(
    protocol: Where,
    name: str,
    command: str,
    about: About | None = None,
    *,
    higher: Direction,
    time_limit: float | None = None,
    overrides: Sequence[str] = (),
    data: Where | None = None,
) -> Outcome:
    """Runs a program on the test photographs, once per condition and for `time_limit` seconds."""
    started, program = time.perf_counter(), Program(command, higher, time_limit)
    shown = program.shown
    submission = _submission(name, about, command=shown, higher=higher, time_limit=time_limit)
    with home_in_use():
        plan = Plan(**vars(_data_plan(protocol, overrides, data)), specs=[])
        publisher, listed = Publisher(plan), TestList(plan, apart=True)
        audit = audit_tests(plan, listed.aligned)
        runs = {condition: program.scores(listed, condition) for condition in listed.conditions}
    facts = {
        "origin": "command",
        "seed": plan.protocol.seeds[0],
        "alignment": WHOLE_PHOTOGRAPHS,
        "images_per_second": len(runs[CLEAN][0]) / runs[CLEAN][1],
    }
    by_name, results = {k: v for scores, _ in runs.values() for k, v in scores.items()}, []
    for test, table in listed.tables(by_name).items():
        results.append(_result(plan, test, table, submission, audit, fingerprint(shown), facts))
        publisher.tested(results[-1], test, audit)
    return finished(plan, audit, results, publisher, started)


def submit_scores(
    protocol: Where,
    name: str,
    file: Where,
    about: About | None = None,
    *,
    higher: Direction | None = None,
    overrides: Sequence[str] = (),
    data: Where | None = None,
) -> list[str]:
    """Logs the scores of the protocol's test list. Returns a run's id for each test set."""
    submission = _submission(name, about, scores=without_folders(str(file)), higher=higher)
    listed = TestList(plan := _data_plan(protocol, overrides, data))
    scores = read_listed_scores(Path(file).expanduser(), listed.names(listed.conditions), higher)
    tracker, audit = Tracker(), audit_tests(plan, listed.aligned)
    results = [
        _result(plan, test, table, submission, audit, "", {"origin": "scores"})
        for test, table in listed.tables(scores).items()
    ]
    tracker.mark_latest(run_ids := [log_submitted(tracker, result) for result in results])
    return run_ids


def export_test_list(
    protocol: Where, folder: Where, *, overrides: Sequence[str] = (), data: Where | None = None
) -> int:
    """Writes the test images under shuffled, opaque names, and `list.csv`. Returns how many."""
    return TestList(_data_plan(protocol, overrides, data)).write(Path(folder).expanduser())


def _data_plan(protocol: Where, overrides: Sequence[str], data: Where | None) -> DataPlan:
    return plan_data(load_protocol(protocol, overrides), data).with_copies_together()


def _submission(name: str, about: About | None, **options: object) -> Submission:
    name, about = checked_name(name), about or About()
    given = [("name", name), *options.items(), *about.model_dump(exclude={"training_data"}).items()]
    given += [("training_data", text) for text in about.training_data]
    arguments: list[str] = []
    for key, value in given:
        flag = f"--{key.replace('_', '-')}"
        arguments += [flag] if value is True else [flag, str(value)] if value else []
    return Submission(name, about, tuple(arguments))


def _run(plan: Plan, submission: Submission, device: str, checked: bool) -> Outcome:
    *others, spec = plan.specs
    spec = replace(spec, name=submission.name, submission=submission)
    if checked:
        with home_in_use():
            admit(plan, spec)
    return run_plan(replace(plan, specs=[*others, spec]), device)


def _result(
    plan: DataPlan,
    test: TestSet,
    table: ScoreTable,
    submission: Submission,
    audit: Audit,
    method: str,
    own: dict[str, Any],
) -> Result:
    """Of scores that no job made. Only they can tell one attempt from another."""
    facts = Facts(
        **common_facts(plan, test, submission.about, audit),
        **own,
        name=submission.name,
        command=command_for(plan, "submit", *submission.arguments),
        variant=fingerprint([values.tolist() for values in table.scores.values()]),
        provenance=provenance(plan, test, method, [], []),
    )
    return Result(facts, table, test.images.index.tolist())

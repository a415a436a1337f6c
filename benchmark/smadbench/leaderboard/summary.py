"""One run's figures, recomputed from its score table and then remembered."""

import hashlib
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from smadbench.errors import UserError
from smadbench.evaluation import metrics
from smadbench.evaluation.det import GRID
from smadbench.evaluation.metrics import HEADLINE
from smadbench.evaluation.report import Report, by_tool, evaluate
from smadbench.evaluation.result import Facts, Result
from smadbench.evaluation.result_file import FILE, read_result
from smadbench.storage import remembered
from smadbench.tracking.outage import ServerFault
from smadbench.tracking.tracker import Tracker


@dataclass(frozen=True)
class Summary:
    facts: Facts
    report: Report
    tools: dict[str, float]
    conditions: dict[str, float]
    at_threshold: dict[str, float]
    tool_macers: dict[str, float]
    det: list[float]
    """BPCER at each MACER of the grid."""
    scores: str
    """A digest, in any order."""
    truth: str
    """Empty if its rows are in the score table's order. Otherwise, a digest that tells which."""
    ordered_like: str
    """For a run of format 1: the later run whose order of rows it has been given."""


def summary_of(tracker: Tracker, run_id: str, ordered_like: str = "") -> Summary:
    def summarise() -> Summary:
        result = fetch_result(tracker, run_id, ordered_like)
        table, curve = result.table, result.curve()
        by_tools = evaluate(table, draws=0, by=["tool"])
        tools = by_tool(table, by_tools)
        conditions = {name: evaluate(table, name, draws=0, by=()) for name in result.conditions}
        scores = [np.sort(table.scores[name]) for name in sorted(table.scores)]
        return Summary(
            result.facts,
            replace(evaluate(table, by=(), keep_samples=HEADLINE), remarks=by_tools.remarks),
            {name: report.metrics["d_eer"] for name, report in tools.items()},
            {name: report.metrics["d_eer"] for name, report in conditions.items()},
            result.errors_at_thresholds().get("d_eer", {}),
            result.tool_macers(),
            curve.bpcer_within(GRID).tolist(),
            hashlib.sha256(np.array(scores).tobytes()).hexdigest(),
            "" if result.listed else table.truth_digest(),
            ordered_like,
        )

    asked = (metrics.METRIC_DEFINITIONS, run_id, ordered_like)
    return remembered("board", asked, Summary, summarise)


def breakdown_of(tracker: Tracker, run_id: str, ordered_like: str) -> dict[str, dict[str, Report]]:
    """Its `tools` and `conditions`, with the draws of each D-EER. A ranking does without them."""

    def resample() -> dict[str, dict[str, Report]]:
        table = (result := fetch_result(tracker, run_id, ordered_like)).table
        sampled = partial(evaluate, table, keep_samples=["d_eer"])
        tools = by_tool(table, sampled(by=["tool"]))
        return {"tools": tools, "conditions": {n: sampled(n, by=()) for n in result.conditions}}

    asked = (metrics.METRIC_DEFINITIONS, run_id, ordered_like)
    return remembered("breakdowns", asked, dict[str, dict[str, Report]], resample)


def fetch_result(tracker: Tracker, run_id: str, ordered_like: str = "") -> Result:
    with tempfile.TemporaryDirectory() as folder:
        # These reasons go into reports, so they must not name this machine's folders.
        try:
            copy = tracker.download(run_id, FILE, Path(folder))
        except ServerFault:
            raise
        except UserError:
            raise UserError(f"its {FILE} cannot be fetched") from None
        try:
            result = read_result(copy)
        except UserError as error:
            raise UserError(str(error).replace(str(copy), f"its {FILE}")) from None
    if not ordered_like:
        return result
    listed = fetch_result(tracker, ordered_like).listed
    return replace(result, table=result.table.take(np.array(listed)), listed=listed)

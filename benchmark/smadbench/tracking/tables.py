"""A run's results as the paper's table."""

from collections.abc import Sequence

from smadbench.data.plan import DEMO_NOTICE, DataPlan, leakage_notes
from smadbench.data.probes import AT_GATE
from smadbench.engine.spec import settings_text
from smadbench.evaluation.metrics import LABELS
from smadbench.evaluation.report import mean_report, means
from smadbench.evaluation.result import SEEN_NOTE, Result, audit_notes, by_row, over_seeds
from smadbench.evaluation.table import counts_text
from smadbench.markup import TextTable
from smadbench.protocol.published import published_figures

SHOWN = ("d_eer", "bpcer5", "bpcer10", "bpcer20")


def mean_d_eer(results: Sequence[Result]) -> dict[str, float]:
    """Each detector's mean over its results that were trained on real data."""
    return means(
        {r.facts.name: r.report.metrics["d_eer"]} for r in results if r.facts.step != "only"
    )


def result_tables(plan: DataPlan, results: Sequence[Result]) -> list[TextTable]:
    """The results on clean images and, if the protocol names conditions, under each."""
    rows = by_row(results)
    facts, reports = [seeds[0].facts for seeds in rows], [over_seeds(seeds) for seeds in rows]
    columns = {"Detector": [row.name for row in facts]}
    if len({training.name for training in plan.trainings}) > 1:
        columns["Trained on"] = [row.train for row in facts]
    if len(plan.tests) > 1:
        columns["Tested on"] = [row.test for row in facts]
    if plan.protocol.synthetic:
        columns["Step"] = [row.step or "-" for row in facts]
    by_condition = dict(columns)
    if len(results) > len(rows):
        columns["Seeds"] = [str(len(seeds)) for seeds in rows]
    if plan.protocol.synthetic:
        columns["Added"] = [f"{row.sample_size:,}" if row.sample_size else "-" for row in facts]
        columns["Total bona fide"] = [f"{row.total_bonafide:,}" for row in facts]
    columns["Images trained"] = [f"{row.train_images:,}" for row in facts]
    for key in SHOWN:
        columns[LABELS[key]] = [report.text(key) for report in reports]
    papers = published_figures(plan.name) if plan.loaded.is_shipped else []
    pooled = [paper for paper in papers if not paper.get("tool")]
    published = {(p["detector"], p["train"], p["test"], p["step"]): p["d_eer"] for p in pooled}
    reported = [published.get((row.name, row.train, row.test, row.step), "") for row in facts]
    if any(reported):
        columns["Reported D-EER"] = reported
    title = f"{plan.name}: error rates in percent, with 95% intervals"
    tables = [TextTable(title, columns, _notes(plan, results))]
    if plan.protocol.probes:
        by_gate = {side: [_at_gate(seeds, side) for seeds in rows] for side in AT_GATE}
        tables.append(TextTable("D-EER by who is at the gate", by_condition | by_gate, []))
    if by_tool := [paper for paper in papers if paper.get("tool")]:
        tables.append(_beside_reported(by_tool, rows))
    if conditions := plan.tests[0].conditions:
        for name in ("", *conditions):
            by_condition[name.replace("_", " ") or "clean"] = [
                over_seeds(seeds, name).text("d_eer") + ("°" if name in row.seen_conditions else "")
                for seeds, row in zip(rows, facts, strict=True)
            ]
        notes = [SEEN_NOTE] if any({*conditions} & {*row.seen_conditions} for row in facts) else []
        tables.append(TextTable("D-EER under each test condition", by_condition, notes))
    return tables


def _at_gate(seeds: Sequence[Result], side: str) -> str:
    by_seed = [result.sampled_groups("at_gate") for result in seeds]
    if not by_seed[0]:  # Only one contributor ever has a probe.
        is_there = side in seeds[0].table.column("at_gate")
        return over_seeds(seeds).text("d_eer") if is_there else "-"
    return mean_report([groups[side] for groups in by_seed], by_seed[0][side]).text("d_eer")


def _beside_reported(papers: list[dict[str, str]], rows: Sequence[Sequence[Result]]) -> TextTable:
    """For papers that give each tool's D-EER, and none for the whole set."""
    measured = {}
    for seeds in rows:
        facts, tools = seeds[0].facts, (r.report.groups.get("tool", {}) for r in seeds)
        rates = means({tool: one.metrics["d_eer"] for tool, one in own.items()} for own in tools)
        for tool, rate in rates.items():
            measured[facts.name, facts.train, facts.test, tool] = f"{rate:.2f}"
    cells = [(p["detector"], p["train"], p["test"], p["tool"]) for p in papers]
    columns = {
        "Detector": [p["detector"] for p in papers],
        "Tool": [p["tool"] for p in papers],
        "D-EER": [measured.get(cell, "-") for cell in cells],
        "Reported D-EER": [p["d_eer"] for p in papers],
    }
    notes = dict.fromkeys(f"{p['detector']}: {p['remark']}." for p in papers if p["remark"])
    return TextTable("Each tool's D-EER, beside the reported one", columns, [*notes])


def _notes(plan: DataPlan, results: Sequence[Result]) -> list[str]:
    notes = [DEMO_NOTICE] if plan.is_demo else []
    for result in results:
        report = result.report
        failed = f", of which {report.failed:,} failed and count as morphs" if report.failed else ""
        counts = counts_text(result.facts.test, report.bonafide, report.morph)
        notes.append(f"Tested on {result.facts.test}: {counts}{failed}.")
        notes += report.remarks
    if len(results) > len(by_row(results)):
        notes.append("Rates are means over the seeds, and intervals are those of the means.")
    for facts in (result.facts for result in results if result.facts.searched):
        where = f" on {facts.train}" if len({t.name for t in plan.trainings}) > 1 else ""
        where += f" at {facts.step}" if plan.protocol.tuning.every_step else ""
        chosen = {name: facts.settings[name] for name in facts.searched}
        notes.append(f"{facts.name}{where} chose {settings_text(chosen)}.")
    if plan.protocol.synthetic and (rates := mean_d_eer(results)):
        listed = ", ".join(f"{name} {mean:.2f}" for name, mean in rates.items())
        notes.append(f"D-EER averaged over the steps with real data: {listed}.")
    if any(key in result.report.unsupported for result in results for key in SHOWN):
        notes.append("† The test set is too small to support this operating point.")
    for facts in (result.facts for result in results if result.facts.overlap):
        notes.append(f"{facts.name} will not be ranked: {facts.overlap}.")
    notes += leakage_notes(result.facts.leakage for result in results)
    notes += audit_notes(result.facts for result in results)
    return list(dict.fromkeys(notes))

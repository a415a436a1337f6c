"""What each kind of MLflow run holds. docs/tracking.md lists the keys and files."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from smadbench.api import View
from smadbench.data.audit import Audit
from smadbench.data.dataset import class_counts
from smadbench.data.plan import DEMO_NOTICE
from smadbench.data.splits import TestSet
from smadbench.engine.graph import Plan
from smadbench.engine.job import JobState, Measured
from smadbench.engine.saved_model import model_folders, write_description
from smadbench.engine.scoring import read_scores
from smadbench.engine.search import Study, Trial
from smadbench.engine.spec import DetectorSpec, settings_text
from smadbench.engine.tasks import Score, Search
from smadbench.evaluation.det import whole_det
from smadbench.evaluation.metrics import HEADLINE, LABELS
from smadbench.evaluation.result import Result, audit_notes
from smadbench.evaluation.result_file import FILE, write_result
from smadbench.markup import markdown_text
from smadbench.protocol import Range
from smadbench.storage import fingerprint
from smadbench.tables import write_rows, write_table
from smadbench.tracking.descriptions import described
from smadbench.tracking.presentation import write_mlmodel
from smadbench.tracking.records import DatasetRecord, RunRecord, metric_key
from smadbench.tracking.search_table import search_table
from smadbench.tracking.tables import mean_d_eer, result_tables
from smadbench.tracking.views import DET_SERIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RULES = {"d_eer": "lowest validation D-EER", "auc": "highest validation AUC"}


def run_key(result: Result) -> str:
    """It covers the scores themselves, so that a run's id never stands for any others."""
    incidental = {"variant", "audit", "command", "fit_seconds", "images_per_second", "hardware"}
    facts = result.facts.model_dump(mode="json", exclude=incidental | {"model_bytes", "shipped"})
    return fingerprint(facts, result.table.digest())


class Contents:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._notice = f"**{DEMO_NOTICE}**\n\n" if plan.is_demo else ""
        self._tags = {
            "protocol": plan.name,
            "demo": str(plan.is_demo).lower(),
            "selection": f"{_RULES[plan.protocol.tuning.select]}, then lowest validation loss",
        }

    def search(self, task: Search, study: Study) -> RunRecord:
        name, winner = f"search: {task.name}", study.winner
        table = search_table(study, task.tuning.select)

        def write(folder: Path) -> None:
            from smadbench.tracking.figures import search_figure

            (folder / "trials.md").write_text(table.markdown(), encoding="utf-8")
            self._save(search_figure(name, study, task.tuning.select), folder / "search.png")

        chosen = {field: winner.job.params[field] for field in winner.chosen} if winner else {}
        return RunRecord(
            name,
            "search",
            self._notice + described([table], "trials.md"),
            {"detector": task.spec.name, "trials": len(study.trials), **chosen},
            self._tags,
            _validation_metrics(winner.measured if winner else None),
            write_artifacts=write,
            seconds=sum(trial.state.seconds for trial in study.trials),
            failed=winner is None,
        )

    def trial(self, task: Search, trial: Trial, number: int, parent: str, won: bool) -> RunRecord:
        outcome = "winner" if won else trial.outcome
        return RunRecord(
            f"trial {number}: {settings_text(trial.chosen)} ({outcome})",
            "trial",
            self._notice,
            {**trial.job.params, "detector": task.spec.name, "seed": task.seed},
            {**self._tags, "outcome": outcome},
            _validation_metrics(trial.measured),
            _learning_curves(trial.state),
            parent=parent,
            seconds=trial.state.seconds,
            failed=trial.outcome == "failed",
        )

    def summary(self, results: Sequence[Result], audit: Audit) -> RunRecord:
        plan = self._plan
        tables = result_tables(plan, results)

        def write(folder: Path) -> None:
            from smadbench.tracking import figures

            text = "\n".join(table.markdown() for table in tables)
            (folder / "table.md").write_text(text, encoding="utf-8")
            write_rows(folder / "table.csv", [_flat(result) for result in results])
            self._save(figures.all_det_figure(plan, results), folder / "det.png")
            if any(result.facts.step for result in results):
                self._save(figures.share_figure(plan, results), folder / "d_eer_by_share.png")
            self._write_context(folder, audit)

        means = {metric_key("mean_d_eer", name): v for name, v in mean_d_eer(results).items()}
        note = described(tables, "table.md")
        return RunRecord("summary", "summary", note, {}, self._tags, means, write_artifacts=write)

    def tested(self, result: Result, name: str, test: TestSet, audit: Audit) -> RunRecord:
        """A final run, as far as it follows from the scores alone."""
        facts, report, curve = result.facts, result.report, result.curve()

        def write(folder: Path) -> None:
            from smadbench.evaluation.plots import det_figure

            curves = {
                f"{own or name} (D-EER {found.metrics['d_eer']:.2f}%)": whole_det(
                    [result.curve(own)]
                )
                for own, found in result.reports.items()
            }
            panels = {f"{facts.train} → {facts.test}": curves}
            self._save(det_figure(facts.protocol, panels, audit_notes([facts])), folder / "det.png")
            points = {"macer": curve.macer.tolist(), "bpcer": curve.bpcer.tolist()}
            write_table(folder / "det.csv", points)
            for own in result.table.scores:
                result.table.write(folder / (f"scores-{own}.csv" if own else "scores.csv"), own)
            (folder / "report.json").write_text(json.dumps(result.as_json(), indent=1))
            write_result(result, folder / FILE)
            self._write_context(folder, audit)

        params = {
            **facts.settings,
            "detector": facts.name,
            **facts.model_dump(include={"seed", "train", "test"}),
            "view": facts.alignment,
            "trials": int(facts.trials or 1),
        }
        if facts.step:
            params |= {"step": facts.step, "synthetic_added": facts.sample_size}
        tags = {
            **self._tags,
            "fingerprint": facts.fingerprint,
            "leakage": facts.leakage,
            "audit": ", ".join(dict.fromkeys(finding.check for finding in audit.findings)),
            "unsupported": ", ".join(report.unsupported),
        }
        note = "".join(f"- **{LABELS[key]}**: {report.text(key)}\n" for key in HEADLINE)
        note += "\nPercent, with 95% intervals. † marks a point that the sample cannot support."
        note += "".join(f"\n\n{markdown_text(alarm)}" for alarm in audit_notes([facts]))
        return RunRecord(
            name,
            "final",
            self._notice + note,
            params,
            {key: value for key, value in tags.items() if value},
            _test_metrics(result),
            # As a series over whole MACER percentages, the UI can overlay the curves of any runs.
            {DET_SERIES: dict(enumerate(curve.bpcer_within(range(101)).tolist()))},
            _datasets("test", test.images, facts.fingerprint),
            write,
        )

    def final(self, result: Result, task: Score, audit: Audit) -> RunRecord:
        """The same, with the job and its model."""
        tested = self.tested(result, task.name, task.test, audit)
        job, training, view = task.fit.job(), task.fit.training, task.fit.view
        state = job.state()
        metrics = {
            **tested.metrics,
            **_validation_metrics(state.validation),
            **{metric_key("detector", name): value for name, value in state.attached.items()},
            "train_images_per_second": state.images_per_second,
            "time/fit_seconds": state.seconds,
            "time/scoring_seconds": read_scores(task.file)[1],
            "count/trained": state.train_images,
            "count/skipped": sum(int((~view.usable(table)).sum()) for table in training.tables),
            "count/straddling": training.straddling,
            "count/model_bytes": state.model_bytes,
        }
        if result.facts.best_epoch is not None:
            metrics["val/best_epoch"] = result.facts.best_epoch

        def write(folder: Path) -> None:
            from smadbench.tracking.figures import learning_figure

            assert tested.write_artifacts
            tested.write_artifacts(folder)
            if len(state.history) > 1:
                self._save(learning_figure(task.name, state), folder / "learning.png")
            if (job.folder / "figures").exists():
                shutil.copytree(job.folder / "figures", folder / "figures")
            (model := folder / "model").mkdir()
            write_description(model, task.fit)
            write_mlmodel(model)

        crop = view.asked._asdict() if isinstance(view.asked, View) else {}
        tags = state.machine | {
            "starting_weights": job.inputs["the starting weights"],
            "use": job.code.use,
        }
        used = (
            []
            if task.fit.spec.is_frozen
            else _datasets("train", training.train, training.digests[0])
        )
        used += _datasets("validation", training.validation, training.digests[1])
        return replace(
            tested,
            params={**tested.params, **{f"align_{key}": value for key, value in crop.items()}},
            tags={**tested.tags, **{key: value for key, value in tags.items() if value}},
            metrics=metrics,
            curves={**_learning_curves(state), **tested.curves},
            datasets=[*used, *tested.datasets],
            write_artifacts=write,
            folders=model_folders(job, "model/files"),
            seconds=state.seconds,
        )

    def _save(self, figure: Figure, file: Path) -> None:
        from smadbench.evaluation.plots import marked

        marked(figure, self._plan.is_demo).savefig(file, dpi=120)

    def _write_context(self, folder: Path, audit: Audit) -> None:
        """The protocol as it ran, after `extends`, `--set` and any shrinking, and its audit."""
        (folder / "audit.json").write_text(json.dumps(asdict(audit), indent=1))
        resolved = self._plan.protocol.model_dump(mode="json", exclude_none=True)
        resolved["detectors"] = {spec.name: _detector_section(spec) for spec in self._plan.specs}
        text = yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True)
        (folder / "protocol.yaml").write_text(text, encoding="utf-8")


def _datasets(role: str, images: pd.DataFrame, digest: str) -> list[DatasetRecord]:
    parts = images.groupby("dataset")
    return [DatasetRecord(str(name), digest[:8], role, class_counts(part)) for name, part in parts]


def _detector_section(spec: DetectorSpec) -> dict[str, Any]:
    def bare(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: bare(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [bare(item) for item in value]
        return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value

    search = {k: v.model_dump() if isinstance(v, Range) else v for k, v in spec.search.items()}
    origin = {"like": spec.inherits.name} if spec.inherits else {"use": spec.code.use}
    return origin | dict(bare({**spec.fixed, "search": search}))


def _test_metrics(result: Result) -> dict[str, float]:
    report = result.report
    metrics = report.metrics | {
        f"count/test_{name}": getattr(report, name) for name in ("bonafide", "morph", "failed")
    }
    for key, (low, high) in report.intervals.items():
        metrics |= {f"ci/{key}_low": low, f"ci/{key}_high": high}
    for point, errors in result.errors_at_thresholds().items():
        metrics |= {f"at_val_{point}/{key}": value for key, value in errors.items()}
        metrics[f"at_val_{point}/threshold"] = result.facts.thresholds[point]
    if tools := result.tool_macers():
        metrics["at_val_d_eer/macer_worst_tool"] = max(tools.values())
    shared = report.at_shared_threshold
    for column, by_value in shared.groups.items() if shared else ():
        for value, rates in by_value.items():
            for kind, rate in rates.items():
                metrics[metric_key(f"by_{column}", value, f"{kind}_at_shared")] = rate.value
    for column, groups in report.groups.items():
        for value, group in groups.items():
            metrics |= {metric_key(f"by_{column}", value, k): group.metrics[k] for k in HEADLINE}
    for condition in result.conditions:
        values = {key: result.reports[condition].metrics[key] for key in HEADLINE}
        errors = result.errors_at_thresholds(condition).get("d_eer", {})
        values |= {f"{key}_at_val_d_eer": value for key, value in errors.items()}
        metrics |= {metric_key("by_condition", condition, k): v for k, v in values.items()}
    return metrics


def _validation_metrics(measured: Measured | None) -> dict[str, float]:
    if measured is None:
        return {}
    return {"val/loss": measured.loss} | {f"val/{k}": measured.metrics[k] for k in ("d_eer", "auc")}


def _learning_curves(state: JobState) -> dict[str, dict[int, float]]:
    curves: dict[str, dict[int, float]] = {}
    for epoch in state.history:
        values = {key.replace("/", "_"): v for key, v in _validation_metrics(epoch).items()}
        for name, value in (values | epoch.curves).items():
            curves.setdefault(metric_key("epoch", name), {})[epoch.step] = value
    return curves


def _flat(result: Result) -> dict[str, object]:
    row = {k: v for k, v in result.as_json().items() if not isinstance(v, dict | list)}
    for key, (low, high) in result.report.intervals.items():
        row |= {f"{key}_low": low, f"{key}_high": high}
    return row

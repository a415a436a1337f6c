"""From a scored task to its result."""

from typing import Any

from smadbench.api import View
from smadbench.data.audit import Audit
from smadbench.data.declared import declared_overlap
from smadbench.data.plan import DataPlan, probes_key
from smadbench.data.splits import TestSet
from smadbench.engine.job import Job
from smadbench.engine.repeating import command_of
from smadbench.engine.scoring import distinct_rows, read_scores
from smadbench.engine.task import key_of
from smadbench.engine.tasks import Fit, Score
from smadbench.evaluation.result import About, Facts, Provenance, Result
from smadbench.storage import fingerprint


def result_of(plan: DataPlan, score: Score, audit: Audit) -> Result:
    fit, test = score.fit, score.test
    spec, training, job = fit.spec, fit.training, fit.job()
    state, (scores, seconds) = job.state(), read_scores(score.file)
    scored = fit.view.usable(test.images)[distinct_rows(fit.view, test.images)[0]]
    learnt_from = [] if spec.is_frozen else training.train["dataset"].unique().tolist()
    used = [*learnt_from, *training.validation["dataset"].unique()]
    choices = plan.protocol.model_dump(mode="json", include={"validation", "holdout", "split_seed"})
    facts = common_facts(plan, test, spec.about, audit) | {
        "provenance": provenance(
            plan,
            test,
            fingerprint(_method(fit), choices, training.step and training.step.count),
            used,
            fit.view.unreadable([*training.tables, test.images], test.conditions),
        ),
        "variant": _variant(fit),
        "seed": job.seed,
        "train_images": state.train_images,
        "alignment": fit.view.label,
        "settings": job.params,
        "searched": tuple(spec.search),
        "best_epoch": epoch.step if (epoch := state.best_epoch(job.select)) else None,
        "thresholds": state.thresholds,
        "seen_conditions": _seen_conditions(job),
        "trials": spec.trial_count(plan.protocol.tuning),
        "fit_seconds": state.seconds,
        "model_bytes": state.model_bytes or None,
        "images_per_second": scored.sum() / max(seconds, 1e-9),
        "hardware": state.machine.get("hardware", ""),
        "command": command_of(plan, spec),
    }
    if learnt_from:
        facts |= {
            "train": training.name,
            "trained_on": "+".join(learnt_from) + training.selection,
            "step": training.step_label,
            "sample_size": training.synthetic,
            "total_bonafide": training.total_bonafide,
            "leakage": plan.leakage(training, test),
        }
    table = test.table(scores, fit.view.failures(test.images))
    return Result(Facts(name=spec.name, origin="run", **facts), table, test.images.index.tolist())


def common_facts(plan: DataPlan, test: TestSet, about: About, audit: Audit) -> dict[str, Any]:
    """Those that do not depend on a job, for a detector that learns nothing from the protocol."""
    return {
        "protocol": plan.name,
        "shipped": plan.loaded.is_shipped,
        "demo": plan.is_demo,
        "test": test.name,
        "fingerprint": test.fingerprint,
        "about": about,
        "overlap": declared_overlap(about.training_data, test.images),
        "train": about.trained_on,
        "trained_on": ", ".join(about.training_data),
        "leakage": about.leakage,
        "audit": [finding.summary for finding in audit.findings],
    }


def provenance(
    plan: DataPlan, test: TestSet, method: str, sets: list[str], unreadable: list[str]
) -> Provenance:
    names = [*sets, *test.images["dataset"].unique()]
    names += [probes_key(name) for name in names if probes_key(name) in plan.versions]
    return Provenance(
        method=method,
        data={name: plan.versions[name] for name in names},
        unreadable=fingerprint(unreadable) if unreadable else "",
        format_1_fingerprint=test.image_fingerprint,
        format_1_truth=test.listed_truth,
    )


def _variant(fit: Fit) -> str:
    """Shared by fits that differ only in their seed."""
    code = fit.spec.code
    others = {"files": code.files.version(), "required": [*map(_variant, fit.required)]}
    data = dict(fit.data_inputs())
    if fit.training.drawn_from and not fit.spec.is_frozen:
        data["the training data"] = fit.training.drawn_from
    return key_of("variant", code.inputs(fit.job().settings), data, others)


def _method(fit: Fit) -> str:
    """Shared by fits that differ only in their seed or their data."""
    tuning = fit.tuning.model_dump() if fit.searches else fit.tuning.select
    view = fit.view.asked if isinstance(fit.view.asked, View) else fit.view.label
    others = {"tuning": tuning, "view": view, "required": [*map(_method, fit.required)]}
    return key_of("method", fit.spec.inputs, others)


def _seen_conditions(job: Job) -> tuple[str, ...]:
    with job.code.running():
        names = [*job.code.build(job.settings).seen_conditions()]
    return tuple(
        dict.fromkeys(names + [n for other in job.required for n in _seen_conditions(other)])
    )

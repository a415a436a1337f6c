"""A result: one model's score table on one test set, and the facts that go with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from smadbench.evaluation import metrics
from smadbench.evaluation.groups import group_names
from smadbench.evaluation.report import Report, evaluate, mean_report
from smadbench.evaluation.table import CLEAN, ScoreTable
from smadbench.storage import remembered

SEEN_NOTE = "° marks a kind of condition that the detector's training imitated."

NOTHING, LEARNS_NOTHING = "nothing", "it learns nothing"
"""The training data that a hand-made measure declares, and its `leakage`."""

Name = Annotated[str, Field(min_length=1, max_length=200)]
Amount = Annotated[float, Field(ge=0, lt=1e18)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")


class About(Strict):
    """What a submission says of itself."""

    authors: str = ""
    licence: str = ""
    citation: str = ""
    training_data: tuple[str, ...] = ()
    """Besides any that the protocol gave it."""

    @property
    def trained_on(self) -> str:
        """Of a detector that learns nothing from the protocol, as is `leakage`."""
        return ", ".join(self.training_data) or "not declared"

    @property
    def leakage(self) -> str:
        if self.training_data == (NOTHING,):
            return LEARNS_NOTHING
        return f"training data {'as' if self.training_data else 'not'} declared"


class Provenance(Strict):
    """Digests by which a board tells a correction to the data from a new attempt."""

    method: str
    """The detector and the protocol's choices, whatever the data."""
    data: dict[str, dict[str, str]]
    """Of each data set's images, labels, subjects and so on."""
    unreadable: str = ""
    """Of the images that could not be read."""
    format_1_fingerprint: str
    """What results of format 1 on these test images have as their fingerprint."""
    format_1_truth: str
    """And as the digest of their labels, subjects and tools, if their files were listed alike."""


class Facts(Strict):
    name: Name
    protocol: Name
    shipped: bool = False
    demo: bool = False
    test: Name
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{20}$")]
    origin: Literal["run", "command", "scores"]
    variant: str
    """Results that differ only in their seed share this."""
    provenance: Provenance | None = None
    seed: int = 0
    train: str = ""
    """The protocol's training sets, or a frozen detector's declared ones."""
    trained_on: str = ""
    """The sets that it learnt from: those, with any synthetic ones, or else those declared."""
    step: Annotated[str, Field(pattern=r"^(only|\d+(\.\d+)?(e[+-]\d\d)?%|)$")] = ""
    sample_size: int = 0
    total_bonafide: int = 0
    train_images: int = 0
    alignment: str = ""
    settings: dict[str, JsonValue] = {}
    searched: tuple[str, ...] = ()
    """The settings that a search chose."""
    best_epoch: int | None = None
    thresholds: dict[str, float] = {}
    """Fixed on validation data."""
    seen_conditions: tuple[str, ...] = ()
    """The test conditions whose like it applied to its training images."""
    trials: Amount | None = None
    fit_seconds: Amount | None = None
    model_bytes: Amount | None = None
    images_per_second: Amount | None = None
    hardware: str = ""
    leakage: str = ""
    overlap: str = ""
    """How its declared training data meets the test set. If it does, the result is not ranked."""
    audit: tuple[str, ...] = ()
    command: str = ""
    about: About = About()

    @property
    def step_name(self) -> str:
        return {"": "", "only": "synthetic only"}.get(self.step, f"+{self.step}")


def audit_notes(results: Iterable[Facts]) -> list[str]:
    return list(dict.fromkeys(f"Audit: {alarm}" for facts in results for alarm in facts.audit))


@dataclass(eq=False)
class Result:
    facts: Facts
    table: ScoreTable
    listed: list[int] = field(default_factory=list)
    """Each row's place in its data set's list of files, which is the order of format 1."""
    run_id: str = ""

    @cached_property
    def reports(self) -> dict[str, Report]:
        """By test condition."""
        key = (metrics.METRIC_DEFINITIONS, self.table.digest())
        return {
            name: remembered("reports", (key, name), Report, partial(evaluate, self.table, name))
            for name in self.table.scores
        }

    def sampled(self, condition: str = CLEAN) -> Report:
        """With the draws that a mean over seeds is made from."""
        key = (metrics.METRIC_DEFINITIONS, self.table.digest(), condition)
        work = partial(evaluate, self.table, condition, by=(), keep_samples=metrics.HEADLINE)
        return remembered("samples", key, Report, work)

    def sampled_groups(self, column: str) -> dict[str, Report]:
        """The same for each group of a column, on the clean images."""
        key = (metrics.METRIC_DEFINITIONS, self.table.digest(), CLEAN, column)
        work = partial(evaluate, self.table, by=[column], keep_samples=metrics.HEADLINE)
        return remembered("samples", key, Report, work).groups.get(column, {})

    @property
    def report(self) -> Report:
        return self.reports[CLEAN]

    @property
    def conditions(self) -> list[str]:
        return [name for name in self.table.scores if name != CLEAN]

    def curve(self, condition: str = CLEAN) -> metrics.Curve:
        return metrics.det_curve(self.table.scores[condition], self.table.is_morph)

    def errors_at_thresholds(self, condition: str = CLEAN) -> dict[str, dict[str, float]]:
        """The test set's MACER and BPCER at each threshold fixed on validation data."""
        return {
            name: metrics.errors_at(threshold, self.table.scores[condition], self.table.is_morph)
            for name, threshold in self.facts.thresholds.items()
        }

    def tool_macers(self, condition: str = CLEAN) -> dict[str, float]:
        """Each tool's MACER at the threshold of validation's D-EER, if there is one."""
        if (threshold := self.facts.thresholds.get("d_eer")) is None:
            return {}
        is_morph = self.table.is_morph
        tools = np.array(self.table.column("tool"))[is_morph]
        missed = self.table.scores[condition][is_morph] < threshold
        names = group_names("tool", tools.tolist())
        return {name: 100 * float(missed[tools == name].mean()) for name in names}

    def as_json(self) -> dict[str, Any]:
        facts = self.facts
        figures = {
            name: report.as_json() | {"at_validation_threshold": self.errors_at_thresholds(name)}
            for name, report in self.reports.items()
        }
        same = ("step", "seed", "sample_size", "total_bonafide", "best_epoch", "thresholds")
        return {
            "detector": facts.name,
            "trained_on": facts.train,
            "tested_on": facts.test,
            **{key: getattr(facts, key) for key in (*same, "leakage", "fingerprint")},
            "params": facts.settings,
            "run_id": self.run_id,
            **figures.pop(CLEAN),
            "macer_by_tool": self.tool_macers(),
            "conditions": figures,
        }


def by_row(results: Iterable[Result]) -> list[list[Result]]:
    """The results of one command, with those that differ only in their seed together."""
    rows: dict[tuple[str, ...], list[Result]] = {}
    for result in results:
        facts = result.facts
        rows.setdefault((facts.name, facts.train, facts.step, facts.test), []).append(result)
    return list(rows.values())


def over_seeds(seeds: Sequence[Result], condition: str = CLEAN) -> Report:
    """The mean, and the interval of that mean, as a board gives them."""
    reports = [result.sampled(condition) for result in seeds] if seeds[1:] else []
    whole = seeds[0].reports[condition]
    return mean_report(reports, whole) if reports else whole

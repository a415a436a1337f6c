"""Looks for what would make a data set's results misleading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from smadbench.data.copies import CopyPair, copies_across, refuse_copies
from smadbench.data.crops import CropStore
from smadbench.data.dataset import class_counts, subjects_of, with_shared_ids
from smadbench.data.digests import with_digests
from smadbench.data.facts import measured
from smadbench.data.plan import DataPlan
from smadbench.data.probes import probe_set, probes_of
from smadbench.data.registry import open_dataset
from smadbench.data.splits import pooled
from smadbench.data.subjects import frequent_contributors
from smadbench.data.views import AlignedView
from smadbench.errors import some
from smadbench.evaluation.intervals import wilson
from smadbench.evaluation.metrics import LABELS, Floats, compute_metrics, unsupported
from smadbench.protocol import Align, LoadedProtocol

_SHORTCUT_D_EER = 30


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    summary: str
    """The message without its examples, as result files and the site name no image or subject."""


def _finding(check: str, summary: str, examples: str = "") -> Finding:
    return Finding(check, f"{summary}: {examples}." if examples else f"{summary}.", f"{summary}.")


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    shortcuts: dict[str, dict[str, float]]
    """By data set, the D-EER that each irrelevant property reaches alone. 50 is harmless."""


def audit_datasets(names: Sequence[str], crop_size: int = 369) -> Audit:
    """Audits registered sets, each alone and against the others."""
    store = CropStore(Align(size=crop_size))
    sets = [open_dataset(name) for name in dict.fromkeys(map(str.lower, names))]
    tables = [with_digests(dataset) for dataset in sets]
    tables += [with_digests(probe_set(s)).assign(is_probe=True) for s in sets if len(s.probes)]
    tables = with_shared_ids(tables)
    aligned = (store.align(table, f"Aligning {table['dataset'].iloc[0]}") for table in tables)
    images = pd.concat(aligned, ignore_index=True).fillna("")
    split = images["split"].mask(
        _is_probe(images) & (images["split"] == ""), _subjects_split(images)
    )
    side = (images["dataset"] + " " + split).str.strip()
    tested = dict(list(images[~_is_probe(images)].groupby("dataset")))
    return _audit(images.assign(side=side), store, {str(k): v for k, v in tested.items()})


def audit_plan(plan: DataPlan, view: AlignedView) -> Audit:
    """Audits the images that a protocol uses, as it uses them. A leak is an error."""
    parts, probes = [], []
    # The synthetic-only step goes first, so that its source is seen as that step splits it.
    for training in sorted(plan.trainings, key=lambda training: not training.is_synthetic_only):
        parts += [
            training.train.assign(side="training"),
            training.validation.assign(side="validation"),
        ]
        if pairs := training.paired:
            probes += [
                probes_of(pairs.train).assign(side="training"),
                probes_of(pairs.validation).assign(side="validation"),
            ]
    probes += [probes_of(test.images).assign(side="test") for test in plan.tests if plan.pool]
    tested = {test.name: test.images.sort_index() for test in plan.tests}
    table = pooled([*parts, *(images.assign(side="test") for images in tested.values()), *probes])
    audit = _audit(table.assign(crop=view.rows(table)), view.store, tested, plan.loaded)
    remarks = [_finding("probes", remark) for test in plan.tests for remark in test.remarks]
    return replace(audit, findings=audit.findings + remarks)


def audit_tests(plan: DataPlan, view: AlignedView) -> Audit:
    """For scores made elsewhere, which owe nothing to the protocol's training sets."""
    return audit_plan(replace(plan, trainings=[]), view)


def _audit(
    images: pd.DataFrame,
    store: CropStore,
    tested: dict[str, pd.DataFrame],
    loaded: LoadedProtocol | None = None,
) -> Audit:
    """`images` are aligned, and their `side` says which must share nothing with which."""
    usable, sketches = measured(images, store)
    found = copies_across(usable, sketches, store)
    cleared = set(loaded.protocol.cleared_pairs if loaded else ())
    copies = [pair for pair in found if pair.code not in cleared]
    if loaded:
        refuse_copies(loaded, copies)
    findings = [
        *_duplicates(images),
        *_copies(copies, len(found) - len(copies)),
        *_shared_people(images),
    ]
    shortcuts = {}
    for name, own in images.groupby("dataset"):
        findings += [*_few_contributors(str(name), own), *_failures(str(name), own)]
    for name, own in usable[~_is_probe(usable)].groupby("dataset"):
        if own["is_morph"].nunique() == 2:
            shortcuts[str(name)] = rates = _shortcuts(own)
            findings += _alarming(str(name), rates, **class_counts(own))
    for name, own in tested.items():
        counts = class_counts(own)
        if all(counts.values()) and (keys := unsupported(counts["bonafide"], counts["morph"])):
            points = ", ".join(LABELS[key] for key in keys)
            findings.append(_finding("too few images", f"{name} is too small to support {points}"))
    return Audit(findings, shortcuts)


def _duplicates(images: pd.DataFrame) -> Iterator[Finding]:
    copies = images[images.duplicated("digest", keep=False)]
    by_file = copies.assign(name=_names(copies)).groupby("digest", sort=False)
    crossing, mixed = by_file["side"].nunique() > 1, by_file["is_morph"].nunique() > 1
    examples = by_file["name"].first() + " = " + by_file["name"].last()
    for which, where in (
        (crossing, "across splits or sets"),
        (mixed, "with both labels"),
        (~crossing & ~mixed, "within one split"),
    ):
        if which.any():
            count, listed = int(which.sum()), some(examples[which], 2)
            yield _finding("duplicates", f"{count:,} files are repeated {where}", listed)


def _copies(pairs: list[CopyPair], cleared: int) -> Iterator[Finding]:
    if pairs:
        summary = f"{len(pairs):,} pairs across splits or sets look like one photograph"
        yield _finding("near-duplicates", summary, some(pairs, 2))
    if cleared:
        summary = f"{cleared:,} pairs that look like one photograph were cleared by the protocol"
        yield _finding("cleared pairs", summary)


def _shared_people(images: pd.DataFrame) -> Iterator[Finding]:
    people = {str(side): subjects_of(own) for side, own in images.groupby("side")}
    for one, other in combinations(people, 2):
        if shared := sorted(people[one] & people[other]):
            summary = f"{one} and {other} share {len(shared):,} subjects"
            yield _finding("shared subjects", summary, some(shared, 3))


def _few_contributors(name: str, images: pd.DataFrame) -> Iterator[Finding]:
    if few := frequent_contributors(images):
        morphs = images[images["is_morph"]]
        share = (morphs["subject"].isin(few) | morphs["subject2"].isin(few)).mean()
        yield _finding(
            "few contributors",
            f"{len(few)} of {name}'s {len(subjects_of(morphs)):,} contributors are in "
            f"{share:.0%} of its morphs, so a detector can learn their faces",
            some(few),
        )


def _failures(name: str, images: pd.DataFrame) -> Iterator[Finding]:
    probes, images = images[_is_probe(images)], images[~_is_probe(images)]
    if len(failed := probes[probes["crop"] < 0]):
        summary = (
            f"In {name}, {len(failed):,} of {len(probes):,} probes are unreadable or show no face"
        )
        yield _finding("failed detections", summary, some(failed["path"], 2))
    if len(failed := images[images["crop"] < 0]):
        lost, total = class_counts(failed), class_counts(images)
        yield _finding(
            "failed detections",
            f"In {name}, {lost['bonafide']:,} of {total['bonafide']:,} bona fide images and "
            f"{lost['morph']:,} of {total['morph']:,} morphs are unreadable or show no face",
            some(failed["path"], 2),
        )


def _shortcuts(images: pd.DataFrame) -> dict[str, float]:
    is_morph = images["is_morph"].to_numpy(dtype=bool)

    def best(*columns: str) -> float:
        """Morphs may lie above the bona fide values, below them, or on both sides."""
        scores: list[Floats] = []
        for column in columns:
            values = images[f"fact:{column}"].to_numpy(dtype=float)
            scores += [values, -values, np.abs(values - np.median(values[~is_morph]))]
        return min(compute_metrics(score, is_morph)["d_eer"] for score in scores)

    by_format = images.groupby("fact:format")["is_morph"].transform("mean")
    return {
        "image size": best("width", "height"),
        "format": compute_metrics(by_format, is_morph)["d_eer"],
        "file size": best("bytes"),
        "JPEG quality": best("jpeg_step"),
        "sharpness": best("sharpness"),
    }


def _alarming(name: str, rates: dict[str, float], bonafide: int, morph: int) -> Iterator[Finding]:
    """A shortcut must be strong, and beyond what chance gives in a sample of this size."""
    size = 2 / (1 / bonafide + 1 / morph)
    for shortcut, rate in rates.items():
        if rate <= _SHORTCUT_D_EER and wilson(rate / 100, size)[1] < 50:
            message = f"In {name}, {shortcut} alone separates the classes: D-EER {rate:.1f}%"
            yield _finding(f"shortcut: {shortcut}", message)


def _is_probe(images: pd.DataFrame) -> pd.Series[bool]:
    return images.reindex(columns=["is_probe"])["is_probe"].eq(True)


def _subjects_split(images: pd.DataFrame) -> pd.Series[str]:
    """The split that each row's subject is in."""
    marked = images["split"].mask(images["split"] == "")
    return marked.groupby([images["dataset"], images["subject"]]).transform("first").fillna("")


def _names(images: pd.DataFrame) -> pd.Series[str]:
    return images["dataset"].astype(str) + "/" + images["path"].astype(str)

"""The splits of a differential protocol, whose rows are pairs of a suspect image and a probe."""

from dataclasses import replace

import pandas as pd

from smadbench.data.dataset import class_counts, subjects_of
from smadbench.data.probes import HOW_TO_ADD, ProbePool, probes_of, unchecked_remarks
from smadbench.data.splits import (
    TestSet,
    TrainingSet,
    image_ids,
    need_both_classes,
    pooled,
    refuse_overlap,
)
from smadbench.data.subjects import without_people
from smadbench.evaluation.table import WITH_PROBES, counts_text
from smadbench.protocol import LoadedProtocol

_KEY = ("probes",)


def with_probes(
    loaded: LoadedProtocol, trainings: list[TrainingSet], tests: list[TestSet], pool: ProbePool
) -> tuple[list[TrainingSet], list[TestSet]]:
    """A probe goes to its subject's side. Single-image detectors still train on the images."""
    for_training = pool.for_training()
    paired = [_paired_training(loaded, training, for_training) for training in trainings]
    tests = [_paired_test(loaded, test, pool) for test in tests]
    used = [table for training in trainings for table in training.tables]
    trained = pooled(used + [probes_of(table) for one in paired for table in one.tables])
    for test in tests:
        sides = f"training and {test.name}"
        refuse_overlap(loaded, _KEY, trained, _with_its_probes(test.images, test.images), sides)
    return [replace(one, paired=pairs) for one, pairs in zip(trainings, paired, strict=True)], tests


def _paired_training(loaded: LoadedProtocol, training: TrainingSet, pool: ProbePool) -> TrainingSet:
    train, validation = (pool.pairs(table, loaded.protocol.probes) for table in training.tables)
    frequent = list(subjects_of(training.train) & subjects_of(training.validation))
    one, other = (
        without_people(_with_its_probes(images, pairs), frequent)
        for images, pairs in zip(training.tables, (train, validation), strict=True)
    )
    refuse_overlap(loaded, _KEY, one, other, f"{training.name}'s training and validation")
    return replace(training, train=train, validation=validation)


def _paired_test(loaded: LoadedProtocol, test: TestSet, pool: ProbePool) -> TestSet:
    images = test.images.sort_index()
    chosen = pool.choose(images, loaded.protocol.probes)
    pairs = pool.table_of(images, chosen)
    what = f"the part of {test.name} that has probes"
    need_both_classes(loaded, _KEY, pairs, what, f" {HOW_TO_ADD}")
    pairs = pairs.assign(probe_id=image_ids(pairs, "probe_content_key"))
    order = ["image_id", "probe_id", "is_morph", "tool", "subject", "subject2"]
    remarks = unchecked_remarks(test.name, chosen.unchecked)
    if len(alone := images.drop(images.index[pairs["suspect_row"].unique()])):
        counts = counts_text(test.name, **class_counts(alone))
        remarks.append(f"In {test.name}, {counts} have no probe, and so are in no pair")
    name = test.name + WITH_PROBES
    return replace(test, name=name, images=pairs.sort_values(order), remarks=remarks)


def _with_its_probes(images: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    return pooled([images, probes_of(pairs)])

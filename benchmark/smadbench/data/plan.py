"""The data plan: which images train, validate and test. It exists without any detector."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from smadbench.data import demo
from smadbench.data.copies import with_copies
from smadbench.data.dataset import Dataset, has_subject_ids, with_shared_ids
from smadbench.data.digests import version_of, with_digests
from smadbench.data.open_sets import OPEN_SETS
from smadbench.data.paired_splits import with_probes
from smadbench.data.probes import ProbePool, probe_set, probes_of
from smadbench.data.registry import open_dataset, read_dataset, registered_names
from smadbench.data.splits import TestSet, TrainingSet, make_splits
from smadbench.errors import UserError, nearest
from smadbench.progress import say
from smadbench.protocol import LoadedProtocol, Protocol
from smadbench.protocol.document import Key

DEMO_NOTICE = (
    "DEMO: this protocol's licensed data sets are not registered, so it runs shrunk, on generated "
    "cartoon faces. The figures say nothing about real data."
)
DISJOINT = "subject-disjoint"
UNCHECKED = "image-level, leakage unchecked"

_DEMO_LIMITS = {("align", "size"): 128, ("tuning", "trials"): 4}


@dataclass(frozen=True)
class DataPlan:
    loaded: LoadedProtocol
    is_demo: bool
    datasets: dict[str, pd.DataFrame]
    """Every image of each set."""
    trainings: list[TrainingSet]
    tests: list[TestSet]
    pool: ProbePool | None = field(default=None, kw_only=True)
    """If the protocol has probes."""
    data_folder: str = field(default="", kw_only=True)

    @property
    def protocol(self) -> Protocol:
        return self.loaded.protocol

    @property
    def name(self) -> str:
        """The MLflow experiment."""
        return self.loaded.name + ("-demo" if self.is_demo else "")

    @property
    def image_tables(self) -> list[pd.DataFrame]:
        """Every training, validation and test split, and any probes of theirs."""
        fitted = [table for training in self.trainings for table in training.tables]
        tested = [test.images for test in self.tests]
        pairs = [table for one in self.trainings if one.paired for table in one.paired.tables]
        return fitted + tested + [probes_of(table) for table in pairs + tested if self.pool]

    @cached_property
    def versions(self) -> dict[str, dict[str, str]]:
        versions = {name: version_of(images) for name, images in self.datasets.items()}
        if self.pool:
            probes = self.pool.photographs.query("is_probe").drop(columns="is_probe")
            versions |= {
                probes_key(str(k)): version_of(own) for k, own in probes.groupby("dataset")
            }
        return versions

    def searched_on(self, training: TrainingSet) -> TrainingSet:
        """The training set whose search decides the settings for `training`."""
        alike = [other for other in self.trainings if other.name == training.name]
        if self.protocol.tuning.every_step:
            return next(first for first in alike if first.step == training.step)
        return alike[0]

    def leakage(self, training: TrainingSet, test: TestSet) -> str:
        checked = training.has_subject_ids and has_subject_ids(test.images)
        if not (shared := training.shared_subjects):
            return DISJOINT if checked else UNCHECKED
        apart = "no subject of the test set is trained on" if checked else UNCHECKED
        return f"{apart}; training and validation share {shared} frequent contributors"

    def with_copies_together(self, align_first: bool = True) -> Self:
        """Split again, so that a set without ids has each photograph's copies on one side, and
        no copy serves as its own probe.

        Copies are found from the crops. Without `align_first`, a set that lacks some is left as is.
        """
        protocol, tables = self.protocol, {}
        divided = {*protocol.train, *([protocol.synthetic.source] if protocol.synthetic else [])}
        for name, images in zip(protocol.datasets, self.datasets.values(), strict=True):
            needs_links = name in divided and not has_subject_ids(images)
            tables[name] = (
                with_copies(images, protocol.align, align_first) if needs_links else images
            )
        pairs = zip(tables.values(), self.datasets.values(), strict=True)
        pool = self.pool and self.pool.with_copies_known(protocol.align, align_first)
        if pool is self.pool and all(
            new["photograph_key"].equals(old["photograph_key"]) for new, old in pairs
        ):
            return self
        trainings, tests = _splits(self.loaded, tables, pool)
        datasets = dict(zip(self.datasets, tables.values(), strict=True))
        return replace(self, datasets=datasets, trainings=trainings, tests=tests, pool=pool)


def probes_key(dataset: str) -> str:
    """The name under which a set's own probes have their version."""
    return f"{dataset}'s probe set"


def _splits(
    loaded: LoadedProtocol, tables: dict[str, pd.DataFrame], pool: ProbePool | None
) -> tuple[list[TrainingSet], list[TestSet]]:
    splits = make_splits(loaded, tables)
    return with_probes(loaded, *splits, pool) if pool else splits


def leakage_notes(claims: Iterable[str]) -> list[str]:
    """What to say below a table about results that are not plainly subject-disjoint."""
    return [
        f"Some images have no subject ids: {claim}."
        if UNCHECKED in claim
        else f"{claim.capitalize()}."
        for claim in dict.fromkeys(claims)
        if UNCHECKED in claim or "contributors" in claim
    ]


def plan_data(loaded: LoadedProtocol, data: Path | str | None) -> DataPlan:
    """Opens a protocol's sets, from the folder `data` or the registry, and splits them."""
    if is_demo := needs_demo(loaded, data):
        say(DEMO_NOTICE, "bold yellow")
        loaded = _shrunk(loaded)
    protocol, names = loaded.protocol, loaded.protocol.datasets
    sets = [open_by_name(f"demo-{name}" if is_demo else name, data) for name in names]
    paired = [name for name in names if protocol.probes and name in protocol.train + protocol.test]
    sets += [probe_set(sets[names.index(name)]) for name in paired]
    opened = with_shared_ids([with_digests(one) for one in sets])
    tables, probes = dict(zip(names, opened, strict=False)), opened[len(names) :]
    pool = ProbePool.of([tables[name] for name in paired], probes) if paired else None
    datasets = {images["dataset"].iloc[0]: images for images in tables.values()}
    splits = _splits(loaded, tables, pool)
    plan = DataPlan(loaded, is_demo, datasets, *splits, pool=pool, data_folder=str(data or ""))
    return plan.with_copies_together(align_first=False)


def open_by_name(name: str, data: Path | str | None) -> Dataset:
    """A stand-in, or else a subfolder of `--data`, or else a registered set."""
    if name.startswith("demo-"):
        return demo.stand_in(name.removeprefix("demo-"))
    if not (folder := _subfolders(data).get(name)):
        return open_dataset(name)
    dataset = read_dataset(name, folder)
    for remark in dataset.remarks():
        say(remark)
    return dataset


def needs_demo(loaded: LoadedProtocol, data: Path | str | None) -> bool:
    """Checks that every data set is there, or that none is and the protocol can be a demo."""
    present = {*_subfolders(data), *registered_names()}
    needed = set(loaded.protocol.datasets)
    known = {*demo.LICENSED, *OPEN_SETS}
    could_be_demo = data is None and not needed & present and bool(needed & {*demo.LICENSED})
    missing = needed - present - (known if could_be_demo else set())
    problems = []
    for key, name in _mentions(loaded.protocol):
        if name in missing:
            missing.remove(name)
            if name in OPEN_SETS:
                advice = f"Run: smadbench data fetch {name}"
            else:
                hint = "" if name in known else f"{nearest(name, present | known)} "
                advice = f"{hint}To add it, run: smadbench data add {name} PATH"
            where = f"neither in {data} nor registered" if data else "not registered"
            problems.append(str(loaded.error(key, f"the data set '{name}' is {where}. {advice}")))
    if problems:
        raise UserError("\n".join(problems))
    return could_be_demo


def _subfolders(data: Path | str | None) -> dict[str, Path]:
    if data is None:
        return {}
    if not (folder := Path(data).expanduser()).is_dir():
        raise UserError(f"--data {data}: no such folder.")
    return {path.name.lower(): path for path in sorted(folder.iterdir()) if path.is_dir()}


def _mentions(protocol: Protocol) -> list[tuple[Key, str]]:
    mentions: list[tuple[Key, str]] = [(("train", n), v) for n, v in enumerate(protocol.train)]
    mentions += [(("test", n), name) for n, name in enumerate(protocol.test)]
    if protocol.synthetic:
        mentions.append((("synthetic", "source"), protocol.synthetic.source))
    return mentions


def _shrunk(loaded: LoadedProtocol) -> LoadedProtocol:
    """A demo has small crops and few trials, and its steps go by share alone."""
    values = loaded.protocol.model_dump(mode="json")
    for (section, key), limit in _DEMO_LIMITS.items():
        if not loaded.from_command_line((section, key)):
            values[section][key] = min(values[section][key], limit)
    if synthetic := loaded.protocol.synthetic:
        values["synthetic"]["steps"] = [step.label for step in synthetic.steps]
    return replace(loaded, protocol=Protocol.model_validate(values))

"""Which images train, validate and test, at every synthetic step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from smadbench.data.dataset import OF_PROBE, SOURCES, class_counts, has_subject_ids, subjects_of
from smadbench.data.probes import is_paired
from smadbench.data.selection import selected, selection_text, with_tool
from smadbench.data.subjects import (
    Split,
    frequent_contributors,
    overlap,
    related_sets,
    split_by_subject,
    without_people,
)
from smadbench.evaluation import metrics
from smadbench.evaluation.metrics import Floats
from smadbench.evaluation.table import ScoreTable
from smadbench.imaging import conditions
from smadbench.protocol import LoadedProtocol, Step
from smadbench.protocol.document import Key
from smadbench.spelling import canonical_name
from smadbench.storage import columns_digest, fingerprint

_SEEN_BY_FIT = ("digest", "is_morph", "landmarks", "dataset", "subject", "subject2", "tool")
_OF_PROBES = ("probe_digest", "probe_landmarks")
_NOT_IN_RESULTS = (
    *SOURCES,
    *(name for name in OF_PROBE.values() if name != "probe_path"),
    "suspect_row",
    "is_morph",
    "file",
    "digest",
    "content_key",
    "photograph_key",
    "landmarks",
    "split",
)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    name: str
    step: Step | None
    train: pd.DataFrame
    validation: pd.DataFrame
    synthetic: int
    """Synthetic bona fide images added to the real ones."""
    total_bonafide: int
    """Before the split, as papers count it."""
    straddling: int
    seeds: tuple[int, ...]
    """Those that train on it. Each has a synthetic sample of its own."""
    drawn_from: str = ""
    """A digest of its images before that sample is drawn."""
    selection: str = ""
    """How the protocol narrows its sets, as the end of its name says."""
    left_out: str = ""
    """The tool whose morphs it lacks."""
    paired: TrainingSet | None = None
    """If the protocol has probes: the same, with a row for each pair of an image and a probe."""

    @property
    def step_label(self) -> str:
        return self.step.label if self.step else ""

    @property
    def is_synthetic_only(self) -> bool:
        return self.step is not None and self.step.share is None

    @property
    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self.train, self.validation

    @cached_property
    def digests(self) -> tuple[str, str]:
        """Of all that a detector sees of the training images, and of the validation ones."""
        names = _SEEN_BY_FIT + (_OF_PROBES if is_paired(self.train) else ())
        return _content(self.train, names), _content(self.validation, names)

    @cached_property
    def shared_subjects(self) -> int:
        """The frequent contributors who are both in training and in validation."""
        return len(subjects_of(self.train) & subjects_of(self.validation))

    @cached_property
    def has_subject_ids(self) -> bool:
        return has_subject_ids(self.train) and has_subject_ids(self.validation)


@dataclass(frozen=True, eq=False)
class TestSet:
    __test__ = False

    name: str
    images: pd.DataFrame
    """In the score table's order. The index is each image's place in its set's list of files."""
    conditions: tuple[str, ...]
    tool: str = ""
    """The only one among its morphs, if each is left out of training in turn."""
    remarks: Sequence[str] = ()
    """On how its images were paired with probes, if they were."""

    @cached_property
    def image_fingerprint(self) -> str:
        """Covers the images, their labels, the conditions and the metric definitions."""
        ordered = self.images.assign(identity=self.images["content_key"])
        names = ["identity", "is_morph", *(["probe_id"] if is_paired(ordered) else [])]
        content = _content(ordered.sort_values(names), names)
        applied = [(name, conditions.METHOD) for name in sorted(self.conditions)]
        return fingerprint(metrics.METRIC_DEFINITIONS, content, applied)

    @cached_property
    def fingerprint(self) -> str:
        """That, with the subjects and tools. Results may be compared only if they share it."""
        return fingerprint(self.image_fingerprint, self.table({}, []).truth_digest())

    @cached_property
    def listed_truth(self) -> str:
        return self.table({}, []).take(self.images.index.argsort()).truth_digest()

    @cached_property
    def digest(self) -> str:
        """Covers the very bytes, and all else that decides a score."""
        of_probes = _OF_PROBES if is_paired(self.images) else ()
        return _content(self.images, ("digest", "landmarks", "is_morph", *of_probes))

    def table(self, scores: Mapping[str, Floats], failures: list[str]) -> ScoreTable:
        names = [str(name) for name in self.images if name not in _NOT_IN_RESULTS]
        columns = {name: self.images[name].tolist() for name in names} | {"failure": failures}
        filled = {name: cells for name, cells in columns.items() if any(cells)}
        return ScoreTable(self.images["is_morph"].to_numpy(dtype=bool), scores, filled)


def make_splits(
    loaded: LoadedProtocol, tables: Mapping[str, pd.DataFrame]
) -> tuple[list[TrainingSet], list[TestSet]]:
    """`tables` holds each set's images, under the protocol's name for it."""
    protocol, rows = loaded.protocol, loaded.protocol.rows

    def label(names: Sequence[str]) -> str:
        return "+".join(tables[name]["dataset"].iloc[0] for name in names)

    for_training, for_testing, straddling = _sides(loaded, tables)
    tested = [[name] for name in protocol.test]
    if len(tested) > 1 and not protocol.matrix:
        tested.append(list(protocol.test))
    tests = []
    for names in tested:
        images = selected(loaded, "test", rows.test, pooled([for_testing[n] for n in names]))
        # A file that two sets share counts once in their pool.
        images = images[images.groupby("digest")["dataset"].transform("first") == images["dataset"]]
        for tool in _tools_in_turn(loaded, images):
            name = label(names) + selection_text(rows.test | ({"tool": (tool,)} if tool else {}))
            tests.append(_test_set(loaded, name, with_tool(images, tool, alone=True), tool))
    if not protocol.train:
        if protocol.synthetic:
            raise loaded.error(("synthetic",), "there is no `train` to add synthetic images to.")
        nothing = tests[0].images[:0].drop(columns="image_id")
        return [TrainingSet("", None, nothing, nothing, 0, 0, 0, protocol.seeds)], tests
    trainings = []
    for names in [[name] for name in protocol.train] if protocol.matrix else [[*protocol.train]]:
        real = selected(loaded, "train", rows.train, pooled([for_training[n] for n in names]))
        lost = sum(straddling[name] for name in names)
        for tool in dict.fromkeys(test.tool for test in tests):
            selection = selection_text(rows.train) + (f" without {tool}" if tool else "")
            steps = _steps(loaded, label(names) + selection, real, lost, tables, tool)
            trainings += [replace(step, selection=selection, left_out=tool) for step in steps]
    used = pooled([t for training in trainings for t in training.tables])
    for test in tests:
        refuse_overlap(loaded, ("test",), used, test.images, f"training and {test.name}")
    return trainings, tests


def _tools_in_turn(loaded: LoadedProtocol, images: pd.DataFrame) -> list[str]:
    if not loaded.protocol.leave_out:
        return [""]
    tools = sorted({*images.loc[images["is_morph"], "tool"].map(canonical_name)})
    if "" in tools:
        raise loaded.error(("leave_out",), "some test morphs have no tool. Give each one.")
    return tools


def pooled(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The tables as one, with each image once."""
    table = pd.concat(tables, ignore_index=True).drop_duplicates(["dataset", "path"])
    return table.drop(columns="suspect_row", errors="ignore").fillna("")


def _sides(
    loaded: LoadedProtocol, tables: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame], dict[str, int]]:
    """Each set's images for training and for testing, and how many morphs straddle the two.

    Sets are whole unless the protocol has one on both sides. Then each set that both trains and
    tests, itself or through a related set, gives up a test portion.
    """
    protocol = loaded.protocol
    train = {name: t[t["split"] != "test"] for name, t in tables.items()}
    test, straddling = dict(tables), dict.fromkeys(tables, 0)
    if not set(protocol.train) & set(protocol.test):
        return train, test, straddling
    keys = {tables[name]["dataset"].iloc[0]: name for name in protocol.train + protocol.test}
    for group in related_sets(pooled([tables[name] for name in keys.values()])):
        members = {keys[dataset]: images for dataset, images in group.groupby("dataset")}
        if not (members.keys() & set(protocol.train) and members.keys() & set(protocol.test)):
            continue
        own = {name: t[t["split"] == "test"] for name, t in members.items()}
        test |= own
        if undivided := {name: t for name, t in members.items() if own[name].empty}:
            joint = pd.concat(t[t["split"] != "validation"] for t in undivided.values())
            split = split_by_subject(joint, protocol.holdout, protocol.split_seed)
            for name, images in undivided.items():
                kept = images.index.isin(split.kept.index) | (images["split"] == "validation")
                train[name], test[name] = (
                    images[kept],
                    images[images.index.isin(split.held_out.index)],
                )
                straddling[name] = len(images) - len(train[name]) - len(test[name])
    return train, test, straddling


def image_ids(images: pd.DataFrame, column: str = "content_key") -> list[str]:
    return [columns_digest([[key]])[:12] for key in images[column].tolist()]


def _test_set(loaded: LoadedProtocol, name: str, images: pd.DataFrame, tool: str) -> TestSet:
    need_both_classes(loaded, ("test",), images, f"the test set {name}")
    images = images.assign(image_id=image_ids(images)).reset_index(drop=True)
    ordered = images.sort_values(["image_id", "is_morph", "tool", "subject", "subject2"])
    return TestSet(name, ordered, tuple(dict.fromkeys(loaded.protocol.conditions)), tool)


def _steps(
    loaded: LoadedProtocol,
    name: str,
    real: pd.DataFrame,
    lost_to_test: int,
    tables: Mapping[str, pd.DataFrame],
    left_out: str,
) -> list[TrainingSet]:
    protocol, bonafide = loaded.protocol, _bonafide(real)
    split = _validation_split(loaded, ("train",), name, with_tool(real, left_out, alone=False))
    lost = lost_to_test + split.straddling
    plain = TrainingSet(name, None, split.kept, split.held_out, 0, bonafide, lost, protocol.seeds)
    if protocol.synthetic is None:
        return [plain]

    source = tables[protocol.synthetic.source]
    source_name = source["dataset"].iloc[0]
    source = source[source["split"] != "test"]
    pool = source[~source["is_morph"]]
    trainings = []
    for number, step in enumerate(protocol.synthetic.steps):
        key = ("synthetic", "steps", number)
        if step.share is None:
            tools = {k: v for k, v in protocol.rows.train.items() if k == "tool"}
            images = with_tool(selected(loaded, "train", tools, source), left_out, alone=False)
            own = _validation_split(loaded, key, source_name, images)
            sizes = (0, len(pool), own.straddling)
            trainings.append(TrainingSet(name, step, own.kept, own.held_out, *sizes, plain.seeds))
            continue
        count = int(step.share * bonafide + 0.5) if step.count is None else step.count
        if count > len(pool):
            raise loaded.error(
                key,
                f"the {step.label} step needs {count:,} synthetic bona fide images, "
                f"and {source_name} has {len(pool):,}.",
            )
        grown = replace(plain, step=step, synthetic=count, total_bonafide=bonafide + count)
        if not count:
            trainings.append(grown)
            continue
        origin = fingerprint(
            plain.digests, _content(pool, _SEEN_BY_FIT), count, protocol.split_seed
        )
        for seed in protocol.seeds:
            # A seed has one shuffle for all steps, so that each sample lies inside its larger ones.
            order = np.random.default_rng([protocol.split_seed, seed]).permutation(len(pool))
            added = pool.iloc[order[:count]]
            refuse_overlap(loaded, key, added, split.held_out, f"{source_name} and validation")
            train = pooled([split.kept, added])
            trainings.append(replace(grown, train=train, seeds=(seed,), drawn_from=origin))
    return trainings


def _validation_split(loaded: LoadedProtocol, key: Key, name: str, images: pd.DataFrame) -> Split:
    """Uses a set's own validation part where it has one, and splits the others by subject.

    A set's frequent contributors are on both sides, or validation would have just one's morphs.
    """
    need_both_classes(loaded, key, images, f"the training set {name}")
    marked = images["split"] == "validation"
    has_own = images["dataset"].isin(images.loc[marked, "dataset"].unique())
    kept, held_out, straddling = [images[has_own & ~marked]], [images[marked]], 0
    frequent = [who for _, own in images.groupby("dataset") for who in frequent_contributors(own)]
    for group in related_sets(images[~has_own]):
        others = without_people(group, frequent)
        others = others[(others["subject"] != "") | (group["subject"] == "")]  # The rest train.
        split = split_by_subject(others, loaded.protocol.validation, loaded.protocol.split_seed)
        kept.append(group.drop(others.index.difference(split.kept.index)))
        held_out.append(group.loc[split.held_out.index])
        straddling += split.straddling
    result = Split(pooled(kept), pooled(held_out), straddling)
    advice = " Add subjects, change `validation`, or give the set a `split` column."
    need_both_classes(loaded, key, result.kept, f"{name}'s training part", advice)
    need_both_classes(loaded, key, result.held_out, f"{name}'s validation part", advice)
    one, other = (without_people(side, frequent) for side in (result.kept, result.held_out))
    refuse_overlap(loaded, key, one, other, f"{name}'s training and validation")
    return result


def need_both_classes(
    loaded: LoadedProtocol, key: Key, images: pd.DataFrame, what: str, advice: str = ""
) -> None:
    if _bonafide(images) in (0, len(images)):
        absent = "morphs" if _bonafide(images) else "bona fide images"
        raise loaded.error(key, f"{what} has no {absent}.{advice}")


def refuse_overlap(
    loaded: LoadedProtocol, key: Key, one: pd.DataFrame, other: pd.DataFrame, sides: str
) -> None:
    if shared := overlap(one, other):
        advice = (
            " If these are different people with the same ids, add one of the sets again "
            "with --subject-prefix."
        )
        raise loaded.error(
            key,
            f"{sides} have {shared}. That would leak, so take them out of one side."
            + (advice if shared.startswith("the same subjects") else ""),
        )


def _bonafide(images: pd.DataFrame) -> int:
    return class_counts(images)["bonafide"]


def _content(images: pd.DataFrame, columns: Sequence[str]) -> str:
    return columns_digest([column, *images[column].tolist()] for column in columns)

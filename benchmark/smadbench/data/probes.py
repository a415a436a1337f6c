"""Probes: other photographs of a suspect image's subjects, as a gate would take them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smadbench.data import demo
from smadbench.data.copies import with_copies
from smadbench.data.dataset import OF_PROBE, SOURCES, Dataset, with_shared_ids
from smadbench.data.digests import with_digests
from smadbench.protocol import Align

AT_GATE = ("first contributor", "second contributor")
HOW_TO_ADD = (
    "A probe is another photograph of a subject. Give them the label `probe` and a `subject` in "
    "the manifest, add the set with --map FOLDER=probe, or give people a second bona fide image."
)


class Chosen(NamedTuple):
    """The arrays have an entry for each pair."""

    rows: NDArray[np.int64]
    """Of the suspect images."""
    sides: NDArray[np.int64]
    """0 for `subject`, and 1 for `subject2`."""
    probes: NDArray[np.int64]
    """Rows of the pool's photographs."""
    unchecked: int
    """How many morphs have a probe that, for all that is recorded, they were morphed from."""


class _Photograph(NamedTuple):
    row: int
    path: str
    stem: str
    key: str
    """Shared by the copies of one photograph."""
    is_probe: bool
    can_be_probe: bool


@dataclass(frozen=True, eq=False)
class ProbePool:
    """What probes are chosen from: a set's own probes or, if it has none, its bona fide images."""

    photographs: pd.DataFrame
    """The bona fide images and the probes, which `is_probe` tells apart."""

    @classmethod
    def of(cls, images: Sequence[pd.DataFrame], probes: Sequence[pd.DataFrame]) -> ProbePool:
        parts = [table[~table["is_morph"]].assign(is_probe=False) for table in images]
        parts += [table.assign(is_probe=True) for table in probes if len(table)]
        table = pd.concat(parts, ignore_index=True).fillna("")
        return cls(table[table["subject"] != ""].reset_index(drop=True))

    def with_copies_known(self, align: Align, align_first: bool) -> ProbePool:
        """So that a photograph that was saved again is no probe for itself. Often `self`."""
        parts = [own for _, own in self.photographs.groupby("dataset")]
        found = [with_copies(own, align, align_first) for own in parts]
        if all(own["photograph_key"].equals(own["digest"]) for own in found):
            return self
        return ProbePool(pd.concat(found).sort_index())

    def for_training(self) -> ProbePool:
        return replace(self, photographs=self.photographs[self.photographs["split"] != "test"])

    def choose(self, suspects: pd.DataFrame, count: int) -> Chosen:
        """Up to `count` probes of each contributor. The choice follows from content alone."""
        keys, found, unchecked = suspects["content_key"].tolist(), [], set()
        for row, side, others, is_checked in self._choices(suspects):
            start = crc32(keys[row].encode()) % max(len(others), 1)  # So that all get their turn.
            found.append((row, side, (others[start:] + others[:start])[:count]))
            unchecked.update([row] if others and not is_checked else [])
        counts = [len(probes) for _, _, probes in found]
        rows, sides = (np.repeat([one[at] for one in found], counts).astype(int) for at in (0, 1))
        probes = np.array([probe for _, _, own in found for probe in own], dtype=int)
        return Chosen(rows, sides, probes, len(unchecked))

    def pairs(self, suspects: pd.DataFrame, count: int) -> pd.DataFrame:
        """A row for each suspect image and chosen probe. An image without a probe has none."""
        return self.table_of(suspects, self.choose(suspects, count))

    def table_of(self, suspects: pd.DataFrame, chosen: Chosen) -> pd.DataFrame:
        images = suspects.iloc[chosen.rows].reset_index(drop=True)
        probes = self.photographs[list(OF_PROBE)].iloc[chosen.probes].reset_index(drop=True)
        at_gate = np.where(images["is_morph"], np.array(AT_GATE)[chosen.sides], "")
        pairs = pd.concat([images, probes.rename(columns=OF_PROBE)], axis=1)
        return pairs.assign(at_gate=at_gate, suspect_row=chosen.rows)

    @cached_property
    def can_be_probe(self) -> NDArray[np.bool_]:
        table = self.photographs
        has_own = table["dataset"].isin(table.loc[table["is_probe"], "dataset"].unique())
        return np.asarray(table["is_probe"] | ~has_own, dtype=bool)

    def _choices(self, suspects: pd.DataFrame) -> Iterator[tuple[int, int, list[int], bool]]:
        """Each row and contributor, with the possible probes, and whether all sources are known."""
        names = ["dataset", "path", "is_morph", "subject", "subject2", *SOURCES]
        table = suspects.reindex(columns=names, fill_value="").to_numpy().tolist()
        for row, (dataset, path, is_morph, first, second, *sources) in enumerate(table):
            for side, subject in enumerate((first, second) if is_morph else (first,)):
                own = self._by_subject.get((dataset, subject), [])
                if is_morph:
                    recorded = _recorded(own, sources[side])
                    barred, is_checked = recorded or _named_in(own, path), bool(recorded)
                else:
                    barred, is_checked = {one.key for one in own if one.path == path}, True
                others = {one.key: one.row for one in own if one.can_be_probe}
                yield row, side, [v for k, v in others.items() if k not in barred], is_checked

    @cached_property
    def _by_subject(self) -> dict[tuple[str, str], list[_Photograph]]:
        table = self.photographs.assign(row=range(len(self.photographs)), usable=self.can_be_probe)
        names = ["dataset", "subject", "row", "path", "photograph_key", "is_probe", "usable"]
        ordered, found = table.sort_values(["content_key", "path"])[names], defaultdict(list)
        for dataset, subject, row, path, *rest in ordered.to_numpy().tolist():
            found[dataset, subject].append(_Photograph(row, path, _stem(path), *rest))
        return found


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rsplit(".", 1)[0].lower()


def _recorded(photographs: list[_Photograph], source: str) -> set[str]:
    """Those that a manifest's cell stands for: by their path, or else by their name."""
    if not source:
        return set()
    path = "/" + source.replace("\\", "/").lower()
    names = (_stem(path), path.rpartition("/")[2])
    by_path = {one.key for one in photographs if path.endswith(f"/{one.path.lower()}")}
    return by_path or {one.key for one in photographs if one.stem in names}


def _named_in(photographs: list[_Photograph], morph: str) -> set[str]:
    """The bona fide images that a morph is named after, as in 009_08-vs-144_08.jpg."""
    name = morph.rpartition("/")[2].lower()
    return {
        one.key
        for one in photographs
        if not one.is_probe
        and one.stem in name
        and re.search(rf"(?<![^\W_]){re.escape(one.stem)}(?![^\W_])", name)
    }


def images_with_pool(dataset: Dataset) -> tuple[pd.DataFrame, ProbePool]:
    """Of one set, outside any protocol."""
    images, probes = with_shared_ids([with_digests(one) for one in (dataset, probe_set(dataset))])
    return images, ProbePool.of([images], [probes])


def probe_set(dataset: Dataset) -> Dataset:
    """Its own probes, as if they were its images. A stand-in's are drawn when first asked for."""
    if dataset.name.startswith("demo-"):
        return demo.probes_for(dataset.name.removeprefix("demo-"))
    return replace(dataset, images=dataset.probes)


def is_paired(table: pd.DataFrame) -> bool:
    return "probe_file" in table


def probes_of(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each pair's probe, as a table of images."""
    probes = pairs[["dataset", *OF_PROBE.values()]].set_axis(["dataset", *OF_PROBE], axis=1)
    return probes.assign(is_morph=False, subject2="", tool="", is_probe=True)


def unchecked_remarks(name: str, morphs: int) -> list[str]:
    text = (
        f"{name} does not record the sources of {morphs:,} morphs, so it is unchecked whether "
        "a probe is a photograph that they were morphed from"
    )
    return [text] if morphs else []

"""A data set: labelled image files under one folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from smadbench.errors import some
from smadbench.spelling import first_spellings, with_one_spelling

OPTIONAL = ("subject", "subject2", "tool", "processing", "split", "landmarks")
SOURCES = ("morphed_from", "morphed_from2")
"""The photographs of `subject` and `subject2` from which a morph was made."""
OF_PROBE = {
    name: f"probe_{name}"
    for name in ("path", "file", "digest", "content_key", "landmarks", "subject")
}
"""A table of pairs has these columns of each probe, beside those of its suspect image."""
# Columns that the harness adds. A manifest's own columns of these names are renamed.
RESERVED = (
    "is_morph",
    "dataset",
    "file",
    "digest",
    "content_key",
    "photograph_key",
    "image_id",
    "crop",
    "failure",
    "score",
    "side",
    "condition",
    *OF_PROBE.values(),
    "probe_id",
    "at_gate",
    "suspect_row",
)
ALIGNED = "aligned"
"""In place of landmarks: the image is already a face crop, and is only resized."""


@dataclass(frozen=True)
class Listing:
    """Where a set's list of images was read from, and how, so that it can be read again."""

    manifest: str = ""
    """From the set's root. Without one, the folders give the labels."""
    stamp: str = ""
    """Of the manifest, or of the folders' file names."""
    morph_label: str | None = None
    mappings: Sequence[str] = ()
    subject_prefix: str = ""
    aligned: bool = False


@dataclass(frozen=True)
class Dataset:
    name: str
    root: Path
    images: pd.DataFrame
    """One row per image: `path` (relative to the root), `is_morph`, and text columns."""
    ignored: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Files that were found in the folder and are not part of the set, by the reason."""
    layout: str = "manifest"
    redistributable: bool = False
    credit: str = ""
    recipe: str = ""
    """For a set that we generate: a fingerprint of its sources and method."""
    listing: Listing | None = None
    probes: pd.DataFrame = field(default_factory=lambda: image_table({"path": [], "is_morph": []}))
    """Photographs as taken at a gate, with the columns of `images`. They are of neither class."""

    def counts(self) -> dict[str, int]:
        return class_counts(self.images) | {"subjects": len(subjects_of(self.images))}

    def remarks(self) -> list[str]:
        """What was left out of it."""
        return [
            f"Ignored {len(paths):,} in {self.name} ({some(paths, 2)}): {reason}."
            for reason, paths in self.ignored.items()
        ]


def class_counts(images: pd.DataFrame) -> dict[str, int]:
    morphs = int(images["is_morph"].sum())
    return {"bonafide": len(images) - morphs, "morph": morphs}


def image_table(columns: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """The table of a data set, with every optional column present, sorted by path."""
    lists = {name: list(cells) for name, cells in columns.items()}
    table = pd.DataFrame(lists | with_one_spelling(columns)).astype({"path": str, "is_morph": bool})
    absent = {name: "" for name in OPTIONAL if name not in table}
    return table.assign(**absent).sort_values("path", ignore_index=True)


def images_and_probes(
    columns: Mapping[str, Sequence[Any]], is_probe: Sequence[bool]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The two tables of a data set, from the columns of all its rows."""
    images, probes = (
        image_table({name: [*compress(cells, flags)] for name, cells in columns.items()})
        for flags in ([not flag for flag in is_probe], is_probe)
    )
    return images, probes


def with_shared_ids(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """The tables, with a person who is in several of them under one id."""
    names = ("subject", "subject2")
    spelling = first_spellings(table[name].unique() for table in tables for name in names)
    if all(text == first for text, first in spelling.items()):
        return list(tables)
    return [table.assign(**{name: table[name].map(spelling) for name in names}) for table in tables]


def subjects_of(images: pd.DataFrame) -> set[str]:
    return {*images["subject"].unique(), *images["subject2"].unique()} - {""}


def has_subject_ids(images: pd.DataFrame) -> bool:
    """Whether every image names all its contributors, so that leakage can be checked."""
    unnamed = (images["subject"] == "") | (images["is_morph"] & (images["subject2"] == ""))
    return not unnamed.any()

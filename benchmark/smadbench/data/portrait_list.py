"""The portraits that `data morph` is given, and who is in each."""

import re
from pathlib import Path

import pandas as pd

from smadbench.data.dataset import Dataset, image_table
from smadbench.data.digests import with_digests
from smadbench.data.layouts import known_subject
from smadbench.data.manifest import manifest_in, read_manifest
from smadbench.data.tree import read_tree
from smadbench.errors import UserError, some
from smadbench.imaging.files import is_image_name
from smadbench.progress import say
from smadbench.spelling import first_spellings

STRANGER = "portrait-"
"""How the id starts of someone who is known by one portrait alone."""
_MARKS = (".tem", ".pts")
_CHOICES = (
    "--folders people if each folder is one person, --folders groups if they are like female/ and "
    "male/, or --folders groups/people if groups hold people"
)


def list_portraits(name: str, source: Path, folders: str | None) -> pd.DataFrame:
    """The distinct portraits of a folder or a table, each with a subject."""
    if table := manifest_in(source) if source.is_dir() else source:
        dataset = read_manifest(name, table, needs_labels=False)
    elif paths := (tree := read_tree(source)).images():
        listed = image_table({"path": paths, "is_morph": [False] * len(paths)})
        others = [
            path for path in tree.files() if not (is_image_name(path) or path.endswith(_MARKS))
        ]
        ignored = tree.skipped | ({"not images": others} if others else {})
        dataset = Dataset(name, source.absolute(), listed, ignored)
    else:
        raise UserError(f"{source} holds no images.")
    images = with_digests(dataset)
    known = images["path"].map(known_subject)
    places = sorted({path.rpartition("/")[0] or "." for path in images["path"]})
    if folders is None and not table and len(places) > 1 and (known == "").any():
        raise UserError(
            f"The portraits are in several folders ({some(places, 3)}). Add {_CHOICES}."
        )
    named = _people_by_folder(images["path"], folders, known) if folders else known
    images["subject"] = images["subject"].where(images["subject"] != "", named)
    for remark in dataset.remarks():
        say(remark)
    if len(dataset.probes):
        say(f"Left out {len(dataset.probes):,} rows that are labelled probe.")
    images = _distinct_portraits(images)
    if (strangers := images["subject"] == "").any() and (table or not strangers.all()):
        say(f"{strangers.sum():,} portraits have no subject, so each is taken for another person.")
    # Naming a stranger by the file's content lets a leak be seen if two sets are built from it.
    return images.assign(
        subject=images["subject"].mask(strangers, STRANGER + images["digest"].str[:12])
    )


def _people_by_folder(paths: pd.Series[str], folders: str, known: pd.Series[str]) -> pd.Series[str]:
    """A folder whose files are named as London's, FERET's or FRGC's keeps that set's id."""
    levels = re.split(r"[/\\]", folders.strip("/\\ ").lower())
    if not {*levels} <= {"people", "groups"} or levels.count("people") > 1:
        raise UserError(f"--folders {folders}: use {_CHOICES}.")
    if "people" not in levels:
        return known
    depth = levels.index("people")
    if loose := [path for path in paths if path.count("/") <= depth]:
        raise UserError(f"--folders {folders}: {some(loose, 3)} lie in no person's folder.")
    people = paths.str.split("/").str[depth].str.lower()
    people = people.map(first_spellings([people]))
    is_one_to_one = people.nunique() == known.nunique() == len({*zip(people, known, strict=True)})
    return known if is_one_to_one and (known != "").all() else people


def _distinct_portraits(images: pd.DataFrame) -> pd.DataFrame:
    if len(morphs := images[images["is_morph"]]):
        say(f"Left out {len(morphs):,} rows that are labelled morph.")
    images = images[~images["is_morph"]]
    named, split = images[images["subject"] != ""], images[images["split"] != ""]
    for table, key, other, problem in (
        (named, "digest", "subject", "are one file, given to different people"),
        (split[split["subject"] != ""], "subject", "split", "show one person, in different splits"),
    ):
        if len(mixed := table[table.groupby(key)[other].transform("nunique") > 1]):
            example = mixed[mixed[key] == mixed[key].iloc[0]].drop_duplicates(other)
            raise UserError(f"{some(example['path'])} {problem}. Correct that, and run again.")
    if len(copies := images[images.duplicated("digest")]):
        say(f"Left out {len(copies):,} copies of other portraits: {some(copies['path'], 2)}.")
    return images.drop_duplicates("digest")

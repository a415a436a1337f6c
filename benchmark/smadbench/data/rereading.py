"""Following a registered set as its user corrects it or moves it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from smadbench.data.dataset import ALIGNED, Dataset
from smadbench.data.folders import read_folders
from smadbench.data.layouts import CLASS_FOLDERS, folder_facts
from smadbench.data.manifest import read_manifest
from smadbench.data.tree import read_tree
from smadbench.errors import UserError
from smadbench.progress import say
from smadbench.storage import home, path_digest, stamp

_SAMPLES = 8


def with_options(dataset: Dataset, subject_prefix: str, aligned: bool) -> Dataset:
    """Applies `--subject-prefix` and `--aligned`."""
    assert dataset.listing is not None
    images, probes = (
        table.assign(landmarks=ALIGNED) if aligned else table.copy()
        for table in (dataset.images, dataset.probes)
    )
    for table, column in product((images, probes), ("subject", "subject2")):
        table[column] = [cell and subject_prefix.lower() + cell for cell in table[column].tolist()]
    listing = replace(dataset.listing, subject_prefix=subject_prefix, aligned=aligned)
    return replace(dataset, images=images, probes=probes, listing=listing)


def up_to_date(dataset: Dataset) -> Dataset:
    """The same object, unless the set's manifest or folders have changed."""
    name, root, listing = dataset.name, dataset.root, dataset.listing
    if listing is None or not root.is_dir():
        return dataset
    manifest = Path(os.path.normpath(root / listing.manifest))
    if not manifest.exists():
        say(f"{manifest} is gone, so {name} is used as that file last listed it.", "yellow")
        return dataset
    if listing.stamp == (stamp(manifest) if listing.manifest else read_tree(root).stamp):
        return dataset
    if listing.manifest:
        read = read_manifest(name, manifest, listing.morph_label)
    else:
        read = read_folders(name, root, listing.mappings)
    return _updated(dataset, with_options(read, listing.subject_prefix, listing.aligned))


def samples_of(dataset: Dataset) -> dict[str, str]:
    """The digests of a few files, by which the set is known again after a move."""
    paths = dataset.images["path"][:: len(dataset.images) // _SAMPLES + 1]
    with suppress(OSError):
        return {path: path_digest(dataset.root / path) for path in paths}
    return {}


def found_again(dataset: Dataset, samples: Mapping[str, str]) -> Dataset:
    """A set whose folder is gone may have moved with the current folder, or with the home."""
    if dataset.root.is_dir():
        return dataset
    parts = dataset.root.parts
    for start, base in product(range(1, len(parts) + 1), (Path.cwd(), home())):
        root = base.joinpath(*parts[start:])
        if samples:
            is_same = any(d and path_digest(root / path) == d for path, d in samples.items())
        else:
            is_same = all((root / path).is_file() for path in dataset.images["path"])
        if is_same:
            say(f"The data set {dataset.name} has moved to {root}.")
            return replace(dataset, root=root)
    return dataset


def with_listing(dataset: Dataset, added_at: float) -> Dataset:
    """Format 1 kept neither the source of a set nor its options, so they are worked out.

    A reading is taken if it gives the stored table. Or else it is the only one of the same images,
    and its manifest has been edited since, or nothing that is stored can have come from `--map`.
    """
    if not dataset.root.is_dir():
        return dataset
    readings = list(_readings(dataset))
    exact = [read for read in readings if _same_table(read, dataset)]
    if exact or (len(readings) == 1 and _is_newer(readings[0], dataset, added_at)):
        return _updated(dataset, (exact or readings)[0])
    advice = f"run: smadbench data add {dataset.name} PATH"
    say(f"{dataset.name} is used as it was added. For corrections to reach it, {advice}", "yellow")
    return dataset


def _readings(dataset: Dataset) -> Iterator[Dataset]:
    """Each way to read the same files from the set's folder, with its likely options."""
    name, root, stored = dataset.name, dataset.root, dataset.images
    files = [file for file in root.iterdir() if file.suffix.lower() in (".csv", ".tsv", ".txt")]
    for file in sorted(files) if dataset.layout == "manifest" else [None]:
        with suppress(UserError):
            tried = [
                read_manifest(name, file, d) if file else read_folders(name, root) for d in "01"
            ]
            if tried[0].images["path"].tolist() != stored["path"].tolist():
                continue
            read = max(tried, key=lambda one: (one.images["is_morph"] == stored["is_morph"]).sum())
            if file and tried[0].images.equals(tried[1].images):  # Its labels are words.
                read = read_manifest(name, file)
            ids = zip(stored["subject"], read.images["subject"], strict=True)
            prefix = next((a.removesuffix(b) for a, b in ids if b and a.endswith(b)), "")
            yield with_options(read, prefix, bool((stored["landmarks"] == ALIGNED).all()))


def _is_newer(read: Dataset, stored: Dataset, added_at: float) -> bool:
    if manifest := read.listing and read.listing.manifest:
        return (read.root / manifest).stat().st_mtime > added_at
    # Class folders were read from the innermost outwards, and no folder below them named a tool.
    old, new = stored.images, read.images
    changed = (old["is_morph"] != new["is_morph"]) | (old["tool"] != new["tool"]) & (
        old["tool"] != ""
    )
    return old["processing"].equals(new["processing"]) and all(
        any(
            folder_facts(CLASS_FOLDERS, folder) == {"label": "morph", "tool": tool}
            for folder in path.lower().split("/")[:-1]
        )
        for path, tool in zip(old["path"][changed], old["tool"][changed], strict=True)
    )


def _same_table(one: Dataset, other: Dataset) -> bool:
    return one.images.to_dict("list") == other.images.to_dict("list")


def _updated(dataset: Dataset, read: Dataset) -> Dataset:
    if not _same_table(read, dataset):
        say(f"The data set {dataset.name} has changed, and was read again.")
        for remark in read.remarks():
            say(remark, "yellow")
    kept = {key: getattr(dataset, key) for key in ("redistributable", "credit", "recipe")}
    return replace(read, **kept)

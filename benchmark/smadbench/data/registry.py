"""The data sets that this machine knows by name. Their images stay where they are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from smadbench.data.dataset import Dataset, Listing, image_table
from smadbench.data.folders import read_folders
from smadbench.data.manifest import manifest_in, read_manifest
from smadbench.data.rereading import found_again, samples_of, up_to_date, with_listing, with_options
from smadbench.errors import UserError, nearest
from smadbench.storage import home, read_record, write_record


def read_dataset(
    name: str, path: Path, morph_label: str | None = None, mappings: Sequence[str] = ()
) -> Dataset:
    """A manifest, a folder that holds a `manifest.csv`, a known layout, or class folders."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    if path.is_dir():
        if mappings or not (manifest := manifest_in(path)):
            return read_folders(name, path, mappings)
        path = manifest
    if mappings:
        raise UserError(f"--map is for folders, and {path} is a manifest.")
    return read_manifest(name, path, morph_label)


def add_dataset(
    name: str,
    path: Path | str,
    *,
    morph_label: str | None = None,
    mappings: Sequence[str] = (),
    subject_prefix: str = "",
    aligned: bool = False,
    redistributable: bool = False,
) -> Dataset:
    """Registers the data set at `path`, replacing any earlier one of that name."""
    dataset = read_dataset(checked_name(name), Path(path).expanduser(), morph_label, mappings)
    dataset = with_options(dataset, subject_prefix, aligned)
    return register(replace(dataset, redistributable=redistributable))


def register(dataset: Dataset) -> Dataset:
    plain = {
        "root": str(dataset.root),
        "images": dataset.images.to_dict("list"),
        "probes": dataset.probes.to_dict("list"),
        "ignored": {},
        "listing": dataset.listing and vars(dataset.listing),
        "samples": samples_of(dataset),
    }
    write_record(_file(dataset.name), vars(dataset) | plain)
    return dataset


def registered_names() -> list[str]:
    return sorted(file.stem for file in home("datasets").glob("[!.]*.json"))


def list_datasets() -> list[Dataset]:
    """Every registered data set."""
    return [open_dataset(name) for name in registered_names()]


def open_dataset(name: str) -> Dataset:
    """The set as it is now: any correction to its manifest or its folders has taken effect."""
    record = read_record(file := _existing(name))
    samples, listing = record.pop("samples", {}), record.get("listing")
    record |= {"root": Path(record["root"]), "images": image_table(record["images"])}
    if "probes" in record:
        record["probes"] = image_table(record["probes"])
    elif listing:
        listing["stamp"] = ""  # It was read without its probes, so it is read again.
    record["listing"] = listing and Listing(**listing)
    stored = Dataset(**record)
    dataset = found_again(stored, samples)
    dataset = up_to_date(dataset) if listing else with_listing(dataset, file.stat().st_mtime)
    return stored if dataset is stored else register(dataset)


def remove_dataset(name: str) -> None:
    """Forgets a data set. No image or result is deleted."""
    _existing(name).unlink()


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name.lower().startswith("demo-"):
        raise UserError(
            f"'{name}' cannot name a data set. Use up to 64 letters, digits, '_', '-' and '.', "
            "not starting with 'demo-'."
        )
    return name.lower()


def _existing(name: str) -> Path:
    if name.lower() not in (names := registered_names()):
        raise UserError(f"No data set is named '{name}'. {nearest(name, names)}".strip())
    return _file(name.lower())


def _file(name: str) -> Path:
    return home("datasets") / f"{name}.json"

"""Manifests: tables that list a data set's images."""

import os
import re
from itertools import compress
from pathlib import Path

import numpy as np

from smadbench.data.dataset import ALIGNED, RESERVED, Dataset, Listing, images_and_probes
from smadbench.errors import UserError, nearest, some
from smadbench.imaging.warp import Points
from smadbench.spelling import canonical_name
from smadbench.storage import stamp
from smadbench.tables import Table, parse_table, read_text

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval"), "test"),
}


def manifest_in(folder: Path) -> Path | None:
    names = {f"manifest.{ending}" for ending in ("csv", "tsv", "txt", "xlsx")}
    found = sorted(file for file in folder.iterdir() if file.name.lower() in names)
    if len(found) > 1:
        raise UserError(
            f"{folder} holds {some(f.name for f in found)}. Name one, or keep only one."
        )
    return found[0] if found else None


def read_manifest(
    name: str, path: Path, morph_label: str | None = None, needs_labels: bool = True
) -> Dataset:
    """Where labels are not needed, an image without one is bona fide."""
    as_of = stamp(path)
    table = parse_table(path, read_text(path), ("path", "label") if needs_labels else ("path",))
    if not needs_labels:
        labels = table.columns.get("label", [""] * len(table.lines))
        table.columns["label"] = [label or "bonafide" for label in labels]
    is_probe = table.probe_flags()
    _check_probes(table, is_probe)
    root, paths = _paths(table)
    columns: dict[str, list[str]] = {
        f"manifest_{key}" if key in RESERVED else key: cells
        for key, cells in table.columns.items()
        if key != "label"
    }
    for key in columns.keys() & {"subject", "subject2"}:
        columns[key] = [cell.lower() for cell in columns[key]]
    if "split" in columns:
        columns["split"] = [_split(table, row) for row in range(len(paths))]
    for row, text in enumerate(columns.get("landmarks", [])):
        if text and text != ALIGNED and parse_landmarks(text) is None:
            raise table.error(row, "landmarks must be five distinct x y pairs: ten numbers.")
    flags = iter(table.without_probes().morph_flags(morph_label))
    is_morph = [not probe and next(flags) for probe in is_probe]
    images, probes = images_and_probes({**columns, "path": paths, "is_morph": is_morph}, is_probe)
    listing = Listing(os.path.relpath(path, root), as_of, morph_label)
    return Dataset(name, root, images, listing=listing, probes=probes)


def parse_landmarks(text: str) -> Points | None:
    """The five points in a `landmarks` cell, or None if it does not hold five."""
    try:
        points = np.array(re.split(r"[\s,;]+", text), dtype=float).reshape(5, 2)
    except ValueError:
        return None
    return points if np.isfinite(points).all() and np.ptp(points, axis=0).all() else None


def _check_probes(table: Table, is_probe: list[bool]) -> None:
    if all(is_probe):
        raise UserError(f"{table.path} lists only probes. Put them in their data set's manifest.")
    subjects = table.columns.get("subject")
    for row in compress(range(len(is_probe)), is_probe):
        if not (subjects and canonical_name(subjects[row])):
            raise table.error(row, "a probe needs a `subject`, to say whom it shows.")


def _split(table: Table, row: int) -> str:
    text = table.columns["split"][row]
    if not canonical_name(text):
        return ""
    if text.lower() not in _SPLITS:
        hint = nearest(text, ("train", "validation", "test"))
        raise table.error(row, f"'{text}' is not a split. {hint}")
    return _SPLITS[text.lower()]


def _paths(table: Table) -> tuple[Path, list[str]]:
    """The folder that holds every image, and each image's path inside it."""
    # Plain strings, because pathlib is several times slower over a million rows.
    folder = str(table.path.absolute().parent)
    rows: dict[str, int] = {}
    for row, cell in enumerate(table.columns["path"]):
        file = os.path.normpath(os.path.join(folder, cell.replace("\\", "/")))  # noqa: PTH118
        if rows.setdefault(file, row) != row:
            raise table.error(row, f"'{cell}' is already on line {table.lines[rows[file]]}.")
    if missing := [row for file, row in rows.items() if not os.path.isfile(file)]:  # noqa: PTH113
        others = f", like {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise table.error(
            missing[0],
            f"'{table.columns['path'][missing[0]]}' is not a file{others}. "
            "Paths are relative to the manifest.",
        )
    root = os.path.normpath(folder)
    if not all(file.startswith(root + os.sep) for file in rows):
        root = os.path.commonpath([file.rpartition(os.sep)[0] or os.sep for file in rows])
    return Path(root), [file[len(root) :].lstrip(os.sep).replace(os.sep, "/") for file in rows]

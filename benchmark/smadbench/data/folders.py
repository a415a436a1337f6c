"""Data sets whose folders give the labels."""

import os
from collections.abc import Iterator
from pathlib import Path

from smadbench.data.dataset import Dataset, image_table
from smadbench.data.manifest import SPLITS
from smadbench.errors import UserError, some
from smadbench.imaging.files import SUFFIXES
from smadbench.tables import is_morph_word

_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def read_class_folders(name: str, root: Path) -> Dataset:
    """Images under `bonafide/` and `morph/`, at any depth, perhaps inside `train/` and so on."""
    rows, ignored = [], []
    for folders, files in walk(root):
        labels = [flag for folder in folders if (flag := is_morph_word(folder)) is not None]
        splits = [SPLITS[folder.lower()] for folder in folders if folder.lower() in SPLITS]
        for file in files:
            path = "/".join((*folders, file))
            if labels and file.lower().endswith(SUFFIXES):
                rows.append((path, labels[-1], splits[-1] if splits else ""))
            else:
                ignored.append(path)
    if not rows:
        found = sorted({path.split("/")[0] for path in ignored})
        raise UserError(
            f"{root} has no images in folders named bonafide or morph"
            f"{f' (it holds {some(found)})' if found else ''}. "
            "Rename the folders, or add a manifest.csv with the columns path and label."
        )
    columns = dict(zip(("path", "is_morph", "split"), zip(*rows, strict=True), strict=True))
    return Dataset(name, root.absolute(), image_table(columns), ignored)


def walk(root: Path) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each folder's path parts and file names, without hidden files or archive litter."""
    visited = set()
    for folder, children, files in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        children[:] = [] if real in visited else sorted(filter(_wanted, children))
        if real not in visited:
            visited.add(real)
            yield Path(folder).relative_to(root).parts, sorted(filter(_wanted, files))


def _wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER

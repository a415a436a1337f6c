"""Builds a labelled data set from portraits: each one as bona fide, and pairs of them morphed."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from smadbench.data.building.pairing import Casting, Subject
from smadbench.data.dataset import SOURCES, Dataset
from smadbench.data.manifest import read_manifest
from smadbench.errors import UserError
from smadbench.imaging.files import jpeg_bytes
from smadbench.imaging.landmarks import Portrait
from smadbench.imaging.morph import Morpher
from smadbench.progress import in_threads
from smadbench.spelling import first_spellings
from smadbench.storage import fingerprint, home, whole_file
from smadbench.tables import parse_table, read_text, write_table

METHOD = 2
"""Raise this with any change that alters the images, so that stored sets are not reused."""

_COLUMNS = ("path", "label", "subject", "subject2", "tool", "split", "landmarks")


def build_morph_set(
    name: str,
    recipe: object,
    prepare: Callable[[], tuple[Casting, Morpher]],
    quality: int = 95,
    keep_landmarks: bool = False,
    columns: Mapping[Any, Mapping[Any, str]] | None = None,
) -> Dataset:
    """Builds the set, or opens the one built before from the same `recipe`.

    The recipe covers the portraits and all that `prepare` decides by. With `keep_landmarks`, the
    set is aligned by each portrait's first five landmarks instead of by MTCNN. `columns` gives
    further columns of the manifest, each by the portraits' names.
    """
    key = fingerprint(METHOD, recipe, quality)
    folder = home("generated") / f"{name}-{key}"
    with FileLock(f"{folder}.lock"):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            _write(name, folder, *prepare(), quality, keep_landmarks)
        _complete(folder / "manifest.csv", columns or {})
    return replace(read_manifest(name, folder / "manifest.csv"), recipe=key)


def _is_whole(folder: Path) -> bool:
    try:
        rows = len(_manifest(folder / "manifest.csv")["path"])
    except UserError:
        return False
    return rows == len(list(folder.glob("*/*.jpg")))


def _manifest(file: Path) -> dict[str, list[str]]:
    return parse_table(file, read_text(file), ("path", "label")).columns


def _complete(file: Path, columns: Mapping[str, Mapping[str, str]]) -> None:
    """Adds each morph's sources, and the values of `columns` in which its contributors agree."""
    before = _manifest(file)
    after = {name: cells for name, cells in before.items() if name in _COLUMNS}
    sources = [Path(path).stem.split("+") for path in before["path"]]
    for name, values in columns.items():
        one = first_spellings([values.values()], str.casefold)
        agreed = ({one[values[portrait]] for portrait in portraits} for portraits in sources)
        if any(cells := [found.pop() if len(found) == 1 else "" for found in agreed]):
            after[name] = cells
    for at, name in enumerate(SOURCES):
        after[name] = [f"bonafide/{pair[at]}.jpg" if pair[1:] else "" for pair in sources]
    if after != before:
        with whole_file(file) as partial:
            write_table(partial, after)


def _write(
    name: str, folder: Path, casting: Casting, morpher: Morpher, quality: int, keep_landmarks: bool
) -> None:
    @lru_cache(maxsize=128)
    def portrait(person: Subject) -> Portrait:
        return morpher.prepared(person.load())

    def draw(job: tuple[Subject, Subject | None]) -> list[tuple[str, ...]]:
        first, second = job
        if second is None:
            label, other, stem = "bonafide", "", first.name
            made = {"": morpher.bonafide(portrait(first))}
        else:
            label, other, stem = "morph", second.subject, f"{first.name}+{second.name}"
            made = morpher.morphs(portrait(first), portrait(second))
        rows: list[tuple[str, ...]] = []
        for tool, result in made.items():
            path = f"{tool or label}/{stem}.jpg"
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(jpeg_bytes(result.image, quality))
            five = " ".join(f"{v:.2f}" for v in result.points[:5].ravel()) if keep_landmarks else ""
            part = casting.parts.get(first.subject, "")
            rows.append((path, label, first.subject, other, tool, part, five))
        return rows

    partners = defaultdict(list)
    for first, second in casting.pairs:
        partners[first].append(second)
    jobs = [(first, other) for first in casting.subjects for other in [None, *partners[first]]]
    rows = [row for made in in_threads(f"Building {name}", draw, jobs) for row in made]
    columns = zip(_COLUMNS, zip(*rows, strict=True), strict=True)
    with whole_file(folder / "manifest.csv") as partial:
        write_table(partial, {column: cells for column, cells in columns if any(cells)})

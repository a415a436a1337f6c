"""The files that `predict` and `calibrate` are given, each with its probe."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from smadbench.data.alignment import Source
from smadbench.data.tree import read_tree
from smadbench.errors import UserError, some
from smadbench.progress import say

Paths = Sequence[Path | str] | Path | str


def named_files(paths: Paths) -> list[tuple[str, str]]:
    """Each file, with its path inside the folder that was given, or else its name."""
    files = []
    for given in [paths] if isinstance(paths, str | Path) else paths:
        if (path := _existing(given)).is_dir():
            files += [(str(path / inner), inner) for inner in _files_in(path)]
        else:
            files.append((str(path), path.name))
    return files


def with_probes(files: Sequence[tuple[str, str]], probe: Path | str | None) -> list[Source]:
    """`probe` is one photograph for all, or a folder in which each has the name of its own."""
    if probe is None or not (place := _existing(probe)).is_dir():
        for_all = Source("", str(place)) if probe else None
        return [Source("", file, probe=for_all) for file, _ in files]
    by_name: dict[str, Source] = {}
    for inner in read_tree(place).images():
        source = Source("", str(place / inner))
        if (first := by_name.setdefault(_bare(inner), source)) is not source:
            raise UserError(f"{first.file} and {source.file} are probes of one name. Keep one.")
    if not any(_bare(name) in by_name for _, name in files):
        raise UserError(
            f"No probe in {probe} is named as a photograph is, such as {files[0][1]}. "
            "Give each the name of its photograph, with any ending."
        )
    return [Source("", file, probe=by_name.get(_bare(name))) for file, name in files]


def _bare(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix).lower()


def _existing(given: Path | str) -> Path:
    if not (path := Path(given).expanduser()).exists():
        raise UserError(f"{path}: no such file or folder.")
    return path


def _files_in(folder: Path) -> list[str]:
    if not (inside := (tree := read_tree(folder)).files()):
        raise UserError(f"{folder} holds no files.")
    for reason, skipped in tree.skipped.items():
        say(f"Passed over in {folder}, as {reason}: {some(skipped, 3)}.", "yellow")
    return inside

"""What the home folder holds, and freeing the part of it that can be rebuilt."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from smadbench.errors import UserError
from smadbench.storage import alone, home, read_record, shared


@dataclass(frozen=True)
class Usage:
    what: str
    bytes: int
    rebuildable: bool


def home_in_use() -> AbstractContextManager[None]:
    """While any command holds this, nothing is freed."""
    return shared(home("locks") / "home")


def disk_usage() -> list[Usage]:
    """The bytes under SMADBENCH_HOME, by purpose."""
    return [Usage(what, sum(map(_size, paths)), spare) for what, paths, spare in _parts()]


def free_disk() -> int:
    """Deletes caches and unfinished jobs' checkpoints, never a result. Returns the bytes freed."""
    try:
        with alone(home("locks") / "home"):
            paths = [path for _, paths, spare in _parts() if spare for path in paths]
            freed = sum(map(_size, paths))
            for path in paths:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            return freed
    except Timeout:
        raise UserError(f"A run is using {home()}. Try again when it has finished.") from None


def _parts() -> Iterator[tuple[str, list[Path], bool]]:
    caches = list(home("cache").iterdir())
    yield "Aligned crops", [path for path in caches if path.name == "crops"], True
    yield "Other caches", [path for path in caches if path.name != "crops"], True
    unfinished = [
        state.parent / "model"
        for state in home("jobs").glob("*/state.json")
        if read_record(state)["status"] != "finished" and (state.parent / "model").exists()
    ]
    yield "Checkpoints of pruned and unfinished jobs", unfinished, True
    yield "Finished models and results", [*{*home("jobs").glob("*/*")} - {*unfinished}], False
    yield (
        "Data sets and downloads",
        [home(n) for n in ("datasets", "generated", "downloads")],
        False,
    )


def _size(path: Path) -> int:
    files = [path] if path.is_file() else path.rglob("*")
    return sum(file.lstat().st_size for file in files if file.is_file())

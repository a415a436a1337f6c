"""A detector's code: imported, identified, and watched while it runs."""

import ast
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache, cached_property, lru_cache, partial
from itertools import product
from pathlib import Path
from time import time_ns
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from smadbench.api import Detector, Scorer
from smadbench.engine.discovery import DETECTORS, package_of
from smadbench.engine.files_read import FilesRead, Watcher, portable
from smadbench.engine.imports import FolderModules, is_library
from smadbench.engine.sources import is_ours, source_digests
from smadbench.engine.task import Inputs
from smadbench.errors import UserError
from smadbench.storage import fingerprint, home, path_digest

Values = Mapping[str, JsonValue]


class DetectorCode:
    """A built-in or installed name, or FILE.py:CLASS. A file is imported afresh for each."""

    def __init__(self, source: str, started: int | None = None) -> None:
        self.source, self._watcher = source, Watcher(started or time_ns())
        self._inputs: dict[str, Inputs] = {}
        file, _, member = source.rpartition(":")
        self._file = Path(file).resolve() if file.endswith(".py") else None
        if self._file and not self._file.is_file():
            raise UserError(f"{file}: no such file.")
        self._modules = FolderModules(self._file.parent) if self._file else None
        self.is_built_in = source.lower() in DETECTORS.built_in_names()
        if not (self._file or self.is_built_in):
            self._watcher.package = package_of(source)
        with self.running():
            if self._file and self._modules:
                self.kind = DETECTORS.in_file(self._file, member, self._modules.run_file)
                self._sources = source_digests(self.kind, self._modules.read)
            else:
                self.kind = DETECTORS.named(source)
                self._sources = _installed_sources(self.kind)
        self.fingerprint = fingerprint(self.kind.__qualname__, sorted(self._sources.values()))
        own = sorted(digest for file, digest in self._sources.items() if not is_ours(file))
        self.own_fingerprint = fingerprint(self.kind.__qualname__, own)
        """Without the modules of ours that it imports, so that it outlasts an upgrade."""

    def __reduce__(self) -> tuple[object, ...]:
        return _on_this_worker, (self.source, self._watcher.started), {"files": self.files}

    @property
    def use(self) -> str:
        """The source as it is logged, without folders."""
        return Path(self.source).name

    @property
    def folder(self) -> Path:
        return self._file.parent if self._file else Path.cwd()

    @cached_property
    def location(self) -> str:
        """The same code in two folders may read different files."""
        return portable(self._file, Path.cwd()) if self._file else ""

    @cached_property
    def files(self) -> FilesRead:
        return FilesRead(fingerprint(self.fingerprint, self.location))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Every call of the detector's code must be inside this."""
        with (
            self._modules.in_place() if self._modules else nullcontext(),
            nullcontext() if self.is_built_in else self._watcher.watching(),
        ):
            yield

    def build(self, settings: Values) -> Detector:
        with self.running():
            return self.kind.model_validate(settings)

    def scorer(self, settings: Values, directory: Path, device: str) -> Scorer:
        with self.running():
            score = self.build(settings).load(directory, device)

        def in_place(given: Any) -> Any:
            with self.running():
                return score(given)

        return in_place

    def params(self, settings: Values, text: Callable[[Path], str] | None = None) -> dict[str, Any]:
        """Every setting, with a file's name and content, or else `text`, in place of its path."""
        with self.running():
            detector = self.build(settings)
            plain, typed = detector.model_dump(mode="json"), detector.model_dump()
        return plain | {
            field: to_jsonable_python(replace_paths(value, text or name_and_content))
            for field, value in typed.items()
            if paths_in(value)
        }

    def paths(self, settings: Values) -> list[Path]:
        with self.running():
            return list(dict.fromkeys(paths_in(self.build(settings).model_dump())))

    def without_each_path(self, settings: Values) -> Iterator[tuple[Path, Values]]:
        """Each file or folder in the settings, and the settings with nothing at that path."""
        for gone in self.paths(settings):
            yield gone, self.params(settings, partial(_unless_it_is, gone))

    def inputs(self, settings: Values) -> Inputs:
        """What identifies the detector with these settings."""
        if (key := fingerprint(settings)) not in self._inputs:
            with self.running():
                weights = self.build(settings).starting_weights()
            values = {**settings, **self.params(settings)}  # A field may hide from the latter.
            files: dict[str, list[str]] = {}
            for file, digest in sorted(self._sources.items()):
                files.setdefault(f"`{file.name}`", []).append(digest)
            self._inputs[key] = {
                "the class": self.kind.__qualname__,
                **files,
                **{f"the setting `{name}`": value for name, value in values.items()},
                "the starting weights": weights,
            }
        return self._inputs[key]

    def save_files_read(self, settings: Values, status: str) -> None:
        """Called before a job saves anything that may be reused."""
        if self.is_built_in:
            return
        self._note_named_files(settings)
        covered = [*self._sources, *(path.absolute() for path in self.paths(settings))]
        self.files.save(self._watcher, covered, status)

    def files_opened(self, settings: Values) -> list[Path]:
        """So far, by a detector whose job is not being saved."""
        self._note_named_files(settings)
        return [Path(path) for path, existed in self._watcher.read.items() if existed]

    def _note_named_files(self, settings: Values) -> None:
        """Native readers go unseen, so a file that the code or a setting names is taken as read."""
        with self.running():
            values = self.build(settings).model_dump()
        texts = {*self._named, *(value for value in values.values() if isinstance(value, str))}
        for folder, text in product({Path.cwd(), self.folder}, texts):
            if os.path.isfile(folder / text):  # noqa: PTH113  It takes any text as a name.
                self._watcher.note(str(folder / text))

    @cached_property
    def _named(self) -> set[str]:
        """The strings in the detector's own code that look like the names of files."""
        read = self._modules.read if self._modules else Path.read_bytes
        files = [file for file in self._sources if not is_library(str(file))]
        nodes = (node for file in files for node in ast.walk(ast.parse(read(file))))
        texts = (node.value for node in nodes if isinstance(node, ast.Constant))
        return {text for text in texts if isinstance(text, str) and "." in text}


def replace_paths(value: Any, change: Callable[[Path], object]) -> Any:
    """A setting's value, with each path in it changed, however deep that lies."""
    if isinstance(value, Mapping):
        return {key: replace_paths(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [replace_paths(item, change) for item in items]
    return change(value) if isinstance(value, Path) else value


def paths_in(value: Any) -> list[Path]:
    paths: list[Path] = []
    replace_paths(value, paths.append)
    return paths


def absent(name: str) -> Path:
    """A path with that name, at which there is nothing."""
    return home("cache") / "absent" / name


def _unless_it_is(gone: Path, path: Path) -> str:
    return str(absent(path.name) if path == gone else path)


def name_and_content(path: Path) -> str:
    return f"{path.name} ({path_digest(path)[:16]})"


@cache
def _installed_sources(kind: type[Detector]) -> dict[Path, str]:
    return source_digests(kind, Path.read_bytes)


@lru_cache(maxsize=32)
def _on_this_worker(source: str, started: int) -> DetectorCode:
    """Imported once for each command."""
    return DetectorCode(source, started)

"""Finding a detector by name: built in, installed as an entry point, or as FILE.py:CLASS."""

import importlib
import pkgutil
import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from smadbench import detectors
from smadbench.api import Detector
from smadbench.errors import UserError, nearest
from smadbench.storage import file_digest, fingerprint

ENTRY_POINTS = "smadbench.detectors"


def detector_names() -> list[str]:
    return sorted(
        {*_built_in(), *(point.name.lower() for point in entry_points(group=ENTRY_POINTS))}
    )


def find_detector(name: str) -> type[Detector]:
    if ".py:" in name:
        file, _, member = name.rpartition(":")
        if not Path(file).is_file():
            raise UserError(f"{file}: no such file.")
        classes = _defined_in(_import_file(Path(file).resolve(), file_digest(file)))
        if member not in classes:
            raise UserError(
                f"{file} defines no subclass of smadbench.api.Detector named '{member}'. "
                f"{nearest(member, classes)}".strip()
            )
        return classes[member]
    name = name.lower()
    installed = [point for point in entry_points(group=ENTRY_POINTS) if point.name.lower() == name]
    if len(installed) + (name in _built_in()) > 1:
        others = ", ".join(point.value for point in installed)
        raise UserError(f"More than one detector is named '{name}'. Uninstall or rename {others}.")
    if installed:
        kind = installed[0].load()
        if not (isinstance(kind, type) and issubclass(kind, Detector)):
            raise UserError(f"{installed[0].value} is not a subclass of smadbench.api.Detector.")
        return kind
    if name not in _built_in():
        hint = nearest(name, detector_names())
        if (own := Path(f"{name.removesuffix('.py')}.py")).is_file():
            hint = f"For your own file, name its class too: {own}:CLASS"
        raise UserError(f"unknown detector '{name}'. {hint}")
    (kind,) = _defined_in(importlib.import_module(f"{detectors.__name__}.{name}")).values()
    return kind


def only_detector_in(file: Path) -> str:
    """The FILE.py:CLASS of a file that defines one detector."""
    classes = _defined_in(_import_file(file.resolve(), file_digest(file)))
    if len(classes) != 1:
        raise UserError(f"{file} defines {len(classes)} detectors. Name one as {file}:CLASS.")
    return f"{file}:{next(iter(classes))}"


def _built_in() -> list[str]:
    return [m.name for m in pkgutil.iter_modules(detectors.__path__) if m.name[0] != "_"]


def _defined_in(module: ModuleType) -> dict[str, type[Detector]]:
    return {
        name: member
        for name, member in vars(module).items()
        if isinstance(member, type)
        and issubclass(member, Detector)
        and member.__module__ == module.__name__
    }


@cache
def _import_file(file: Path, digest: str) -> ModuleType:
    name = f"_smadbench_file_{fingerprint(str(file), digest)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    sys.path.append(str(file.parent))  # So that it can import the files beside it.
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        raise UserError(f"{file} could not be imported: {type(error).__name__}: {error}") from error
    return module

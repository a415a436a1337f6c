"""Finding a detector by name: built in, installed as an entry point, or as FILE.py:CLASS."""

from importlib.util import find_spec
from pathlib import Path

from smadbench.api import Detector
from smadbench.plugins import Plugins

DETECTORS = Plugins[Detector](Detector, "smadbench.detectors")  # type: ignore[type-abstract]


def package_of(name: str) -> Path | None:
    """The folder of an installed detector's package, or the file of its lone module."""
    for point in DETECTORS.installed_as(name):
        if spec := find_spec(point.module.split(".")[0]):
            return Path([*(spec.submodule_search_locations or ()), str(spec.origin)][0])
    return None

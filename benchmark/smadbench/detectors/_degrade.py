"""The `degrade` setting, for detectors that degrade their training images on purpose."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from smadbench.api import Detector
from smadbench.errors import nearest
from smadbench.protocol.model import as_list

IMITATES: Mapping[str, tuple[str, ...]] = {
    "tone": (),
    "blur": (),
    "resample": ("low_resolution",),
    "sharpen": ("sharpened_morphs",),
    "print_scan": ("simulated_print_scan_300", "simulated_print_scan_600"),
    "noise": (),
    "jpeg": ("jpeg_15kb",),
}
"""Each kind of degradation, and the test conditions that are of that kind."""


def _kinds(value: object) -> tuple[str, ...]:
    """From true, false or a list, and always in one order, so that equal settings share a job."""
    with suppress(ValidationError):
        return tuple(IMITATES) * TypeAdapter(bool).validate_python(value)
    named = [
        str(kind).strip().lower().replace("-", "_").replace(" ", "_") for kind in as_list(value)
    ]
    for kind in named:
        if kind not in IMITATES:
            raise ValueError(f"'{kind}' is no kind of degradation. {nearest(kind, IMITATES)}")
    return tuple(kind for kind in IMITATES if kind in named)


Kinds = Annotated[tuple[str, ...], BeforeValidator(_kinds)]


class Degrading(Detector):
    degrade: Kinds = ()

    def seen_conditions(self) -> tuple[str, ...]:
        return tuple(condition for kind in self.degrade for condition in IMITATES[kind])

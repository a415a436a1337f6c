"""A detector as it is written beside its model: by name and settings, with no folder or code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smadbench.api import Detector
from smadbench.detectors._discovery import find_detector
from smadbench.errors import UserError


def described(detector: Detector, source: str) -> dict[str, Any]:
    names = {field: value.name for field, value in detector if isinstance(value, Path)}
    return {"use": Path(source).name, "params": detector.model_dump(mode="json") | names}


def rebuilt(record: Mapping[str, Any], source: str | None) -> Detector:
    """What `described` wrote down. A detector from a user's file needs its `source`."""
    if ".py:" in record["use"] and not source:
        raise UserError(
            f"This run used {record['use']}. A run's code is never imported unasked: "
            "name the file with --detector FILE.py:CLASS."
        )
    return find_detector(source or record["use"]).model_validate(record["params"])

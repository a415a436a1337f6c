"""The home folder, and how things are named and written inside it."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from smadbench.errors import UserError

FORMAT = 1


def home(*parts: str) -> Path:
    """A folder under SMADBENCH_HOME, created if need be."""
    root = Path(os.environ.get("SMADBENCH_HOME") or user_data_path("smadbench", appauthor=False))
    folder = root.expanduser().absolute().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fingerprint(*parts: object) -> str:
    """A short name for JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path | str) -> str:
    """The SHA-256 of a file."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a path to write to. Its content appears at `path` whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Stores a JSON object under the current format version."""
    with whole_file(path) as partial:
        partial.write_text(json.dumps({"format": FORMAT, **record}), encoding="utf-8")


def read_record(path: Path) -> dict[str, Any]:
    """Reads what `write_record` stored, refusing a newer format."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record.pop("format")
    except (ValueError, KeyError) as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and run again.") from None
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this smadbench reads up to {FORMAT}. "
            "Upgrade smadbench."
        )
    return record

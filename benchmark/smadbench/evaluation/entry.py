"""A result as it travels: per-image scores and the facts about them, with no image or path.

Its file is gzipped text of two JSON lines: the format and a checksum, then the entry.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Sized
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from smadbench.errors import UserError
from smadbench.evaluation.scores import Scores
from smadbench.storage import FORMAT, refuse_newer, whole_file

FILE = "result.jsonl.gz"
MAX_BYTES = 1 << 28
SEEN_NOTE = "° marks a kind of condition that the detector's training imitated."

Name = Annotated[str, Field(min_length=1, max_length=200)]
Amount = Annotated[float, Field(ge=0, lt=1e18)]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")


class About(_Model):
    """What a submission says of itself."""

    authors: str = ""
    licence: str = ""
    citation: str = ""
    training_data: tuple[str, ...] = ()
    """Besides any that the protocol gave it."""


class Facts(_Model):
    name: Name
    protocol: Name
    shipped: bool = False
    demo: bool = False
    test: Name
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{20}$")]
    origin: Literal["run", "scores"]
    variant: str
    """Entries that differ only in their seed share this."""
    seed: int = 0
    trained_on: str = ""
    step: Annotated[str, Field(pattern=r"^(only|\d+(\.\d+)?(e[+-]\d\d)?%|)$")] = ""
    alignment: str = ""
    settings: dict[str, JsonValue] = {}
    threshold: float | None = None
    """Fixed at the validation images' D-EER."""
    seen_conditions: tuple[str, ...] = ()
    """The test conditions whose like it applied to its training images."""
    trials: Amount | None = None
    fit_seconds: Amount | None = None
    model_bytes: Amount | None = None
    images_per_second: Amount | None = None
    hardware: str = ""
    leakage: str = ""
    overlap: str = ""
    """How its declared training data meets the test set. If it does, the entry is not ranked."""
    audit: tuple[str, ...] = ()
    command: str = ""
    about: About = About()


class Entry(_Model):
    facts: Facts
    is_morph: list[bool]
    subject: list[int]
    """Numbered from 1 in place of their ids. 0 is unknown."""
    subject2: list[int]
    tool: list[str]
    scores: Annotated[dict[str, list[float]], Field(max_length=32)]
    """By test condition. The clean images are under the empty name."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        lists: tuple[Sized, ...] = (
            self.is_morph,
            self.subject,
            self.subject2,
            self.tool,
            *self.scores.values(),
        )
        if "" not in self.scores or len(set(map(len, lists))) > 1 or len(set(self.is_morph)) < 2:
            raise ValueError("it needs both classes, and one score for each image")
        return self

    @classmethod
    def of(cls, facts: Facts, scores: dict[str, Scores]) -> Self:
        clean, numbers = scores[""], {"": 0}
        subject, subject2 = (
            [numbers.setdefault(name, len(numbers)) for name in clean.column(column)]
            for column in ("subject", "subject2")
        )
        return cls(
            facts=facts,
            is_morph=clean.is_morph.tolist(),
            subject=subject,
            subject2=subject2,
            tool=clean.column("tool"),
            scores={condition: own.values.tolist() for condition, own in scores.items()},
        )

    def write(self, path: Path) -> None:
        body = self.model_dump_json().encode()
        head = json.dumps({"format": FORMAT, "sha256": hashlib.sha256(body).hexdigest()})
        with whole_file(path) as partial:
            partial.write_bytes(gzip.compress(f"{head}\n".encode() + body, 6, mtime=0))


def read_entry(path: Path) -> tuple[Entry, str]:
    """The entry and its checksum."""
    try:
        with gzip.open(path) as file:
            head, body = json.loads(file.readline(4096)), file.read(MAX_BYTES + 1)
        refuse_newer(path, head["format"])
        if len(body) > MAX_BYTES:
            raise UserError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes.")
        if hashlib.sha256(body).hexdigest() != head["sha256"]:
            raise UserError(f"{path} does not match its checksum. Export it again.")
        return Entry.model_validate_json(body), head["sha256"]
    except ValidationError as error:
        problem = error.errors()[0]
        reason = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
    except (
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        KeyError,
        TypeError,
        RecursionError,
    ) as error:
        reason = str(error)
    raise UserError(f"{path} is not a whole result file from `smadbench result export`: {reason}.")

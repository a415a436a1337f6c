"""What goes to MLflow, and what comes back."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from smadbench.storage import fingerprint


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    digest: str
    role: str
    counts: Mapping[str, int]


@dataclass(frozen=True)
class RunRecord:
    name: str
    kind: str
    note: str = ""
    """Markdown, shown at the top of the run's page."""
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, object] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    datasets: Sequence[DatasetRecord] = ()
    write_artifacts: Callable[[Path], None] | None = None
    folders: Mapping[str, Path] = field(default_factory=dict)
    """To log as they are, by their place among the run's files."""
    parent: str | None = None
    seconds: float = 0
    failed: bool = False


@dataclass(frozen=True)
class LoggedRun:
    id: str
    experiment: str
    protocol: str
    name: str
    kind: str
    finished: bool
    ran_at: int
    """When a command last gave its scores, in milliseconds."""
    is_imported: bool
    renamed: str = ""
    withdrawn: str | None = None
    """The reason, if it has been."""

    @property
    def short_name(self) -> str:
        """Without the protocol, which ends its name in an experiment that a user has named."""
        return self.name.removesuffix(f" ({self.protocol})")


@dataclass(frozen=True)
class RunSetUp:
    tags: Mapping[str, str]
    datasets: Sequence[DatasetRecord]


def metric_key(*parts: str) -> str:
    """Joins parts into a key that MLflow accepts. Different parts never give the same key."""
    safe = [re.sub(r"[^\w\- ]", "_", part)[:60] for part in parts]
    marked = (
        s if s == p else f"{s}-{fingerprint(p)[:4]}" for s, p in zip(safe, parts, strict=True)
    )
    return "/".join(marked)

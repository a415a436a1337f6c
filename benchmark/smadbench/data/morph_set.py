"""Builds a labelled data set from portraits: each one as bona fide, and pairs of them morphed."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from smadbench.data.dataset import Dataset
from smadbench.data.manifest import read_manifest
from smadbench.imaging.files import jpeg_bytes
from smadbench.imaging.morph import Morpher, Portrait
from smadbench.progress import in_threads
from smadbench.storage import fingerprint, home, whole_file
from smadbench.tables import write_table

METHOD = 1
"""Raise this with any change that alters the images, so that stored sets are not reused."""

_VALIDATION = 0.2
_COLUMNS = ("path", "label", "subject", "subject2", "tool", "split", "landmarks")


@dataclass(frozen=True)
class Sitter:
    subject: str
    load: Callable[[], Portrait]
    group: str = ""
    """Only people of one group are morphed together."""
    kind: str = ""
    """Within a group, people of one kind are paired where possible."""


@dataclass(frozen=True)
class Recipe:
    sources: str
    """A fingerprint of the portraits."""
    morpher: Morpher
    rounds: int
    """Each round pairs everyone with two more people."""
    quality: int = 95
    five_points: Sequence[int] = ()
    """The landmarks to align by, for images in which MTCNN should not look."""


def build_morph_set(name: str, sitters: Sequence[Sitter], recipe: Recipe) -> Dataset:
    """Builds the set, or opens the one that the same recipe built before."""
    key = fingerprint(METHOD, name, repr(recipe), [(s.subject, s.group, s.kind) for s in sitters])
    folder = home("generated") / f"{name}-{key}"
    with FileLock(f"{folder}.lock"):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            _write(name, folder, sitters, recipe)
    dataset = read_manifest(name, folder / "manifest.csv")
    return replace(dataset, recipe=key, redistributable=True)


def partition(sitters: Sequence[Sitter]) -> dict[str, list[list[Sitter]]]:
    """The fixed parts, each as rings in which neighbours are alike."""
    groups = defaultdict(list)
    for sitter in sorted(sitters, key=lambda s: (s.group, s.kind, fingerprint(s.subject))):
        groups[sitter.group].append(sitter)
    parts: dict[str, list[list[Sitter]]] = {"train": [], "validation": []}
    for members in groups.values():
        held = max(round(_VALIDATION * len(members)), 2)
        picks = set(((np.arange(held) + 0.5) * len(members) / held).astype(int).tolist())
        parts["validation"].append([s for at, s in enumerate(members) if at in picks])
        parts["train"].append([s for at, s in enumerate(members) if at not in picks])
    return parts


def _pairs(ring: list[Sitter], rounds: int) -> list[tuple[Sitter, Sitter]]:
    pairs: dict[frozenset[str], tuple[Sitter, Sitter]] = {}
    for at, first in enumerate(ring):
        for ahead in range(1, min(rounds + 1, len(ring))):
            second = ring[(at + ahead) % len(ring)]
            pairs.setdefault(frozenset((first.subject, second.subject)), (first, second))
    return list(pairs.values())


def _is_whole(folder: Path) -> bool:
    manifest = folder / "manifest.csv"
    rows = len(manifest.read_bytes().splitlines()) - 1 if manifest.exists() else -1
    return rows == len(list(folder.glob("*/*.jpg")))


def _write(name: str, folder: Path, sitters: Sequence[Sitter], recipe: Recipe) -> None:
    morpher = recipe.morpher

    @lru_cache(maxsize=64)  # Jobs go round each ring, so a portrait is soon needed again.
    def portrait(sitter: Sitter) -> Portrait:
        return morpher.prepared(sitter.load())

    def draw(job: tuple[str, Sitter, Sitter | None]) -> list[tuple[str, ...]]:
        part, first, second = job
        if second is None:
            label, other, made = "bonafide", "", {"": morpher.bonafide(portrait(first))}
        else:
            label, other = "morph", second.subject
            made = morpher.morphs(portrait(first), portrait(second))
        rows: list[tuple[str, ...]] = []
        for tool, result in made.items():
            path = f"{tool or label}/{'_'.join(filter(None, (first.subject, other)))}.jpg"
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(jpeg_bytes(result.image, recipe.quality))
            five = " ".join(f"{v:.2f}" for v in result.points[list(recipe.five_points)].ravel())
            rows.append((path, label, first.subject, other, tool, part, five))
        return rows

    jobs: list[tuple[str, Sitter, Sitter | None]] = []
    for part, rings in partition(sitters).items():
        for ring in rings:
            partners = defaultdict(list)
            for first, second in _pairs(ring, recipe.rounds):
                partners[first].append(second)
            jobs += [(part, first, other) for first in ring for other in [None, *partners[first]]]
    rows = [row for made in in_threads(f"Building {name}", draw, jobs) for row in made]
    with whole_file(folder / "manifest.csv") as partial:
        write_table(partial, dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)))

"""The test images under opaque names, for a detector that runs elsewhere; and its scores."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from smadbench.data.alignment import Source
from smadbench.data.pair_view import PairView
from smadbench.data.plan import DataPlan
from smadbench.data.probes import probes_of
from smadbench.data.splits import TestSet
from smadbench.data.views import AlignedView, PhotographView, read_photograph
from smadbench.errors import UserError, some
from smadbench.evaluation.score_formats import nist_table
from smadbench.evaluation.scores import Direction, named_table, score_column
from smadbench.evaluation.table import CLEAN, ScoreTable
from smadbench.progress import in_threads
from smadbench.storage import fingerprint, whole_file
from smadbench.tables import read_text, write_table

LIST = "list.csv"
_DATE = 946_684_800
"""Of every image: the start of 2000."""


class TestList:
    """Each readable test image under each condition. Names follow from content.

    With probes, an image has a name of its own in each pair, so that the name stands for the pair.
    """

    __test__ = False

    def __init__(self, plan: DataPlan, apart: bool = False) -> None:
        """`apart` gives an image a new name under each condition, even one that leaves it alone."""
        tables = [test.images for test in plan.tests]
        tables += [probes_of(table) for table in tables if plan.pool]
        self.aligned = AlignedView(plan.protocol.align).prepare(tables)
        photographs = PhotographView(self.aligned)
        self._view = PairView(photographs) if plan.pool else photographs
        self.conditions = (CLEAN, *plan.tests[0].conditions)
        self._names: dict[TestSet, dict[str, list[str]]] = {test: {} for test in plan.tests}
        self._sources: dict[str, Source] = {}
        for test in plan.tests:
            readable = self._view.usable(test.images)
            probes = self.aligned.store.located(probes_of(test.images)) if plan.pool else []
            for condition in self.conditions:
                located = self.aligned.store.located(test.images, condition)
                sources = [one._replace(probe=p) for one, p in zip_longest(located, probes)]
                self._names[test][condition] = names = [
                    _name(condition if apart else "list", source) if ok else ""
                    for source, ok in zip(sources, readable, strict=True)
                ]
                self._sources |= zip(names, sources, strict=True)

    def names(self, conditions: Sequence[str]) -> list[str]:
        """In an order that tells nothing."""
        lists = [own[condition] for own in self._names.values() for condition in conditions]
        return sorted({name for names in lists for name in names if name})

    def write_images(self, folder: Path, names: list[str]) -> list[list[Path]]:
        """As PNG, without metadata. Gives each one's file, and then any probe's."""
        folder.mkdir(parents=True)
        files = {name: self._sources[name] for name in names}
        probes = {name: source.probe for name, source in files.items() if source.probe}
        files |= {_name("probe", probe): probe for probe in probes.values()}

        def save(name: str) -> None:
            image = read_photograph(files[name], self._view.align).pixels
            Image.fromarray(image).save(file := folder / f"{name}.png", compress_level=1)
            os.utime(file, (_DATE, _DATE))

        list(in_threads("Writing images", save, sorted(files)))
        rows = ([name, _name("probe", probes[name])] if probes else [name] for name in names)
        return [[folder / f"{name}.png" for name in row] for row in rows]

    def write(self, folder: Path) -> int:
        """Writes all the images, and a table to fill in. Returns how many."""
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise UserError(f"{folder} is not an empty folder. Name a new one.")
        rows = self.write_images(folder / "images", self.names(self.conditions))
        paths = [[file.relative_to(folder).as_posix() for file in row] for row in rows]
        columns = dict(zip(("path", "probe"), zip(*paths, strict=True), strict=False))
        with whole_file(folder / LIST) as partial:
            write_table(partial, {**columns, "score": [""] * len(paths)})
        return len(paths)

    def tables(self, by_name: Mapping[str, float]) -> dict[TestSet, ScoreTable]:
        """An unreadable image counts as a failure to process."""
        tables = {}
        for test, names in self._names.items():
            scores = {c: np.array([by_name.get(n, np.nan) for n in names[c]]) for c in names}
            tables[test] = test.table(scores, self._view.failures(test.images))
        return tables


def _name(purpose: str, source: Source) -> str:
    return fingerprint(purpose, source.key, *([source.probe.key] if source.probe else []))


def read_listed_scores(file: Path, listed: list[str], higher: Direction | None) -> dict[str, float]:
    """The score of each listed name, where higher means morph."""
    text = read_text(file)
    table = nist_table(file, text) or named_table(file, text, "path", higher)
    values = score_column(table)
    # A program may copy a whole line of its list, which has any probe after a tab.
    paths = (cell.partition("\t")[0] for cell in table.columns["path"])
    names = [PureWindowsPath(path).stem.lower() for path in paths]
    counts = Counter(names)
    problems = {
        "missing": [name for name in listed if name not in counts],
        "not on the list": sorted(counts.keys() - {*listed}),
        "repeated": [name for name, count in counts.items() if count > 1],
    }
    if faults := [f"{len(v):,} {what} ({some(v)})" for what, v in problems.items() if v]:
        raise UserError(
            f"{file} must score each listed image once, with nan for a failure to process. "
            f"It has {'; '.join(faults)}."
        )
    if np.isnan(values).all():
        raise UserError(f"{file}: every score is missing.")
    return dict(zip(names, (-values if higher == "bonafide" else values).tolist(), strict=True))

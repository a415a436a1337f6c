"""One detector against the others on the same data, over every tool and test condition."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from statistics import fmean

import numpy as np

from smadbench.errors import UserError, nearest
from smadbench.evaluation.entry import SEEN_NOTE, Entry
from smadbench.evaluation.intervals import DRAWS, bounds, resampled
from smadbench.evaluation.metrics import Flags, compute_metrics, errors_at
from smadbench.leaderboard.board import SUBMITTED, Board, Row, build_leaderboard, means
from smadbench.leaderboard.cells import UNVERIFIED, trained_on
from smadbench.leaderboard.summary import fetch_entry, tool_masks, weightings
from smadbench.markup import TextTable
from smadbench.progress import bar
from smadbench.tracking import Tracker

CLEAN = "clean"

_MAX_TRIES = 20 * DRAWS


@dataclass(frozen=True)
class Standing:
    """Percentages, averaged over the seeds."""

    name: str
    source: str
    seeds: int
    d_eer: float
    """The mean over every tool under every condition."""
    interval: tuple[float, float]
    gain: float
    """How much lower the compared detector's mean is."""
    gain_interval: tuple[float, float]
    conditions: dict[str, float]
    """Each one's D-EER, averaged over tools."""
    seen_conditions: tuple[str, ...]
    bpcer: dict[str, float]
    """Under each condition, at the threshold fixed on validation data."""
    macer: dict[str, float]
    fit_seconds: float | None


@dataclass(frozen=True)
class Comparison:
    detector: str
    trained_on: str
    tested_on: str
    demo: bool
    standings: list[Standing]

    @property
    def table(self) -> TextTable:
        rows = self.standings
        columns = {
            "Detector": [row.name for row in rows],
            "Mean D-EER": [_with_interval(row.d_eer, row.interval) for row in rows],
            f"Gain of {self.detector}": [
                _with_interval(row.gain, row.gain_interval) if row.name != self.detector else "-"
                for row in rows
            ],
            **{
                name.replace("_", " "): [
                    f"{row.conditions[name]:.1f}{'°' * (name in row.seen_conditions)}"
                    for row in rows
                ]
                for name in rows[0].conditions
            },
            "BPCER": [_span(row.bpcer) for row in rows],
            "MACER": [_span(row.macer) for row in rows],
            "Seeds": [str(row.seeds) for row in rows],
            "Fit (s)": ["-" if r.fit_seconds is None else f"{r.fit_seconds:,.0f}" for r in rows],
        }
        notes = [
            "D-EERs are percentages, averaged over tools and seeds, and the mean over conditions "
            "too. Intervals are 95% over subjects, and those of gains are paired.",
            "BPCER and MACER are at the validation threshold, from the lowest condition to the "
            "highest.",
            SEEN_NOTE,
            *(f"{row.name}: {UNVERIFIED}" for row in rows if row.source == SUBMITTED),
        ]
        title = f"{'DEMO: ' * self.demo}Trained on {self.trained_on}, tested on {self.tested_on}"
        return TextTable(title, columns, notes)


def compare_detector(detector: str, protocol: str | Path | None = None) -> list[Comparison]:
    """One comparison for each training and test set on which MLflow holds `detector`."""
    boards, tracker, found = build_leaderboard(protocol).boards, Tracker(), []
    for board in boards:
        groups = defaultdict(list)
        for row in board.rows:
            groups[trained_on(row)].append(row)
        for rows in groups.values():
            for ours in (row for row in rows if row.name.lower() == detector.strip().lower()):
                found.append(_comparison(tracker, board, ours, rows))
    if not found:
        names = {row.name for board in boards for row in board.rows}
        raise UserError(f"No board has a row named '{detector}'. {nearest(detector, names)}")
    return found


def _comparison(tracker: Tracker, board: Board, ours: Row, rows: list[Row]) -> Comparison:
    measured = {}
    with bar(f"Resampling {board.test}", len(rows)) as update:
        for row in rows:
            measured[row] = _Measured([fetch_entry(tracker, run_id) for run_id in row.run_ids])
            update(len(measured), "")
    standings = []
    for row, own in measured.items():
        mean, samples = {"d_eer": own.mean}, {"d_eer": own.samples}
        low, high = np.percentile(own.samples - measured[ours].samples, [2.5, 97.5]).tolist()
        standings.append(
            Standing(
                row.name,
                row.source,
                len(row.seeds),
                own.mean,
                bounds(mean, samples, board.bonafide, board.morph)["d_eer"],
                own.mean - measured[ours].mean,
                (low, high),
                own.d_eer,
                row.facts.seen_conditions,
                own.bpcer,
                own.macer,
                own.fit_seconds,
            )
        )
    standings.sort(key=lambda standing: standing.d_eer)
    return Comparison(ours.name, trained_on(ours), board.test, board.demo, standings)


class _Measured:
    """A row's figures, from its runs' per-image scores."""

    def __init__(self, entries: list[Entry]) -> None:
        d_eer, bpcer, macer, samples = [], [], [], []
        for found in entries:
            is_morph, threshold = np.array(found.is_morph), found.facts.threshold
            keeps = list(tool_masks(found).values())
            if not (named := np.any([~is_morph, *keeps], axis=0)).all():
                keeps.append(~is_morph | ~named)  # Morphs of no named tool count as one more.
            usable = _usable(found, [~is_morph, *(keep & is_morph for keep in keeps)])
            for condition, values in found.scores.items():
                name, scores = condition or CLEAN, np.array(values)
                for keep in keeps:
                    draws = (weights[keep] for weights in compress(weightings(found), usable))
                    samples.append(resampled(scores[keep], is_morph[keep], draws)["d_eer"])
                    d_eer.append({name: compute_metrics(scores[keep], is_morph[keep])["d_eer"]})
                if threshold is not None:
                    errors = errors_at(threshold, scores, is_morph)
                    bpcer.append({name: errors["bpcer"]})
                    macer.append({name: errors["macer"]})
        self.d_eer, self.bpcer, self.macer = means(d_eer), means(bpcer), means(macer)
        self.mean, self.samples = fmean(self.d_eer.values()), np.mean(samples, axis=0)
        seconds = [e.facts.fit_seconds for e in entries if e.facts.fit_seconds is not None]
        self.fit_seconds = fmean(seconds) if seconds else None


def _usable(found: Entry, groups: list[Flags]) -> list[bool]:
    """Which bootstrap draws leave an image in every group. All tools share them, to stay paired."""
    usable, count = [], 0
    for weights in weightings(found):
        usable.append(all(weights[group].any() for group in groups))
        if (count := count + usable[-1]) == DRAWS:
            break
        if len(usable) == _MAX_TRIES:
            raise UserError(f"Some tools of {found.facts.test} have too few morphs to resample.")
    return usable


def _with_interval(value: float, interval: tuple[float, float]) -> str:
    return "{:.1f} [{:.1f}, {:.1f}]".format(value, *interval)


def _span(rates: dict[str, float]) -> str:
    ends = (f"{end(rates.values()):.0f}" for end in (min, max) if rates)
    return " to ".join(dict.fromkeys(ends)) or "-"

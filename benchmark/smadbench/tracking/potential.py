"""An attack potential as tables, a plot and an MLflow run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smadbench.evaluation.attack_potential import (
    FMR,
    Attacks,
    OperatingPoint,
    Potential,
    potential_of,
)
from smadbench.markup import TextTable
from smadbench.storage import fingerprint
from smadbench.tracking.descriptions import described
from smadbench.tracking.records import RunRecord, metric_key
from smadbench.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXPERIMENT = "attack-potential"
_DEMO = "DEMO: these are generated cartoon faces. The figures say nothing about real data"
_MOST_PANELS = 12


@dataclass(frozen=True)
class PotentialReport:
    name: str
    """Of the data set, or of the folder of scores."""
    potential: Potential
    recognisers: Mapping[str, OperatingPoint]
    resampled: str
    """What the intervals resample: "subjects", or "morphs" where there are no ids."""
    remarks: Sequence[str] = ()
    is_demo: bool = False
    fooled: Mapping[str, Sequence[bool]] = field(default_factory=dict, repr=False)
    """By each morph's `image_id`: whether it counts in each recogniser's MMPMR."""
    run_id: str = ""
    ui_command: str = ""

    @classmethod
    def of(cls, name: str, attacks: Attacks) -> PotentialReport:
        resampled = "subjects" if any(attacks.subject) else "morphs"
        return cls(name, potential_of(attacks), attacks.recognisers, resampled, attacks.remarks)

    def as_json(self) -> dict[str, Any]:
        points = {
            name: vars(point)
            | {"fnmr": point.fnmr and vars(point.fnmr), "unsupported": point.unsupported}
            for name, point in self.recognisers.items()
        }
        rest = {"resampled": self.resampled, "remarks": list(self.remarks), "demo": self.is_demo}
        return {
            "name": self.name,
            **self.potential.as_json(),
            "recognisers": points,
            **rest,
            "run_id": self.run_id,
        }

    @property
    def parts(self) -> dict[str, Potential]:
        """All the morphs, and each tool's if there are several."""
        tools = self.potential.tools
        return {"all morphs": self.potential} | (tools if len(tools) > 1 else {})

    @property
    def tables(self) -> list[TextTable]:
        cells = [
            (name, own.morphs, r, row)
            for name, own in self.parts.items()
            for r, row in enumerate(own.matrix, 1)
        ]
        matrix = {
            "Morphs": [f"{name} ({count:,})" if r == 1 else "" for name, count, r, _ in cells],
            "r": [str(r) for _, _, r, _ in cells],
            **{
                f"c = {c + 1}": [row[c].text for *_, row in cells]
                for c in range(len(self.recognisers))
            },
        }
        mmpmr = {"Morphs": list(self.parts)} | {
            f"{name} ": [own.mmpmr[name].text for own in self.parts.values()]
            for name in self.recognisers
        }
        title = f"{self.name}: Morphing Attack Potential in percent, with 95% intervals"
        return [
            TextTable(title, matrix, self.notes),
            TextTable("MMPMR in percent", mmpmr, []),
            self._thresholds(),
        ]

    @property
    def notes(self) -> list[str]:
        notes = [
            *([_DEMO] if self.is_demo else []),
            "A cell counts the morphs that at least c recognisers each match with at least r "
            "probes of both contributors",
            f"Intervals resample {self.resampled}, and take the thresholds as fixed",
            *self.remarks,
        ]
        return [f"{note}." for note in notes]

    def _thresholds(self) -> TextTable:
        points = self.recognisers.values()
        columns = {
            "Recogniser": list(self.recognisers),
            "Scores": [point.scores for point in points],
            "Threshold": [f"{p.threshold:.4g}{'†' if p.unsupported else ''}" for p in points],
            "From": ["given" if p.is_given else f"FMR {FMR:.1%}" for p in points],
        }
        if any(point.non_mated_pairs or point.fnmr for point in points):
            columns |= {
                "Non-mated pairs": [f"{point.non_mated_pairs:,}" for point in points],
                "FMR (%)": ["-" if p.fmr is None else f"{p.fmr:.3f}" for p in points],
                "Mated pairs": [f"{p.fnmr.out_of:,}" if p.fnmr else "0" for p in points],
                "FNMR (%)": [p.fnmr.text if p.fnmr else "-" for p in points],
            }
        few = "† Too few non-mated pairs support this threshold. Give one with --threshold."
        return TextTable("Thresholds", columns, [few] * any(p.unsupported for p in points))


def logged(report: PotentialReport) -> PotentialReport:
    """With its run. The same figures are logged once."""
    tracker = Tracker()
    tracker.use_protocol(EXPERIMENT + ("-demo" if report.is_demo else ""))
    run_id = tracker.log_once(fingerprint(report.as_json()), lambda: _record(report))
    return replace(report, run_id=run_id, ui_command=tracker.ui_command(run_id))


def _record(report: PotentialReport) -> RunRecord:
    def write(folder: Path) -> None:
        text = "\n".join(table.markdown() for table in report.tables)
        (folder / "table.md").write_text(text, encoding="utf-8")
        (folder / "potential.json").write_text(json.dumps(report.as_json(), indent=1))
        _figure(report).savefig(folder / "potential.png", dpi=120)

    metrics = {"count/morphs": float(report.potential.morphs)}
    for tool, own in {"": report.potential, **report.potential.tools}.items():
        place = ("by_tool", tool) if tool else ()
        metrics |= {metric_key(*place, "mmpmr", name): s.value for name, s in own.mmpmr.items()}
    for r, row in enumerate(report.potential.matrix, 1):
        metrics |= {f"map/r{r}_c{c}": share.value for c, share in enumerate(row, 1)}
    for name, point in report.recognisers.items():
        metrics[metric_key("recogniser", name, "threshold")] = point.threshold
        metrics |= {metric_key("recogniser", name, "fnmr"): point.fnmr.value} if point.fnmr else {}
    return RunRecord(
        f"{report.name}: {', '.join(report.recognisers)}",
        "potential",
        described(report.tables, "table.md"),
        {"set": report.name, "recognisers": ", ".join(report.recognisers)},
        {"demo": str(report.is_demo).lower()},
        metrics,
        write_artifacts=write,
    )


def _figure(report: PotentialReport) -> Figure:
    from smadbench.evaluation.plots import add_notes, marked, panels, plain

    parts, rows = list(report.parts.items())[:_MOST_PANELS], report.potential.matrix
    title = f"{report.name}: Morphing Attack Potential (%) for {', '.join(report.recognisers)}"
    figure, all_axes = panels(len(parts), title, height=1.7 + 0.42 * len(rows))
    for axes, (name, own) in zip(all_axes, parts, strict=True):
        values = [[share.value for share in row] for row in own.matrix]
        axes.imshow(values, "Reds", vmin=0, vmax=100, aspect="auto")
        for r, row in enumerate(own.matrix):
            for c, share in enumerate(row):
                text, ink = (
                    share.text.replace(" [", "\n["),
                    "white" if share.value > 60 else "black",
                )
                axes.text(c, r, text, ha="center", va="center", size=8, color=ink)
        axes.set_xticks(range(len(rows[0])), [str(c + 1) for c in range(len(rows[0]))])
        axes.set_yticks(range(len(rows)), [str(r + 1) for r in range(len(rows))])
        axes.set(
            title=plain(f"{name} ({own.morphs:,})"), xlabel="Recognisers (c)", ylabel="Probes (r)"
        )
    add_notes(figure, [note for table in report.tables for note in table.notes])
    return marked(figure, report.is_demo)

"""Commands that use a finished run's model."""

import shlex
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from smadbench.cli.options import Aligned, AsJson, DataFolder, Device, RunName
from smadbench.cli.protocols import working
from smadbench.cli.show import show, show_json
from smadbench.errors import some

if TYPE_CHECKING:
    from smadbench.experiment.predict import Prediction

_LISTED = 30
DetectorFile = Annotated[
    str | None, Option(metavar="FILE.py:CLASS", help="Needed if the run used your own file.")
]


def predict(
    run: RunName,
    paths: Annotated[list[Path], Argument(metavar="PHOTO_OR_FOLDER...")],
    probe: Annotated[
        Path | None, Option(help="A live photograph, or a folder with one named as each photo is.")
    ] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="A calibrated camera.")] = None,
    threshold: Annotated[
        str | None, Option(metavar="validation|NUMBER", help="In place of a camera's.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the rows here.")] = None,
    detector: DetectorFile = None,
    aligned: Aligned = False,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Score photographs with a finished run. Verdicts need a camera or a threshold."""
    with working():
        from smadbench.experiment.predict import UNCALIBRATED, predictions, written

        options: dict[str, Any] = {
            "probe": probe,
            "camera": camera,
            "threshold": threshold,
            "aligned": aligned,
        }
        rows = predictions(_run_id(run), paths, detector=detector, device=device, **options)
        shown, verdicts = [], Counter[str]()
        for row in written(rows, csv) if csv else rows:
            verdicts[row.verdict] += 1
            shown += [row] if as_json or not csv else []
    if as_json:
        show_json([asdict(row) for row in shown])
    elif shown:
        show("\n".join(_line(row) for row in shown))
    notes = [", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common()) + "."]
    notes += [f"Wrote {csv}."] if csv else []
    if row.threshold is not None:
        notes.append(f"A score of {row.threshold:.3f} or more is called a morph.")
    if camera:
        notes.append(f"Percentages say how many of {camera}'s bona fide photographs scored lower.")
    if verdicts[UNCALIBRATED]:
        notes.append(
            "Higher scores mean morph, but a threshold does not carry from one camera to another. "
            f"For verdicts, run `smadbench calibrate {shlex.quote(run)} FOLDER --bpcer 1% --camera "
            "NAME` on bona fide photographs, and add --camera NAME here."
        )
    show(" ".join(notes), stderr=as_json)


def _line(row: Prediction) -> str:
    score = "-" if row.score is None else f"{row.score:.3f}"
    place = "" if row.percentile is None else f"{row.percentile:7.1f}%"
    return f"{row.verdict:<13}{score:>9}{place}  {row.path}"


def calibrate(
    run: RunName,
    folder: Annotated[Path, Argument(help="Bona fide photographs, or a manifest of them.")],
    bpcer: Annotated[str, Option(help="The false alarms to allow, such as 1%.")],
    camera: Annotated[str, Option(metavar="NAME", help="What `predict` will call it.")],
    probe: Annotated[
        Path | None, Option(help="A folder with a live photograph named as each photograph is.")
    ] = None,
    folders: Annotated[
        str, Option(help="What its subfolders are: people, groups, or groups/people.")
    ] = "groups",
    detector: DetectorFile = None,
    aligned: Aligned = False,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Fix a camera's threshold from its bona fide photographs alone."""
    with working():
        from smadbench.experiment.calibrate import calibrate_camera

        options: dict[str, Any] = {
            "probe": probe,
            "folders": folders,
            "detector": detector,
            "aligned": aligned,
        }
        done = calibrate_camera(_run_id(run), folder, bpcer, camera, device=device, **options)
    found = done.calibration
    if as_json:
        figures = found.model_dump(exclude={"scores", "shares"})
        rest = {key: getattr(done, key) for key in ("unnamed", "failures", "highest")}
        show_json(figures | {"photographs": len(found.scores)} | rest)
    lines = [
        f"{found.camera}: a score of {found.threshold:.3f} or more is called a morph.",
        f"From {len(found.scores):,} photographs of {found.people:,} people. BPCER is at most "
        f"{found.bpcer:g}% on average, and below {found.upper_bound:.2f}% with 95% confidence.",
    ]
    if done.unnamed:
        lines.append(
            f"{done.unnamed:,} photographs have no subject id, so each is taken for another "
            "person. If some show one person, give a manifest with subjects, or --folders people."
        )
    if failures := done.failures:
        which = some(f"{file} ({why})" for file, why in failures.items())
        lines.append(f"{len(failures):,} could not be processed, and are counted apart: {which}.")
    lines.append("The highest scores were kept. Look at these, as a morph may hide among them:")
    lines += [f"{score:>9.3f}  {file}" for file, score in list(done.highest.items())[:_LISTED]]
    if len(done.highest) > _LISTED:
        lines.append(f"--json lists all {len(done.highest):,}.")
    show("\n".join(lines), stderr=as_json)


def explain(
    run: RunName,
    out: Annotated[Path | None, Option(help="The picture to write.")] = None,
    count: Annotated[int, Option(min=1, max=24, help="Images of each class.")] = 6,
    data: DataFolder = None,
    detector: DetectorFile = None,
) -> None:
    """Draw class activation maps on some of a run's test images."""
    from smadbench.experiment.explain import explain_run

    done = explain_run(_run_id(run), out, count=count, data=data, detector=detector)
    show(f"Wrote {done.file}.")
    if done.logged:
        show("It is also among the run's artifacts in MLflow.")
    else:
        show("It shows faces that are not marked redistributable, so it stays on this machine.")


def errors(
    run: RunName,
    out: Annotated[Path | None, Option(help="The contact sheet to write.")] = None,
    count: Annotated[int, Option(min=1, max=120, help="Of each kind.")] = 12,
    condition: Annotated[str, Option(help="A test condition, in place of the clean images.")] = "",
    data: DataFolder = None,
    as_json: AsJson = False,
) -> None:
    """List a run's worst misses and false alarms, and draw them on a contact sheet."""
    from smadbench.experiment.mistakes import worst_errors

    found = worst_errors(_run_id(run), out, count=count, condition=condition, data=data)
    if as_json:
        return show_json(asdict(found))
    for title, total, worst in (
        ("misses", found.miss_count, found.misses),
        ("false alarms", found.false_alarm_count, found.false_alarms),
    ):
        show(f"The worst {len(worst)} of {total:,} {title}" if worst else f"No {title}", "bold")
        for one in worst:
            score = "failed" if one.score is None else f"{one.score:.3f}"
            show(f"{score:>9}  {one.file}" + (f", against {one.probe}" if one.probe else ""))
    show(f"These are at the test set's D-EER, where {found.threshold:.3f} or more is a morph.")
    return show(f"Wrote {found.sheet}. It stays on this machine.") if found.sheet else None


def _run_id(run: str) -> str:
    from smadbench.leaderboard.naming import find_run

    return find_run(run)

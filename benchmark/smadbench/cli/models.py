"""Commands that use a finished run's model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from smadbench.cli.options import DataFolder
from smadbench.cli.show import show

RunId = Annotated[str, Argument(metavar="RUN_ID", help="A final run's id in MLflow.")]
DetectorFile = Annotated[
    str | None, Option(metavar="FILE.py:CLASS", help="Needed if the run used your own file.")
]


def explain(
    run_id: RunId,
    out: Annotated[Path | None, Option(help="The picture to write.")] = None,
    count: Annotated[int, Option(min=1, max=24, help="Images of each class.")] = 6,
    data: DataFolder = None,
    detector: DetectorFile = None,
) -> None:
    """Draw class activation maps on some of a run's test images."""
    from smadbench.experiment.explain import explain_run

    done = explain_run(run_id, out, count=count, data=data, detector=detector)
    show(f"Wrote {done.file}.")
    if done.logged:
        show("It is also among the run's artifacts in MLflow.")
    else:
        show("It shows faces that are not marked redistributable, so it stays on this machine.")

"""The `smadbench` command."""

import sys

from typer import Typer

from smadbench.cli import data, detector, metrics, models, protocols
from smadbench.cli.show import show
from smadbench.errors import UserError

app = Typer(
    help="Benchmark single-image face morphing attack detectors on data they never saw.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(protocols.run)
app.command()(protocols.plan)
app.command()(metrics.metrics)
app.command()(models.explain)
app.add_typer(data.app, name="data")
app.add_typer(detector.app, name="detector")


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="smadbench")
    except UserError as error:
        show(f"Error: {error}", "red", stderr=True)
        sys.exit(2)
    except PermissionError as error:
        show(f"Error: {error.filename}: permission denied.", "red", stderr=True)
        sys.exit(2)

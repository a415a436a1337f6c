"""`smadbench detector`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from smadbench.cli.show import show, show_table

app = Typer(help="List, start and check detectors.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_detectors() -> None:
    """List the built-in and installed detectors."""
    from smadbench.engine.discovery import DETECTORS

    names = DETECTORS.names()
    about = [(DETECTORS.named(name).__doc__ or "").strip().partition("\n")[0] for name in names]
    show_table("", {"Name": names, "Description": about}, text_columns=2)


@app.command()
def new(
    name: str,
    template: Annotated[
        str,
        Option(
            help="trained: a class with `fit`. frozen: a checkpoint, on crops. photographs: the "
            "same, on whole photographs. differential: on an image and a probe. command: a script "
            "for another environment."
        ),
    ] = "trained",
) -> None:
    """Write a working detector into this folder."""
    from smadbench.experiment.new_detector import new_detector

    file, _, kind = (source := new_detector(name, template=template)).partition(":")
    submit = "  smadbench submit PROTOCOL --name NAME"
    if kind:
        show(f"Wrote {file} and its test. Next:")
        show(f"  smadbench detector check {source}\n{submit} --detector {source}")
    else:
        show(f"Wrote {file}. Next:")
        show(f'{submit} --command "python {file} {{images}} {{scores}}" --higher morph')


@app.command()
def check(
    name: Annotated[str, Argument(help="A detector's name, or FILE.py:CLASS.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="FIELD=VALUE", help="Repeatable.")
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="A registered set, in place of generated images.")
    ] = None,
) -> None:
    """Verify in seconds, on a few images, what the harness relies on."""
    from smadbench.experiment.conformance import check_detector
    from smadbench.protocol.load import override

    values = {k: v for text in settings or () for k, v in override(text).values.items()}
    with redirect_stdout(sys.stderr):
        checks = check_detector(name, values, dataset)
    for one in checks:
        show(f"{'FAIL' if one.problem else 'ok':<6}{one.name}", "red" if one.problem else None)
        if one.problem:
            show(one.problem)
    if any(one.problem for one in checks):
        raise Exit(1)

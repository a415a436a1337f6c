"""`smadbench detector`."""

from typer import Typer

from smadbench.cli.show import show_table

app = Typer(help="See the detectors.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_detectors() -> None:
    """List the built-in and installed detectors."""
    from smadbench.detectors._discovery import detector_names, find_detector

    names = detector_names()
    about = [(find_detector(name).__doc__ or "").strip().partition("\n")[0] for name in names]
    show_table("", {"Name": names, "Description": about}, text_columns=2)

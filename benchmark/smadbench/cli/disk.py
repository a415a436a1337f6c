"""`smadbench disk`."""

from typing import Annotated

from typer import Option

from smadbench.cli.show import show, show_table
from smadbench.markup import size_text


def disk(
    free: Annotated[bool, Option("--free", help="Delete what can be rebuilt.")] = False,
) -> None:
    """Show the disk used by caches and checkpoints. No result is ever deleted."""
    from smadbench.experiment.disk import disk_usage, free_disk
    from smadbench.storage import home

    if free:
        show(f"Freed {size_text(free_disk())}.")
    parts = disk_usage()
    columns = {
        "What": [part.what for part in parts],
        "Size": [size_text(part.bytes) for part in parts],
        "--free deletes it": ["yes" if part.rebuildable else "no" for part in parts],
    }
    show_table(str(home()), columns)

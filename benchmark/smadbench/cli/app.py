"""The `smadbench` command."""

import atexit
import gc
import io
import os
import signal
import sys

from typer import Context, Typer

from smadbench.cli import (
    boards,
    data,
    detector,
    disk,
    metrics,
    models,
    potential,
    protocols,
    results,
    submit,
)
from smadbench.cli.memory import check_memory_cap, memory_advice, memory_caps
from smadbench.cli.options import TakingRows
from smadbench.cli.show import show
from smadbench.errors import UserError, is_disk_full, is_out_of_memory

app = Typer(
    help="Benchmark face morphing attack detectors on data they never saw.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(protocols.run)
app.command()(protocols.plan)
app.command()(metrics.metrics)
app.command()(submit.submit)
app.command("test-list")(submit.write_test_list)
app.command()(boards.leaderboard)
app.command(cls=TakingRows)(boards.compare)
app.command(cls=TakingRows)(boards.report)
app.command(cls=TakingRows)(potential.potential)
app.command()(models.errors)
app.command()(models.calibrate)
app.command()(models.predict)
app.command()(models.explain)
app.command()(disk.disk)
app.add_typer(results.app, name="result")
app.add_typer(data.app, name="data")
app.add_typer(detector.app, name="detector")


@app.callback()
def _before_any_command(context: Context) -> None:
    if context.invoked_subcommand != "metrics":  # It loads numpy alone.
        check_memory_cap()


def main(arguments: list[str] | None = None) -> None:
    # The libraries make a million objects, which the collector would walk again and again.
    gc.set_threshold(20_000)
    atexit.register(_leave_objects_to_the_system)
    for stream in (sys.stdout, sys.stderr):  # Redirected on Windows, they could not take ≤ or ≈.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A batch system's SIGTERM stops us as Ctrl-C does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="smadbench")
    except UserError as error:
        _fail(str(error))
    except PermissionError as error:
        _fail(f"{error.filename}: permission denied.")
    except (FileExistsError, NotADirectoryError) as error:
        _fail(f"{error.filename}: a file is in the way of that folder. Name another.")
    except Exception as error:
        if is_disk_full(error):
            cause = "the disk is full. Make room, perhaps with `smadbench disk --free`"
        elif is_out_of_memory(error):
            cause = f"there is not enough memory. {memory_advice()}"
        else:
            if memory_caps():  # A library that is refused memory can fail in any way.
                error.add_note(f"This may be for lack of memory. {memory_advice()}.")
            raise
        _fail(f"{cause}, and run the same command again. No finished work is lost.")
    finally:
        signal.signal(signal.SIGTERM, before)


def _leave_objects_to_the_system() -> None:
    """Collecting them takes two seconds. Triton's bindings would list theirs as leaks."""
    gc.freeze()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _fail(message: str) -> None:
    show(f"Error: {message}", "red", stderr=True)
    sys.exit(2)

"""`smadbench data`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from smadbench.cli.options import MorphLabel
from smadbench.cli.show import show, show_table
from smadbench.errors import some

if TYPE_CHECKING:
    from smadbench.data.dataset import Dataset

app = Typer(help="Register and build data sets.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def add(
    name: Annotated[str, Argument(help="What protocols will call it.")],
    path: Annotated[Path, Argument(help="A manifest, or a folder with bonafide/ and morph/.")],
    morph_label: MorphLabel = None,
    subject_prefix: Annotated[
        str, Option(help="Put before each subject id, to tell its people from another set's.")
    ] = "",
    redistributable: Annotated[
        bool, Option("--redistributable", help="Its licence lets you publish its faces.")
    ] = False,
) -> None:
    """Register a data set. Its images stay where they are."""
    from smadbench.data.dataset import has_subject_ids
    from smadbench.data.registry import add_dataset

    dataset = add_dataset(
        name,
        path,
        morph_label=morph_label,
        subject_prefix=subject_prefix,
        redistributable=redistributable,
    )
    _show_datasets([dataset])
    for column in ("tool", "processing", "split"):
        counts = dataset.images[column].value_counts().drop("", errors="ignore").sort_index()
        if len(counts):
            show(f"By {column}: {some((f'{k} {n:,}' for k, n in counts.items()), 12)}")
    if dataset.ignored:
        show(f"Ignored {len(dataset.ignored):,} files: {some(dataset.ignored)}")
    if not has_subject_ids(dataset.images):
        show(
            "Some images lack subject ids, so results will be marked 'image-level, leakage "
            "unchecked'. A manifest with subject and subject2 columns avoids that.",
            "yellow",
        )


@app.command()
def fetch(
    names: Annotated[list[str], Argument(help="Any of frll, canada and faker.")],
    mirror: Annotated[
        str | None,
        Option("--from", metavar="DIR|URL", help="A copy to use, with a subfolder per set."),
    ] = None,
) -> None:
    """Download openly licensed portraits and build data sets from them."""
    from smadbench.data.open_sets import fetch_datasets

    _show_datasets(fetch_datasets(names, mirror))


@app.command("list")
def list_all() -> None:
    """List the registered data sets."""
    from smadbench.data.registry import list_datasets

    if datasets := list_datasets():
        _show_datasets(datasets)
    else:
        show("No data sets yet. Try: smadbench data fetch frll canada faker")


@app.command()
def remove(name: str) -> None:
    """Forget a data set. No image or result is deleted."""
    from smadbench.data.registry import remove_dataset

    remove_dataset(name)
    show(f"Removed {name}.")


def _show_datasets(datasets: Sequence["Dataset"]) -> None:
    counts = [dataset.counts() for dataset in datasets]
    columns: dict[str, Sequence[object]] = {
        "Name": [dataset.name for dataset in datasets],
        "Folder": [dataset.root for dataset in datasets],
        "Bona fide": [count["bonafide"] for count in counts],
        "Morphs": [count["morph"] for count in counts],
        "Subjects": [count["subjects"] or "-" for count in counts],
    }
    show_table("", columns, text_columns=2)

"""`smadbench data`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from smadbench.cli.options import Aligned, AsJson, MorphLabel
from smadbench.cli.show import show, show_json, show_table
from smadbench.errors import some

if TYPE_CHECKING:
    from smadbench.data.dataset import Dataset

Redistributable = Annotated[
    bool, Option("--redistributable", help="Its licence lets you publish its faces.")
]
SubjectPrefix = Annotated[
    str, Option(help="Put before each subject id, to tell its people from another set's.")
]

app = Typer(help="Register and build data sets.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def add(
    name: Annotated[str, Argument(help="What protocols will call it.")],
    path: Annotated[Path, Argument(help="An unpacked data set, class folders or a manifest.")],
    morph_label: MorphLabel = None,
    mappings: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="FOLDER=MEANING",
            help="bonafide, morph, morph:TOOL, probe, processing:NAME or ignore. Repeatable.",
        ),
    ] = None,
    aligned: Aligned = False,
    subject_prefix: SubjectPrefix = "",
    redistributable: Redistributable = False,
) -> None:
    """Register a data set. Its images stay where they are."""
    from smadbench.data.dataset import has_subject_ids
    from smadbench.data.registry import add_dataset

    dataset = add_dataset(
        name,
        path,
        morph_label=morph_label,
        mappings=mappings or (),
        aligned=aligned,
        subject_prefix=subject_prefix,
        redistributable=redistributable,
    )
    show(f"Layout: {dataset.layout}")
    _show_contents(dataset)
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


@app.command()
def morph(
    name: Annotated[str, Argument(help="What protocols will call the new set.")],
    source: Annotated[Path, Argument(help="A folder of portraits, or a table of them.")],
    pairs: Annotated[str, Option(help="lookalike, random, or a file of pairs.")] = "lookalike",
    recogniser: Annotated[
        str | None, Option(metavar="NAME", help="A face recogniser to choose the lookalikes.")
    ] = None,
    rounds: Annotated[int, Option(min=1, max=100, help="Pairs per portrait.")] = 1,
    blend: Annotated[float, Option(help="The second contributor's share.")] = 0.5,
    tools: Annotated[
        list[str] | None, Option("--tool", help="blend, splice or retouch. Repeatable.")
    ] = None,
    folders: Annotated[
        str | None,
        Option(help="What the portraits' folders are: people, groups, or groups/people."),
    ] = None,
    subject_prefix: SubjectPrefix = "",
    redistributable: Redistributable = False,
) -> None:
    """Build a labelled data set from portraits, by morphing pairs of them."""
    from smadbench.data.portraits import morph_dataset
    from smadbench.imaging.morph import TOOLS

    dataset = morph_dataset(
        name,
        source,
        pairs=pairs,
        recogniser=recogniser,
        rounds=rounds,
        blend=blend,
        tools=tools or TOOLS,
        folders=folders,
        subject_prefix=subject_prefix,
        redistributable=redistributable,
    )
    _show_contents(dataset)


@app.command()
def audit(
    names: Annotated[list[str], Argument(help="Registered sets, checked also against each other.")],
    crop_size: Annotated[int, Option(min=32, max=1024, help="Your protocols' align.size.")] = 369,
    as_json: AsJson = False,
) -> None:
    """Look for duplicates, leaks and shortcuts that would make results misleading."""
    from smadbench.data.audit import audit_datasets

    found = audit_datasets(names, crop_size)
    if as_json:
        show_json(asdict(found))
        return
    if rates := found.shortcuts:
        columns = {name: [f"{rate:.1f}" for rate in own.values()] for name, own in rates.items()}
        title = "D-EER (%) from one property alone; 50 is harmless"
        show_table(title, {"Property": list(next(iter(rates.values()))), **columns})
    show("\n".join(f"- {finding.message}" for finding in found.findings) or "No findings.")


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


def _show_contents(dataset: Dataset) -> None:
    from smadbench.evaluation.groups import too_many_values

    _show_datasets([dataset])
    for column in ("tool", "processing", "split"):
        counts = dataset.images[column].value_counts().drop("", errors="ignore").sort_index()
        if len(counts):
            show(f"By {column}: {some((f'{k} {n:,}' for k, n in counts.items()), 12)}")
    for remark in (*dataset.remarks(), *too_many_values(dataset.images.to_dict("list"))):
        show(remark)


def _show_datasets(datasets: Sequence[Dataset]) -> None:
    counts = [dataset.counts() for dataset in datasets]
    columns: dict[str, Sequence[object]] = {
        "Name": [dataset.name for dataset in datasets],
        "Folder": [dataset.root for dataset in datasets],
        "Bona fide": [count["bonafide"] for count in counts],
        "Morphs": [count["morph"] for count in counts],
        "Subjects": [count["subjects"] or "-" for count in counts],
    }
    if any(len(dataset.probes) for dataset in datasets):
        columns["Probes"] = [len(dataset.probes) for dataset in datasets]
    show_table("", columns, text_columns=2)

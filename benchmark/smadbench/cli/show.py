"""Results on standard output. Text from users' files is never read as markup."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

_INTERVAL = re.compile(r" \[[\d.]+, [\d.]+\]")


def show(text: str, style: str | None = None, stderr: bool = False) -> None:
    Console(stderr=stderr, soft_wrap=True).print(_plain(text), style=style)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_table(title: str, columns: Mapping[str, Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left and the others, being numbers, right."""
    console = Console()
    if not console.is_terminal:
        console.width = 400
    cells = {
        heading.replace(" (", "\n("): [f"{v:,}" if isinstance(v, int) else str(v) for v in values]
        for heading, values in columns.items()
    }
    table = _table(cells, text_columns)
    if console.measure(table, options=console.options.update_width(999)).maximum > console.width:
        table = _table(_narrowed(cells), text_columns)
    if title:
        show(title, "bold")
    console.print(table)


def _table(cells: Mapping[str, list[str]], text_columns: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    for at, heading in enumerate(cells):
        side: JustifyMethod = "left" if at < text_columns else "right"
        table.add_column(_plain(heading), justify=side, overflow="fold")
    for row in zip(*cells.values(), strict=True):
        table.add_row(*map(_plain, row))
    return table


def _narrowed(cells: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Stacks the headings, and keeps the intervals of only the first column that has any."""
    first = next((name for name, texts in cells.items() if _INTERVAL.search(texts[0])), None)
    return {
        textwrap.fill(name, 7, break_long_words=False, break_on_hyphens=False): (
            texts if name == first else [_INTERVAL.sub("", text) for text in texts]
        )
        for name, texts in cells.items()
    }


def _plain(text: str) -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))

"""The text at the top of a run's page, which MLflow limits to 5,000 characters."""

from collections.abc import Sequence
from dataclasses import replace

from smadbench.markup import TextTable

_ROOM = 4400
"""The rest is for a demo's notice and the links."""
_PADDING = "&emsp;"  # MLflow sets a table's cells edge to edge.


def described(tables: Sequence[TextTable], whole: str) -> str:
    """As many whole rows and tables as fit. The artifact `whole` has all of them."""
    longest = max(len(table.rows) - 1 for table in tables)
    for count in range(len(tables), 0, -1):
        for rows in range(min(longest, 100), min(longest, 3) - 1, -1):
            text = "\n".join(
                _first_rows(table, rows).markdown(_PADDING) for table in tables[:count]
            )
            if count < len(tables) or rows < longest:
                text += f"\nThis is only the start. `{whole}`, under Artifacts, has it all."
            if len(text) <= _ROOM:
                return text
    return f"The tables are in `{whole}`, under Artifacts."


def _first_rows(table: TextTable, rows: int) -> TextTable:
    return replace(table, columns={name: cells[:rows] for name, cells in table.columns.items()})

"""The figures that a shipped protocol's paper reports."""

from smadbench.protocol.load import SHIPPED
from smadbench.tables import parse_table, read_text


def published_figures(protocol: str) -> list[dict[str, str]]:
    """The paper's rows. A demo, being named NAME-demo, never has any."""
    for file in (SHIPPED / "published").glob("*.csv"):
        if file.stem == protocol:
            columns = parse_table(file, read_text(file), ("detector", "train", "test")).columns
            return [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
    return []

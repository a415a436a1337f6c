"""The figures that a shipped protocol's paper reports."""

from smadbench.experiment.plan import Plan
from smadbench.protocol.load import SHIPPED
from smadbench.tables import parse_table, read_text

_KEY = ("detector", "train", "test", "step")


def published_figures(plan: Plan) -> dict[tuple[str, ...], str]:
    """Reported D-EER by detector, training set, test set and step. A demo never has any."""
    file = SHIPPED / "published" / f"{plan.loaded.name}.csv"
    if plan.is_demo or not plan.loaded.is_shipped or not file.exists():
        return {}
    columns = parse_table(file, read_text(file), _KEY).columns
    keys = zip(*(columns[name] for name in _KEY), strict=True)
    return dict(zip(keys, columns["d_eer"], strict=True))

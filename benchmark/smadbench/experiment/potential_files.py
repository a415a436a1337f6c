"""`smadbench potential --scores`: the attack potential of comparisons that were made elsewhere."""

from pathlib import Path

from smadbench.evaluation.comparison_files import read_comparisons
from smadbench.tracking.potential import PotentialReport, logged


def potential_from_scores(folder: Path | str) -> PotentialReport:
    """Reads the reference implementation's files, and logs the result."""
    attacks = read_comparisons(folder := Path(folder).expanduser())
    return logged(PotentialReport.of(folder.resolve().name, attacks))

"""`smadbench potential --scores`: the attack potential of comparisons that were made elsewhere."""

from pathlib import Path

from smadbench.evaluation.attack_potential import potential_of
from smadbench.evaluation.comparison_files import read_comparisons
from smadbench.tracking.potential import PotentialReport, logged


def potential_from_scores(folder: Path | str) -> PotentialReport:
    """Reads the reference implementation's files, and logs the result."""
    attacks = read_comparisons(folder := Path(folder).expanduser())
    resampled = "subjects" if any(attacks.subject) else "morphs"
    potential = potential_of(attacks)
    return logged(PotentialReport(folder.resolve().name, potential, attacks.recognisers, resampled))

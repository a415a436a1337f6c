"""`smadbench potential`: would a set's morphs fool a gate?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from smadbench.api import Recogniser
from smadbench.data.demo import is_generated
from smadbench.data.gate import at_the_gate
from smadbench.data.plan import open_by_name
from smadbench.data.splits import image_ids
from smadbench.errors import UserError, nearest
from smadbench.experiment.disk import home_in_use
from smadbench.recognisers import choose_recogniser, name_of
from smadbench.tracking.potential import PotentialReport, logged

Thresholds = Mapping[str, float] | Sequence[str]


def attack_potential(
    dataset: str,
    recognisers: Sequence[str | Recogniser] | str,
    *,
    thresholds: Thresholds = (),
    probes: int = 10,
    data: Path | str | None = None,
) -> PotentialReport:
    """Compares each morph with up to `probes` of each contributor, and logs the result.

    `thresholds` are distances by recogniser, or texts such as "dlib=0.6".
    """
    named = _named([recognisers] if isinstance(recognisers, str) else recognisers)
    given = _by_recogniser(thresholds, list(named))
    with home_in_use():
        opened = open_by_name(dataset.strip().lower(), data)
        attacks, morphs = at_the_gate(opened, named, given, probes)
    fooled = dict(zip(image_ids(morphs), (attacks.accepted > 0).tolist(), strict=True))
    report = PotentialReport.of(opened.name, attacks)
    return logged(replace(report, is_demo=is_generated(morphs), fooled=fooled))


def _named(recognisers: Sequence[str | Recogniser]) -> dict[str, Recogniser]:
    chosen = [choose_recogniser(one) if isinstance(one, str) else one for one in recognisers]
    if not chosen:
        raise UserError("Name at least one recogniser, as in --recogniser facenet.")
    names = [name_of(one) for one in chosen]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(
            f"Two recognisers are named '{twice[0]}'. Give each once, under its own name."
        )
    return dict(zip(names, chosen, strict=True))


def _by_recogniser(thresholds: Thresholds, names: list[str]) -> dict[str, float]:
    texts = (
        [f"{k}={v}" for k, v in thresholds.items()]
        if isinstance(thresholds, Mapping)
        else thresholds
    )
    spelling, given = {name.lower(): name for name in names}, {}
    for text in texts:
        name, _, number = (part.strip() for part in text.rpartition("="))
        if (name := name.lower() or (names[0].lower() if len(names) == 1 else "")) not in spelling:
            raise UserError(
                f"--threshold {text}: write RECOGNISER=NUMBER. {nearest(name, spelling)}"
            )
        try:
            value = float(number.replace(",", "."))
        except ValueError:
            value = math.nan
        if not 0 < value < math.inf or spelling[name] in given:
            raise UserError(f"--threshold {text}: give each recogniser one distance above 0.")
        given[spelling[name]] = value
    return given

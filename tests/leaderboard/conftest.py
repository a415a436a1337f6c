import numpy as np
import pytest

from smadbench.evaluation.entry import FILE, Entry, Facts
from smadbench.evaluation.scores import Scores
from smadbench.tracking import RunRecord, Tracker

PEOPLE = 120


@pytest.fixture
def entry():
    """Makes an entry whose classes are `gap` apart. Entries share most of their noise."""

    def make(name, gap, seed=0, **facts):
        is_morph = np.arange(3 * PEOPLE) >= PEOPLE
        own = np.random.default_rng([seed, int(100 * gap)]).normal(0, 0.05, len(is_morph))
        tools = np.repeat(["", "easy", "hard"], PEOPLE)
        values = np.random.default_rng(0).normal(size=len(own)) + own + gap * is_morph
        values += tools == "easy"
        columns = {
            "subject": [f"p{n % PEOPLE}" for n in range(len(own))],
            "subject2": [f"p{(n + 1) % PEOPLE}" * (n >= PEOPLE) for n in range(len(own))],
            "tool": tools.tolist(),
        }
        scores = {"": values, "jpeg_15kb": values - is_morph}
        base = {"protocol": "study", "test": "beta", "fingerprint": "a" * 20, "origin": "run"}
        base |= {"variant": f"{name} {gap}", "leakage": "subject-disjoint", "threshold": 0.5}
        return Entry.of(
            Facts(name=name, seed=seed, **base | facts),
            {key: Scores(value, is_morph, columns) for key, value in scores.items()},
        )

    return make


@pytest.fixture
def log(store):
    """Logs an entry as a final run."""
    tracker, ids = Tracker(), []

    def final(made, experiment="study"):
        tracker.use_experiment(experiment)
        record = RunRecord(
            made.facts.name, "final", write_artifacts=lambda to: made.write(to / FILE)
        )
        ids.append(tracker.log_once(str(len(ids)), lambda: record))
        return ids[-1]

    return final

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from smadbench.evaluation.metrics import compute_metrics, errors_at, fix_thresholds, unsupported

tied_or_not = st.one_of(st.integers(0, 6).map(float), st.floats(-5, 5, width=16))
some_scores = st.lists(tied_or_not, min_size=1, max_size=120)
with_failures = st.lists(st.one_of(tied_or_not, st.just(np.nan)), min_size=1, max_size=120)


def joined(bonafide, morph):
    return [*bonafide, *morph], [False] * len(bonafide) + [True] * len(morph)


def oracle(bonafide, morph):
    """The definitions, tried at every threshold in exact fractions."""
    bonafide, morph = ([99 if np.isnan(s) else s for s in part] for part in (bonafide, morph))
    points = [
        (
            Fraction(sum(s < threshold for s in morph), len(morph)),
            Fraction(sum(s >= threshold for s in bonafide), len(bonafide)),
        )
        for threshold in sorted({*bonafide, *morph, 100})
    ]
    (m0, b0), (m1, b1) = next((p, q) for p, q in pairwise(points) if q[0] >= q[1])
    rates = {"d_eer": m0 + (m1 - m0) * (b0 - m0) / ((b0 - m0) - (b1 - m1))}
    for n in (5, 10, 20, 100):
        rates[f"bpcer{n}"] = min(b for m, b in points if m <= Fraction(1, n))
    for n in (1, 10, 20):
        rates[f"macer_at_bpcer_{n}pct"] = min(m for m, b in points if b <= Fraction(n, 100))
    wins = sum(2 * (m > b) + (m == b) for m in morph for b in bonafide)
    rates["auc"] = Fraction(wins, 2 * len(morph) * len(bonafide))
    return {key: float(100 * rate) for key, rate in rates.items()}


@given(with_failures, with_failures)
def test_metrics_equal_the_oracle(bonafide, morph):
    assert compute_metrics(*joined(bonafide, morph)) == pytest.approx(oracle(bonafide, morph))


@pytest.mark.parametrize(
    ("bonafide", "morph", "d_eer", "bpcer20"),
    [
        ([1] * 4, [1] * 4, 50, 100),
        ([0.1, 0.1, 0.5, 0.5], [0.5, 0.5, 0.5, 0.9], 30, 50),
        ([0, 0.1], [0.8, 0.9], 0, 0),
        ([0.8, 0.9], [0, 0.1], 100, 100),
    ],
)
def test_small_cases(bonafide, morph, d_eer, bpcer20):
    metrics = compute_metrics(*joined(bonafide, morph))
    assert (metrics["d_eer"], metrics["bpcer20"]) == pytest.approx((d_eer, bpcer20))


def test_a_large_sample_matches_the_oracle_and_scikit_learn():
    random = np.random.default_rng(0)
    bonafide, morph = random.normal(0, 1, 400).round(2), random.normal(2, 1, 700).round(2)
    scores, labels = joined(bonafide.tolist(), morph.tolist())
    metrics = compute_metrics(scores, labels)
    assert metrics == pytest.approx(oracle(bonafide.tolist(), morph.tolist()))
    assert metrics["auc"] == pytest.approx(100 * roc_auc_score(labels, scores))


@given(some_scores, some_scores)
def test_a_threshold_gives_its_operating_point_back(bonafide, morph):
    scores, labels = joined(bonafide, morph)
    metrics, thresholds = compute_metrics(scores, labels), fix_thresholds(scores, labels)
    for key, limit in (("bpcer10", 10), ("bpcer20", 5)):
        errors = errors_at(thresholds[key], scores, labels)
        assert errors["macer"] <= limit + 1e-9
        assert errors["bpcer"] == pytest.approx(metrics[key])


def test_a_threshold_lies_midway_between_separated_classes():
    assert fix_thresholds(*joined([0, 1], [3, 9]))["d_eer"] == 2


def test_small_samples_are_marked():
    assert unsupported(bonafide=100, morphs=100) == []
    assert unsupported(bonafide=99, morphs=19) == ["bpcer20", "bpcer100", "macer_at_bpcer_1pct"]

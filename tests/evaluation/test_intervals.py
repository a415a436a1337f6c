import numpy as np
import pytest
from scipy.stats import norm

from smadbench.evaluation.intervals import subject_draws, weighted_metrics
from smadbench.evaluation.metrics import LABELS, compute_metrics
from smadbench.evaluation.report import evaluate
from smadbench.evaluation.table import ScoreTable


def intervals(scores, is_morph, subject, subject2, draws=1000):
    table = ScoreTable(is_morph, {"": scores}, {"subject": subject, "subject2": subject2})
    return evaluate(table, draws=draws).intervals


def study(random, people=60, gap=2.0):
    """Scores of unit variance, most of which belongs to the person and not to the image."""
    own = random.normal(size=(2, people))
    alone = np.repeat(np.arange(people), 4)
    first = np.repeat(np.arange(people), 6)
    second = (first + np.tile([1, 1, 1, 2, 2, 2], people)) % people
    shared = np.concatenate([own[0, alone], (own[1, first] + own[1, second]) / 2**0.5])
    is_morph = np.arange(len(shared)) >= len(alone)
    scores = 0.8**0.5 * shared + 0.2**0.5 * random.normal(size=len(shared)) + gap * is_morph
    subject2 = [""] * len(alone) + [str(n) for n in second]
    return scores, is_morph, [str(n) for n in [*alone, *first]], subject2


def test_intervals_cover_the_truth_only_when_subjects_are_resampled():
    random = np.random.default_rng(0)
    truth = {"d_eer": 100 * norm.cdf(-1), "bpcer10": 100 * norm.sf(2 + norm.ppf(0.1))}
    by_subject, by_image, widths = [], [], []
    for _ in range(120):
        scores, is_morph, subject, subject2 = study(random)
        spans = intervals(scores, is_morph, subject, subject2, draws=200)
        by_subject.append([spans[key][0] <= value <= spans[key][1] for key, value in truth.items()])
        widths.append(spans["d_eer"][1] - spans["d_eer"][0])
        nobody = [""] * len(scores)
        low, high = intervals(scores, is_morph, nobody, nobody, draws=200)["d_eer"]
        by_image.append(low <= truth["d_eer"] <= high)
    assert np.mean(by_subject, axis=0).min() >= 0.92
    assert np.mean(by_image) < 0.85
    assert np.mean(widths) < 20


def test_no_errors_in_a_small_sample_is_not_certainty():
    spans = intervals(np.arange(20.0), np.arange(20) >= 10, [""] * 20, [""] * 20)
    assert spans["d_eer"][0] == 0
    assert 10 < spans["d_eer"][1] < 25
    assert spans["auc"][0] < 100


@pytest.mark.parametrize("images", [2, 5, 62, 64, 66, 300])
def test_each_draw_has_the_metrics_of_its_images_repeated(images):
    random, is_morph = np.random.default_rng(images), np.arange(images) % 2 == 1
    scores = (random.normal(size=images) + is_morph).round(1)
    scores[random.random(images) < 0.1] = np.nan
    weights = random.integers(3, size=(images, 40), dtype=np.int16) ** 4
    drawn = weighted_metrics(scores, is_morph, np.arange(images), list(LABELS))(weights)
    for metrics, times in zip(drawn, weights.T, strict=True):
        if times[is_morph].any() and times[~is_morph].any():
            expected = compute_metrics(scores.repeat(times), is_morph.repeat(times))
            assert metrics == pytest.approx(list(expected.values()), rel=1e-12)
        else:
            assert np.isnan(metrics).all()


def test_draws_do_not_depend_on_the_size_of_their_batches(monkeypatch):
    people = ([str(n % 7) for n in range(20)], [str(n % 3) * (n % 2) for n in range(20)])
    (whole,) = subject_draws(*people, 100)
    monkeypatch.setattr("smadbench.evaluation.intervals._BATCH_WEIGHTS", 1)
    batches = list(subject_draws(*people, 100))
    assert len(batches) > 1
    assert np.array_equal(np.hstack(batches), whole)

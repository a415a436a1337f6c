import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smadbench.errors import UserError
from smadbench.evaluation.attack_potential import (
    Attacks,
    fewest_matches,
    potential_of,
    threshold_at_fmr,
)
from smadbench.evaluation.comparison_files import read_comparisons

LINES = ["M1\tS1\t0.1\t0.2", "M1\tS2\t0.1\t0.5", "M2\tS1\t0.9\tnan", "M2\tS2\t0.1\t0.1"]
TEXT = "\n".join(LINES)


def counts(folder):
    return potential_of(read_comparisons(folder), draws=10).as_json()["counts"]


def written(text=TEXT, info='{"A": [0.5, false]}', encoding="utf-8"):
    (folder := Path("scores")).mkdir(exist_ok=True)
    (folder / "FRS_Info.json").write_text(info)
    (folder / "A.txt").write_bytes(text.encode(encoding))
    return folder


def test_the_reference_scores_give_the_published_counts(shared, cli, store):
    found = json.loads(
        cli("potential", "--scores", shared / "scores/attack_potential", "--json").out
    )
    assert [found["counts"][r - 1] for r in (1, 2, 5, 10)] == [
        [828, 360, 139, 29],
        [683, 271, 97, 17],
        [500, 144, 44, 4],
        [174, 45, 1, 0],
    ]
    assert found["map"][0][0] == pytest.approx(100 * 828 / 2045)
    assert store.get_run(found["run_id"]).data.metrics["map/r2_c3"] == pytest.approx(4.743276)


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 3))
def test_the_matrix_is_its_definition(seed, probes, recognisers):
    matches = np.random.default_rng(seed).random((9, recognisers, 2, probes)) < 0.6
    morph, side, _ = np.indices((9, 2, probes)).reshape(3, -1)
    accepted = [fewest_matches(morph, side, matches[:, at].ravel()) for at in range(recognisers)]
    names, tools = dict.fromkeys("abc"[:recognisers]), ["x"] * 4 + ["y"] * 5
    found = potential_of(
        Attacks(np.array(accepted).T, probes, names, [""] * 9, [""] * 9, tools), 20
    )
    for part, morphs in ((found, matches), (found.tools["y"], matches[4:])):
        for r, c in np.ndindex(probes, recognisers):
            fooled = [sum(all(sum(one) > r for one in by) for by in morph) for morph in morphs]
            cell = part.matrix[r][c]
            assert cell.count == sum(number > c for number in fooled)
            assert cell.interval[0] <= cell.value <= cell.interval[1]
        assert part.mmpmr["a"].count == sum(all(map(any, morph[0])) for morph in morphs)


def test_intervals_widen_when_a_few_people_decide_the_outcome():
    people = np.repeat(np.arange(10), 100)
    accepted, blank = (people < 5).astype(int)[:, None], [""] * 1000
    spans = [
        np.ptp(
            potential_of(Attacks(accepted, 1, {"a": None}, ids, blank, blank)).mmpmr["a"].interval
        )
        for ids in (blank, people.astype(str).tolist())
    ]
    assert spans[0] < 8
    assert spans[1] > 50


@pytest.mark.parametrize(("pairs", "false_matches"), [(999, 0), (1000, 1), (3000, 3), (10_302, 10)])
def test_the_threshold_allows_one_false_match_in_a_thousand(pairs, false_matches):
    distances = np.random.default_rng(0).permutation(pairs) / pairs
    assert threshold_at_fmr(distances) == false_matches / pairs


def test_a_score_at_the_threshold_is_no_match_in_either_direction():
    assert counts(written()) == [[1], [0]]
    assert counts(written(info='{"A": [0.1, true]}')) == [[1], [0]]


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace("\t", ","),
        TEXT.replace("\t", " "),
        TEXT.replace("\t", ";").replace(".", ","),
        TEXT.replace("\t", " ").replace(".", ","),
        TEXT.replace("\n", "\t\t\n"),
        "Our scores\nmorph\tsubject\tprobe 1\tprobe 2\n" + TEXT,
        "\n".join(LINES[::-1]),
    ],
)
def test_files_as_people_save_them_give_the_same_counts(text):
    assert counts(written(text, encoding="utf-16")) == [[1], [0]]


def test_comparisons_that_failed_are_counted():
    assert read_comparisons(written()).remarks[0].startswith("A has no score for 1 comparisons")


def test_the_thresholds_may_lie_in_the_folder_above():
    (written() / "FRS_Info.json").rename("frs_info.json")
    assert counts(Path("scores")) == [[1], [0]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": "\n".join(LINES[:3])}, "only one contributor for m2"),
        ({"text": "\n".join([*LINES, LINES[0]])}, "line 5: M1 S1 is on line 1 too"),
        ({"text": TEXT.replace("0.5", "high")}, "line 2: 'high' is not a score"),
        ({"text": TEXT.replace("M1\tS1\t0.1", "M1\tS1\thigh")}, "line 1: 'high' is not a score"),
        ({"text": ""}, "holds no scores"),
        ({"info": '{"A": [0.5, "no"]}'}, "whether its scores are similarities"),
        ({"info": '{"A": [0.5, false], "B": [1, true]}'}, "holds no B.txt"),
    ],
)
def test_faulty_files_are_refused_with_the_cause(changes, message):
    with pytest.raises(UserError, match=message):
        counts(written(**changes))


def test_every_recogniser_must_score_the_same_morphs():
    folder = written(info='{"A": [0.5, false], "B": [0.5, false]}')
    (folder / "B.txt").write_text("\n".join(LINES[:2]))
    with pytest.raises(UserError, match="do not both have a line for m2 s1, m2 s2"):
        counts(folder)

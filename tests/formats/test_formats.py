"""What earlier versions stored must still open. The numbered folders are never changed."""

import gzip
import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from smadbench.data.registry import add_dataset, list_datasets, open_dataset
from smadbench.engine.job import JobState
from smadbench.engine.saved_model import read_model
from smadbench.evaluation.result import Result
from smadbench.evaluation.result_file import FILE, read_result, write_result
from smadbench.experiment.disk import free_disk
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.run import run_protocol
from smadbench.leaderboard.board import build_leaderboard
from smadbench.leaderboard.compare import compare_detector
from smadbench.leaderboard.exchange import import_results
from smadbench.storage import fingerprint, home, read_record
from smadbench.tracking.records import RunRecord
from smadbench.tracking.tracker import Tracker

FIRST, DEMO, SECOND = (Path(__file__).parent / name for name in ("1", "1-demo", "2"))
NOISE = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
CROPS = NOISE // np.array([1, 8, 64], np.uint8)[:, None, None, None]


@pytest.fixture
def old_home():
    return shutil.copytree(FIRST / "home", home(), dirs_exist_ok=True)


def test_format_1_opens_whole(old_home, store):
    free_disk()
    counts = {"bonafide": 14, "morph": 28, "subjects": 14}
    assert {d.name: d.counts() for d in list_datasets()} == {"alpha": counts, "beta": counts}
    states = [JobState.model_validate(read_record(f)) for f in old_home.glob("jobs/*/state.json")]
    assert sorted((s.status, len(s.history)) for s in states) == [("finished", 0), ("finished", 2)]

    import_results([FIRST])
    (row,) = build_leaderboard().boards[0].rows
    assert row.metrics in [
        read_record(f)["report"]["metrics"] for f in old_home.glob("jobs/*/test-*")
    ]
    model, threshold = read_model(FIRST / "model", None), row.facts.thresholds["d_eer"]
    assert model.thresholds["d_eer"] == threshold
    assert model.scorer()(np.zeros((1, 64, 64, 3), np.uint8))[0] > threshold


@pytest.mark.parametrize(
    ("pattern", "command"), [("datasets/*", "data list"), ("jobs/*/state.json", "disk --free")]
)
def test_a_newer_format_is_refused_untouched(old_home, cli, pattern, command):
    file = next(old_home.glob(pattern))
    file.write_text(newer := json.dumps(json.loads(file.read_text()) | {"format": 99}))
    done = cli(*command.split())
    assert (done.code, "Upgrade smadbench" in done.err, file.read_text()) == (2, True, newer)


def test_format_2_opens_whole(store):
    shutil.copytree(SECOND / "home", home(), dirs_exist_ok=True)
    assert open_dataset("beta").listing.subject_prefix == "p-"
    import_results([SECOND])
    assert build_leaderboard().boards[0].rows[0].metrics["auc"] == pytest.approx(97.704082)
    scores = read_model(SECOND / "model", None).scorer()(CROPS)
    assert scores == pytest.approx([-15.53051, 3.16243, 21.72799], abs=1e-4)


def test_a_fusion_of_format_1_gives_its_scores():
    scores = read_model(DEMO / "fusion", None).scorer()(CROPS)
    assert scores == pytest.approx([-6.14279, 0.81776, 7.73106], abs=1e-4)


def test_a_selfblend_of_format_1_gives_its_scores(tmp_path):
    """Its starting weights repeat a short pattern, so that they compress."""
    folder = shutil.copytree(FIRST.with_name("1-selfblend"), tmp_path / "model")
    packed = folder / "files/weights.safetensors.gz"
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    scores = read_model(folder, None).scorer()(CROPS)
    assert scores == pytest.approx([-4.84062, -4.50671, -4.70724], abs=1e-3)


def test_a_result_of_format_1_shares_a_board_with_new_runs(store):
    import_results([DEMO])
    run_protocol(DEMO / "study.yaml", detectors=["lbp_svm"])
    (board,) = build_leaderboard().boards
    assert [(row.name, row.caveats) for row in board.rows] == [("lbp_svm", []), ("sharpness", [])]
    assert [board.rows[1].metrics[key] for key in ("d_eer", "auc")] == pytest.approx([24, 82.28])


def test_plan_says_that_jobs_of_format_1_are_redone(old_home, protocol, data):
    (job,) = plan_protocol(protocol(), data=data).as_json()["jobs"]
    assert "redone once" in job["why"]


@pytest.fixture
def log_as_format_1(store):
    """Logs a result again as format 1 had it: in the order of its files, and with fewer facts."""

    def log(result, order=None, **facts):
        lacking = {"fingerprint": result.facts.provenance.format_1_fingerprint, "provenance": None}
        table = result.table.take(np.argsort(result.listed) if order is None else order)
        old = Result(result.facts.model_copy(update=lacking | {"variant": "old"} | facts), table)
        (tracker := Tracker()).use_experiment("study")
        record = RunRecord("old", "final", write_artifacts=lambda to: write_result(old, to / FILE))
        return tracker.log_once(fingerprint(facts), lambda: record)

    return log


def test_a_run_of_format_1_is_paired_with_new_ones(protocol, data, log_as_format_1):
    log_as_format_1(run_protocol(protocol(), data=data).results[0], name="old")
    (comparison,) = compare_detector("old")
    assert [row.gain_interval for row in comparison.standings] == [(0, 0)] * 2


def test_one_whose_files_were_in_another_order_says_that_it_is_not(protocol, data, log_as_format_1):
    log_as_format_1(run_protocol(protocol(), data=data).results[0], np.arange(42)[::-1], name="old")
    caveats = {row.name: " ".join(row.caveats) for row in build_leaderboard().boards[0].rows}
    assert (caveats["toy"], caveats["old"][:10]) == ("", "not paired")


def test_a_job_redone_after_the_upgrade_is_no_new_attempt(protocol, data, store, log_as_format_1):
    for result in run_protocol(protocol(seeds=[0, 1]), data=data).results:
        log_as_format_1(result, seed=result.facts.seed)
        store.delete_run(result.run_id)
    run_protocol(protocol(seeds=[0, 2]), data=data)
    assert [(row.name, row.seeds) for row in build_leaderboard().boards[0].rows] == [
        ("toy", [0, 1, 2])
    ]


@pytest.fixture
def added_in_format_1(data):
    def add(manifest, **options):
        add_dataset("beta", manifest, **options)
        record = json.loads((file := home("datasets") / "beta.json").read_text())
        del record["listing"], record["samples"]
        file.write_text(json.dumps(record | {"format": 1}))
        os.utime(file, (0, 0))

    return add


@pytest.mark.parametrize("opened_first", [False, True])
def test_a_manifest_added_in_format_1_is_followed(data, added_in_format_1, opened_first):
    manifest = (data / "beta/manifest.csv").rename(data / "beta/list.csv")
    text = manifest.read_text().replace(",bonafide,", ",1,").replace(",morph,", ",0,")
    manifest.write_text(text)
    added_in_format_1(manifest, morph_label="0", subject_prefix="p-", aligned=True)
    assert not opened_first or open_dataset("beta").counts()["bonafide"] == 14
    manifest.write_text(text.replace(",1,", ",0,", 1))
    images = open_dataset("beta").images
    assert (~images["is_morph"]).sum() == 13
    assert ({*images["landmarks"]}, {*images["subject"].str[:7]}) == ({"aligned"}, {"p-beta-"})


def test_one_whose_manifest_cannot_be_told_says_so(data, added_in_format_1, cli):
    added_in_format_1(manifest := data / "beta/manifest.csv")
    manifest.write_text(manifest.read_text().replace(",bonafide,", ",morph,", 1))
    shutil.copy(manifest, data / "beta/other.csv")
    assert "smadbench data add beta PATH" in cli("data", "list").err
    assert open_dataset("beta").counts()["bonafide"] == 14


def test_class_folders_added_in_format_1_get_the_new_rules(
    tmp_path, touch_images, added_in_format_1
):
    paths = ["bonafide/morph_sources/1.png", "morph/opencv/2.png"]
    added_in_format_1(touch_images(tmp_path / "set", *paths))
    record = json.loads((file := home("datasets") / "beta.json").read_text())
    record["images"] |= {"is_morph": [True, True], "tool": ["sources", ""]}
    file.write_text(json.dumps(record))
    images = open_dataset("beta").images
    assert images[["is_morph", "tool"]].to_numpy().tolist() == [[False, ""], [True, "opencv"]]


def test_the_audit_of_format_1_loses_its_examples(tmp_path):
    kept = "In beta, sharpness alone separates the classes: D-EER 21.1%."
    messages = {
        "2 files are repeated with both labels: a = b.": "2 files are repeated with both labels.",
        "training and test share 1 subjects: ann: b.": "training and test share 1 subjects.",
        "1 pairs look like one photograph: a ≈ b.": "1 pairs look like one photograph.",
        "A detector can learn their faces: ann.": "A detector can learn their faces.",
        "2 morphs show no face: a.jpg.": "2 morphs show no face.",
        kept: kept,
    }
    body = json.loads(gzip.decompress(next(FIRST.glob("*.gz")).read_bytes()).splitlines()[1])
    body["facts"]["audit"] = list(messages)
    text = json.dumps(body).encode()
    head = json.dumps({"format": 1, "sha256": hashlib.sha256(text).hexdigest()}).encode()
    (tmp_path / "old.gz").write_bytes(gzip.compress(head + b"\n" + text))
    assert read_result(tmp_path / "old.gz").facts.audit == tuple(messages.values())

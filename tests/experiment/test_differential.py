"""Protocols with probes, and every way in which a detector comes to them."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import mlflow
import numpy as np
import onnx.parser
import pandas as pd
import pytest

from smadbench.api import Photograph
from smadbench.data.manifest import parse_landmarks
from smadbench.errors import UserError
from smadbench.evaluation.metrics import compute_metrics
from smadbench.experiment.conformance import check_detector
from smadbench.experiment.estimate import estimate_seconds
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.predict import predict_images
from smadbench.experiment.run import run_protocol
from smadbench.experiment.saved import load_run
from smadbench.imaging.files import read_image
from smadbench.leaderboard.board import build_leaderboard
from smadbench.leaderboard.submit import export_test_list, submit_onnx, submit_scores

pytestmark = pytest.mark.usefixtures("store", "data_with_probes")

DISTANCE = {"use": "embedding_distance", "recogniser": "thumbnail"}
SVM = {"use": "embedding_svm", "recogniser": "thumbnail", "frequencies": 64}
WHOLE = """
from smadbench.api import WHOLE_PHOTOGRAPHS, Detector, Pairs
class Whole(Detector):
    def input_view(self, default):
        return Pairs(WHOLE_PHOTOGRAPHS)
    def load(self, directory, device):
        return lambda pairs: [one.pixels.mean() - 2 * probe.pixels.mean() for one, probe in pairs]
"""


def photographs(table, data):
    marks = pd.read_csv(data / "beta/manifest.csv").set_index("path")["landmarks"]
    return [
        tuple(Photograph(read_image(data / "beta" / p), parse_landmarks(marks[p])) for p in paths)
        for paths in zip(table.column("path"), table.column("probe_path"), strict=True)
    ]


def brightness(table, data):
    return [one.pixels.mean() - 2 * probe.pixels.mean() for one, probe in photographs(table, data)]


def test_a_single_image_detector_keeps_its_model_and_scores(protocol, data):
    (alone,) = run_protocol(protocol(conditions=["jpeg_15kb"]), data=data).results
    outcome = run_protocol(protocol(conditions=["jpeg_15kb"], probes=2), data=data)
    (paired,) = outcome.results
    assert not outcome.fitted
    for condition, scores in alone.table.scores.items():
        by_path = dict(zip(alone.table.column("path"), scores, strict=True))
        assert paired.table.scores[condition] == pytest.approx(
            [*map(by_path.get, paired.table.column("path"))]
        )
    assert (paired.report.bonafide, paired.report.morph) == (2 * 14, 4 * alone.report.morph)
    assert [board.test for board in build_leaderboard().boards] == ["beta", "beta with probes"]


def test_a_fusion_of_both_kinds_is_logged_and_loaded_whole(protocol, data, toy):
    detectors = {"svm": SVM, "lbp_svm": {}, "fusion": {"members": ["svm", "lbp_svm"]}}
    outcome = run_protocol(protocol(probes=1, detectors=detectors), data=data)
    assert not outcome.failures
    for result in outcome.results:
        saved, pairs = load_run(result.run_id), photographs(result.table, data)
        if saved.takes_probe:
            assert saved.scorer()(pairs) == pytest.approx(result.table.scores[""], abs=0.02)
    assert [load_run(r.run_id).takes_probe for r in outcome.results] == [True, False, True]
    assert not run_protocol(protocol(probes=1, detectors=detectors), data=data).fitted


def test_results_are_broken_down_by_who_is_at_the_gate(protocol, data, store):
    outcome = run_protocol(protocol(probes=1, detectors={"far": DISTANCE}), data=data)
    (result,) = outcome.results
    table = result.table
    rows = np.array(table.column("at_gate")) != "first contributor"
    expected = compute_metrics(table.scores[""][rows], table.is_morph[rows])["d_eer"]
    logged = store.get_run(result.run_id).data.metrics["by_at_gate/second contributor/d_eer"]
    assert logged == pytest.approx(expected)
    assert outcome.tables[1].columns["second contributor"][0].startswith(f"{expected:.2f} [")
    assert not result.report.remarks


def test_a_condition_changes_the_image_and_not_its_probe(protocol, data):
    Path("own.py").write_text(WHOLE.replace("one.pixels.mean() - ", ""))
    file = protocol(
        probes=1, conditions=["jpeg_15kb"], detectors={"own.py:Whole": {}, "far": DISTANCE}
    )
    scores = {r.facts.name: r.table.scores for r in run_protocol(file, data=data).results}
    assert np.array_equal(*scores["Whole"].values())
    assert not np.allclose(*scores["far"].values())


def test_an_unreadable_probe_is_a_counted_failure_until_it_is_mended(protocol, data):
    file, probe = protocol(probes=2, detectors={"far": DISTANCE}), data / "beta/gate/beta-001-1.jpg"
    content = probe.read_bytes()
    probe.write_bytes(b"cut")
    (result,) = run_protocol(file, data=data).results
    failures = [why for why in result.table.column("failure") if why]
    assert failures == ["probe: unreadable"] * result.report.failed != []
    probe.write_bytes(content)
    assert run_protocol(file, data=data).results[0].report.failed == 0
    built = build_leaderboard()
    assert len(built.boards) == 1
    assert "beta's probe set's images changed" in built.left_off[0].reason


def test_images_without_a_probe_and_unknown_sources_are_reported(protocol, data):
    table = pd.read_csv(manifest := data / "beta/manifest.csv").drop(columns="morphed_from")
    table[~table["path"].str.startswith("gate/beta-001")].to_csv(manifest, index=False)
    audit = " ".join(run_protocol(protocol(probes=1), data=data).results[0].facts.audit)
    assert "1 bona fide images and 0 morphs have no probe" in audit
    assert "so it is unchecked whether a probe is a photograph that they were morphed from" in audit


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "Add `probes: 1`"),
        ({"probes": 1, "train": ["gamma"]}, "svm takes pairs"),
        ({"probes": 1, "synthetic": {"source": "gamma", "steps": ["0%"]}}, "synthetic images"),
        (
            {"probes": 1, "detectors": {"svm": SVM | {"recogniser": "own.py:Own"}}},
            "unknown recogniser",
        ),
        ({"probes": 1, "detectors": {"svm": SVM | {"bgr": True}}}, "unknown key 'bgr'"),
    ],
)
def test_what_cannot_work_is_refused_by_plan(protocol, data, keys, message):
    with pytest.raises(UserError, match=message):
        plan_protocol(protocol(**{"detectors": {"svm": SVM}} | keys), data=data).as_json()


def test_a_frozen_detector_needs_no_training_set_and_can_be_timed(protocol, data):
    file = protocol(train=[], probes=1, detectors={"far": DISTANCE})
    assert estimate_seconds(plan_protocol(file, data=data)) > 0
    assert run_protocol(file, data=data).results[0].report.metrics["auc"] > 50
    assert all(task["done"] for task in plan_protocol(file, data=data).as_json()["tasks"])


def test_a_class_is_checked_and_gets_each_image_with_its_probe(protocol, data, cli):
    Path("own.py").write_text(WHOLE)
    done = cli(
        "submit", protocol(probes=1), "--name", "own", "--detector", "own.py:Whole", "--data", data
    )
    assert done.code == 0, done.err
    (result,) = run_protocol(protocol(probes=1), detectors=["own.py:Whole"], data=data).results
    assert result.table.scores[""] == pytest.approx(brightness(result.table, data))


def test_the_differential_template_passes_the_check(cli):
    cli("detector", "new", "mine", "--template", "differential")
    assert [check.problem for check in check_detector("mine.py")] == [""] * 5


def test_an_onnx_model_with_two_inputs_gets_the_probe_by_its_name(protocol, data):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        apart (float[N,3,H,W] live, float[N,3,H,W] document) => (float[N] y) {
            a = ReduceMean <axes = [1, 2, 3], keepdims = 0> (document)
            b = ReduceMean <axes = [1, 2, 3], keepdims = 0> (live)
            once = Sub (a, b)
            y = Sub (once, b)
        }""")
    onnx.save(model, "two.onnx")
    options = {"preprocess": "0..255", "higher": "morph", "view": "whole", "data": data}
    (result,) = submit_onnx(protocol(probes=1), "two", "two.onnx", **options).results
    assert result.table.scores[""] == pytest.approx(brightness(result.table, data), abs=0.05)


def test_a_program_gets_both_paths_with_a_tab_between(protocol, data, cli):
    Path("own.py").write_text(
        "import sys, numpy, PIL.Image\n"
        "mean = lambda path: numpy.mean(PIL.Image.open(path))\n"
        "pairs = [line.split('\\t') for line in open(sys.argv[1]).read().splitlines()]\n"
        "rows = [f'{one},{mean(one) - 2 * mean(probe)}' for one, probe in pairs]\n"
        "print('path,score', *rows, sep='\\n', file=open(sys.argv[2], 'w'))\n"
    )
    command = f"{shlex.quote(sys.executable)} own.py {{images}} {{scores}}"
    options = ("--name", "own", "--command", command, "--higher", "morph", "--data", data, "--json")
    (found,) = json.loads(cli("submit", protocol(probes=2), *options).out)["results"]
    table = plan_protocol(protocol(probes=2), data=data).tests[0].table({}, [])
    assert found["auc"] == pytest.approx(
        compute_metrics(brightness(table, data), table.is_morph)["auc"]
    )


def test_a_test_list_names_each_pair_s_probe(protocol, data):
    count = export_test_list(protocol(probes=1), "list", data=data)
    listed = pd.read_csv("list/list.csv")
    assert listed["path"].nunique() == count
    means = listed[["path", "probe"]].map(lambda path: read_image(Path("list", path)).mean())
    listed.assign(score=means["path"] - 2 * means["probe"]).to_csv("scores.csv", index=False)
    submit_scores(protocol(probes=1), "afar", "scores.csv", data=data)
    table = plan_protocol(protocol(probes=1), data=data).tests[0].table({}, [])
    expected = compute_metrics(brightness(table, data), table.is_morph)["auc"]
    assert build_leaderboard().boards[0].rows[0].metrics["auc"] == pytest.approx(expected)


@pytest.fixture
def run_id(protocol, data):
    """With photographs in `photos`, and probes for all but the last in `live`."""
    for number in range(1, 5):
        for folder, path in (
            ("photos", "bonafide/beta-00{}.jpg"),
            ("live", "gate/beta-00{}-1.jpg"),
        ):
            Path(folder).mkdir(exist_ok=True)
            shutil.copy(data / "beta" / path.format(number), f"{folder}/{number}.jpg")
    Path("live/4.jpg").unlink()
    return (
        run_protocol(protocol(probes=1, detectors={"far": DISTANCE}), data=data).results[0].run_id
    )


def test_predict_takes_one_probe_or_one_for_each_photograph(run_id):
    each = predict_images(run_id, "photos", probe="live", aligned=True)
    assert [row.verdict for row in each] == ["uncalibrated"] * 3 + ["no probe"]
    one = predict_images(run_id, "photos", probe="live/2.jpg", aligned=True)
    assert [a.score == b.score for a, b in zip(one, each, strict=True)] == [0, 1, 0, 0]
    itself = predict_images(run_id, "photos/1.jpg", probe="photos/1.jpg", aligned=True)
    assert itself[0].verdict == "same image"
    with pytest.raises(UserError, match="--probe"):
        predict_images(run_id, "photos")
    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model", model_config={"aligned": True})
    table = pd.DataFrame({"path": ["photos/2.jpg"], "probe": ["live/2.jpg"]})
    assert model.predict(table)["score"].tolist() == [each[1].score]


def test_one_probe_for_all_is_read_once(run_id, monkeypatch):
    read = []
    monkeypatch.setattr(
        "smadbench.data.alignment.read_image", lambda file: read.append(file) or read_image(file)
    )
    predict_images(run_id, "photos", probe="live/2.jpg", aligned=True)
    assert (len(read), read.count(Path("live/2.jpg"))) == (5, 1)


def test_a_scorer_that_edits_a_shared_probe_spoils_no_other_pair(run_id, protocol, data):
    Path("editing.py").write_text(
        "from smadbench.api import WHOLE_PHOTOGRAPHS, Detector, Pairs\n"
        "def score(suspect, probe):\n"
        "    probe.pixels[:] //= 2\n"
        "    return suspect.pixels.mean() - probe.pixels.mean()\n"
        "class Editing(Detector):\n"
        "    def input_view(self, default):\n"
        "        return Pairs(WHOLE_PHOTOGRAPHS)\n"
        "    def load(self, directory, device):\n"
        "        return lambda pairs: [score(*pair) for pair in pairs]\n"
    )
    file = protocol(probes=1, detectors={"editing": {"use": "editing.py:Editing"}})
    own = run_protocol(file, data=data).results[0].run_id
    options = {"probe": "live/2.jpg", "aligned": True, "detector": "editing.py:Editing"}
    together = predict_images(own, "photos", **options)
    alone = [predict_images(own, f"photos/{n}.jpg", **options)[0] for n in range(1, 5)]
    assert [row.score for row in together] == [row.score for row in alone]


def test_a_camera_is_calibrated_with_its_probes(run_id, cli):
    options = ("--probe", "live", "--camera", "gate", "--aligned", "--json")
    found = json.loads(cli("calibrate", run_id, "photos", "--bpcer", "50%", *options).out)
    assert (found["photographs"], list(found["failures"].values())) == (3, ["no probe"])
    rows = json.loads(cli("predict", run_id, "photos", *options).out)
    assert {row["verdict"] for row in rows} == {"morph", "bonafide", "no probe"}


def test_errors_name_the_probe(run_id, cli):
    assert ", against gate/beta-" in cli("errors", run_id, "--data", "data").out


@pytest.mark.slow
def test_the_licensed_protocol_runs_as_a_demo():
    outcome = run_protocol("frgc_to_feret_differential")
    assert (outcome.plan.is_demo, outcome.failures, len(outcome.results)) == (True, [], 5)
    assert outcome.results[0].facts.settings["recogniser"] == "thumbnail"


@pytest.mark.slow
def test_a_detector_s_own_recogniser_works_with_workers(protocol, data):
    Path("own.py").write_text(
        "from smadbench.api import Recogniser\n"
        "from smadbench.detectors import embedding_svm\n"
        "class Sparse(Recogniser):\n"
        "    def load(self): return lambda crops: crops[:, ::16, ::16].reshape(len(crops), -1)\n"
        "class Own(embedding_svm.EmbeddingSvm):\n"
        "    def face_recogniser(self): return Sparse()\n"
    )
    file = protocol(probes=1, seeds=[0, 1], detectors={"own.py:Own": {"frequencies": 64}})
    outcome = run_protocol(file, data=data, workers=2)
    assert (outcome.failures, len(outcome.results)) == ([], 2)
    scorer, table = (
        load_run(outcome.results[0].run_id, "own.py:Own").scorer(),
        outcome.results[0].table,
    )
    assert scorer(photographs(table, data)) == pytest.approx(table.scores[""], abs=0.02)

"""Detectors that come trained, with their own view of a photograph."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from smadbench.api import Photograph
from smadbench.data.registry import add_dataset
from smadbench.evaluation.metrics import compute_metrics
from smadbench.experiment.new_detector import TEMPLATES
from smadbench.experiment.run import run_protocol
from smadbench.experiment.saved import load_run
from smadbench.leaderboard.board import build_leaderboard

pytestmark = pytest.mark.usefixtures("store")

WHOLE = """
import numpy as np
from smadbench.api import WHOLE_PHOTOGRAPHS, Detector

def roughness(pixels):
    return -np.abs(np.diff(pixels.astype(float), axis=0)).mean()

class Own(Detector):
    def input_view(self, default):
        return WHOLE_PHOTOGRAPHS
    def declared_training_data(self):
        return ("Elsewhere",)
    def load(self, directory, device):
        return lambda photos: [{score} for one in photos]
    {more}
"""


def own(score="roughness(one.pixels)", more=""):
    Path("own.py").write_text(WHOLE.format(score=score, more=more))
    return "own.py:Own"


def roughness(file):
    return -np.abs(np.diff(np.asarray(Image.open(file), dtype=float), axis=0)).mean()


def files(result):
    return [Path("data/beta", path) for path in result.table.column("path")]


def test_whole_photographs_give_the_detectors_own_scores_and_share_a_board(protocol, data):
    outcome = run_protocol(protocol(), detectors=["toy", own()], data=data)
    result = next(one for one in outcome.results if one.facts.name == "Own")
    direct = [roughness(file) for file in files(result)]
    assert result.table.scores[""].tolist() == direct
    (board,) = build_leaderboard().boards
    row = next(row for row in board.rows if row.name == "Own")
    assert (len(board.rows), row.metrics) == (2, compute_metrics(direct, result.table.is_morph))


def test_a_frozen_class_is_tested_once_and_shown_with_what_it_declares(protocol, data, cli):
    file = protocol(seeds=[0, 1], synthetic={"source": "gamma", "steps": ["0%", "50%"]})
    options = (file, "--data", data, "--detector", own(), "--json")
    for command, key in (("plan", "jobs"), ("run", "results")):
        (row,) = json.loads(cli(command, *options).out)[key]
        assert (row["trained_on"], row["leakage"]) == ("Elsewhere", "training data as declared")


def test_conditions_apply_before_the_view(protocol, data):
    file = protocol(conditions=["jpeg_15kb", "sharpened_morphs"])
    sizes = own("one.pixels.shape[1] + one.landmarks[0, 0] / 1e3 + roughness(one.pixels) / 1e6")
    (result,) = run_protocol(file, detectors=[sizes], data=data).results
    scores, is_morph = result.table.scores, result.table.is_morph
    assert set(scores["jpeg_15kb"].astype(int)) == {413}
    assert ((scores["sharpened_morphs"] != scores[""]) == is_morph).all()


@pytest.fixture
def with_a_wall(data):
    """The test set gains an image in which we find no face."""
    wall = np.random.default_rng(0).integers(120, 136, (90, 70, 3), np.uint8)
    Image.fromarray(wall).save(data / "beta/wall.png")
    table = pd.read_csv(file := data / "beta/manifest.csv")
    extra = pd.DataFrame({"path": ["wall.png"], "label": "bonafide", "subject": "wall"})
    pd.concat([table, extra]).to_csv(file, index=False)
    return data


def test_an_image_in_which_we_find_no_face_is_still_shown(protocol, with_a_wall):
    widths = own("one.pixels.shape[1] * (-1 if one.landmarks is None else 1)")
    file = protocol(conditions=["jpeg_15kb"])
    (result,) = run_protocol(file, detectors=[widths], data=with_a_wall).results
    at = result.table.column("path").index("wall.png")
    assert [scores[at] for scores in result.table.scores.values()] == [-70, -413]
    assert result.report.failed == 0


def test_its_own_failures_are_counted(protocol, data):
    picky = own("roughness(one.pixels) if one.pixels.sum() % 4 else np.nan")
    (result,) = run_protocol(protocol(), detectors=[picky], data=data).results
    failing = sum(np.asarray(Image.open(file)).sum() % 4 == 0 for file in files(result))
    assert result.report.failed == failing > 0


def test_fit_is_given_photographs_too(protocol, data):
    fit = "def fit(self, train, run): run.attach('width', train.crops[0].pixels.shape[1])"
    outcome = run_protocol(protocol(), detectors=[own(more=fit)], data=data)
    assert (outcome.failures, outcome.results[0].facts.trained_on) == ([], "alpha")


@pytest.fixture
def only_a_test_set(tmp_path):
    (file := tmp_path / "frozen.yaml").write_text(yaml.safe_dump({"test": "beta"}))
    return file


def test_a_protocol_of_frozen_detectors_needs_no_train(only_a_test_set, data, cli):
    (result,) = run_protocol(only_a_test_set, detectors=[own()], data=data).results
    assert run_protocol(only_a_test_set, detectors=[own()], data=data).fitted == set()
    options = ("--detector", own(), "--aligned", "--json")
    (found,) = json.loads(cli("predict", result.run_id, files(result)[0], *options).out)
    assert (found["verdict"], found["score"]) == ("uncalibrated", result.table.scores[""][0])


def test_one_that_is_fitted_does(only_a_test_set, data, cli):
    done = cli("run", only_a_test_set, "--data", data, "--detector", "lbp_svm")
    assert (done.code, "'train' is missing, and lbp_svm has a `fit`" in done.err) == (2, True)


def test_a_model_of_photographs_refuses_crops_and_floats(protocol, data):
    (result,) = run_protocol(protocol(), detectors=[own()], data=data).results
    score = load_run(result.run_id, own()).scorer()
    with pytest.raises(TypeError, match="Photograph"):
        score(np.zeros((1, 64, 64, 3), np.uint8))
    with pytest.raises(TypeError, match="float64"):
        score([Photograph(np.zeros((64, 64, 3)), None)])


@pytest.mark.parametrize("has_train", [True, False])
def test_a_scorer_that_depends_on_its_batch_is_not_submitted(
    protocol, only_a_test_set, data, cli, store, has_train
):
    add_dataset("gamma", data / "gamma")
    # It scores nothing but the size of our sets' photographs, as if it found no face in others.
    width = Image.open(next(data.glob("alpha/*/*.jpg"))).width
    source = own(
        f"len(photos) + roughness(one.pixels) if one.pixels.shape[1] == {width} else np.nan"
    )
    file = protocol() if has_train else only_a_test_set
    done = cli("submit", file, "--data", data, "--name", "x", "--detector", source)
    assert (done.code, "depend on the batch size" in done.err) == (2, True)
    assert store.search_runs([one.experiment_id for one in store.search_experiments()]) == []


@pytest.mark.parametrize("template", TEMPLATES[1:])
def test_each_template_reaches_a_board(protocol, data_with_probes, cli, template):
    file = protocol(probes=int(template == "differential"))
    advice = cli("detector", "new", "novel", "--template", template).out.splitlines()[-1]
    advice = advice.replace("PROTOCOL", file.name).replace("python", sys.executable)
    assert cli(*shlex.split(advice)[1:], "--data", data_with_probes).code == 0
    assert build_leaderboard().boards[0].rows[0].metrics["d_eer"] < 50


def test_each_rows_command_makes_that_row_again(protocol, data, cli, onnx_file, tmp_path):
    (tmp_path / "code").mkdir()
    shutil.move(own().partition(":")[0], "code")
    cli("detector", "new", "script", "--template", "command")
    protocol(detectors={"toy": {"use": "sharpness"}})
    common = ("study.yaml", "--data", data, "--set", "split_seed=3", "--set", "align.size=48")
    fused = ("--detector", "lbp_svm", "--detector", "fusion")
    cli("run", *common, *fused, "--set", "detectors.fusion.members=toy,lbp_svm")
    onnx = ("--onnx", onnx_file(), "--preprocess", "-1..1", "--bgr", "--view", "whole")
    for name, *way in (
        ("a class", "--detector", "code/own.py:Own", "--authors", "O'Neil & Co"),
        ("a model", *onnx, "--higher", "bonafide", "--training-data", "SMDD"),
        (
            "a script",
            "--command",
            f"{sys.executable} script.py {{images}} {{scores}}",
            "--higher=morph",
        ),
    ):
        assert cli("submit", *common, "--name", name, *way).code == 0

    def rows():
        return {
            row.name: (row.metrics, row.facts.about) for row in build_leaderboard().boards[0].rows
        }

    before, commands = rows(), [row.facts.command for row in build_leaderboard().boards[0].rows]
    assert (len(before), any(str(tmp_path) in command for command in commands)) == (6, False)
    python = Path(sys.executable)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMADBENCH_HOME", str(tmp_path / "another home"))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/another.db")
        for command in commands:
            command = command.replace(f"PATH/TO/{python.name}", str(python))
            assert cli(*shlex.split(command.replace("PATH/TO/", f"{tmp_path}/"))[1:]).code == 0
        assert rows() == before

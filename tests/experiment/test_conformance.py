import runpy
from pathlib import Path

import pytest

from smadbench.engine.discovery import DETECTORS
from smadbench.experiment.conformance import check_detector

FAULTS = {
    "one finite score": ("pass", "crops.mean(axis=(1, 2, 3)) * np.nan"),
    "batch size": ("pass", "crops.mean(axis=(1, 2, 3)) - crops.mean()"),
    "the order": ("pass", "np.arange(len(crops))"),
    "new process": ("KEPT.append(9)", "crops.mean(axis=(1, 2, 3)) + sum(KEPT[:1])"),
    "same seed": (
        "np.save(run.directory / 'w.npy', np.random.default_rng().random() * 1e4)",
        "crops.mean(axis=(1, 2, 3)) + np.load(directory / 'w.npy')",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found(fault):
    fit, score = FAULTS[fault]
    Path("own.py").write_text(
        "import numpy as np\nfrom smadbench.api import Detector\nKEPT = []\n"
        f"class Own(Detector):\n def fit(self, train, run): {fit}\n"
        f" def load(self, directory, device): return lambda crops: {score}\n"
    )
    (check,) = (check for check in check_detector("own.py") if fault in check.name)
    assert "differ" in check.problem or "NaN" in check.problem


def test_a_new_detector_passes_its_own_test(cli):
    assert "my_idea.py:MyIdea" in cli("detector", "new", "My-Idea").out
    runpy.run_path(str(Path("test_my_idea.py").absolute()))["test_it_keeps_the_contract"]()
    for taken in ("my_idea", "numpy", "../up", "none"):
        assert cli("detector", "new", taken).code == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*DETECTORS.names()} - {"fusion"}))
def test_every_built_in_detector_passes(cli, onnx_file, name):
    settings = []
    if name == "onnx_model":
        settings = [f"file={onnx_file()}", "preprocess=0..1", "higher=morph"]
    done = cli("detector", "check", name, *(f"--set={text}" for text in settings + offline(name)))
    assert (done.code, done.out.count("ok ")) == (0, 5), done.out


def offline(name):
    return ["pretrained=false"] if "pretrained" in DETECTORS.named(name).model_fields else []

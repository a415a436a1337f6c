import numpy as np
import pytest
import torch

from smadbench.engine.fitting import fit

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def job(job_and_view, tiny_network):
    return lambda **settings: job_and_view(net=tiny_network | settings)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(("optimizer", "lr"), [("adam", 3e-3), ("SGD", 0.03)])
def test_it_learns_and_saves_the_best_epoch(job, device, optimizer, lr):
    calm = {"batch_size": 64, "flip": False, "rotation": 0, "jitter": 0, "betas": [0.9, 0.999]}
    made, images = job(optimizer=optimizer, lr=lr, epochs=20, **calm)
    state = fit(made, images, device, "", None)
    losses = [epoch.curves["train_loss"] for epoch in state.history]
    assert min(losses[-3:]) < 0.8 * losses[0]
    best = min(state.history, key=lambda e: (round(e.metrics["d_eer"], 9), e.loss))
    assert state.validation.loss == pytest.approx(best.loss, rel=1e-4)
    assert [file.name for file in (made.folder / "model").iterdir()] == ["weights.safetensors"]


@pytest.mark.parametrize("pause", [None, 2])
def test_it_stops_when_validation_has_not_improved_for_patience_epochs(job, pause):
    made, images = job(lr=1e-2, epochs=40, patience=2)
    fit(made, images, "cpu", "", pause)
    state = fit(made, images, "cpu", "", None)
    waits = [e.step - state.best_epoch("d_eer", e.step).step for e in state.history]
    assert (state.status, waits[-1], waits.count(2)) == ("finished", 2, 1)


def test_degradations_reach_the_network(job):
    losses = []
    for degrade in (False, "JPEG, blur", True):
        made, images = job(degrade=degrade, epochs=1)
        losses.append(fit(made, images, "cpu", "", None).history[0].curves["train_loss"])
    assert len(set(losses)) == 3


@pytest.mark.parametrize(("optimizer", "degrade"), [("adam", False), ("sgd", False), ("sgd", True)])
def test_pausing_changes_nothing(job, optimizer, degrade, monkeypatch, tmp_path):
    made, images = job(optimizer=optimizer, degrade=degrade, lr=1e-2, epochs=4)
    straight = fit(made, images, "cpu", "", None)
    monkeypatch.setenv("SMADBENCH_HOME", str(tmp_path / "other"))
    assert [e.step for e in fit(made, images, "cpu", "", 2).history] == [1, 2]
    torch.manual_seed(99)
    resumed = fit(made, images, "cpu", "", None)
    assert [e.loss for e in resumed.history] == [e.loss for e in straight.history]
    assert resumed.validation == straight.validation
    assert np.isfinite(resumed.images_per_second)

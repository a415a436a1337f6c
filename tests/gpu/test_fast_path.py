"""These need only torch, timm, numpy and pytest. Each also runs on the CPU."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import GradScaler

from smadbench.training import loop, pixels
from smadbench.training.device import reduced_precision

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

RESUMED_WITHIN = 0.05
"""Of the scores' range. On a CPU they are equal."""


@pytest.fixture
def trained(alone, images, tmp_path, device):
    def scores(name, **settings):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        net = alone.network("test_efficientnet", 32)
        small = {"image_size": 32, "batch_size": 16, "epochs": 6, "lr": 3e-3, "betas": (0.9, 0.999)}
        alone.train(net, images, folder, device, **small | settings)
        return loop.scorer(net, 32, device)(images.pixels)

    return scores


@pytest.mark.parametrize("settings", [{}, {"cuda_graphs": False}, {"optimizer": "sgd", "lr": 0.03}])
@pytest.mark.parametrize("resident", [True, False])
def test_it_learns(trained, images, monkeypatch, settings, resident):
    if not resident:
        monkeypatch.setattr(pixels, "has_room", lambda *_: False)
    scores = trained("a", **settings)
    assert scores.dtype == np.float32
    assert np.mean(scores[images.is_morph][:, None] > scores[~images.is_morph]) > 0.9


def test_a_resumed_run_repeats_an_uninterrupted_one(trained, device):
    def stop(scorer, epoch):
        if epoch == 3:
            raise InterruptedError

    straight = trained("a")
    with pytest.raises(InterruptedError):
        trained("b", look=stop)
    gap = np.abs(trained("b") - straight).max()
    assert gap <= (0 if device == "cpu" else RESUMED_WITHIN * np.ptp(straight))


def test_a_resumed_float16_run_keeps_its_loss_scale(trained, monkeypatch):
    """A V100 or T4 trains so. The scale starts too high, and steps are skipped until it fits."""
    scalers = []

    def too_high(device, enabled):
        scalers.append(GradScaler(device, 2.0**26, growth_interval=12, enabled=enabled))
        return scalers[-1]

    def stop(scorer, epoch):
        raise InterruptedError

    monkeypatch.setattr(loop, "reduced_precision", lambda _: torch.float16)
    monkeypatch.setattr(torch, "GradScaler", too_high)
    for _ in range(2):  # The second restores the first's epoch, and stops on validating it again.
        with pytest.raises(InterruptedError):
            trained("a", look=stop)
    assert scalers[0].get_scale() < 2.0**26
    assert scalers[1].state_dict() == scalers[0].state_dict()


def test_scores_are_those_of_a_cpu(alone, images, device):
    """TF32 would leave three digits."""
    net = alone.network("resnet18", 32)
    with torch.no_grad():
        exact = deepcopy(net).double().eval()(torch.tensor(images.pixels).movedim(3, 1) / 255.0)
    torch.backends.cudnn.allow_tf32 = True
    scores = loop.scorer(net, 32, device)(images.pixels)
    assert np.abs(scores - exact.numpy()).max() < 5e-5 * exact.abs().max()


def test_gradients_point_as_float32_ones_do(alone, images, device):
    plain = alone.network("test_efficientnet", 32).to(device)
    loop.scorer(fast := deepcopy(plain), 32, device)
    batch = pixels.as_input(torch.from_numpy(images.pixels).to(device))
    truth = torch.tensor(images.is_morph, dtype=torch.float32, device=device)
    gradients = []
    for net, precision in ((plain, None), (fast, reduced_precision(batch.device))):
        with torch.autocast(device, precision, precision is not None):
            logits = net.train()(batch)
        torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), truth).backward()
        gradients.append(torch.cat([p.grad.flatten() for p in net.parameters()]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98

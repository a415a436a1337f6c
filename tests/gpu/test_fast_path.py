"""These need only torch, timm, numpy and pytest. Each also runs on the CPU."""

import runpy
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from smadbench.training import loop, pixels
from smadbench.training.device import reduced_precision

alone = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("standalone.py"))))
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

RESUMED_WITHIN = 0.05
"""Of the scores' range. On a CPU they are equal."""


@pytest.fixture(scope="module")
def images():
    """Noise, whose morphs are smoother. Its batches of 16 come in two sizes."""
    noise = np.random.default_rng(0).integers(0, 255, (150, 32, 32, 3), np.uint8)
    is_morph = np.arange(len(noise)) % 2 == 1
    noise[is_morph] = noise[is_morph] // 2 + np.roll(noise[is_morph], 1, axis=1) // 2
    return alone.Images(noise, is_morph)


@pytest.fixture
def trained(images, tmp_path, device):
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


def test_gradients_point_as_float32_ones_do(images, device):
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

import numpy as np
import torch
from torchvision.transforms.v2 import functional

from smadbench.training.augment import Augmentation, _turned
from smadbench.training.pixels import as_input

CPU = torch.device("cpu")
BATCH = torch.from_numpy(np.random.default_rng(0).integers(60, 180, (16, 33, 33, 3), np.uint8))


def test_with_nothing_switched_on_it_is_the_scoring_input():
    batch = Augmentation(False, 0, 0, CPU)(BATCH)
    assert torch.equal(batch, as_input(BATCH))
    assert batch.is_contiguous(memory_format=torch.channels_last)


def test_each_image_is_flipped_or_not_on_its_own():
    torch.manual_seed(0)
    batch, plain = Augmentation(True, 0, 0, CPU)(BATCH), as_input(BATCH)
    flipped = [torch.equal(a, b.flip(-1)) for a, b in zip(batch, plain, strict=True)]
    assert [not torch.equal(a, b) for a, b in zip(batch, plain, strict=True)] == flipped
    assert 0 < sum(flipped) < 16


def test_rotation_matches_torchvision():
    ones = torch.ones(16, 1, 1)
    ours = _turned(BATCH, ones, ones * np.radians(10)).view(BATCH.shape).permute(0, 3, 1, 2)
    theirs = functional.rotate(BATCH.permute(0, 3, 1, 2), 10)
    assert torch.equal(ours[..., 5:-5, 5:-5], theirs[..., 5:-5, 5:-5])


def test_jitter_matches_torchvision():
    factors = (torch.full((16, 1, 1), value) for value in (1.1, 0.8, 1.2))
    ours = Augmentation(False, 0, 0.2, CPU)._recoloured(BATCH.view(16, -1, 3) / 255, *factors)
    theirs = functional.adjust_contrast(functional.adjust_brightness(as_input(BATCH), 1.1), 0.8)
    theirs = functional.adjust_saturation(theirs, 1.2).permute(0, 2, 3, 1)
    torch.testing.assert_close(ours.view(BATCH.shape), theirs, atol=1e-3, rtol=0)

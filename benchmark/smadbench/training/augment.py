"""Random flips, rotations and colour jitter, applied to a whole batch on its device."""

import math

import torch
from torch import Tensor

_LUMA = (0.299, 0.587, 0.114)


class Augmentation:
    """Draws different changes for each image, from torch's generator for the device."""

    def __init__(self, flip: bool, rotation: float, jitter: float, device: torch.device) -> None:
        self._flip, self._angle, self._jitter = flip, math.radians(rotation), jitter
        self._luma = torch.tensor(_LUMA, device=device)

    def __call__(self, batch: Tensor) -> Tensor:
        """uint8 (n, size, size, 3) to channels-last floats (n, 3, size, size) from 0 to 1."""
        draws = torch.rand(5, len(batch), 1, 1, device=batch.device) * 2 - 1
        mirror = 1.0 - 2 * ((draws[0] < 0) & self._flip)
        pixels = _turned(batch, mirror, draws[1] * self._angle).float().div_(255)
        if self._jitter:
            pixels = self._recoloured(pixels, *(1 + draws[2:] * self._jitter))
        return pixels.view(batch.shape).permute(0, 3, 1, 2)

    def _recoloured(
        self, pixels: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor
    ) -> Tensor:
        """All three changes are linear in RGB, so they make one matrix product."""
        identity = torch.eye(3, device=pixels.device)
        mix = saturation * identity + (1 - saturation) * self._luma[:, None]
        grey = (pixels @ self._luma).mean(dim=1)[:, None, None]
        offset = brightness * (1 - contrast) * grey
        return torch.baddbmm(offset, pixels, brightness * contrast * mix).clamp_(0, 1)


def _turned(batch: Tensor, mirror: Tensor, angle: Tensor) -> Tensor:
    """The rotated pixels as (n, size², 3).

    It takes the nearest pixel, as torchvision does by default. Interpolating would smooth the
    training images only, and smoothness is the main trace of a morph.
    """
    count, size = batch.shape[:2]
    centre = (size - 1) / 2
    steps = torch.arange(size, device=batch.device) - centre
    x, y = steps * mirror, steps[:, None]
    cos, sin = angle.cos(), angle.sin()
    column = (cos * x + (centre - sin * y)).round_().clamp_(0, size - 1)
    row = (sin * x + (centre + cos * y)).round_().clamp_(0, size - 1)
    first = torch.arange(count, device=batch.device)[:, None, None] * size**2
    index = (row * size + column).long() + first
    return batch.reshape(-1, 3).index_select(0, index.view(-1)).view(count, -1, 3)

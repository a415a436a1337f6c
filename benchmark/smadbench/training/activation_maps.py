"""Class activation maps, by their gradient form (Grad-CAM, Selvaraju et al.)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from smadbench.training.pixels import as_input, resized

if TYPE_CHECKING:
    from smadbench.api import Pixels


def activation_maps(network: nn.Module, crops: Pixels, image_size: int) -> NDArray[np.float32]:
    """Each place's part in the morph logit, (n, h, w), at the last layer that still has places."""
    if sum(isinstance(module, nn.Conv2d) for module in network.modules()) < 2:
        raise NotImplementedError
    latest: list[Tensor] = []

    def keep(module: nn.Module, inputs: object, output: object) -> None:
        if (
            isinstance(output, Tensor)
            and output.dim() == 4
            and 1 < output.shape[2] == output.shape[3]
        ):
            latest[:] = [output]

    hooks = [module.register_forward_hook(keep) for module in network.modules()]
    try:
        device = next(network.parameters()).device
        logits = network.eval()(as_input(resized(crops, image_size).to(device)))
    finally:
        for hook in hooks:
            hook.remove()
    (gradient,) = torch.autograd.grad(logits.sum(), latest)
    maps = (gradient.mean(dim=(2, 3), keepdim=True) * latest[0]).sum(dim=1)
    return maps.detach().cpu().numpy()

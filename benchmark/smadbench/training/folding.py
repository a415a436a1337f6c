"""Cheaper ways to the same numbers. A network keeps its parameters and their names."""

from collections import Counter
from functools import partial
from typing import Any

import torch
from timm.layers.norm_act import BatchNormAct2d
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn
from torch.nn.functional import conv2d


def fold(network: nn.Module, probe: Tensor) -> None:
    """From now on, scoring folds each batch norm into the convolution before it.

    `probe` is any batch that the network accepts.
    """
    for layer, norm in _pairs(network, probe):
        vars(layer)["forward"] = partial(_convolve, layer, norm)
        vars(norm)["forward"] = partial(_normalise, norm)
    for module in network.modules():
        if type(module) is SqueezeExcite:
            vars(module)["forward"] = partial(_squeeze_excite, module)


def _convolve(layer: nn.Conv2d, norm: Any, batch: Tensor) -> Tensor:
    if norm.training:
        return nn.Conv2d.forward(layer, batch)
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    weight, bias = layer.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
    return conv2d(batch, weight, bias, layer.stride, layer.padding, layer.dilation, layer.groups)


def _normalise(norm: Any, batch: Tensor) -> Tensor:
    if norm.training:
        batch = type(norm).forward(norm, batch)
    elif isinstance(norm, BatchNormAct2d):
        batch = norm.act(norm.drop(batch))
    return batch


def _squeeze_excite(block: Any, batch: Tensor) -> Tensor:
    """timm's takes a mean, whose gradient is a whole new tensor in the wrong layout."""
    means = batch.sum((2, 3), keepdim=True) / (batch.shape[2] * batch.shape[3])
    gates: Tensor = block.gate(block.conv_expand(block.act1(block.conv_reduce(means))))
    return batch * gates


def _pairs(network: nn.Module, probe: Tensor) -> list[tuple[nn.Conv2d, nn.Module]]:
    """The convolutions whose output goes to one batch norm and nowhere else."""
    made: dict[object, nn.Conv2d] = {}
    taken: dict[object, nn.Module] = {}
    calls: Counter[nn.Module] = Counter()

    def note(module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if type(module) is not nn.Conv2d:
            if module.affine and module.track_running_stats:
                taken[inputs[0].grad_fn] = module
        elif module.bias is None and module.padding_mode == "zeros":
            made[output.grad_fn] = module

    kinds = (nn.Conv2d, nn.BatchNorm2d, BatchNormAct2d)
    hooks = [m.register_forward_hook(note) for m in network.modules() if type(m) in kinds]
    with torch.enable_grad():
        waiting = [network.eval()(probe).grad_fn]
    for hook in hooks:
        hook.remove()
    uses: Counter[object] = Counter()
    while waiting:
        if (node := waiting.pop()) is not None:
            uses[node] += 1
            if uses[node] == 1:
                waiting += [earlier for earlier, _ in node.next_functions]
    pairs = [(made[node], taken[node]) for node in made if node in taken and uses[node] == 1]
    return [pair for pair in pairs if calls[pair[0]] == calls[pair[1]] == 1]

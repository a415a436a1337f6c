from copy import deepcopy

import pytest
import timm
import torch
from torch import nn

from smadbench.training.folding import fold


def both(network):
    """The plain network and a folded copy, with batch norms that are far from the identity."""
    torch.manual_seed(0)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            for values in (module.weight, module.running_var):
                nn.init.uniform_(values, 0.7, 1.3)
            for values in (module.bias, module.running_mean):
                nn.init.normal_(values, std=0.2)
    fast = deepcopy(network).to(memory_format=torch.channels_last)
    fold(fast, torch.zeros(1, 3, 64, 64))
    return network, fast


@pytest.mark.parametrize("model", ["mobilenetv3_large_100", "efficientnet_b0", "test_resnet"])
def test_the_fast_path_has_the_scores_and_gradients_of_plain_float32(model):
    plain, fast = both(timm.create_model(model, num_classes=1))
    assert any("forward" in vars(m) for m in fast.modules() if isinstance(m, nn.Conv2d))
    assert list(fast.state_dict()) == list(plain.state_dict())
    batch = torch.rand(8, 3, 64, 64)
    torch.testing.assert_close(fast.eval()(batch), plain.eval()(batch), rtol=1e-3, atol=1e-4)
    gradients = []
    for network in (plain, fast):
        network.train()(batch).square().mean().backward()
        gradients.append(torch.cat([p.grad.flatten() for p in network.parameters()]))
    assert (gradients[0] - gradients[1]).norm() < 0.01 * gradients[0].norm()


def test_a_convolution_whose_output_is_used_twice_is_left_alone():
    class Forked(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.norm = nn.Conv2d(3, 4, 1, bias=False), nn.BatchNorm2d(4)

        def forward(self, batch):
            features = self.layer(batch)
            return self.norm(features) + features

    plain, fast = both(Forked())
    batch = torch.rand(2, 3, 8, 8)
    torch.testing.assert_close(fast.eval()(batch), plain.eval()(batch))

import numpy as np
import pytest
import torch
from torch import nn

from smadbench.data.registry import add_dataset
from smadbench.errors import UserError
from smadbench.experiment.explain import explain_run
from smadbench.experiment.run import run_protocol
from smadbench.training.activation_maps import activation_maps


def test_a_map_points_at_what_raises_the_score():
    layers = [
        nn.Conv2d(3, 2, 1),
        nn.Conv2d(2, 2, 4, 4),
        nn.AdaptiveAvgPool2d(1),
        nn.Conv2d(2, 1, 1),
    ]
    network = nn.Sequential(*layers, nn.Flatten(0))
    for parameter in network.parameters():
        torch.nn.init.constant_(parameter, 0.1)
    crops = np.zeros((1, 32, 32, 3), np.uint8)
    crops[0, 8:12, 20:24] = 255
    (found,) = activation_maps(network, crops, 32)
    assert np.unravel_index(found.argmax(), found.shape) == (2, 5)


@pytest.mark.parametrize(("use", "free"), [("timm_classifier", False), ("wavelet_timm", True)])
def test_faces_reach_mlflow_only_if_redistributable(protocol, tiny_network, data, store, use, free):
    add_dataset("alpha", data / "alpha")
    add_dataset("beta", data / "beta", redistributable=free)
    network = tiny_network | {"use": use, "epochs": 1, "image_size": 64, "bands": 48}
    if use == "timm_classifier":
        del network["bands"]
    (result,) = run_protocol(protocol(detectors={"net": network})).results
    assert explain_run(result.run_id, count=2).file.stat().st_size > 10_000
    assert bool(store.list_artifacts(result.run_id, "explain")) == free


def test_a_detector_without_maps_says_so(protocol, data, store):
    (result,) = run_protocol(protocol(detectors={"sharpness": {}}), data=data).results
    with pytest.raises(UserError, match="no activation maps"):
        explain_run(result.run_id, data=data)

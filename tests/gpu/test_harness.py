"""What a user sees on a described machine. These need smadbench installed."""

import json

import pytest
import torch

from smadbench.engine.machine import choose_device, gpus_for
from smadbench.errors import UserError

V100, A100 = ("Tesla V100", 7.0), ("A100", 8.0)
LOCKED = ("13.2", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120")


@pytest.mark.parametrize(
    ("gpu", "driver", "build"), [(V100, 580, LOCKED), (A100, 550, LOCKED), (A100, 581, (None, ""))]
)
def test_an_unusable_gpu_stops_a_run_before_any_work(
    described, cli, protocol, data, tmp_path, gpu, driver, build
):
    described([gpu], driver, build)
    refused = cli("run", protocol(), "--data", data)
    assert refused.code == 2
    assert "uv pip install" in refused.err
    assert not (tmp_path / "home/cache").exists()


def test_device_cpu_goes_on(described, cli, protocol, data, store):
    described([V100], 535, LOCKED)
    done = cli("run", protocol(), "--data", data, "--device", "cpu", "--json")
    assert (done.code, json.loads(done.out)["jobs_trained"]) == (0, 1)


def test_workers_get_only_gpus_that_work(described, monkeypatch):
    described([A100, V100], 580, LOCKED)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,1")
    assert gpus_for("cuda:0") == ["3"]
    with pytest.raises(UserError, match="V100"):
        gpus_for("auto")


def test_an_outside_detector_gets_a_gpu_without_tf32(described):
    described([A100], 580, LOCKED)
    torch.backends.cudnn.allow_tf32 = True
    assert choose_device("auto") == "cuda"
    assert not torch.backends.cudnn.allow_tf32

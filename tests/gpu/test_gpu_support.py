"""Described machines, and the real one. These need only torch and pytest."""

import sys
import warnings

import pytest
import torch

from smadbench.errors import UserError
from smadbench.training.device import tune
from smadbench.training.gpu_support import check_kernels, count_gpus

V100, T4, A100, L40 = ("Tesla V100", 7.0), ("Tesla T4", 7.5), ("A100", 8.0), ("L40", 8.9)
K80, RTX_5090 = ("Tesla K80", 3.7), ("RTX 5090", 12.0)
CUDA_13 = ("13.2", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120")
CUDA_12 = ("12.6", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90")
NO_CUDA = (None, "")


def check():
    for number in range(count := count_gpus()):
        check_kernels(number)
    return count


@pytest.mark.parametrize(
    ("gpu", "driver", "build"),
    [
        (T4, 580, CUDA_13),
        (L40, 595, CUDA_13),
        (RTX_5090, 580, CUDA_13),
        (V100, 535, CUDA_12),
        (RTX_5090, 580, ("12.6", "sm_90a compute_90")),
    ],
)
def test_a_gpu_that_the_build_fits_is_used(described, gpu, driver, build):
    described([gpu], driver, build)
    assert check() == 1


@pytest.mark.parametrize(
    ("gpu", "driver", "build", "cause", "advice"),
    [
        (V100, 580, CUDA_13, "no kernels for its compute capability, 7.0", "backend cu126"),
        (V100, 535, CUDA_13, "driver 580, and this one is 535", "backend cu126"),
        (A100, 550, CUDA_13, "driver 580, and this one is 550", "backend cu126"),
        (RTX_5090, 575, CUDA_13, "driver 580, and this one is 575", "backend cu128"),
        (RTX_5090, 580, CUDA_12, "no kernels", "backend cu130"),
        (A100, 581, NO_CUDA, "built without CUDA", "backend cu130"),
        (V100, 581, NO_CUDA, "built without CUDA", "backend cu126"),
        (A100, 470, CUDA_13, "this one is 470", "Update it to 580"),
        (K80, 535, CUDA_12, "no kernels", "No build"),
    ],
)
def test_an_unusable_gpu_is_refused_with_a_way_on(described, gpu, driver, build, cause, advice):
    described([gpu], driver, build)
    with pytest.raises(UserError, match=f"(?s){gpu[0]}.*{cause}.*{advice}.*--device cpu") as error:
        check()
    assert (sys.executable in str(error.value)) == ("backend" in advice)


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_a_hidden_gpu_is_not_there(described, monkeypatch, visible):
    described([V100], 535, CUDA_13)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert check() == 0


def test_a_node_with_nvidias_programs_and_no_gpu_uses_its_cpu(described):
    described([], 0, CUDA_13, failure="NVIDIA-SMI has failed because it couldn't communicate")
    assert check() == 0


def test_a_half_updated_driver_is_named(described):
    described([], 0, CUDA_13, failure="Failed to initialize NVML: Driver/library version mismatch")
    with pytest.raises(UserError, match="Restart the machine"):
        check()


def test_any_other_cause_is_given_in_pytorchs_words(described, monkeypatch):
    described([A100], 580, CUDA_13)
    monkeypatch.setattr(
        torch.cuda, "is_available", lambda: warnings.warn("Error 802", stacklevel=1)
    )
    with pytest.raises(UserError, match=r"cannot reach this machine's A100\. Error 802"):
        check()


def test_tf32_is_off_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    tune(torch.device("cuda"))
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_real_gpu_is_accepted_and_its_driver_understood(monkeypatch):
    assert check() == torch.cuda.device_count()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(UserError, match=r"built without CUDA.*\n.*--torch-backend cu1"):
        check()

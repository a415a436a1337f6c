"""The device that jobs run on, and the software around them."""

import os
import platform
import re
import shutil
from functools import cache
from importlib.metadata import version

from smadbench.errors import UserError

_PACKAGES = ("smadbench", "torch", "timm", "numpy", "facenet-pytorch", "optuna", "mlflow")


def choose_device(asked: str = "auto") -> str:
    """`auto` is the first GPU if there is one. A GPU that cannot be used is a UserError."""
    asked = asked.strip().lower()
    if asked == "cpu":
        return asked
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", asked)):
        raise UserError(f"--device {asked}: choose auto, cpu, cuda or cuda:N.")
    from smadbench.training.device import turn_off_tf32
    from smadbench.training.gpu_support import check_kernels, count_gpus

    gpus, number = count_gpus(), int(match[1] or 0)
    if asked == "auto" and not gpus:
        return "cpu"
    if number >= gpus:
        raise UserError(f"--device {asked}: PyTorch sees {gpus} GPUs on this machine.")
    check_kernels(number)
    turn_off_tf32()
    return "cuda" if asked == "auto" else asked


def check_device(asked: str) -> None:
    """Refuses now what a job would refuse later. Without NVIDIA's driver, `auto` loads nothing."""
    if asked != "auto" or shutil.which("nvidia-smi"):
        choose_device(asked)


def gpus_for(device: str) -> list[str]:
    """The GPUs to share out among workers, as CUDA_VISIBLE_DEVICES names them."""
    if (chosen := choose_device(device)) == "cpu":
        return []
    import torch

    numbers = [int(chosen[5:])] if ":" in chosen else range(torch.cuda.device_count())
    for number in numbers:
        choose_device(f"cuda:{number}")  # A machine's GPUs may be of several generations.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [visible.split(",")[number] if visible else str(number) for number in numbers]


@cache
def describe_machine(device: str) -> dict[str, str]:
    import torch

    if device == "cpu":
        hardware = f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    else:
        hardware = torch.cuda.get_device_name(device)
    versions = {f"version.{name}": version(name) for name in _PACKAGES}
    return {
        "device": device,
        "hardware": hardware,
        "version.python": platform.python_version(),
        **versions,
    }

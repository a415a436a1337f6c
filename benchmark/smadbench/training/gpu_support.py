"""Whether the installed PyTorch can use this machine's GPUs, and which build of it could."""

import os
import re
import shutil
import subprocess
import sys
import warnings
from typing import NamedTuple

import torch

from smadbench.errors import UserError


class Gpu(NamedTuple):
    name: str
    capability: int
    """Its compute capability times ten: 70 for a V100. It is 0 if the driver is too old to say."""


class Build(NamedTuple):
    """A build of PyTorch, under uv's name for it."""

    name: str
    lowest_driver: int
    capabilities: range


# From PyTorch's support matrix, best first. cu126 ends with PyTorch 2.14, and cu128 with 2.11.
_BUILDS = (
    Build("cu130", 580, range(75, 130)),
    Build("cu126", 525, range(50, 100)),
    Build("cu128", 570, range(75, 130)),
)
_USE_CPU = "To go on without the GPU, add --device cpu."


def count_gpus() -> int:
    """The GPUs that PyTorch sees. Raises UserError if it sees none of those that the driver has."""
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return torch.cuda.device_count()
    # CUDA hides every GPU behind any other value, such as "", "-1" or SLURM's "NoDevFiles".
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    if not re.match(r"\d|GPU-|MIG-", visible) or not (names := _ask_driver("name")):
        return 0
    capabilities = _ask_driver("compute_cap") or ["0"]
    gpu = Gpu(names[0], int(re.sub(r"\D", "", capabilities[0]) or 0))
    if (cuda := torch.version.cuda) is None:
        raise _needs_other_build(gpu, "was built without CUDA")
    if (driver := _driver()) < (needed := 580 if int(cuda.partition(".")[0]) >= 13 else 525):
        raise _needs_other_build(gpu, f"needs NVIDIA's driver {needed}, and this one is {driver}")
    cause = complaints[0].message if complaints else "Check CUDA_VISIBLE_DEVICES."
    raise UserError(f"PyTorch cannot reach this machine's {gpu.name}. {cause}\n{_USE_CPU}")


def check_kernels(number: int) -> None:
    """Raises UserError if PyTorch has no code for that GPU. It takes none of the GPU's memory."""
    if torch.version.cuda is None:  # AMD's GPUs, whose architectures have other names.
        return
    with warnings.catch_warnings(action="ignore"):  # PyTorch's own may name a withdrawn build.
        major, minor = torch.cuda.get_device_capability(number)
    gpu = Gpu(torch.cuda.get_device_name(number), 10 * major + minor)
    for kind, digits in re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list())):
        # Machine code runs within its own generation. The driver compiles PTX for any later one.
        if int(digits) <= gpu.capability and (kind == "compute" or int(digits) // 10 == major):
            return
    raise _needs_other_build(gpu, f"has no kernels for its compute capability, {major}.{minor}")


def _needs_other_build(gpu: Gpu, cause: str) -> UserError:
    fitting = [b for b in _BUILDS if gpu.capability in b.capabilities or not gpu.capability]
    driver = _driver()
    if usable := [build for build in fitting if not driver or build.lowest_driver <= driver]:
        advice = (
            f"Install a build that fits, with uv (`pip install uv`):\n  {_install(usable[0])}\n"
            "Then set UV_NO_SYNC=1, or `uv run` puts the locked build back."
        )
    elif fitting:
        advice = f"No build runs on so old a driver. Update it to {fitting[0].lowest_driver}."
    else:
        advice = "No build that smadbench knows has kernels for it."
    return UserError(
        f"This machine's {gpu.name} cannot be used: PyTorch {torch.__version__} {cause}. "
        f"{advice}\n{_USE_CPU}"
    )


def _install(build: Build) -> str:
    """Double quotes mean the same in every shell, those of Windows included."""
    return (
        f'uv pip install --python "{sys.executable}" --torch-backend {build.name} '
        '--reinstall-package torch --reinstall-package torchvision "torch>=2.11" torchvision'
    )


def _driver() -> int:
    """The driver's major version, or 0 if it cannot be asked."""
    return int((_ask_driver("driver_version") or ["0"])[0].partition(".")[0])


def _ask_driver(field: str) -> list[str]:
    """That field for each GPU. A cluster's nodes without a GPU often have the program too."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    command = [program, f"--query-gpu={field}", "--format=csv,noheader"]
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if "version mismatch" in answer.stdout + answer.stderr:
        raise UserError(
            "NVIDIA's driver and its libraries have different versions, as they do after an "
            f"update. Restart the machine.\n{_USE_CPU}"
        )
    return [] if answer.returncode else answer.stdout.strip().splitlines()

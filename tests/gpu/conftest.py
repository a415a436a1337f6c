"""Stand-ins for hardware. They need only torch, timm, numpy and pytest."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch


@pytest.fixture(scope="session")
def alone():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("standalone.py"))))


@pytest.fixture(scope="session")
def images(alone):
    """Noise, whose morphs are smoother. Its batches of 16 come in two sizes."""
    noise = np.random.default_rng(0).integers(0, 255, (154, 32, 32, 3), np.uint8)
    is_morph = np.arange(len(noise)) % 2 == 1
    noise[is_morph] = noise[is_morph] // 2 + np.roll(noise[is_morph], 1, axis=1) // 2
    return alone.Images(noise, is_morph)


@pytest.fixture
def described(monkeypatch, tmp_path):
    """Makes nvidia-smi and PyTorch answer as they would with those GPUs, driver and build."""

    def describe(gpus, driver, build, failure=""):
        cuda, architectures = build
        answers = {"name": [name for name, _ in gpus], "driver_version": [f"{driver}.10.04"]}
        if driver >= 510:
            answers["compute_cap"] = [str(capability) for _, capability in gpus]
        cases = "".join(
            f"--query-gpu={field}) echo '{os.linesep.join(lines)}';; "
            for field, lines in answers.items()
        )
        script = f'echo "{failure}"; exit 9' if failure else f"case $1 in {cases} *) exit 2;; esac"
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

        starts = bool(cuda) and driver >= (580 if cuda.startswith("13") else 525)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        for name, answer in {
            "is_available": lambda: starts,
            "device_count": lambda: len(gpus),
            "get_arch_list": architectures.split,
            "get_device_name": lambda number: gpus[number][0],
            "get_device_capability": lambda number: divmod(round(10 * gpus[number][1]), 10),
        }.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return describe

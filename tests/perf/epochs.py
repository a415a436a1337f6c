"""A training epoch, and scoring. It needs only torch, torchvision, timm, numpy and Pillow."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import plain
import standalone
import torch
from PIL import Image
from timing import apart, report

from smadbench.training import loop
from smadbench.training.device import tune


def timed(work):
    times = []
    for _ in range(4):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times[1:])


def ours(model, files, labels, device):
    images = standalone.Images(np.array([Image.open(file) for file in files]), labels)
    network = standalone.network(model, 224)
    with tempfile.TemporaryDirectory() as folder:
        epochs = standalone.train(network, images, Path(folder), device, epochs=5)
    scorer = loop.scorer(network, 224, device)
    return median(seconds for seconds, _ in epochs[2:]), timed(lambda: scorer(images.pixels))


def theirs(model, files, labels, device, tuned):
    if tuned:
        tune(torch.device(device))
    network = standalone.network(model, 224)
    batches, tested = (plain.loader(files, labels, 224, device, flag) for flag in (True, False))
    epochs = list(plain.train(network, batches, device, 4))
    return median(epochs[1:]), timed(lambda: plain.score(network, tested, device))


def written(count):
    """Smooth shapes with grain, which PNG compresses about as it does a face."""
    random, files = np.random.default_rng(0), [Path(f"{n}.png") for n in range(min(count, 256))]
    for file in files:
        shapes = Image.fromarray(random.integers(20, 235, (12, 12, 3), np.uint8)).resize((369, 369))
        Image.fromarray(
            (shapes + random.normal(0, 1.5, (369, 369, 1))).clip(0, 255).astype(np.uint8)
        ).save(file)
    return files * (count // len(files))


if __name__ == "__main__":
    device = sys.argv[1] if sys.argv[1:] else "cpu"
    hardware = (
        f"{torch.get_num_threads()} cores" if device == "cpu" else torch.cuda.get_device_name()
    )
    files = written(128 if device == "cpu" else 8192)
    for model in ("mobilenetv3_large_100", "efficientnet_b2"):
        job = (model, files, np.arange(len(files)) % 2 == 0, device)
        times = {
            "smadbench": apart(ours, *job),
            "plain recipe": apart(theirs, *job, False),
            "plain recipe, our allocator or cuDNN setting": apart(theirs, *job, True),
        }
        for at, work in enumerate(("Training", "Scoring")):
            report(
                f"{work}, {model}, {hardware}",
                {k: v[at] for k, v in times.items()},
                len(files),
                "image",
            )

"""Fitting, saving and running the read-outs behind `selfblend`."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors.torch import load_file
from torch import Tensor, nn

from smadbench.api import Pixels
from smadbench.detectors.selfblend.probes import Probes, Taps, face_regions
from smadbench.detectors.selfblend.pseudo_morphs import Window
from smadbench.detectors.selfblend.readings import Reading
from smadbench.detectors.selfblend.ridge import RidgeSums
from smadbench.detectors.selfblend.training_views import TrainingViews
from smadbench.frozen_features import Features, frozen_features
from smadbench.progress import bar, in_threads
from smadbench.storage import fingerprint
from smadbench.training import checkpoint
from smadbench.training.backbone import timm_model
from smadbench.training.device import one_thread_each, tune

_WINDOW, _READINGS = "window.json", "readings.json"
_READINGS_JSON = TypeAdapter(list[Reading])
_PAIRS_PER_STEP = 128
_STEPS_PER_CHECKPOINT = 4
_GPU_BATCH = 64


def network_for(reading: Reading, pretrained: bool = False, weights: Path | None = None) -> Taps:
    """`weights` is a file, or a folder that holds one under the network's name."""
    if weights and weights.is_dir():
        weights /= f"{reading.model}.safetensors"
    return Taps(timm_model(reading.model, reading.size or 224, pretrained, weights), reading)


class FaceProbes:
    def __init__(self, networks: Sequence[Taps], window: Window, device: str) -> None:
        self.window, self._device = window, torch.device(device)
        self._readings = _READINGS_JSON.dump_json([one.reading for one in networks], indent=2)
        tune(self._device)
        regions = face_regions(torch.from_numpy(window.places))
        self.probes = Probes(networks, regions).to(self._device)

    @classmethod
    def load(cls, directory: Path, device: str, implied: Sequence[Reading]) -> FaceProbes:
        """`implied` serves a model of format 1, whose files do not say what it reads."""
        file = directory / _READINGS
        readings = _READINGS_JSON.validate_json(file.read_bytes()) if file.exists() else implied
        window = Window(**json.loads((directory / _WINDOW).read_text()))
        loaded = cls([*map(network_for, readings)], window, device)
        checkpoint.load_weights(loaded.probes, directory)
        return loaded

    def fit(self, views: TrainingViews, pairs: int, shrinkage: float, directory: Path) -> None:
        """Learns from that many pairs, going on from any checkpoint, and saves the model."""
        probes, progress = self.probes, directory / checkpoint.PROGRESS
        layers = [RidgeSums(*weights.shape).to(self._device) for weights in probes.weights]
        sums = nn.ModuleList(layers)
        if progress.exists():
            sums.load_state_dict(load_file(progress))
        steps = range(int(layers[0].count) // 2, pairs, _PAIRS_PER_STEP)
        with bar("  Training pairs", pairs) as update:
            for step, start in enumerate(steps, 1):
                numbers = range(start, min(start + _PAIRS_PER_STEP, pairs))
                signs = torch.tensor([-1.0, 1.0], device=self._device).repeat(len(numbers))
                windows = np.concatenate([*in_threads("", views.pair, [*numbers])])
                features = self._shared_features(windows)
                for layer, own in zip(layers, probes.by_layer(features), strict=True):
                    layer.add(own, signs)
                if step % _STEPS_PER_CHECKPOINT == 0:
                    checkpoint.save_tensors(sums.state_dict(), progress)
                update(numbers.stop, "")
        for at, layer in enumerate(layers):
            weights, probes.biases[at] = layer.solve(shrinkage)
            probes.weights[at].copy_(weights)
        (directory / _WINDOW).write_text(json.dumps(asdict(self.window)))
        (directory / _READINGS).write_bytes(self._readings)
        checkpoint.save_weights(probes, directory)
        progress.unlink(missing_ok=True)

    def scores(self, crops: Pixels) -> NDArray[np.float32]:
        return self._by_region(crops).mean(dim=1).cpu().numpy()

    def evidence(self, crops: Pixels) -> NDArray[np.float32]:
        """Each region's own log-odds on its pixels, and zero outside the window.

        A read-out is fitted to a region's statistics, and says nothing sound about one patch.
        """
        maps = np.zeros(crops.shape[:3], np.float32)
        painted = torch.einsum("nr,rhw->nhw", self._by_region(crops), self.probes.regions)
        self.window.cut(maps)[:] = painted.cpu().numpy()
        return maps

    def features(self, windows: Pixels) -> Features:
        """A core is fastest on one image at a time, which stays in its cache. A GPU wants many.

        On a CPU, that also keeps an image's features from depending on which others were stored.
        """
        images, work = torch.from_numpy(windows.copy()), self.probes.features
        if self._device.type == "cpu":
            with one_thread_each() as threads, ThreadPoolExecutor(threads) as pool:
                return torch.cat([*pool.map(work, torch.split(images, 1))]).numpy()
        batches = torch.split(images.to(self._device), _GPU_BATCH)
        return torch.cat([*map(work, batches)]).cpu().numpy()

    def _shared_features(self, windows: Pixels) -> Tensor:
        features = frozen_features(windows, self._identity, self.features)
        return torch.from_numpy(features).to(self._device)

    def _by_region(self, crops: Pixels) -> Tensor:
        return self.probes.log_odds(self._shared_features(self.window.cut(crops))).mean(dim=1)

    @cached_property
    def _identity(self) -> str:
        """Of all that the features depend on, which leaves out the read-outs."""
        digest = hashlib.sha256(self._readings)
        for tensor in self.probes.networks.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return fingerprint(digest.hexdigest(), asdict(self.window))

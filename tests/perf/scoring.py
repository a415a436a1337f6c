"""Scoring crops that are in memory, against a plain float32 loop and ONNX Runtime."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import standalone
import timm
import torch
from timing import compare
from torch.nn.functional import interpolate

from smadbench.detectors.selfblend import SelfBlend
from smadbench.detectors.selfblend.face_probes import FaceProbes, network_for
from smadbench.detectors.selfblend.pseudo_morphs import Window
from smadbench.imaging.warp import template
from smadbench.progress import cores
from smadbench.training import loop


class HiddenUnits(torch.nn.Module):
    """The whole network, with hooks on the layers that `selfblend` reads. It pools no regions."""

    def __init__(self, reading):
        super().__init__()
        self.network, self.seen = timm.create_model(reading.model, img_size=reading.size), {}
        for name in reading.layers:
            self.network.get_submodule(name).register_forward_hook(self.keep)

    def keep(self, layer, _, output):
        self.seen[id(layer)] = output.std(dim=1)

    def forward(self, batch):
        self.network(batch)
        return torch.cat([*self.seen.values()], dim=1)


def rivals(network, crops, size):
    """Both run after ours, and so with our allocator setting."""

    def resized(batch):
        pixels = torch.from_numpy(batch).permute(0, 3, 1, 2)
        return interpolate(pixels, size, mode="bilinear", antialias=True).contiguous() / 255

    @torch.no_grad()
    def plain():
        return [network(resized(batch)) for batch in np.split(crops, len(crops) // 16)]

    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs another package.
        torch.onnx.export(network.eval(), resized(crops[:1]), "network.onnx", dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("network.onnx", options)
    name = session.get_inputs()[0].name

    def in_onnx_runtime():
        images = resized(crops).numpy()
        with ThreadPoolExecutor(cores()) as pool:
            return [*pool.map(lambda image: session.run(None, {name: image[None]}), images)]

    return {"a loop with batches of 16": plain, "ONNX Runtime, an image to a core": in_onnx_runtime}


if __name__ == "__main__":
    onnxruntime.disable_telemetry_events()
    crops = np.random.default_rng(0).integers(0, 255, (64, 369, 369, 3), np.uint8)
    scorer = loop.scorer(standalone.network("efficientnet_b2", 224), 224, "cpu")
    others = rivals(standalone.network("efficientnet_b2", 224), crops, 224)
    compare("EfficientNet-B2", {"smadbench": lambda: scorer(crops)} | others, 3, 64, "image")

    (reading,), window = SelfBlend().readings(), Window.around(template(369, 0.9)[None], 369)
    probes = FaceProbes([network_for(reading)], window, "cpu")
    others = rivals(HiddenUnits(reading), window.cut(crops[:16]), reading.size)
    compare("selfblend", {"smadbench": lambda: probes.scores(crops[:16])} | others, 3, 16, "image")

"""The training loop with stand-ins for the harness, needing only torch, timm and numpy."""

import time
from types import SimpleNamespace

import numpy as np
import torch

from smadbench.training import loop
from smadbench.training.backbone import Classifier, timm_model

PAPER = {"image_size": 224, "batch_size": 64, "optimizer": "adam", "lr": 1e-4, "momentum": 0.9}
PAPER |= {"betas": (0.99, 0.999), "weight_decay": 0, "flip": True, "rotation": 10, "jitter": 0.1}
PAPER |= {"patience": None}


class Images:
    def __init__(self, pixels, is_morph):
        self.pixels, self.is_morph, self.crops = pixels, is_morph, self

    def __len__(self):
        return len(self.pixels)

    def batches(self):
        return np.split(self.pixels, range(64, len(self), 64))


def network(model, size, pretrained=False, seed=0):
    torch.manual_seed(seed)
    backbone = timm_model(model, size, pretrained)
    return Classifier(backbone, backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])


def train(net, images, folder, device, seed=0, look=lambda *_: None, attached=None, **settings):
    """Each epoch's seconds and loss. `look(scorer, epoch)` is called after each."""
    epochs, began = [], time.perf_counter()
    attach = ({} if attached is None else attached).__setitem__

    def validate(scorer, epoch, train_loss):
        nonlocal began
        epochs.append((time.perf_counter() - began, train_loss))
        look(scorer, epoch)
        began = time.perf_counter()
        return SimpleNamespace(is_best=False)

    run = SimpleNamespace(
        seed=seed, device=device, directory=folder, cache=folder, validate=validate, attach=attach
    )
    loop.train(net, images, SimpleNamespace(**PAPER | {"cuda_graphs": True} | settings), run)
    return epochs

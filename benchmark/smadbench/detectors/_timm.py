"""The part of a network detector that names a timm model."""

from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from smadbench.detectors._network import NetworkDetector
from smadbench.errors import UserError
from smadbench.storage import fingerprint, home, read_record, write_record

if TYPE_CHECKING:
    from smadbench.training.backbone import Classifier


class TimmBackbone(NetworkDetector):
    model: str

    def starting_weights(self) -> str:
        # Remembered, so that a run with nothing left to train need not import torch.
        asked = (self.model, self.pretrained and not self.weights)
        file = home("cache", "weights") / fingerprint(version("timm"), asked)
        with suppress(OSError, UserError):
            return str(read_record(file)["name"])
        from smadbench.training.backbone import timm_weights_name

        write_record(file, {"name": (name := timm_weights_name(*asked))})
        return name

    def rgb_network(self, starting: bool) -> "Classifier":
        from smadbench.training.backbone import Classifier, timm_model

        file = self.weights if starting else None
        backbone = timm_model(self.model, self.image_size, starting and self.pretrained, file)
        return Classifier(backbone, backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])

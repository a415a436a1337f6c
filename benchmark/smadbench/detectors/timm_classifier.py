from pathlib import Path
from typing import TYPE_CHECKING

from smadbench.api import LabelledImages, Run
from smadbench.detectors._network import NetworkDetector

if TYPE_CHECKING:
    from torch.nn import Module


class TimmClassifier(NetworkDetector):
    """Any timm model, fine-tuned on RGB crops."""

    model: str = "resnet18.a1_in1k"

    def starting_weights(self) -> str:
        from smadbench.training.backbone import timm_weights_name

        return timm_weights_name(self.model, self.pretrained and not self.weights)

    def untrained(self, train: LabelledImages, run: Run) -> "Module":
        return self._network(self.pretrained, self.weights)

    def blank(self, directory: Path) -> "Module":
        return self._network(pretrained=False, file=None)

    def _network(self, pretrained: bool, file: Path | None) -> "Module":
        from smadbench.training.backbone import Classifier, timm_model

        backbone = timm_model(self.model, self.image_size, pretrained, file)
        return Classifier(backbone, backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])

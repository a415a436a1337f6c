"""MADation (Caldeira et al., arXiv:2501.03800). docs/methods.md lists what we had to choose."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from smadbench.api import Pixels
from smadbench.detectors._network import Fraction, OptimizerName
from smadbench.detectors._timm import TimmBackbone

if TYPE_CHECKING:
    from torch.nn import Module

    from smadbench.training.backbone import Classifier
    from smadbench.training.settings import Schedule


class MADation(TimmBackbone):
    """CLIP's image encoder with low-rank updates, and a linear head on its unit embedding."""

    demo_limits: ClassVar[Mapping[str, float]] = {"epochs": 2, "image_size": 32, "batch_size": 16}

    model: str = "vit_base_patch16_clip_quickgelu_224.openai"
    rank: Annotated[int, Field(ge=1)] = 2
    alpha: Annotated[float, Field(gt=0)] = 4
    dropout: Fraction = 0.4
    epochs: Annotated[int, Field(ge=1)] = 40
    warmup_epochs: Annotated[int, Field(ge=0)] = 5
    batch_size: Annotated[int, Field(ge=2)] = 256
    optimizer: OptimizerName = "adamw"
    lr: Annotated[float, Field(gt=0)] = 1e-5
    head_lr: Annotated[float, Field(gt=0)] = 1e-4
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    max_norm: Annotated[float, Field(gt=0)] = 5
    rand_augment: bool = True
    rotation: Annotated[float, Field(ge=0, le=180)] = 0
    jitter: Fraction = 0

    def rgb_network(self, starting: bool) -> Classifier:
        from smadbench.training.backbone import Classifier, timm_model
        from smadbench.training.low_rank import AdaptedEncoder

        file, pretrained = self.weights if starting else None, starting and self.pretrained
        encoder = timm_model(self.model, self.image_size, pretrained, file, keep_head=True)
        # Without this, the published batch holds over 15 GB of activations.
        encoder.set_grad_checkpointing(self.batch_size > 64)
        adapted = AdaptedEncoder(encoder, self.rank, self.alpha / self.rank**0.5, self.dropout)
        return Classifier(adapted, encoder.pretrained_cfg["mean"], encoder.pretrained_cfg["std"])

    def alteration(self) -> Callable[[Pixels, int], Pixels] | None:
        return self._augmented if self.rand_augment else super().alteration()

    def schedule(self, network: Module) -> Schedule:
        from smadbench.training.settings import Schedule

        encoder, head = map(network.get_submodule, ("backbone.encoder", "backbone.head"))
        updates = [weights for weights in encoder.parameters() if weights.requires_grad]
        groups = [(updates, self.lr), ([*head.parameters()], self.head_lr)]
        return Schedule(groups, self._share_of_lr, self.max_norm)

    def _augmented(self, crops: Pixels, seed: int) -> Pixels:
        from PIL import Image
        from torchvision.transforms.v2 import RandAugment

        from smadbench.training.pixels import resized

        # It draws from torch's generator, which the loop seeds for each epoch.
        augment, small = RandAugment(), resized(self._degraded(crops, seed), self.image_size)
        return np.stack([augment(Image.fromarray(crop)) for crop in small.numpy()])

    def _share_of_lr(self, epoch: int) -> float:
        if epoch <= self.warmup_epochs:
            return epoch / self.warmup_epochs
        progress = (epoch - 1 - self.warmup_epochs) / (self.epochs - self.warmup_epochs)
        return (1 + math.cos(math.pi * progress)) / 2

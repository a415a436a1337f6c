"""timm models with one output."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from smadbench.errors import UserError, nearest
from smadbench.training.weights import load_backbone

Size = int | tuple[int, int]

# Safetensors files that timm does not look for by itself.
_HUB_FILES: dict[str | None, str] = {
    "timm/vit_base_patch16_clip_224.openai": "open_clip_model.safetensors"
}


class Classifier(nn.Module):
    """Normalises its input for a backbone, and returns one logit per image."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.backbone = backbone
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, -1, 1, 1))

    def forward(self, batch: Tensor) -> Tensor:
        logits: Tensor = self.backbone((batch - self.mean) / self.std)
        return logits.flatten()


def timm_weights_name(model: str, pretrained: bool) -> str:
    """The model's name with its weights' tag. Raises ValueError if timm does not know it."""
    architecture = model.partition(".")[0]
    if not timm.is_model(architecture):
        raise ValueError(f"timm has no model '{model}'. {nearest(model, timm.list_models())}")
    if not pretrained:
        return architecture
    tagged = [name for name in timm.list_pretrained() if name.startswith(f"{architecture}.")]
    if not tagged or ("." in model and model not in tagged):
        hint = nearest(model, tagged) or "Set `weights: FILE` or `pretrained: false`."
        raise ValueError(f"timm has no pretrained weights for '{model}'. {hint}")
    return f"{architecture}.{getattr(timm.get_pretrained_cfg(model), 'tag', '')}"


def timm_model(
    model: str,
    image_size: Size,
    pretrained: bool,
    file: Path | None = None,
    keep_head: bool = False,
) -> Any:
    """A timm model from a file's weights, the hub's, or random ones.

    It has one output, unless it keeps its own head, which in CLIP gives the embedding.
    """
    seed = torch.initial_seed()
    if pretrained and not file:
        backbone: Any = deepcopy(_downloaded(model, image_size, keep_head))
    else:
        backbone = _create(model, image_size, keep_head, pretrained=False)
    if file:
        names = [] if keep_head else backbone.pretrained_cfg["classifier"]
        load_backbone(backbone, file, [names] if isinstance(names, str) else names)
    heads = () if keep_head else backbone.get_classifier()
    torch.manual_seed(seed)  # The head must not depend on whether the download was cached.
    for head in heads if isinstance(heads, tuple) else [heads]:
        start_near_zero(head)
    return backbone


def start_near_zero(head: nn.Module) -> None:
    """timm's fresh head for one logit has weights large enough to wreck the pretrained ones."""
    for name, parameter in head.named_parameters():
        nn.init.normal_(parameter, std=0 if name.endswith("bias") else 0.01)


@lru_cache(maxsize=1)
def _downloaded(model: str, image_size: Size, keep_head: bool) -> nn.Module:
    try:
        return _create(model, image_size, keep_head, pretrained=True)
    except Exception as error:  # The hub, the disk and the file's content each raise their own.
        raise UserError(
            f"Could not load the weights of {model} from huggingface.co: {str(error)[:300]}\n"
            "Give a copy of them with the detector's `weights: FILE`. "
            "Only `pretrained: false` starts from random weights."
        ) from error


def _create(model: str, image_size: Size, keep_head: bool, pretrained: bool) -> nn.Module:
    config = timm.get_pretrained_cfg(model)
    options: dict[str, Any] = {"img_size": image_size} if config and config.fixed_input_size else {}
    if config and (name := _HUB_FILES.get(config.hf_hub_id)):
        options["pretrained_cfg_overlay"] = {"hf_hub_filename": name}
    return timm.create_model(model, pretrained, num_classes=None if keep_head else 1, **options)

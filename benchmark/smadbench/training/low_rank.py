"""Low-rank updates of a frozen vision transformer (Hu et al., arXiv:2106.09685)."""

from typing import Any, cast

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import normalize

from smadbench.errors import UserError
from smadbench.training.backbone import start_near_zero


class AdaptedEncoder(nn.Module):
    """One logit from the unit embedding. Only the head and the updates are trained."""

    def __init__(self, encoder: Any, rank: int, scale: float, dropout: float) -> None:
        super().__init__()
        if not isinstance(encoder, VisionTransformer):
            raise UserError(
                f"{encoder.pretrained_cfg['architecture']} takes no low-rank updates. "
                "Set `model` to one of timm's plain vision transformers, such as a CLIP."
            )
        self.encoder = encoder.requires_grad_(False)
        for block in cast(Any, encoder.blocks):
            block.attn.qkv = _UpdatedQueryAndValue(block.attn.qkv, rank, scale, dropout)
        self.head = nn.Linear(encoder.num_classes or encoder.num_features, 1)
        start_near_zero(self.head)

    def forward(self, batch: Tensor) -> Tensor:
        logits: Tensor = self.head(normalize(self.encoder(batch)))
        return logits


class _UpdatedQueryAndValue(nn.Module):
    """In place of timm's one layer for query, key and value. It starts as that layer."""

    def __init__(self, frozen: nn.Linear, rank: int, scale: float, dropout: float) -> None:
        super().__init__()
        self.frozen, self._scale, width = frozen, scale, frozen.in_features

        def update() -> nn.Module:
            down, up = nn.Linear(width, rank, bias=False), nn.Linear(rank, width, bias=False)
            nn.init.zeros_(up.weight)
            return nn.Sequential(nn.Dropout(dropout), down, up)

        self.query, self.value = update(), update()

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.frozen(tokens).chunk(3, dim=-1)
        query = query + self._scale * self.query(tokens)
        return torch.cat([query, key, value + self._scale * self.value(tokens)], dim=-1)

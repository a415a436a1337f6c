from typing import Annotated

from pydantic import Field

from smadbench.detectors.selfblend import Backbones, SelfBlend


class SelfBlendLarge(SelfBlend):
    """`selfblend` on three networks and four times the images, for a GPU."""

    backbones: Backbones = ("mobilenetv3_large", "efficientnet_b0", "convnext_atto")
    passes: Annotated[int, Field(ge=1)] = 16

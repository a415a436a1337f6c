from typing import Annotated

from pydantic import Field

from smadbench.detectors.selfblend import Backbones, SelfBlend


class SelfBlendLarge(SelfBlend):
    """`selfblend` with CLIP beside DINOv2, on five times the images, for a GPU."""

    backbones: Backbones = ("dinov2_small", "clip_base")
    passes: Annotated[int, Field(ge=1)] = 15

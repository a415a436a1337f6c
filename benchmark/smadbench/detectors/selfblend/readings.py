"""Which networks, layers and views a model reads. A model's files hold this beside its weights."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Colour = tuple[float, float, float]
VIEWS = ("plain", "residual")


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    """A timm name."""
    layers: tuple[str, ...]
    statistics: tuple[Literal["mean", "deviation"], ...] = ("mean", "deviation")
    """Of each channel, over each region."""
    views: tuple[Literal["plain", "residual"], ...] = ("plain",)
    mean: Colour = (0.45, 0.45, 0.45)
    std: Colour = (0.225, 0.225, 0.225)
    patch: int | None = None
    """A transformer's patch size. A convolutional network has none."""
    size: tuple[int, int] | None = None
    """The height and width to which the window is resized, if it is."""

    def adapted(self, image_size: int, residual: bool) -> Reading:
        """`image_size` applies to a transformer, and `residual` to a convolutional network."""
        if not self.patch:
            return self.model_copy(update={"views": VIEWS if residual else self.views})
        size = (self.patch * round(share * image_size / self.patch) for share in (1, 0.9))
        return self.model_copy(update={"size": tuple(size)})


BACKBONES = {
    "dinov2_small": Reading(
        model="vit_small_patch14_dinov2.lvd142m",
        layers=tuple(f"blocks.{block}.mlp.act" for block in (3, 5, 7, 9)),
        statistics=("deviation",),
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
        patch=14,
    ),
    "clip_base": Reading(
        model="vit_base_patch16_clip_quickgelu_224.openai",
        layers=("blocks.3", "blocks.5", "blocks.7"),
        mean=(0.48145466, 0.4578275, 0.40821073),
        std=(0.26862954, 0.26130258, 0.27577711),
        patch=16,
    ),
    # Format 1 models name these three and list no layers, so the entries must never change.
    "mobilenetv3_large": Reading(
        model="mobilenetv3_large_100.ra_in1k",
        layers=("blocks.3.3.bn2", "blocks.4.1.bn2", "blocks.5.0.bn2"),
    ),
    "efficientnet_b0": Reading(model="efficientnet_b0.ra_in1k", layers=("blocks.4.2.bn2",)),
    "convnext_atto": Reading(model="convnext_atto.d2_in1k", layers=("stages.2.blocks.3.mlp.act",)),
}

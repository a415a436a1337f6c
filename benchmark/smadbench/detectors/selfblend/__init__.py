"""Our own detector. docs/selfblend.md gives the reasons for its design."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field

from smadbench.api import LabelledImages, Pixels, Run, Scorer
from smadbench.detectors._degrade import IMITATES, Degrading, Kinds
from smadbench.detectors.selfblend.readings import BACKBONES, Reading
from smadbench.errors import nearest
from smadbench.protocol.model import Distinct, Listed, Name

if TYPE_CHECKING:
    from smadbench.detectors.selfblend.face_probes import FaceProbes


def _backbone(name: str) -> str:
    if name not in BACKBONES:
        raise ValueError(f"there is no such backbone. {nearest(name, BACKBONES)}")
    return name


Backbones = Annotated[tuple[Annotated[Name, AfterValidator(_backbone)], ...], Listed, Distinct]


class SelfBlend(Degrading):
    """Linear read-outs of a frozen DINOv2, fitted on degraded morphs and pseudo-morphs."""

    demo_limits: ClassVar[Mapping[str, float]] = {"passes": 2, "image_size": 84}

    backbones: Backbones = ("dinov2_small",)
    pretrained: bool = True
    weights: Path | None = None
    image_size: Annotated[int, Field(ge=64, le=1024)] = 280
    passes: Annotated[int, Field(ge=1)] = 3
    pseudo_share: Annotated[float, Field(ge=0, le=1)] = 0.33
    degrade: Kinds = tuple(IMITATES)
    residual: bool = True
    shrinkage: Annotated[float, Field(ge=1e-3)] = 0.3

    def readings(self) -> list[Reading]:
        return [BACKBONES[name].adapted(self.image_size, self.residual) for name in self.backbones]

    def starting_weights(self) -> str:
        downloads = self.pretrained and not self.weights
        return ", ".join(reading.model for reading in self.readings() if downloads)

    def fit(self, train: LabelledImages, run: Run) -> None:
        import torch

        from smadbench.detectors.selfblend.face_probes import FaceProbes, network_for
        from smadbench.detectors.selfblend.pseudo_morphs import Window
        from smadbench.detectors.selfblend.training_views import TrainingViews

        torch.manual_seed(run.seed)
        # A synthetic step adds no morphs, so all steps get one window and share test features.
        window = Window.around(train.landmarks[train.is_morph], train.crops.store.shape[1])
        views = TrainingViews(train, window, self.pseudo_share, self.degrade, run.seed)
        networks = [network_for(one, self.pretrained, self.weights) for one in self.readings()]
        probes = FaceProbes(networks, window, run.device)
        probes.fit(views, self.passes * len(train) // 2, self.shrinkage, run.directory)

    def load(self, directory: Path, device: str) -> Scorer:
        return self._fitted(directory, device).scores

    def explain(self, directory: Path, device: str, crops: Pixels) -> ArrayLike:
        return self._fitted(directory, device).evidence(crops)

    def _fitted(self, directory: Path, device: str) -> FaceProbes:
        from smadbench.detectors.selfblend.face_probes import FaceProbes

        return FaceProbes.load(directory, device, self.readings())

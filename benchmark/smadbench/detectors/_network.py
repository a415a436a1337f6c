"""What every detector that trains a neural network shares."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from smadbench.api import LabelledImages, Pixels, Run, Scorer
from smadbench.detectors._degrade import Degrading
from smadbench.progress import in_threads

if TYPE_CHECKING:
    from torch.nn import Module

    from smadbench.training.backbone import Classifier
    from smadbench.training.settings import Schedule

Fraction = Annotated[float, Field(ge=0, lt=1)]
AnyCase = BeforeValidator(lambda value: str(value).lower())
OptimizerName = Annotated[Literal["adam", "adamw", "sgd"], AnyCase]


class NetworkDetector(Degrading):
    demo_limits: ClassVar[Mapping[str, float]] = {"epochs": 3, "image_size": 96, "batch_size": 16}

    pretrained: bool = True
    weights: Path | None = None
    image_size: Annotated[int, Field(ge=32, le=1024)] = 224
    epochs: Annotated[int, Field(ge=1)] = 100
    patience: Annotated[int, Field(ge=1)] | None = None
    batch_size: Annotated[int, Field(ge=2)] = 64
    optimizer: OptimizerName = "adam"
    lr: Annotated[float, Field(gt=0)] = 1e-4
    betas: tuple[Fraction, Fraction] = (0.99, 0.999)
    momentum: Fraction = 0.9
    weight_decay: Annotated[float, Field(ge=0)] = 0
    flip: bool = True
    rotation: Annotated[float, Field(ge=0, le=180)] = 10
    jitter: Fraction = 0.1
    cuda_graphs: bool = True

    @abstractmethod
    def rgb_network(self, starting: bool) -> Classifier:
        """The backbone as it takes RGB: with its starting weights, or else with any."""

    def untrained(self, train: LabelledImages, run: Run) -> Module:
        """The network that training starts from: RGB batches, from 0 to 1, to one logit each."""
        return self.rgb_network(starting=True)

    def blank(self, directory: Path) -> Module:
        """A network of the shape saved in `directory`. Its weights will be overwritten."""
        return self.rgb_network(starting=False)

    def alteration(self) -> Callable[[Pixels, int], Pixels] | None:
        """What happens to each batch of training crops, given a seed, before it is augmented."""
        return self._degraded if self.degrade else None

    def schedule(self, network: Module) -> Schedule | None:
        """For a method that does not train all of its network at `lr` throughout."""
        return None

    def fit(self, train: LabelledImages, run: Run) -> None:
        import torch

        from smadbench.training import loop

        torch.manual_seed(run.seed)
        network = self.untrained(train, run)
        loop.train(network, train, self, run, self.alteration(), self.schedule(network))

    def load(self, directory: Path, device: str) -> Scorer:
        from smadbench.training import loop

        return loop.scorer(self._trained(directory), self.image_size, device)

    def explain(self, directory: Path, device: str, crops: Pixels) -> ArrayLike:
        from smadbench.training.activation_maps import activation_maps

        return activation_maps(self._trained(directory).to(device), crops, self.image_size)

    def _degraded(self, crops: Pixels, seed: int) -> Pixels:
        from smadbench.imaging.degradations import degraded

        def degrade(at: int) -> Pixels:
            return degraded(crops[at], self.degrade, np.random.default_rng([seed, at]))

        return np.stack(list(in_threads("", degrade, list(range(len(crops))))))

    def _trained(self, directory: Path) -> Module:
        from smadbench.training.checkpoint import load_weights

        network = self.blank(directory)
        load_weights(network, directory)
        return network

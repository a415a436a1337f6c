"""The types that a detector's author sees. docs/detectors.md is the tutorial."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Final, Literal, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from smadbench.storage import path_digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Pixels = NDArray[np.uint8]

Scorer = Callable[[Any], ArrayLike]
"""Maps RGB crops (n, size, size, 3), or n of whatever its view shows, to n scores.

Higher means morph, and log-odds suit best.
"""


class View(NamedTuple):
    """Aligned crops of `size` pixels a side. A smaller `scale` shows more around the face."""

    size: int
    scale: float


WHOLE_PHOTOGRAPHS: Final = "whole photographs"
"""The view of a detector that does its own cropping."""

Embedder = Callable[[Pixels], ArrayLike]
"""Maps RGB crops (n, size, size, 3) to embeddings (n, d). A row of NaN is a failure."""


class Recogniser(BaseModel):
    """A face recogniser. As a detector's view, it gives each image's embedding (float32)."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    metric: ClassVar[Literal["cosine", "euclidean"]] = "cosine"
    """The distance between embeddings. For the cosine's, they are scaled to length 1."""

    weights: Path | None = None

    def input_view(self) -> View:
        """The crops that it takes. The default is ArcFace's."""
        return View(112, 1.0)

    @abstractmethod
    def load(self) -> Embedder: ...

    def declared_training_data(self) -> tuple[str, ...]:
        return ()

    def weights_digest(self) -> str:
        """Changes with its weights. Raise ValueError if `weights` cannot be what it needs."""
        return path_digest(self.weights) if self.weights else ""


SingleView = View | Literal["whole photographs"] | Recogniser


class Pairs(NamedTuple):
    """The view of a differential detector: a suspect image and a probe, each seen as `of`.

    Crops and embeddings come as one array (n, 2, ...), with the suspect first. Whole photographs
    come as a list of n such pairs.
    """

    of: SingleView


AnyView = SingleView | Pairs


class Photograph(NamedTuple):
    pixels: Pixels
    """RGB (height, width, 3), upright and at full resolution."""
    landmarks: NDArray[np.float64] | None
    """(5, 2): the eyes, the nose and the mouth's corners. None if we found no face."""


def checked_pixels(pixels: object, dimensions: int) -> Pixels:
    """One RGB image (3 dimensions) or a batch (4). Anything else would be scored as noise."""
    shape = "(n, height, width, 3)" if dimensions == 4 else "(height, width, 3)"
    if not isinstance(pixels, np.ndarray):
        raise TypeError(f"Give a uint8 RGB array {shape}, not a {type(pixels).__name__}.")
    if pixels.dtype != np.uint8 or pixels.ndim != dimensions or pixels.shape[-1] != 3:
        raise TypeError(
            f"Give uint8 RGB pixels from 0 to 255, shaped {shape}. "
            f"These are {pixels.dtype}, shaped {pixels.shape}."
        )
    return pixels


class PixelStore(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    def take(self, rows: Any, /, axis: int) -> Any: ...


@dataclass(frozen=True)
class Crops:
    """Aligned RGB crops, read from a memory map only when they are indexed."""

    store: PixelStore
    rows: NDArray[np.int64]
    scored_together: ClassVar[int] = 256

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int | slice | NDArray[np.int64] | NDArray[np.bool_]) -> Pixels:
        return cast(Pixels, self.store.take(self.rows[index], axis=0))

    def batches(self, size: int = 64) -> Iterator[Pixels]:
        """All the crops in order, `size` at a time."""
        for start in range(0, len(self), size):
            yield self[start : start + size]


class Photographs(Crops):
    """In place of crops. An index gives a `Photograph`, and several give a list of them."""

    scored_together = 16


def score_crops(scorer: Scorer, crops: Crops | NDArray[Any]) -> NDArray[np.float64]:
    """Scores crops in a fixed shuffle, since their order would give their labels away."""
    order = np.random.default_rng(0).permutation(len(crops))
    size, parts = getattr(crops, "scored_together", Crops.scored_together), []
    for start in range(0, len(order), size):
        batch = crops[order[start : start + size]]
        scores = np.asarray(scorer(batch), dtype=np.float64).reshape(-1)
        if len(scores) != len(batch):
            raise ValueError(f"The scorer gave {len(scores)} scores for {len(batch)} images.")
        parts.append(scores)
    return np.concatenate(parts)[order.argsort()]


@dataclass(frozen=True)
class LabelledImages:
    """Training crops and what is known of each. Unknown subjects and tools are empty strings."""

    crops: Crops
    is_morph: NDArray[np.bool_]
    dataset: NDArray[np.str_]
    subject: NDArray[np.str_]
    subject2: NDArray[np.str_]
    tool: NDArray[np.str_]
    landmarks: NDArray[np.float32]
    """(n, 5, 2), in crop pixels: the eyes, the nose and the mouth's corners, left to right."""
    scores: NDArray[np.float64] | None = None
    """(n, required detectors), for a detector that requires others."""

    def __len__(self) -> int:
        return len(self.crops)


@dataclass(frozen=True)
class Validation:
    """How a scorer did on the validation images."""

    metrics: Mapping[str, float]
    loss: float
    is_best: bool
    """Whether the protocol's selection rule prefers this step to every earlier one."""
    steps_since_best: int = 0


class Run(Protocol):
    """What the harness lends a detector while it fits."""

    seed: int
    device: str
    directory: Path
    """For the fitted model's files. It survives an interruption."""
    cache: Path
    """Shared by this detector's trials on these training images, and deleted after them."""

    def validate(self, scorer: Scorer, step: int, **curves: float) -> Validation:
        """Scores the validation images after pass number `step`, and records `curves` too.

        To pause the trial this raises an exception, which must be let through. If the trial is
        resumed, `fit` is called again with the same directory.
        """

    def attach(self, name: str, item: Figure | float) -> None:
        """Logs a number, or a figure that shows no face, with the run."""


class Detector(BaseModel):
    """A detector. Its fields are its hyperparameters, which protocols set and search."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    demo_limits: ClassVar[Mapping[str, float]] = {}
    """Upper bounds on fields that keep a demo short."""
    demo_settings: ClassVar[Mapping[str, Any]] = {}
    """Values that take the place of the protocol's in a demo."""
    demo_stand_in: ClassVar[str] = ""
    """A detector that takes this one's place in a demo, under its own name."""

    def fit(self, train: LabelledImages, run: Run) -> None:
        """Learns from `train` and writes the result into `run.directory`. It is optional."""

    @abstractmethod
    def load(self, directory: Path, device: str) -> Scorer:
        """The scorer that `fit` saved. Every reported score comes from it."""

    def is_frozen(self) -> bool:
        """Whether it learns nothing here, and so is tested once whatever the steps and seeds."""
        return type(self).fit is Detector.fit

    def input_view(self, default: View) -> AnyView:
        """Crops, WHOLE_PHOTOGRAPHS, a `Recogniser`, or `Pairs` of any of those.

        The default is the protocol's `align`.
        """
        return default

    def declared_training_data(self) -> tuple[str, ...]:
        """The data sets that it has seen, besides any that the protocol gives it."""
        return ()

    def required_detectors(self) -> tuple[str, ...]:
        """The protocol's other detectors whose scores it takes in place of crops.

        Its scorer then gets an array (n, required detectors). It is fitted on the validation
        images, with that array as `train.scores`, since the others have seen the training ones.
        """
        return ()

    def starting_weights(self) -> str:
        """Names any downloaded weights that `fit` starts from. It is part of a job's identity.

        It is called before any work starts. Raise ValueError if there are no such weights.
        """
        return ""

    def seen_conditions(self) -> tuple[str, ...]:
        """The test conditions whose like `fit` applies to its images. Comparisons mark them."""
        return ()

    def describe(self, train: LabelledImages, run: Run) -> None:
        """Attaches figures too costly for every trial. Called once, on a model to be tested."""

    def explain(self, directory: Path, device: str, crops: Pixels) -> ArrayLike:
        """A map (n, h, w) of the evidence for a morph in each crop, at any resolution."""
        raise NotImplementedError

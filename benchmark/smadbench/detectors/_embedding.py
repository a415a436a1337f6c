"""What the differential detectors on a face recogniser's embeddings share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from smadbench.api import Detector, Pairs, Recogniser, View
from smadbench.imaging.onnx_network import Preprocessing
from smadbench.protocol.model import Lower
from smadbench.recognisers import RECOGNISERS, built

_OF_THE_RECOGNISER = {"weights", "preprocess", "bgr", "output"}


class EmbeddingDetector(Detector):
    """Its scorer gets (n, 2, d): the embeddings of each suspect image and of its probe."""

    demo_settings: ClassVar[Mapping[str, Any]] = {
        "recogniser": "thumbnail",
        **dict.fromkeys(_OF_THE_RECOGNISER),
    }

    recogniser: Annotated[str, Lower] = "facenet"
    """Built in or installed. A file cannot be named, as a logged model would then run its code."""
    weights: Path | None = None
    preprocess: Annotated[Preprocessing | None, Lower] = None
    bgr: bool | None = None
    output: str | None = None

    def face_recogniser(self) -> Recogniser:
        """A subclass may return its own."""
        settings = self.model_dump(include=_OF_THE_RECOGNISER, exclude_none=True)
        where = f"The recogniser {self.recogniser}"
        return built(RECOGNISERS.named(self.recogniser), settings, where)

    def declared_training_data(self) -> tuple[str, ...]:
        return self.face_recogniser().declared_training_data()

    def input_view(self, default: View) -> Pairs:
        return Pairs(self.face_recogniser())

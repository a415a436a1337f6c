import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from smadbench.api import (
    WHOLE_PHOTOGRAPHS,
    AnyView,
    Detector,
    LabelledImages,
    Pairs,
    Run,
    Scorer,
    SingleView,
    View,
)
from smadbench.detectors._network import AnyCase
from smadbench.imaging.onnx_network import Network, Preprocessing, prepared, whole_model
from smadbench.protocol.model import Listed, as_list
from smadbench.storage import read_record, stamp, write_record

_FILE, _OUTPUT = "model.onnx", "output.json"
_BATCH = 16


def _view(value: object) -> object:
    if value is None or str(value).strip().lower() == "whole":
        return value and "whole"
    try:
        size, scale = (str(part) for part in as_list(value))
        return int(size), float(scale)
    except ValueError:
        raise ValueError("write whole, or a crop's SIZE,SCALE such as 224,0.8") from None


@lru_cache
def _input_count(file: Path, as_of: str, output: str | None) -> int:
    return len(Network(file.name, whole_model(file), output).inputs)


class OnnxModel(Detector):
    """A frozen ONNX model. Only its thresholds are fitted."""

    file: Path
    preprocess: Annotated[Preprocessing, AnyCase]
    higher: Annotated[Literal["morph", "bonafide"], AnyCase]
    """The class that its one value, or the second of its two, stands for."""
    bgr: bool = False
    size: Annotated[int, Field(ge=8, le=1024)] | None = None
    """For a model whose input has no fixed size. Without it, images go in as they are."""
    output: str | None = None
    view: Annotated[Literal["whole"] | tuple[int, float] | None, BeforeValidator(_view)] = None
    training_data: Annotated[tuple[str, ...], Listed] = ()

    def is_frozen(self) -> bool:
        return True  # `fit` only puts the file where the model is kept.

    def input_view(self, default: View) -> AnyView:
        each: SingleView = (
            WHOLE_PHOTOGRAPHS if self.view == "whole" else View(*(self.view or default))
        )
        return Pairs(each) if _input_count(self.file, stamp(self.file), self.output) > 1 else each

    def declared_training_data(self) -> tuple[str, ...]:
        return self.training_data

    def starting_weights(self) -> str:
        """It covers a second file of weights. A model of the wrong kind is refused here."""
        network = Network(self.file.name, model := whole_model(self.file), self.output)
        if (count := network.on_noise(self.size).shape[1]) > 2:
            raise ValueError(f"{self.file.name} gives {count} values an image, not 1 or 2.")
        return hashlib.sha256(model).hexdigest()[:20]

    def fit(self, train: LabelledImages, run: Run) -> None:
        (run.directory / _FILE).write_bytes(model := whole_model(self.file))
        network = Network(self.file.name, model, self.output)
        values = network.on_noise(self.size)
        is_softmax = (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=2e-3)
        reading = {"name": network.output, "is_softmax": bool(values.shape[1] == 2 and is_softmax)}
        write_record(run.directory / _OUTPUT, reading)

    def load(self, directory: Path, device: str) -> Scorer:
        # A model of format 1 has no such record, and its thresholds are for its first output as is.
        record = directory / _OUTPUT
        reading = read_record(record) if record.exists() else {"name": 0, "is_softmax": False}
        network = Network(self.file.name, whole_model(directory / _FILE), reading["name"])
        sides = [side or self.size for side in network.sides]
        is_ragged = self.view == "whole" and not all(sides)
        step = 1 if is_ragged else network.batch or _BATCH

        def batch(images: Any) -> NDArray[np.float32]:
            pixels = [one.pixels for one in images] if self.view == "whole" else images
            return np.array([prepared(one, sides, self.preprocess, self.bgr) for one in pixels])

        def run(chunk: Any) -> NDArray[np.float64]:
            inputs = zip(*chunk, strict=True) if network.inputs[1:] else [chunk]
            return network(*map(batch, inputs))

        def score(given: Any) -> NDArray[np.float64]:
            chunks = (given[at : at + step] for at in range(0, len(given), step))
            values = np.concatenate([run(chunk) for chunk in chunks])
            if reading["is_softmax"]:  # p1 - p0 would round confident scores into ties.
                values = np.log(np.maximum(values, np.finfo(np.float32).smallest_subnormal))
            last = values[:, -1] - (values[:, 0] if values.shape[1] == 2 else 0)
            return np.asarray(last if self.higher == "morph" else -last)

        return score

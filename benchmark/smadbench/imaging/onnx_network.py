"""Reading and running an ONNX file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from smadbench.api import Pixels
from smadbench.errors import nearest, some

Preprocessing = Literal["0..1", "-1..1", "0..255", "imagenet"]

# The mean and the divisor, for pixels from 0 to 255.
_PREPROCESSING = {
    "0..1": (0, 255),
    "-1..1": (127.5, 127.5),
    "0..255": (0, 1),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
_PROBE_INPUT = re.compile("probe|live|gate|trusted", re.IGNORECASE)
_NO_EXTRA = 'ONNX needs its extra. In the smadbench folder, run: pip install ".[onnx]"'


def whole_model(file: Path) -> bytes:
    """With any weights from files beside it taken in, so that ONNX Runtime opens no file."""
    try:
        import onnx
    except ModuleNotFoundError:
        raise ValueError(_NO_EXTRA) from None
    try:
        return bytes(onnx.load(file, format="protobuf").SerializeToString())
    except Exception as error:  # Its errors have no common base.
        raise ValueError(
            f"{file.name} must be an ONNX model of up to 2 GB, with any file of its weights "
            f"beside it: {error}"
        ) from None


def prepared(
    image: Pixels, sides: Sequence[int | None], preprocess: Preprocessing, bgr: bool
) -> NDArray[np.float32]:
    """Resized to `sides`, its height and width, where they are given, and scaled for a model."""
    size = (sides[1] or image.shape[1], sides[0] or image.shape[0])
    mean, divisor = np.array(_PREPROCESSING[preprocess], dtype=np.float32)
    small = Image.fromarray(image).resize(size, Image.Resampling.BILINEAR)
    pixels: NDArray[np.float32] = (np.array(small, np.float32) - mean) / divisor
    return pixels[..., :: -1 if bgr else 1]


class Network:
    """Maps float32 images (n, h, w, 3) to a row of values each. It may take their probes too."""

    def __init__(self, name: str, model: bytes, output: str | int | None) -> None:
        try:
            import onnxruntime
        except ModuleNotFoundError:
            raise ValueError(_NO_EXTRA) from None
        onnxruntime.disable_telemetry_events()
        try:
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise ValueError(f"{name} cannot be run: {error}") from None
        inputs = sorted(session.get_inputs(), key=lambda one: bool(_PROBE_INPUT.search(one.name)))
        shapes = {tuple(n if isinstance(n, int) else None for n in one.shape) for one in inputs}
        shape = next(iter(shapes)) if len(shapes) == 1 and len(inputs) <= 2 else ()
        kinds = {one.type for one in inputs}
        if kinds != {"tensor(float)"} or len(shape) != 4 or 3 not in shape[1::2]:
            raise ValueError(
                f"{name} must take one float32 input, (n, 3, h, w) or (n, h, w, 3), or two alike "
                f"for an image and its probe. It takes {[(one.type, one.shape) for one in inputs]}."
            )
        names: list[str] = [one.name for one in session.get_outputs()]
        if output is None and len(names) > 1:
            raise ValueError(f"{name} has the outputs {some(names)}. Name one with --output.")
        self.output = output if isinstance(output, str) else names[output or 0]
        if self.output not in names:
            raise ValueError(f"{name} has no output '{output}'. {nearest(self.output, names)}")
        self._name, self._session = name, session
        self.inputs: list[str] = [one.name for one in inputs]
        """That of the suspect image first."""
        self._is_planar = shape[1] == 3
        self.batch, self.sides = shape[0], shape[2:] if self._is_planar else shape[1:3]

    def __call__(self, *inputs: NDArray[np.float32]) -> NDArray[np.float64]:
        # A model with a fixed batch size gets its last batch filled up.
        count = len(inputs[0])
        rows = np.arange(self.batch or count).clip(max=count - 1)
        axes = (0, 3, 1, 2) if self._is_planar else (0, 1, 2, 3)
        batches = (np.ascontiguousarray(images[rows].transpose(axes)) for images in inputs)
        (outputs,) = self._session.run([self.output], dict(zip(self.inputs, batches, strict=True)))
        return np.reshape(outputs, (len(rows), -1))[:count].astype(float)

    def on_noise(self, size: int | None) -> NDArray[np.float64]:
        """Its values for a few images of noise."""
        height, width = (side or size or 224 for side in self.sides)
        noise = np.random.default_rng(0).random((len(self.inputs), 1, height, width, 3), np.float32)
        try:
            return np.concatenate([self(*noise * strength) for strength in (0.1, 1, -2)])
        except Exception as error:
            raise ValueError(f"{self._name} cannot be run at {width}×{height}: {error}") from None

import numpy as np
import pytest

from smadbench.detectors.onnx_model import OnnxModel

CROPS = np.full((5, 40, 40, 3), (255, 102, 0), np.uint8)


@pytest.mark.parametrize("shape", ["N,3,32,32", "N,H,W,3", "1,3,H,W", "2,16,24,3"])
@pytest.mark.parametrize(
    ("settings", "outputs", "expected"),
    [
        ({}, 1, 1),
        ({"higher": "bonafide"}, 1, -1),
        ({"bgr": True, "preprocess": "-1..1"}, 1, -1),
        ({"preprocess": "imagenet"}, 1, (1 - 0.485) / 0.229),
        ({"preprocess": "0..255"}, 2, 102 - 255),
    ],
)
def test_pixels_go_in_as_declared(onnx_file, shape, settings, outputs, expected):
    file = onnx_file(shape, outputs)
    model = OnnxModel(**{"file": file, "preprocess": "0..1", "higher": "morph"} | settings)
    assert model.load(file.parent, "cpu")(CROPS) == pytest.approx([expected] * 5, rel=1e-4)

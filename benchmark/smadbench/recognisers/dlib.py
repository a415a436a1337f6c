import bz2
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import requests

from smadbench.api import Embedder, Pixels, Recogniser, View
from smadbench.errors import UserError
from smadbench.storage import fingerprint, home, path_digest, whole_file

ADDRESS = "https://github.com/davisking/dlib-models/raw/master"
CHECKSUMS = {
    "dlib_face_recognition_resnet_model_v1.dat": (
        "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30"
    ),
    "shape_predictor_5_face_landmarks.dat": (
        "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888"
    ),
}
_FACE_BOX = (48, 77, 204, 234)
"""Where dlib's own face detector puts its box in such a crop."""


class Dlib(Recogniser):
    """dlib's ResNet, aligned by its five-point model. `weights` is a folder with both files."""

    metric: ClassVar[Literal["cosine", "euclidean"]] = "euclidean"

    def input_view(self) -> View:
        return View(256, 0.8)

    def declared_training_data(self) -> tuple[str, ...]:
        is_published = self.weights_digest() == fingerprint(CHECKSUMS)
        return ("FaceScrub", "VGG Face", "web photographs") if is_published else ()

    def weights_digest(self) -> str:
        if not find_spec("dlib"):
            raise ValueError(
                'dlib needs its extra. In the smadbench folder, run: pip install ".[dlib]"'
            )
        if not self.weights:
            return fingerprint(CHECKSUMS)
        digests = {name: path_digest(self.weights / name) for name in CHECKSUMS}
        if lacking := [name for name in digests if not digests[name]]:
            raise ValueError(f"{self.weights} must be a folder that holds {' and '.join(lacking)}.")
        return fingerprint(digests)

    def load(self) -> Embedder:
        import dlib

        files = [
            str(self.weights / name if self.weights else _downloaded(name)) for name in CHECKSUMS
        ]
        try:
            network = dlib.face_recognition_model_v1(files[0])
            landmarks = dlib.shape_predictor(files[1])
        except RuntimeError as error:
            raise UserError(f"dlib cannot read the files in {self.weights}: {error}") from None

        def embed(crops: Pixels) -> np.ndarray:
            box = dlib.rectangle(*_FACE_BOX)
            chips = [dlib.get_face_chip(crop, landmarks(crop, box)) for crop in crops]
            return np.array(network.compute_face_descriptor(chips))

        return embed


def _downloaded(name: str) -> Path:
    file, address = home("downloads", "dlib") / name, f"{ADDRESS}/{name}.bz2"
    try:
        if path_digest(file) != CHECKSUMS[name]:
            (response := requests.get(address, timeout=60)).raise_for_status()
            with whole_file(file) as partial:
                partial.write_bytes(bz2.decompress(response.content))
                if path_digest(partial) != CHECKSUMS[name]:
                    raise ValueError("its checksum differs")
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else error
        raise UserError(
            f"Could not get {address} ({cause}). Get {' and '.join(CHECKSUMS)} elsewhere, "
            f"unpacked. Put them in {file.parent}, or name their folder as `weights`."
        ) from None
    return file

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from smadbench.api import Embedder, Pixels, Recogniser, View
from smadbench.imaging.onnx_network import Network, Preprocessing, prepared, whole_model
from smadbench.storage import fingerprint, stamp

_BATCH, _USUAL_SIZE = 16, 112


class Onnx(Recogniser):
    """Any ONNX embedding model that takes ArcFace's alignment."""

    weights: Path
    preprocess: Preprocessing
    bgr: bool = False
    output: str | None = None

    def input_view(self) -> View:
        return View(max(side or _USUAL_SIZE for side in self._opened()[0].sides), 1.0)

    def weights_digest(self) -> str:
        return self._opened()[1]

    def load(self) -> Embedder:
        network, _ = self._opened()
        step = network.batch or _BATCH

        def embed(crops: Pixels) -> np.ndarray:
            batch = np.array([prepared(c, network.sides, self.preprocess, self.bgr) for c in crops])
            return np.concatenate(
                [network(batch[at : at + step]) for at in range(0, len(batch), step)]
            )

        return embed

    def _opened(self) -> tuple[Network, str]:
        file = self.weights.absolute()  # Its weights may be in any file beside it.
        return _opened(file, fingerprint([*map(stamp, sorted(file.parent.iterdir()))]), self.output)


@lru_cache(maxsize=2)
def _opened(file: Path, as_of: str, output: str | None) -> tuple[Network, str]:
    network = Network(file.name, model := whole_model(file), output)
    if network.inputs[1:] or network.on_noise(_USUAL_SIZE).shape[1] <= 2:
        raise ValueError(f"{file.name} must take one image and give its embedding.")
    return network, hashlib.sha256(model).hexdigest()

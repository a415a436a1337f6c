import cv2
import numpy as np

from smadbench.api import Embedder, Pixels, Recogniser, View


class Thumbnail(Recogniser):
    """The face in 16 × 16 pixels. It needs no weights, and stands in for a recogniser in demos."""

    def input_view(self) -> View:
        return View(64, 0.9)

    def load(self) -> Embedder:
        def embed(crop: Pixels) -> np.ndarray:
            small = cv2.resize(crop, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
            return np.ravel(small / (small.mean(axis=(0, 1)) + 1) - 1)

        return lambda crops: [embed(crop) for crop in crops]

"""Finding a face's five landmarks with MTCNN."""

from copy import copy

import numpy as np
from facenet_pytorch import MTCNN

from smadbench.api import Pixels
from smadbench.imaging.warp import Points, moved, shrink

# Each search is (longest side, smallest face as a share of the shortest side, padding). A portrait
# needs only the first, which is cheap; the others find distant faces and tight crops.
_SEARCHES = ((680, 0.2, 0.0), (1024, 0.04, 0.0), (256, 0.3, 0.3))
_SMALLEST_FACE = 20
_CONFIDENT = 0.9


class FaceFinder:
    """Runs on the CPU even beside a GPU, so that crops are the same on every machine."""

    def __init__(self) -> None:
        self._mtcnn = MTCNN(device="cpu")

    def __call__(self, image: Pixels) -> Points | None:
        """The landmarks of the largest face, or None."""
        doubtful = None
        for longest, smallest, padding in _SEARCHES:
            small, matrix = shrink(image, longest / max(image.shape[:2]))
            margin = round(padding * min(small.shape[:2]))
            small = np.pad(small, ((margin, margin), (margin, margin), (0, 0)), mode="edge")
            if min(small.shape[:2]) < _SMALLEST_FACE + 4:
                continue
            chances, faces = self._detect(small, smallest * min(small.shape[:2]))
            if len(faces):
                back = np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]
                points = moved(faces[np.argmax(chances >= _CONFIDENT)] - margin, back)
                if chances.max() >= _CONFIDENT:
                    return points
                doubtful = points if doubtful is None else doubtful
        return doubtful

    def _detect(self, image: Pixels, smallest: float) -> tuple[Points, Points]:
        """Each face's probability and landmarks, largest face first."""
        # A shallow copy shares the networks and lets threads use different settings.
        mtcnn = copy(self._mtcnn)
        mtcnn.min_face_size = max(round(smallest), _SMALLEST_FACE)
        boxes, chances, points = mtcnn.detect(image, landmarks=True)
        if boxes is None:
            return np.empty(0), np.empty((0, 5, 2))
        return chances.astype(float), points.astype(float)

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
        found = []
        for longest, smallest, padding in _SEARCHES:
            small, matrix = shrink(image, longest / max(image.shape[:2]))
            margin = round(padding * min(small.shape[:2]))
            small = np.pad(small, ((margin, margin), (margin, margin), (0, 0)), mode="edge")
            if min(small.shape[:2]) < _SMALLEST_FACE + 4:
                continue
            # A shallow copy shares the networks and lets threads use different settings.
            mtcnn = copy(self._mtcnn)
            mtcnn.min_face_size = max(round(smallest * min(small.shape[:2])), _SMALLEST_FACE)
            boxes, chances, faces = mtcnn.detect(small, landmarks=True)
            if boxes is None:
                continue
            largest = np.argmax(chances >= _CONFIDENT)
            back = np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]
            points = moved(faces[largest].astype(float) - margin, back)
            # Landmarks are poor where the image's edge cuts the face's box.
            box = boxes[largest].astype(float)
            whole = (box[:2] > 1).all() and (box[2:] < np.array(small.shape[1::-1]) - 1).all()
            if chances[largest] >= _CONFIDENT and (whole or padding):
                return points
            found.append((bool(whole or padding), float(chances[largest]), points))
        return max(found, key=lambda face: face[:2])[2] if found else None

from pathlib import Path

from smadbench.api import Scorer
from smadbench.detectors._embedding import EmbeddingDetector
from smadbench.imaging.embedding import distances


class EmbeddingDistance(EmbeddingDetector):
    """Differential: how far a recogniser puts the suspect image from the probe."""

    def load(self, directory: Path, device: str) -> Scorer:
        metric = self.face_recogniser().metric
        return lambda pairs: distances(pairs[:, 0], pairs[:, 1], metric)

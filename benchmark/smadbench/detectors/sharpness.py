from pathlib import Path

import numpy as np

from smadbench.api import Detector, LabelledImages, Run, Scorer
from smadbench.imaging.sharpness import log_sharpness


class Sharpness(Detector):
    """One number, the inner face's sharpness. It is the floor that a detector must beat."""

    def fit(self, train: LabelledImages, run: Run) -> None:
        # Only the zero is learnt. That blending smooths an image is taken as given.
        order = np.random.default_rng(0).permutation(len(train))
        samples = (order[train.is_morph[order] == flag][:500].tolist() for flag in (False, True))
        middle = np.mean([np.mean([log_sharpness(train.crops[n]) for n in s]) for s in samples])
        (run.directory / "middle.txt").write_text(str(float(middle)))

    def load(self, directory: Path, device: str) -> Scorer:
        middle = float((directory / "middle.txt").read_text())
        return lambda crops: [middle - log_sharpness(crop) for crop in crops]

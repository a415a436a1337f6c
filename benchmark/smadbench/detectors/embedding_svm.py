from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from safetensors.numpy import load_file, save_file

from smadbench.api import LabelledImages, Run, Scorer
from smadbench.detectors._embedding import EmbeddingDetector

_MODEL = "svm.safetensors"


class EmbeddingSvm(EmbeddingDetector):
    """Differential: an RBF SVM on the embeddings' difference (Scherhag et al., IEEE TIFS 2020).

    The kernel is expanded in random Fourier features. Support vectors would put the training
    subjects' embeddings into the logged model, and those identify people.
    """

    c: Annotated[float, Field(gt=0)] = 1
    frequencies: Annotated[int, Field(ge=8, le=16_384)] = 2048

    def fit(self, train: LabelledImages, run: Run) -> None:
        from sklearn.svm import LinearSVC

        differences = _differences(train.crops[:])
        gamma = 1 / max(float(differences.var(axis=0).sum()), 1e-12)
        shape = (differences.shape[1], self.frequencies)
        waves = np.random.default_rng(run.seed).normal(0, (2 * gamma) ** 0.5, shape).astype("f4")
        svm = LinearSVC(C=self.c, class_weight="balanced", dual=False)
        svm.fit(_features(differences, waves), train.is_morph)
        model = {"waves": waves, "weights": svm.coef_[0].copy(), "bias": svm.intercept_}
        save_file(model, run.directory / _MODEL)

    def load(self, directory: Path, device: str) -> Scorer:
        model = load_file(directory / _MODEL)
        waves, weights, bias = model["waves"], model["weights"], model["bias"]
        return lambda pairs: _features(_differences(pairs), waves) @ weights + bias


def _differences(pairs: NDArray[np.generic]) -> NDArray[np.float64]:
    return np.asarray(pairs[:, 0].astype(float) - pairs[:, 1].astype(float))


def _features(differences: NDArray[np.float64], waves: NDArray[np.float32]) -> NDArray[np.float64]:
    phases = differences @ waves
    return np.asarray(np.hstack([np.cos(phases), np.sin(phases)]) / waves.shape[1] ** 0.5)

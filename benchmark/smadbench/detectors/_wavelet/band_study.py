"""What the training images say about the sub-bands, worked out once for all trials."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from smadbench.api import LabelledImages, Run
from smadbench.detectors._wavelet.entropy import band_entropies, band_scales
from smadbench.detectors._wavelet.ranking import Ranking, rank_bands
from smadbench.detectors._wavelet.wavelets import PacketTransform, grey
from smadbench.evaluation.intervals import subject_draws
from smadbench.evaluation.metrics import Floats
from smadbench.storage import whole_file
from smadbench.training.pixels import resized

_DRAWS = 200
_SCALE_SAMPLE = 512


@dataclass(frozen=True)
class BandStudy:
    scales: NDArray[np.float32]
    entropies: Floats
    ranking: Ranking


def study_bands(train: LabelledImages, wavelet: str, size: int, run: Run) -> BandStudy:
    file = run.cache / f"bands-{wavelet}-{size}.npz"
    if not file.exists():
        transform = PacketTransform(wavelet)
        sample = np.random.default_rng(0).permutation(len(train))[:_SCALE_SAMPLE]
        scales = band_scales(transform, grey_images(train.crops[sample], size, run.device))
        batches = (grey_images(batch, size, run.device) for batch in train.crops.batches(256))
        parts = [band_entropies(transform, batch, scales) for batch in batches]
        entropies = torch.cat(parts).cpu().double().numpy()
        draws = subject_draws(train.subject.tolist(), train.subject2.tolist(), _DRAWS)
        ranking = rank_bands(entropies, train.is_morph, train.dataset, draws)
        with whole_file(file) as partial:
            np.savez(partial, scales=scales.cpu().numpy(), entropies=entropies, **vars(ranking))
    with np.load(file) as saved:
        ranking = Ranking(saved["datasets"], saved["kl"], saved["redrawn"])
        return BandStudy(saved["scales"], saved["entropies"], ranking)


def grey_images(crops: NDArray[np.uint8], size: int, device: str) -> Tensor:
    """Crops as (n, size, size) floats from 0 to 1."""
    return grey(resized(crops, size).to(device) / 255)

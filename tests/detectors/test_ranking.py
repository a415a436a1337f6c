import numpy as np
import torch

from smadbench.detectors._wavelet.entropy import band_entropies, band_scales
from smadbench.detectors._wavelet.ranking import rank_bands
from smadbench.detectors._wavelet.wavelets import BANDS, PacketTransform
from smadbench.evaluation.intervals import subject_draws

IS_MORPH = np.arange(200) % 2 == 1


def ranked(entropies, datasets="a"):
    draws = subject_draws([str(n // 2) for n in range(200)], [""] * 200, 30)
    return rank_bands(entropies, IS_MORPH, np.repeat(list(datasets), 200 // len(datasets)), draws)


def test_an_artefact_planted_in_known_bands_is_ranked_first():
    random = np.random.default_rng(0)
    images = random.normal(size=(200, 32, 32)) * random.uniform(0.7, 1.3, (200, 1, 1))
    planted = ["HL.HH.LL", "HH.LH.HL"]
    impulse = torch.zeros(1, 32, 32, dtype=torch.float64)
    impulse[0, 0, 0] = 1
    for response in np.abs(np.fft.fft2(PacketTransform("db4", planted)(impulse)[0])):
        noise = np.fft.fft2(random.normal(size=(100, 32, 32)))
        images[IS_MORPH] += 4 * np.fft.ifft2(noise * (response / response.max()) ** 6).real
    transform, batch = PacketTransform("db4"), torch.tensor(images, dtype=torch.float32)
    ranking = ranked(band_entropies(transform, batch, band_scales(transform, batch)).numpy())
    assert {BANDS[band] for band in ranking.order[:2]} == set(planted)
    assert ranking.stability(2) > 0.9


def test_a_ranking_of_noise_is_reported_as_unstable():
    assert ranked(np.random.default_rng(0).normal(size=(200, 48))).stability(5) < 0.6


def test_divergence_is_per_data_set_and_finite():
    entropies = np.random.default_rng(0).normal(size=(200, 48))
    entropies[:100] += 50  # Cameras differ far more than classes do.
    entropies[IS_MORPH, 7] += 20
    entropies[:, 9] = 1
    ranking = ranked(entropies, "ab")
    assert ranking.kl.shape == (2, 48)
    assert np.isfinite(ranking.kl).all()
    assert (ranking.order[0], ranking.order[-1]) == (7, 9)

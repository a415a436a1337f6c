"""Ranks sub-bands by how differently their entropy is spread in bona fide images and morphs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array

from smadbench.evaluation.intervals import Weights
from smadbench.evaluation.metrics import Counts, Flags, Floats

BINS = 32
_BLUR = 1.5
"""In bins."""
_FLOOR = 0.01
"""The share of each distribution that is spread evenly, so that no bin is empty."""


@dataclass(frozen=True)
class Ranking:
    datasets: NDArray[np.str_]
    kl: Floats
    """KL(bona fide ‖ morph) in bits, (data sets, bands)."""
    redrawn: Counts
    """The order under each bootstrap draw, (draws, bands)."""

    @property
    def order(self) -> Counts:
        """The bands' positions, best first."""
        return _order(self.kl)

    def stability(self, top: int) -> float:
        """The mean share of the best `top` bands that stay among them in a bootstrap draw."""
        return float(np.isin(self.redrawn[:, :top], self.order[:top]).mean())


def rank_bands(
    entropies: Floats, is_morph: Flags, dataset: NDArray[np.str_], draws: Iterable[Weights]
) -> Ranking:
    """`entropies` is (images, bands). `draws` are a bootstrap's.

    A data set that lacks a class, as a synthetic supplement does, has no divergence and no say.
    """
    names = [n for n in np.unique(dataset) if len(np.unique(is_morph[dataset == n])) == 2]
    members = [dataset == name for name in names] or [np.ones(len(dataset), dtype=bool)]
    binners = [_binner(entropies, is_morph, member) for member in members]

    def divergences(weights: Counts) -> Floats:
        counts = np.array([(binner @ weights).reshape(2, -1, BINS) for binner in binners])
        smooth = gaussian_filter1d(counts, _BLUR, axis=-1)
        shares = smooth / np.maximum(smooth.sum(axis=-1, keepdims=True), 1e-12)
        bonafide, morph = ((1 - _FLOOR) * shares + _FLOOR / BINS).swapaxes(0, 1)
        return np.asarray((bonafide * np.log2(bonafide / morph)).sum(axis=-1))

    return Ranking(
        np.array([*map(str, names)] or ["all"]),
        divergences(np.ones(len(entropies), dtype=np.int64)),
        np.array([_order(divergences(weights)) for batch in draws for weights in batch.T]),
    )


def _order(kl: Floats) -> Counts:
    return np.argsort(-(kl - kl.mean(axis=1, keepdims=True)).mean(axis=0), kind="stable")


def _binner(entropies: Floats, is_morph: Flags, member: Flags) -> csr_array:
    """Maps image weights to histograms by class and band. Both classes share their bins."""
    own, bands = entropies[member], entropies.shape[1]
    low, high = np.percentile(own, [0.5, 99.5], axis=0)
    bins = ((own - low) / np.maximum(high - low, 1e-9) * BINS).clip(0, BINS - 1).astype(int)
    cells = (is_morph[member, None] * bands + np.arange(bands)) * BINS + bins
    images = np.repeat(np.flatnonzero(member), bands)
    shape = (2 * bands * BINS, len(entropies))
    return csr_array((np.ones(cells.size), (cells.ravel(), images)), shape=shape)

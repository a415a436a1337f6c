"""The endless supply of training images that `selfblend` learns from."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np
from numpy.random import Generator, default_rng

from smadbench.api import LabelledImages, Pixels
from smadbench.detectors.selfblend.pseudo_morphs import Window, likeness, pseudo_morph, view
from smadbench.imaging.degradations import degraded

_CANDIDATES = 16


class TrainingViews:
    """Numbered pairs of a bona fide image and a morph, each pair degraded alike.

    A pair depends on its number and the seed alone, so any thread can make any pair. Faces from
    a set without morphs, as a synthetic step adds them, take the place of others in their share of
    the pairs. The rest stay as they were, so a seed's steps have most of their features in common.
    """

    def __init__(
        self,
        images: LabelledImages,
        window: Window,
        pseudo_share: float,
        degrade: Collection[str],
        seed: int,
    ) -> None:
        self._window, self._degrade, self._seed = window, degrade, seed
        self._crops, self._pseudo_share = images.crops, pseudo_share
        has_morphs = np.isin(images.dataset, images.dataset[images.is_morph])
        is_added = ~has_morphs & (has_morphs & ~images.is_morph).any()
        self._added = np.flatnonzero(is_added).tolist()
        self._bonafide, self._morphs = (
            default_rng(seed).permutation(np.flatnonzero(rows)).tolist()
            for rows in (~images.is_morph & ~is_added, images.is_morph)
        )
        self._likeness = lru_cache(None)(lambda row: likeness(images.crops[row], window))

    def pair(self, number: int) -> Pixels:
        """(2, height, width, 3): the bona fide image, then the morph."""
        random, window = default_rng([self._seed, number]), self._window
        pseudo_so_far = int(number * self._pseudo_share)
        if int((number + 1) * self._pseudo_share) > pseudo_so_far:
            first = self._face(pseudo_so_far)
            morph = pseudo_morph(self._crops[first], self._partner(first, random), window, random)
        else:
            real = self._morphs[(number - pseudo_so_far) % len(self._morphs)]
            morph = view(self._crops[real], window, random)
        host = view(self._crops[self._face(number)], window, random)
        seed = random.integers(2**63)
        return np.stack([degraded(one, self._degrade, default_rng(seed)) for one in (host, morph)])

    def _face(self, turn: int) -> int:
        """Every bona fide image is as likely as any other, by reservoir sampling of those added."""
        faces_so_far = len(self._bonafide) + 1 + np.arange(len(self._added))
        draws = default_rng([self._seed, turn, 1]).random(len(self._added))
        winners = np.flatnonzero(draws < 1 / faces_so_far)
        usual = self._bonafide[turn % len(self._bonafide)]
        return int(self._added[winners[-1]] if len(winners) else usual)

    def _partner(self, host: int, random: Generator) -> Pixels:
        """The most alike of a few other faces, as an attacker would choose."""
        faces = self._added if host in self._added else self._bonafide
        drawn = [faces[at] for at in random.integers(len(faces), size=_CANDIDATES)]
        if not (others := [row for row in drawn if row != host]):
            return self._crops[host][:, ::-1].copy()
        return self._crops[max(others, key=lambda row: self._likeness(row) @ self._likeness(host))]

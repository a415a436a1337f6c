import itertools

import numpy as np
import pytest

from smadbench import frozen_features as module
from smadbench.frozen_features import frozen_features, sharing_features
from smadbench.storage import home

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 4, 4, 3), np.uint8)


@pytest.fixture
def computed():
    """How many of the images had to be computed. The features must be right either way."""

    def count(images, network="net", key="code"):
        counts = []

        def means(batch):
            counts.append(len(batch))
            return batch.mean(axis=(1, 2), dtype=np.float32)

        with sharing_features(key):
            assert frozen_features(images, network, means) == pytest.approx(images.mean((1, 2)))
        return sum(counts)

    return count


def test_only_new_images_are_computed(computed):
    assert [computed(IMAGES[1:4]), computed(IMAGES[::-1]), computed(IMAGES)] == [3, 2, 0]


def test_another_network_or_other_code_computes_them_again(computed):
    assert [computed(IMAGES), computed(IMAGES, "other"), computed(IMAGES, key="other")] == [5] * 3


@pytest.mark.parametrize("length", [0, 3, 200])
def test_a_damaged_file_is_computed_again(computed, length):
    computed(IMAGES)
    file = next(home("cache", "features").rglob("*.npz"))
    file.write_bytes(file.read_bytes()[:length])
    assert [computed(IMAGES), computed(IMAGES)] == [1, 0]


def test_reused_features_count_for_the_time_that_they_took(computed, monkeypatch):
    monkeypatch.setattr(module.time, "perf_counter", itertools.count(step=10).__next__)
    computed(IMAGES)
    with sharing_features("code") as sharing:
        frozen_features(IMAGES[:3], "net", None)
    assert sharing.saved_seconds == 6

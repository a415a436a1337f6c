"""Linear read-outs of frozen networks' middle layers, one for each view, layer and face region."""

from collections.abc import Sequence
from itertools import product

import torch
from timm.models import create_feature_extractor
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from smadbench.detectors.selfblend.readings import VIEWS, Reading
from smadbench.training.folding import fold
from smadbench.training.pixels import as_input

_INNER_REGIONS = 3


def face_regions(places: Tensor) -> Tensor:
    """Masks (5, h, w): eyes, nose and cheeks, mouth, forehead and hair, and the face's outline.

    `places` holds each pixel as x + iy from the point between the eyes, in eye distances.
    """
    x, y = places.real.abs(), places.imag
    inner = (x < 0.79) & (y > -0.44) & (y < 1.44)
    bands = (y < 0.21, (y >= 0.21) & (y < 0.83), y >= 0.83)
    masks = [*(inner & band for band in bands), y <= -0.44, ~inner & (y > -0.44)]
    return torch.stack(masks).float()


class Taps(nn.Module):
    """A timm network, cut off after the last of the layers that are read."""

    def __init__(self, network: nn.Module, reading: Reading) -> None:
        super().__init__()
        self.reading = reading
        self.network = create_feature_extractor(network.eval(), list(reading.layers))
        self.network.to(memory_format=torch.channels_last)
        self.mean = nn.Buffer(torch.tensor(reading.mean).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor(reading.std).view(3, 1, 1), persistent=False)
        if not reading.patch:
            fold(self, torch.zeros(1, 3, 32, 32))

    def forward(self, batch: Tensor) -> Tensor:
        """A sum that depends on every layer, by which `fold` finds them."""
        return torch.stack([layer.sum() for layer in self.maps(batch)]).sum()

    def maps(self, batch: Tensor) -> list[Tensor]:
        """Each layer's output as (n, channels, rows, columns)."""
        if size := self.reading.size:
            batch = interpolate(batch, size, mode="bicubic", antialias=True)
        layers = self.network(batch.contiguous(memory_format=torch.channels_last)).values()
        if not (patch := self.reading.patch):
            return list(layers)
        rows, columns = (side // patch for side in batch.shape[2:])
        # The class token comes before the patches.
        return [own[:, -rows * columns :].mT.unflatten(2, (rows, columns)) for own in layers]


class Probes(nn.Module):
    """The features of uint8 windows (n, h, w, 3), and each read-out's vote on them."""

    def __init__(self, networks: Sequence[Taps], regions: Tensor) -> None:
        super().__init__()
        self.networks, self._taps = nn.ModuleList(networks), networks
        self.regions = nn.Buffer(regions, persistent=False)
        self._pools: dict[tuple[object, ...], Tensor] = {}
        self.eval().requires_grad_(False)
        blank = torch.zeros(1, *regions.shape[1:], 3, dtype=torch.uint8)
        self.weights = nn.ParameterList(torch.zeros(o.shape[1:]) for o in self._statistics(blank))
        self.biases = nn.Parameter(torch.zeros(len(self.weights), len(regions)))
        self.requires_grad_(False)

    def features(self, windows: Tensor) -> Tensor:
        """(n, regions, features): every layer's, side by side."""
        return torch.cat(self._statistics(windows), dim=2)

    def by_layer(self, features: Tensor) -> tuple[Tensor, ...]:
        return features.split_with_sizes([weights.shape[1] for weights in self.weights], dim=2)

    def log_odds(self, features: Tensor) -> Tensor:
        """Every read-out's, (n, layers, regions)."""
        layers = zip(self.by_layer(features), self.weights, strict=True)
        votes = torch.stack([(own * w).sum(dim=2) for own, w in layers], dim=1) + self.biases
        return 2 * votes  # A regression of ±1 estimates tanh(log-odds / 2).

    def _statistics(self, windows: Tensor) -> list[Tensor]:
        """For each view and layer, (n, regions, statistics × channels)."""
        pixels, statistics = as_input(windows), []
        for view, taps in product(VIEWS, self._taps):
            if view in taps.reading.views:
                is_plain = view == "plain"
                shown = (pixels - taps.mean) / taps.std if is_plain else self._residue(pixels)
                for moments in map(self._moments, taps.maps(shown)):
                    statistics.append(torch.cat([moments[k] for k in taps.reading.statistics], 2))
        return statistics

    def _residue(self, pixels: Tensor) -> Tensor:
        """Fine detail alone, at one strength whatever the skin's colour or the photo's contrast."""
        light = (pixels + 0.05).log()
        coarse = interpolate(light, scale_factor=1 / 8, mode="bilinear", antialias=True)
        detail = light - interpolate(coarse, light.shape[2:], mode="bilinear")
        face = self.regions[:_INNER_REGIONS].sum(dim=0)
        strength = (detail.abs().mean(dim=1) * face).sum(dim=(1, 2)) / face.sum()
        return 2 * torch.tanh(detail / (4 * strength + 1e-4).view(-1, 1, 1, 1))

    def _moments(self, layer: Tensor) -> dict[str, Tensor]:
        pool, values = self._pool(layer), layer.flatten(2).mT
        centre = values.mean(dim=1, keepdim=True)
        values = values - centre
        mean = pool @ values
        variance = (pool @ values.square() - mean.square()).clamp_min(0)
        return {"mean": mean + centre, "deviation": variance.sqrt()}

    def _pool(self, layer: Tensor) -> Tensor:
        """Each cell's weight in each region, (regions, cells)."""
        if (key := (layer.device, layer.shape[2:])) not in self._pools:
            cover = adaptive_avg_pool2d(self.regions, (layer.shape[2], layer.shape[3])).flatten(1)
            self._pools[key] = cover / cover.sum(dim=1, keepdim=True).clamp_min(1e-6)
        return self._pools[key]

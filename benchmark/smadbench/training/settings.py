"""What the loop needs to be told. A detector with these fields can pass itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from torch.nn import Parameter


@dataclass(frozen=True)
class Schedule:
    """In place of one constant learning rate for all of a network."""

    groups: Sequence[tuple[Sequence[Parameter], float]]
    """The parameters to train, with their learning rates."""
    share: Callable[[int], float]
    """The share of those rates in each epoch, counted from 1."""
    max_norm: float
    """Each group's gradient is clipped to this length."""


class Settings(Protocol):
    @property
    def image_size(self) -> int: ...
    @property
    def epochs(self) -> int: ...
    @property
    def patience(self) -> int | None: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def optimizer(self) -> Literal["adam", "adamw", "sgd"]: ...
    @property
    def lr(self) -> float: ...
    @property
    def betas(self) -> tuple[float, float]: ...
    @property
    def momentum(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def flip(self) -> bool: ...
    @property
    def rotation(self) -> float: ...
    @property
    def jitter(self) -> float: ...
    @property
    def cuda_graphs(self) -> bool: ...

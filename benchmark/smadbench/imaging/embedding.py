"""From photographs to a recogniser's embeddings, and the distances between those."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smadbench.api import AnyView, Pairs, Photograph, Pixels, Recogniser, Scorer, View
from smadbench.errors import UserError
from smadbench.imaging.warp import cut, similarity, template

Embeddings = NDArray[np.float32]
"""(n, d). A row of NaN is a failure."""


def crop(photograph: Photograph, view: View) -> Pixels:
    assert photograph.landmarks is not None
    return cut(photograph.pixels, similarity(photograph.landmarks, template(*view)), view.size)


def loaded(recogniser: Recogniser) -> Callable[[Sequence[Pixels]], Embeddings]:
    """Its embedder, with the output checked and, for the cosine distance, scaled to length 1."""
    embed = recogniser.load()

    def checked(crops: Sequence[Pixels]) -> Embeddings:
        vectors = np.array(embed(np.array(crops)), dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(crops) or vectors.shape[1] < 3:
            raise UserError(
                f"{type(recogniser).__name__} must give an embedding for each crop, as (n, d). "
                f"For {len(crops)} crops it gave {vectors.shape}."
            )
        lengths = np.linalg.norm(vectors, axis=1)
        vectors[~(np.isfinite(lengths) & (lengths > 0))] = np.nan
        return vectors / lengths[:, None] if recogniser.metric == "cosine" else vectors

    return checked


def signature(recogniser: Recogniser) -> list[float]:
    """Its embedding of a fixed pattern. That changes with its weights, wherever they come from."""
    size = recogniser.input_view().size
    y, x = np.mgrid[:size, :size] / size
    waves = np.dstack([np.sin(9 * x * y + 23 * x / band - 5 * band * y) for band in (1, 2, 3)])
    (vector,) = loaded(recogniser)([(128 + 100 * waves).astype(np.uint8)])
    return [float(value) for value in np.nan_to_num(vector)]


def is_same_signature(one: list[float], other: list[float]) -> bool:
    """Another machine rounds differently."""
    return len(one) == len(other) and math.dist(one, other) <= 0.02 * math.hypot(*other)


def on_photographs(asked: AnyView, score: Scorer) -> Scorer:
    """A scorer of crops or embeddings, as one of photographs. It gives NaN where they fail."""
    each, width = (asked.of, (2,)) if isinstance(asked, Pairs) else (asked, ())
    view = each.input_view() if isinstance(each, Recogniser) else each
    show: Any = loaded(each) if isinstance(each, Recogniser) else np.array
    assert isinstance(view, View)

    def scored(given: Sequence[Any]) -> NDArray[np.float64]:
        rows = given if width else [[one] for one in given]
        usable = np.flatnonzero([all(one.landmarks is not None for one in row) for row in rows])
        values = np.full(len(rows), np.nan)
        if len(usable):
            flat = show([crop(one, view) for at in usable.tolist() for one in rows[at]])
            shown = flat.reshape(len(usable), *width, *flat.shape[1:])
            if (whole := ~np.isnan(shown.reshape(len(usable), -1).sum(axis=1))).any():
                values[usable[whole]] = np.ravel(score(shown[whole]))
        return values

    return scored


def distances(one: Embeddings, other: Embeddings, metric: str) -> NDArray[np.float64]:
    """Row by row."""
    apart = one - other
    return _from_squares(np.einsum("ij,ij->i", apart, apart).astype(float), metric)


def all_distances(one: Embeddings, other: Embeddings, metric: str) -> NDArray[np.float64]:
    """From each row of one to each row of the other."""
    a, b = one.astype(float), other.astype(float)
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return _from_squares(squares.clip(min=0), metric)


def _from_squares(squares: NDArray[np.float64], metric: str) -> NDArray[np.float64]:
    # Between vectors of length 1, one less the cosine is half the squared distance.
    return squares / 2 if metric == "cosine" else np.sqrt(squares)

"""From an image file to its aligned crop, or to its upright photograph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smadbench.api import Photograph, Pixels
from smadbench.data.dataset import ALIGNED
from smadbench.data.manifest import parse_landmarks
from smadbench.imaging.conditions import CONDITIONS
from smadbench.imaging.files import UnreadableImage, read_image
from smadbench.imaging.warp import Points, cut, moved, similarity, template, upright
from smadbench.protocol import Align
from smadbench.storage import fingerprint

NO_FACE = "no face"

Finder = Callable[[Pixels], Points | None]


class Source(NamedTuple):
    key: str
    """Names the content. It also seeds a condition's noise."""
    file: str
    landmarks: str = ""
    condition: str = ""
    content: bytes | Pixels | None = None
    """An image that is held in memory. `file` is then only its name."""
    probe: Source | None = None


def picture(source: Source, align: Align, find: Finder) -> tuple[Pixels, Points | None]:
    """The whole image under its condition, and its five points. Raises UnreadableImage."""
    given = Path(source.file) if source.content is None else source.content
    image = given if isinstance(given, np.ndarray) else read_image(given)
    if source.landmarks == ALIGNED:
        points: Points | None = _filling(image, align)
    else:
        points = parse_landmarks(source.landmarks) if source.landmarks else find(image)
    if not source.condition:
        return image, points
    apply = CONDITIONS[source.condition].apply
    random = np.random.default_rng(int(fingerprint(source.key), 16))
    if points is None:  # A detector may still find a face, so the condition must not be spared.
        return apply(image, _filling(image, align), random)[0], None
    return apply(image, points, random)


def _filling(image: Pixels, align: Align) -> Points:
    """The five points of a face that fills the image as it does a crop."""
    (height, width), side = image.shape[:2], max(image.shape[:2])
    corner = np.array([width - side, height - side]) / 2 - 0.5
    return np.asarray((template(align.size, align.scale) + 0.5) * side / align.size + corner)


def photograph_of(source: Source, align: Align, find: Finder) -> Photograph | str:
    """The upright photograph; or why it cannot be read."""
    try:
        image, points = picture(source, align, find)
    except UnreadableImage as error:
        return str(error)
    if points is not None:
        image, points = upright(image, points)
    return Photograph(np.require(image, requirements=["C", "W"]), points)


def crop_of(source: Source, align: Align, find: Finder) -> tuple[Pixels, Points] | str:
    """The crop, with its five points in the image and in the crop; or why there is none."""
    try:
        image, points = picture(source, align, find)
    except UnreadableImage as error:
        return str(error)
    if points is None:
        return NO_FACE
    matrix = similarity(points, template(align.size, align.scale))
    return cut(image, matrix, align.size), np.array([points, moved(points, matrix)])


@contextmanager
def face_finder(needed: bool) -> Iterator[Finder]:
    """MTCNN, set up for one image to a thread. It is not loaded unless it is `needed`."""
    if not needed:
        yield lambda _: None
        return
    from smadbench.data.faces import FaceFinder
    from smadbench.training.device import one_thread_each

    with one_thread_each():
        yield FaceFinder()

"""The landmark morpher.

Bona fide images and morphs leave it by one path, a single cubic resampling into a common frame,
so that only the blend tells them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from smadbench.api import Pixels
from smadbench.imaging.warp import Mesh, Points, moved, shrink, similarity

TOOLS = ("blend", "splice")


@dataclass(frozen=True)
class Portrait:
    image: Pixels
    points: Points
    """Landmarks, the two pupils first."""


@dataclass(frozen=True)
class Morpher:
    """Draws portraits in a passport-like frame."""

    eye_distance: int
    face: Sequence[int]
    """The landmarks whose hull is the region that `splice` takes from the blend."""

    @property
    def size(self) -> tuple[int, int]:
        return round(3.75 * self.eye_distance), round(4.75 * self.eye_distance)

    def prepared(self, portrait: Portrait) -> Portrait:
        """Reduces a large portrait to just above the frame's scale, so that warps do not alias."""
        apart = float(np.linalg.norm(portrait.points[0] - portrait.points[1]))
        image, matrix = shrink(portrait.image, 1.1 * self.eye_distance / apart)
        return Portrait(image, moved(portrait.points, matrix))

    def bonafide(self, portrait: Portrait) -> Portrait:
        (image,), points = self._warp([portrait], [1.0])
        return Portrait(image, points)

    def morphs(self, first: Portrait, second: Portrait, blend: float = 0.5) -> dict[str, Portrait]:
        """One morph per tool. `blend` is the second contributor's share of shape and colour.

        `blend` mixes the whole frame. `splice` keeps the first contributor's hair and background.
        """
        (one, other), points = self._warp([first, second], [1 - blend, blend])
        mixed = cast(Pixels, cv2.addWeighted(one, 1 - blend, other, blend, 0))
        spliced = self._splice(mixed, one, points)
        return {"blend": Portrait(mixed, points), "splice": Portrait(spliced, points)}

    def _warp(self, portraits: list[Portrait], shares: list[float]) -> tuple[list[Pixels], Points]:
        width, height = self.size
        eyes = np.array([[1.375, 2.1], [2.375, 2.1]]) * self.eye_distance
        xs, ys = (-1, width / 2, width), (-1, height / 3, 2 * height / 3, height)
        border = np.array([(x, y) for x in xs for y in ys if x in xs[::2] or y in ys[::3]])
        framed = [moved(p.points, similarity(p.points[:2], eyes)) for p in portraits]
        points = np.average(framed, axis=0, weights=shares)
        mesh = Mesh(np.vstack([points, border]), width, height)
        sources = [
            np.vstack([p.points, moved(border, similarity(eyes, p.points[:2]))]) for p in portraits
        ]
        return [mesh.pull(p.image, s) for p, s in zip(portraits, sources, strict=True)], points

    def _splice(self, face: Pixels, host: Pixels, points: Points) -> Pixels:
        outline = points[list(self.face)]
        centre = outline.mean(axis=0)
        # Drawn in from the cheeks and up over the brows, the seam lies on smooth skin.
        outline = centre + (outline - centre) * [0.9, 1.02] - [0, 0.1 * self.eye_distance]
        outline = outline.clip(2, np.array(self.size) - 3)
        mask = np.zeros(host.shape[:2], dtype=np.uint8)
        cv2.fillConvexPoly(mask, cv2.convexHull(np.rint(outline).astype(np.int32)), (255,))
        left, top, width, height = cv2.boundingRect(mask)
        middle = (left + width // 2, top + height // 2)
        return cast(Pixels, cv2.seamlessClone(face, host, mask, middle, cv2.NORMAL_CLONE))

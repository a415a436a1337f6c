"""The landmark morpher.

Bona fide images and morphs leave it by one path, a single cubic resampling into a common frame,
so that only the blend tells them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from smadbench.api import Pixels
from smadbench.imaging.flow import Field, flow_between
from smadbench.imaging.landmarks import Portrait
from smadbench.imaging.warp import Mesh, Points, moved, resample, shrink, similarity

TOOLS = ("blend", "splice", "retouch")

_FLOW_ROUNDS = 2
_DETAIL_SIGMAS = (0.8, 2.0)


@dataclass(frozen=True)
class Morpher:
    """Draws portraits in a passport-like frame."""

    eye_distance: int
    blend: float = 0.5
    """The second contributor's share of shape and colour."""
    tools: Sequence[str] = TOOLS

    @property
    def size(self) -> tuple[int, int]:
        return round(3.75 * self.eye_distance), round(4.75 * self.eye_distance)

    def prepared(self, portrait: Portrait) -> Portrait:
        """Reduces a large portrait to just above the frame's scale, so that warps do not alias."""
        image, matrix = shrink(portrait.image, 1.1 * self.eye_distance / portrait.eye_distance)
        return replace(portrait, image=image, points=moved(portrait.points, matrix))

    def bonafide(self, portrait: Portrait) -> Portrait:
        (field,), points = self._fields([portrait], [1.0])
        return replace(portrait, image=resample(portrait.image, field), points=points)

    def morphs(self, first: Portrait, second: Portrait) -> dict[str, Portrait]:
        """One morph per tool. All but `blend` keep the first's hair and background."""
        fields, points = self._fields([first, second], [1 - self.blend, self.blend])
        host, other = resample(first.image, fields[0]), resample(second.image, fields[1])
        for _ in range(_FLOW_ROUNDS if first.estimated or second.estimated else 0):
            # The flow goes into the fields, so that each portrait is still resampled only once.
            flow = flow_between(host, other, self.eye_distance)
            fields = [
                _shifted(fields[0], -self.blend * flow),
                _shifted(fields[1], (1 - self.blend) * flow),
            ]
            host, other = resample(first.image, fields[0]), resample(second.image, fields[1])
        images = {
            "blend": cast(Pixels, cv2.addWeighted(host, 1 - self.blend, other, self.blend, 0))
        }
        if set(self.tools) != {"blend"}:
            mask = self._face_mask(points[list(first.face)])
            left, top, width, height = cv2.boundingRect(mask)
            middle = (left + width // 2, top + height // 2)
            cloned = cv2.seamlessClone(images["blend"], host, mask.copy(), middle, cv2.NORMAL_CLONE)
            images["splice"] = cast(Pixels, cloned)
            if "retouch" in self.tools:
                images["retouch"] = self._retouched(images["splice"], host, other, mask)
        return {tool: replace(first, image=images[tool], points=points) for tool in self.tools}

    def _fields(self, portraits: list[Portrait], shares: list[float]) -> tuple[list[Field], Points]:
        """Where each pixel of the frame comes from in each portrait, and the mean landmarks."""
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
        return [mesh.field(source) for source in sources], points

    def _face_mask(self, outline: Points) -> Pixels:
        centre = outline.mean(axis=0)
        # Drawn in from the cheeks and up over the brows, the seam lies on smooth skin.
        outline = centre + (outline - centre) * [0.86, 1.02] - [0, 0.1 * self.eye_distance]
        outline = outline.clip(2, np.array(self.size) - 3)
        mask = np.zeros(self.size[::-1], dtype=np.uint8)
        cv2.fillConvexPoly(mask, cv2.convexHull(np.rint(outline).astype(np.int32)), (255,))
        return mask

    def _retouched(self, spliced: Pixels, host: Pixels, other: Pixels, mask: Pixels) -> Pixels:
        """Gives the face its host's mean colour, and its contributors' strength of fine detail."""
        bands, base = _detail_bands(spliced)
        change = np.zeros_like(base) + np.subtract(cv2.mean(host, mask), cv2.mean(base, mask))[:3]
        for band, *theirs in zip(
            bands, _detail_bands(host)[0], _detail_bands(other)[0], strict=True
        ):
            own, first, second = (cv2.norm(b, cv2.NORM_L2, mask) for b in (band, *theirs))
            change += band * (((1 - self.blend) * first + self.blend * second) / max(own, 1e-6) - 1)
        feather = cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), self.eye_distance / 24)
        return cast(
            Pixels, (spliced + change * feather[..., None]).round().clip(0, 255).astype(np.uint8)
        )


def _shifted(field: Field, flow: Field) -> Field:
    rows, columns = np.indices(flow.shape[:2], dtype=np.float32)
    x, y = columns + flow[..., 0], rows + flow[..., 1]
    return cast(Field, cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def _detail_bands(image: Pixels) -> tuple[list[Field], Field]:
    """Differences of Gaussians, finest first, and the smooth rest."""
    sharp = image.astype(np.float32)
    levels = [sharp, *(cast(Field, cv2.GaussianBlur(sharp, (0, 0), s)) for s in _DETAIL_SIGMAS)]
    return [levels[at] - levels[at + 1] for at in range(len(_DETAIL_SIGMAS))], levels[-1]

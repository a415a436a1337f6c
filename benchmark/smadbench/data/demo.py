"""Generated stand-ins for licensed data sets."""

from functools import partial

from smadbench.data import render
from smadbench.data.dataset import Dataset
from smadbench.data.morph_set import Recipe, Sitter, build_morph_set
from smadbench.imaging.morph import Morpher
from smadbench.storage import file_digest, fingerprint

LICENSED = ("feret", "frgc", "smdd", "visapp17", "lma", "morgan")
PEOPLE = 50


def stand_in(name: str, people: int = PEOPLE) -> Dataset:
    """The set `demo-NAME`: its own rendered people, seen through its own camera."""
    seed = int(fingerprint(name), 16)
    camera = render.Camera.random(seed)
    sitters = [
        Sitter(f"{name}-{number:03}", partial(render.render, seed + number, camera))
        for number in range(1, people + 1)
    ]
    recipe = Recipe(
        sources=file_digest(render.__file__),
        morpher=Morpher(render.EYE_DISTANCE, render.FACE),
        rounds=1,
        quality=camera.quality,
        five_points=render.FIVE_POINTS,
    )
    return build_morph_set(f"demo-{name}", sitters, recipe)

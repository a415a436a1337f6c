"""Generated stand-ins for licensed data sets."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pandas as pd
from filelock import FileLock

from smadbench.data.building import render
from smadbench.data.building.morph_set import build_morph_set
from smadbench.data.building.pairing import Subject, cast_in_parts, ring_pairs
from smadbench.data.dataset import Dataset
from smadbench.data.manifest import read_manifest
from smadbench.imaging.files import jpeg_bytes
from smadbench.imaging.morph import Morpher
from smadbench.imaging.warp import resample
from smadbench.storage import file_digest, fingerprint, home, whole_file
from smadbench.tables import write_rows

LICENSED = ("feret", "frgc", "smdd", "visapp17", "lma", "morgan", "frll_morphs", "mad22")
PEOPLE = 50
_PROBE_METHOD = 1


def is_generated(images: pd.DataFrame) -> bool:
    return bool(images["dataset"].str.startswith("demo-").any())


def stand_in(name: str, people: int = PEOPLE) -> Dataset:
    """The set `demo-NAME`: its own rendered people, seen through its own camera."""
    seed = int(fingerprint(name), 16)
    camera = render.Camera.random(seed)
    names = [f"{name}-{number:03}" for number in range(1, people + 1)]
    subjects = [
        Subject(n, n, partial(render.render, seed + at, camera)) for at, n in enumerate(names, 1)
    ]
    morpher = Morpher(render.EYE_DISTANCE, tools=("blend", "splice"))
    built = build_morph_set(
        f"demo-{name}",
        [file_digest(render.__file__), name, people],
        lambda: (cast_in_parts(subjects, ring_pairs, rounds=1), morpher),
        camera.quality,
        keep_landmarks=True,
    )
    return replace(built, redistributable=True)


def probes_for(name: str, people: int = PEOPLE) -> Dataset:
    """Two probes of each person of that stand-in, through other cameras and a little deformed."""
    seed = int(fingerprint(name), 16)
    key = fingerprint(file_digest(render.__file__), name, people, _PROBE_METHOD)
    manifest = home("generated", f"demo-{name}-probes-{key}") / "manifest.csv"

    def draw(at: int, number: int) -> dict[str, str]:
        face = render.render(seed + at, render.Camera.random(seed + number))
        height, width = face.image.shape[:2]
        sway = np.random.default_rng([seed, at, number]).normal(0, 3, (6, 5, 2))
        field = cv2.resize(sway, (width, height), interpolation=cv2.INTER_CUBIC)
        field += np.dstack(np.meshgrid(range(width), range(height)))
        path = f"{name}-{at:03}-{number}.jpg"
        manifest.with_name(path).write_bytes(
            jpeg_bytes(resample(face.image, field.astype("f4")), 85)
        )
        landmarks = " ".join(f"{value:.2f}" for value in face.points[:5].ravel())
        return {"path": path, "subject": f"{name}-{at:03}", "landmarks": landmarks}

    with FileLock(f"{manifest.parent}.lock"):
        if not manifest.exists():
            with whole_file(manifest) as file:
                write_rows(file, [draw(at + 1, n) for at in range(people) for n in (1, 2)])
    return replace(read_manifest(f"demo-{name}", manifest, needs_labels=False), recipe=key)

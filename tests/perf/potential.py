"""Attack potential of 15,000 morphs, with ten probes a contributor and four recognisers."""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cosine
from timing import command, report

from smadbench.data.building.render import Camera, render
from smadbench.data.prepared import prepared_view
from smadbench.data.probes import images_with_pool
from smadbench.data.registry import open_dataset
from smadbench.imaging.warp import cut, similarity, template
from smadbench.protocol import Align
from smadbench.recognisers import choose_recogniser
from smadbench.tables import write_rows

MORPHS, PEOPLE, PROBES = int(sys.argv[1]) if sys.argv[1:] else 15_000, 500, 10
RECOGNISERS = """
import numpy as np
from smadbench.api import Recogniser, View

class A(Recogniser):
    def input_view(self):
        return View(32, 0.9)

    def load(self):
        matrix = np.random.default_rng(ord(type(self).__name__)).normal(size=(3072, 512))
        return lambda x: (x - x.mean(axis=(1, 2), keepdims=True)).reshape(-1, 3072) @ matrix

class B(A): pass
class C(A): pass
class D(A): pass
"""
NAMES = [f"own.py:{name}" for name in "ABCD"]


def write_set():
    random, target, rows = np.random.default_rng(0), template(96, 0.9), []
    faces = (render(person, Camera.random(0)) for person in range(PEOPLE))
    crops = [cut(face.image, similarity(face.points[:5], target), 96) for face in faces]

    def save(pixels, label, *people):
        noisy = (pixels + random.normal(0, 25, (96, 96, 1))).clip(0, 255).astype(np.uint8)
        cv2.imwrite(path := f"set/{len(rows)}.jpg", noisy)
        ids = dict(zip(("subject", "subject2"), map(str, people), strict=False))
        rows.append({"path": path, "label": label, **ids})

    Path("set").mkdir()
    for person, crop in enumerate(crops):
        for label in ("bonafide", *["probe"] * PROBES):
            save(crop, label, person)
    for _ in range(MORPHS):
        one, other = random.choice(PEOPLE, 2, replace=False)
        save(crops[one] / 2 + crops[other] / 2, "morph", one, other)
    write_rows(Path("manifest.csv"), rows)


def one_comparison_at_a_time(thresholds):
    """From embeddings that are in memory already, and without intervals."""
    images, pool = images_with_pool(open_dataset("large"))
    morphs, probes = images[images["is_morph"]], pool.photographs.query("is_probe")
    views = [prepared_view(choose_recogniser(name), Align(), [morphs, probes]) for name in NAMES]
    vectors = [(view.shown(morphs)[:], view.shown(probes)[:]) for view in views]
    places, counts = probes.groupby("subject").indices, np.zeros((PROBES, len(NAMES)), int)
    started = time.perf_counter()
    for at, people in enumerate(zip(morphs["subject"], morphs["subject2"], strict=True)):
        accepted = [
            min(sum(cosine(own[at], live[p]) < limit for p in places[who]) for who in people)
            for (own, live), limit in zip(vectors, thresholds, strict=True)
        ]
        for r in range(PROBES):
            counts[r, : sum(number > r for number in accepted)] += 1
    return time.perf_counter() - started, counts


if __name__ == "__main__":
    write_set()
    Path("own.py").write_text(RECOGNISERS)
    command("data", "add", "large", "manifest.csv", "--aligned")
    asked = ("potential", "large", "--json", "--recogniser", *NAMES)
    print(f"With its crops and embeddings: {command(*asked)[0]:.0f} s")
    seconds, megabytes, output = command(*asked)
    found = json.loads(output)
    plain, counts = one_comparison_at_a_time(
        [p["threshold"] for p in found["recognisers"].values()]
    )
    report(f"Again, in {megabytes:.0f} MB", {"smadbench": seconds, "one at a time": plain})
    print(f"  Counts differ by at most {np.abs(counts - found['counts']).max()}: {counts[0]}")

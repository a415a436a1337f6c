"""Aligning London's 1350 px portraits, crop included, against MTCNN's defaults."""

import os
import tempfile
import time

import numpy as np
import pandas as pd
from timing import apart, faces, report


def ours(files):
    from smadbench.data import faces  # noqa: F401  Imports are not timed, on either side.
    from smadbench.data.crops import CropStore
    from smadbench.protocol import Align

    os.environ["SMADBENCH_HOME"] = tempfile.mkdtemp(dir=".")
    store = CropStore(Align())
    images = pd.DataFrame({"file": files, "digest": files, "landmarks": "", "is_morph": False})
    started = time.perf_counter()
    store.align(images, "")
    seconds = time.perf_counter() - started
    found = [source.landmarks for source in store.located(images)]
    return seconds, [
        np.array(text.split(), float).reshape(5, 2) if text else None for text in found
    ]


def theirs(files):
    import plain

    mtcnn, started = plain.default_mtcnn(), time.perf_counter()
    found = [plain.align(mtcnn, file)[1] for file in files]
    return time.perf_counter() - started, found


if __name__ == "__main__":
    marks = sorted((faces() / "frll").rglob("*.tem"))
    files = [str(mark.with_suffix(".jpg")) for mark in marks]
    pupils = [np.loadtxt(mark, skiprows=1, max_rows=2) for mark in marks]
    results = {"smadbench": apart(ours, files), "MTCNN defaults": apart(theirs, files)}
    report(f"{len(files)} portraits", {k: v[0] for k, v in results.items()}, len(files), "image")
    for name, (_, found) in results.items():
        errors = [
            np.linalg.norm(points[:2] - truth, axis=1).mean() / np.linalg.norm(truth[0] - truth[1])
            for points, truth in zip(found, pupils, strict=True)
            if points is not None
        ]
        print(f"  {name}: {len(files) - len(errors)} missed, pupil error {np.mean(errors):.4f}")

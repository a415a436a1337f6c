"""Time and peak memory against the number of images, which are 32 px crops."""

import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import yaml
from timing import command


def written(folder, count):
    random, lines = np.random.default_rng([count, ord(folder.name)]), []
    for number in range(count):
        if number % 1000 == 0:
            (folder / str(number // 1000)).mkdir(parents=True)
        path, person = f"{number // 1000}/{number}.jpg", number // 10
        cv2.imwrite(str(folder / path), random.integers(0, 255, (32, 32, 3), np.uint8))
        second = f"{folder.name}{person ^ 1}" if number % 2 else ""
        label, tool = ("morph", f"tool {number % 8}") if number % 2 else ("bonafide", "")
        lines.append(f"{path},{label},{folder.name}{person},{second},{tool},{'fm'[person % 2]}")
    header = "path,label,subject,subject2,tool,sex"
    (folder / "manifest.csv").write_text("\n".join([header, *lines]))


if __name__ == "__main__":
    study = {"train": "a", "test": "b", "align": {"size": 32}, "detectors": ["sharpness"]}
    Path("study.yaml").write_text(yaml.safe_dump(study))
    for count in map(int, sys.argv[1:] or (6_000, 60_000, 600_000)):
        os.environ["SMADBENCH_HOME"] = f"home-{count}"
        shutil.rmtree("sets", ignore_errors=True)
        written(Path("sets/a"), count * 9 // 10)
        written(Path("sets/b"), count // 10)
        print(f"{count:,} images")
        for name, commands in {
            "data add": [("data", "add", name, f"sets/{name}", "--aligned") for name in "ab"],
            "data audit, alignment included": [("data", "audit", "a", "b", "--crop-size", 32)],
            "run": [("run", "study.yaml", "--device", "cpu")],
        }.items():
            seconds, megabytes, _ = zip(*(command(*one) for one in commands), strict=True)
            print(f"  {name:<34}{sum(seconds):8.1f} s{max(megabytes):8,.0f} MB")

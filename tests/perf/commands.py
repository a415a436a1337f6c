"""Whole commands, start-up included: the median of three."""

import json
from pathlib import Path
from statistics import median

import numpy as np
from timing import command, faces


def score_file(count):
    rows = enumerate(np.random.default_rng(0).normal(size=count).tolist())
    lines = (f"{n}.png,{('bonafide', 'morph')[n % 2]},{score + n % 2}" for n, score in rows)
    Path(f"{count}.csv").write_text("\n".join(["path,label,score", *lines]))
    return f"{count}.csv"


if __name__ == "__main__":
    demo = ("frgc_to_feret", "--json")
    seconds, _, output = command("run", *demo)
    print(f"{'run frgc_to_feret, the demo from nothing':<52}{seconds:7.2f} s")
    run_id = json.loads(output)["results"][0]["run_id"]
    for name, arguments in {
        "--help": ["--help"],
        "metrics, 1,000 scores": ["metrics", score_file(1000)],
        "metrics, 1,000,000 scores, no intervals": ["metrics", score_file(10**6), "--draws", 0],
        "run, finished (24 results)": ["run", *demo],
        "plan": ["plan", *demo],
        "leaderboard --html": ["leaderboard", "--html", "site"],
        "predict, 1 portrait": ["predict", run_id, next((faces() / "sfhq").rglob("*.jpg"))],
        "predict, 270 portraits": ["predict", run_id, faces() / "sfhq"],
        "detector list": ["detector", "list"],
        "detector check sharpness": ["detector", "check", "sharpness"],
        "disk": ["disk"],
    }.items():
        print(f"{name:<52}{median(command(*arguments)[0] for _ in range(3)):7.2f} s")

"""`selfblend` over three synthetic steps and three seeds, against nine separate runs."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

import yaml
from timing import command, faces, report

from smadbench.storage import home

PEOPLE, STEPS, SEEDS = 20, ("0%", "25%", "50%"), (0, 1, 2)


def run(*options):
    """The seconds, and the results. Only the aligned crops are left from earlier runs."""
    for folder in (home("jobs"), home("cache", "features")):
        shutil.rmtree(folder)
    seconds, _, output = command("run", "study.yaml", "--data", "data", "--json", *options)
    return seconds, json.loads(output)["results"]


def figures(results):
    return sorted((one["step"], one["seed"], one["thresholds"], one["auc"]) for one in results)


if __name__ == "__main__":
    # Only time is measured, so smiling portraits stand in for morphs.
    portraits = sorted((faces() / "frll").rglob("*.jpg"), key=lambda file: file.name)
    synthetic = sorted((faces() / "sfhq").rglob("*.jpg"))[:PEOPLE]
    sets = {"a": portraits[: 2 * PEOPLE], "b": portraits[-PEOPLE:], "added": synthetic}
    for name, files in sets.items():
        labels = ("bonafide", "bonafide" if name == "added" else "morph")
        lines = [f"{file},{labels[at % 2]}" for at, file in enumerate(files)]
        Path("data", name).mkdir(parents=True)
        Path("data", name, "manifest.csv").write_text("\n".join(["path,label", *lines]))
    study = {
        "train": "a",
        "test": "b",
        "synthetic": {"source": "added", "steps": list(STEPS)},
        "seeds": list(SEEDS),
        "conditions": ["jpeg_15kb", "low_resolution"],
        "detectors": ["selfblend"],
    }
    Path("study.yaml").write_text(yaml.safe_dump(study))
    run("--detector", "sharpness")  # This aligns the images and makes MLflow's store.
    together, results = run()
    os.environ["MLFLOW_EXPERIMENT_NAME"] = "apart"
    apart = [
        run("--set", f"synthetic.steps=[{step}]", "--set", f"seeds={seed}")
        for step, seed in product(STEPS, SEEDS)
    ]
    times = {"one run": together, "nine runs": sum(seconds for seconds, _ in apart)}
    report(f"{2 * PEOPLE} training and {PEOPLE} test portraits", times, unit="study")
    print("  The same results:", figures(results) == figures(own[0] for _, own in apart))

"""What follows a run, as a command and as a Python function, on small and large test sets.

Each is timed without the figures that an earlier one has remembered. The crops have 32 px.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import yaml
from scale import written
from timing import apart, command

from smadbench.storage import home

SIZES = (600, 150_000)
"""The papers' test sets have up to about 15,000 images."""
REMEMBERED = ("answers", "board", "breakdowns", "reports", "samples")
PROGRAM = """
import sys
paths = open(sys.argv[1]).read().split()
open(sys.argv[2], "w").write("path,score\\n" + "".join(f"{p},{hash(p) % 97}\\n" for p in paths))
"""


def forget():
    for name in REMEMBERED:
        shutil.rmtree(home("cache", name))


def time_both_ways():
    from smadbench.experiment.calibrate import calibrate_camera
    from smadbench.experiment.mistakes import worst_errors
    from smadbench.experiment.predict import predict_images
    from smadbench.leaderboard import exchange, housekeeping, submit
    from smadbench.leaderboard.board import build_leaderboard
    from smadbench.leaderboard.compare import compare_detector
    from smadbench.leaderboard.naming import find_run
    from smadbench.leaderboard.paired import compare_rows
    from smadbench.leaderboard.paper import write_report
    from smadbench.leaderboard.site import write_site

    run, program = find_run("sharpness"), f"{sys.executable} program.py {{images}} {{scores}}"
    work = {
        "result list": housekeeping.list_results,
        "result rename lbp_svm lbp_svm": lambda: housekeeping.rename_result("lbp_svm", "lbp_svm"),
        "result export study --out a": lambda: exchange.export_results(["study"], "b"),
        "leaderboard --html a": lambda: write_site(build_leaderboard(), "b"),
        "compare lbp_svm": lambda: compare_detector("lbp_svm"),
        "compare lbp_svm --against sharpness": lambda: compare_rows("lbp_svm", ["sharpness"]),
        "report study --out a/paper": lambda: write_report("study", "b/paper"),
        "errors sharpness": lambda: worst_errors(run),
        "calibrate sharpness sets/b/0 --aligned --bpcer 1% --camera a": (
            lambda: calibrate_camera(run, "sets/b/0", "1%", "b", aligned=True)
        ),
        "predict sharpness sets/b --aligned --camera a --csv a.csv": (
            lambda: predict_images(run, "sets/b", aligned=True, camera="a")
        ),
        "submit study.yaml --name a --higher morph --command": (
            lambda: submit.submit_command("study.yaml", "b", program, higher="morph")
        ),
    }
    for words, function in work.items():
        forget()
        seconds, megabytes, _ = command(*words.split(), *[program] * words.endswith("--command"))
        forget()
        started = time.perf_counter()
        function()
        in_python = time.perf_counter() - started
        print(f"  {words[:36]:<38}{seconds:7.1f} s{megabytes:7,.0f} MB; Python{in_python:7.1f} s")


if __name__ == "__main__":
    detectors = {"sharpness": None, "lbp_svm": {"cells": 1, "anchors": 64}}
    study = {"train": "a", "test": "b", "align": {"size": 32}, "detectors": detectors}
    for count in map(int, sys.argv[1:] or SIZES):
        Path(f"{count}").mkdir()
        os.chdir(f"{count}")
        os.environ |= {"SMADBENCH_HOME": "home", "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
        Path("study.yaml").write_text(yaml.safe_dump(study))
        Path("program.py").write_text(PROGRAM)
        for name, size in (("a", 600), ("b", count)):
            written(Path("sets", name), size)
            command("data", "add", name, f"sets/{name}", "--aligned")
        print(f"{count:,} test images; run: {command('run', 'study.yaml')[0]:.0f} s")
        apart(time_both_ways)
        os.chdir("..")

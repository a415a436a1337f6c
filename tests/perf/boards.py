"""A board of 200 runs of 15,000 scores each, through the command and through Python."""

import compileall
import os
import shutil
import subprocess
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from timing import command, report

from smadbench.evaluation.result import Facts, Result
from smadbench.evaluation.result_file import FILE, write_result
from smadbench.evaluation.table import ScoreTable
from smadbench.leaderboard.board import build_leaderboard
from smadbench.storage import home
from smadbench.tracking.records import RunRecord
from smadbench.tracking.tracker import Tracker

RUNS, IMAGES = 200, 15_000
BASELINE = "17397d4"
"""The last commit that worked out a bootstrap's draws one by one."""


def log_runs(numbers):
    random, tracker = np.random.default_rng(0), Tracker()
    is_morph = np.arange(IMAGES) >= 3000
    ids = [[str(n) for n in random.integers(1000, size=IMAGES)] for _ in range(2)]
    tools = np.where(is_morph, np.arange(IMAGES) % 4, -1).astype(str).tolist()
    columns = {
        "subject": ids[0],
        "subject2": np.where(is_morph, ids[1], "").tolist(),
        "tool": tools,
        "image_id": sorted(random.bytes(6).hex() for _ in range(IMAGES)),
    }
    listed = random.permutation(IMAGES).tolist()
    tracker.use_experiment("study")
    for number in numbers:
        names = {
            "name": f"net {number}",
            "variant": str(number),
            "protocol": "study",
            "test": "set",
        }
        random = np.random.default_rng(number)
        scores = random.normal(size=IMAGES) + random.uniform(1, 4) * is_morph
        facts = Facts(**names, fingerprint="a" * 20, origin="run")
        result = Result(
            facts, ScoreTable(is_morph, {"": scores.astype(np.float32)}, columns), listed
        )
        record = RunRecord(
            facts.name,
            "final",
            metrics={f"metric{n}": n for n in range(80)},  # As many as a real run has.
            params={f"param{n}": n for n in range(25)},
            write_artifacts=lambda folder, result=result: write_result(result, folder / FILE),
        )
        tracker.log_once(str(number), lambda record=record: record)


def by_command():
    return command("leaderboard", "--json")[0]


def by_function():
    started = time.perf_counter()
    assert len(build_leaderboard().boards[0].rows) >= RUNS
    return time.perf_counter() - started


def first(build):
    shutil.rmtree(home("cache"))
    return build()


if __name__ == "__main__":
    log_runs(range(RUNS))
    subprocess.run(
        ["git", "archive", "-o", Path.cwd() / "old.tar", BASELINE, "benchmark"],
        cwd=Path(__file__).parents[2],
        check=True,
    )
    shutil.unpack_archive("old.tar")
    with patch.dict(os.environ, PYTHONPATH="benchmark"):
        compileall.compile_dir("benchmark", quiet=1)
        baseline = first(by_command)
    log_runs([RUNS])  # So that this too has a new ranking to log.
    report("First built", {"smadbench": first(by_command), BASELINE: baseline}, unit="board")
    print(f"smadbench leaderboard, unchanged: {by_command():.1f} s")
    log_runs([RUNS + 1])
    print(f"smadbench leaderboard, after one more run: {by_command():.1f} s")
    print(f"build_leaderboard(), first: {first(by_function):.1f} s")
    print(f"build_leaderboard(), unchanged: {by_function():.1f} s")
    log_runs([RUNS + 2])
    print(f"build_leaderboard(), after one more run: {by_function():.1f} s")

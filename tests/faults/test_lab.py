import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import mlflow
import pytest

from smadbench.experiment.saved import load_run
from smadbench.leaderboard.board import build_leaderboard
from smadbench.storage import home

pytestmark = pytest.mark.slow

DOCKER = Path(__file__).parents[2] / "docker"


def test_the_compose_commands_run_a_protocol_through_an_outage(
    lab, protocol, toy, finished, undisturbed, wait_until, monkeypatch, tmp_path
):
    gate = tmp_path / "gate"
    file = protocol(detectors={"toy": toy("Linear"), "late": toy("Gated")})
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{lab.ports['mlflow']}")
    monkeypatch.setenv("TOY_GATE", str(gate))
    for service in ("scheduler", "worker", "mlflow"):
        lab.up(service)
    client = mlflow.MlflowClient()
    wait_until(client.search_experiments)

    def logged():
        return client.search_runs([e.experiment_id for e in client.search_experiments()])

    command = lab.up("run", file, "--json")
    wait_until(lambda: gate.with_suffix(".reached").exists(), command)
    lab.down("mlflow")
    gate.touch()
    away = finished(command)
    assert (away.code, away.json["failures"]) == (1, []), away.err
    assert away.json["undelivered"] > 0

    lab.up("mlflow")
    back = finished(lab.up("run", file, "--json"))
    assert (back.code, back.json["jobs_trained"], back.json["undelivered"]) == (0, 0, 0), back.err
    assert back.table == away.table == undisturbed(file)[0]
    names = Counter((run.info.run_name, run.info.status) for run in logged())
    assert names == {(name, "FINISHED"): 1 for name in ("toy", "late", "summary")}
    assert list((tmp_path / "artifacts").rglob("scores.csv"))
    shutil.rmtree(home("jobs"))
    row = next(row for row in back.json["results"] if row["detector"] == "toy")
    assert load_run(row["run_id"], toy("Linear")["use"]).thresholds == row["thresholds"]
    assert len(build_leaderboard().boards[0].rows) == 2


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def test_hadolint_accepts_the_dockerfile():
    done = subprocess.run([program("hadolint"), DOCKER / "Dockerfile"], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_the_compose_file_is_valid_and_closed():
    command = [program("docker-compose"), "--profile", "run", "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "DATA": "/sets"}
    assert subprocess.run(command, cwd=DOCKER, env=environment, capture_output=True).returncode
    environment["POSTGRES_PASSWORD"] = "test"
    services = json.loads(subprocess.check_output(command, cwd=DOCKER, env=environment))["services"]
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", ())} == {"127.0.0.1"}
    binds = [v for s in services.values() for v in s.get("volumes", ()) if v["type"] == "bind"]
    assert "/sets" in [bind["source"] for bind in binds]
    assert all(bind["read_only"] for bind in binds)

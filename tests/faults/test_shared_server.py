"""Several users of one real MLflow server, which has authentication on and its own certificate."""

import json
import shutil
from pathlib import Path

import mlflow
import pytest

from smadbench.storage import home

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]
PASSWORD = "a-long-password"


@pytest.fixture(scope="module")
def server(guarded_server):
    for user in ("alice", "bob"):
        guarded_server.as_admin("2.0/mlflow/users/create", username=user, password=PASSWORD)
    return guarded_server


@pytest.fixture
def sign_in(server, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"https://{server.host}")
    monkeypatch.setenv("MLFLOW_TRACKING_SERVER_CERT_PATH", server.certificate)
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")

    def become(user, experiment=""):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", experiment)

    become("alice")
    return become


@pytest.fixture
def run_as(sign_in, cli, protocol, toy, data, tmp_path):
    """Runs a protocol of that name, whose detector is named after the user."""

    def run(user, name, experiment=""):
        sign_in(user, experiment)
        detector = toy("Linear", lr=0.1 * len(user))
        file = protocol(detectors={user: detector}).rename(tmp_path / f"{name}.yaml")
        return cli("run", file, "--data", data, "--json")

    return run


def test_two_users_share_a_protocol_and_its_board(run_as, cli):
    assert run_as("alice", "shared").code == 0
    jobs = set(home("jobs").iterdir())

    refused = run_as("bob", "shared")
    assert refused.code == 2
    assert "write to the experiment 'shared'" in refused.err
    assert "MLFLOW_EXPERIMENT_NAME" in refused.err
    assert set(home("jobs").iterdir()) == jobs

    done = run_as("bob", "shared", "bob's")
    assert (done.code, json.loads(done.out)["experiment"]) == (0, "bob's"), done.err
    shown = cli("leaderboard", "shared", "--json")
    (board,) = json.loads(shown.out)["boards"]
    assert {row["name"] for row in board["rows"]} == {"alice", "bob"}
    assert (shown.code, "not logged in 'shared'" in shown.err) == (0, True)
    assert (
        len(mlflow.search_runs(None, "tags.kind = 'leaderboard'", experiment_names=["bob's"])) == 1
    )

    withdrawn = cli("result", "withdraw", "alice")
    assert (withdrawn.code, "takes EDIT" in withdrawn.err) == (2, True)


def test_a_user_with_edit_permission_adds_to_anothers_experiment(run_as, server, sign_in):
    number = (client := mlflow.MlflowClient()).create_experiment("joint")
    grant = {"resource_type": "experiment", "resource_id": number, "permission": "EDIT"}
    server.as_admin("3.0/mlflow/users/permissions/grant", username="bob", **grant)
    (first,) = json.loads(run_as("bob", "joint").out)["results"]
    client.update_run(first["run_id"], status="RUNNING")  # As a kill while logging leaves it.
    again = run_as("bob", "joint")
    assert again.code == 0, again.err
    assert json.loads(again.out)["results"][0]["run_id"] != first["run_id"]


def test_mlflow_run_takes_an_experiment_name(
    sign_in, start, finished, protocol, data, tmp_path, monkeypatch
):
    shutil.copy(PROJECT / "MLproject", tmp_path)
    shutil.copytree(PROJECT / ".mlproject", tmp_path / ".mlproject")
    command = ["mlflow", "run", ".", "--env-manager", "local", "--experiment-name", "launched"]
    done = finished(start(*command, "-P", f"protocol={protocol()}", "-P", f"data={data}"))
    assert (done.code, "Browse the experiment 'launched'" in done.out) == (0, True), done.err
    runs = mlflow.search_runs(experiment_names=["launched"], output_format="list")
    assert {run.info.run_name for run in runs} == {"launch study", "toy (study)", "summary (study)"}
    assert mlflow.get_experiment_by_name("study") is None


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("SERVER_CERT_PATH", None, "certificate that is not accepted: self-signed"),
        ("SERVER_CERT_PATH", "missing.pem", "missing.pem"),
        ("URI", f"https://alice:{PASSWORD}@localhost:PORT", "not accepted: Hostname mismatch"),
        ("URI", "https://127.0.0.1:PORT/elsewhere", "Check MLFLOW_TRACKING_URI"),
        ("PASSWORD", "wrong", "does not accept your sign-in"),
        ("USERNAME", None, "MLFLOW_TRACKING_USERNAME"),
    ],
)
def test_a_lasting_fault_stops_a_run_before_any_job(
    sign_in, server, cli, protocol, data, monkeypatch, setting, value, cause
):
    monkeypatch.delenv(f"MLFLOW_TRACKING_{setting}")
    if value:
        port = server.host.partition(":")[2]
        monkeypatch.setenv(f"MLFLOW_TRACKING_{setting}", value.replace("PORT", port))
    done = cli("run", protocol(), "--data", data)
    assert (done.code, cause in done.err, PASSWORD in done.err) == (2, True, False), done.err
    assert not any(home("jobs").iterdir())

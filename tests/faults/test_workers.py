import json
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from smadbench.storage import home

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("store")]


def listening(process):
    """The addresses on which a command and its children ever listen."""
    found = set()
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for member in [own := psutil.Process(process.pid), *own.children(recursive=True)]:
                found |= {c.laddr.ip for c in member.net_connections() if c.status == "LISTEN"}
        time.sleep(0.3)
    return found


def test_two_workers_give_the_scores_of_one_process(
    protocol, tiny_network, toy, start, finished, undisturbed, scores, data
):
    detectors = {
        "net": tiny_network | {"search": {"lr": [1e-2, 1e-3, 1e-4]}},
        "tpe": toy("Linear", search={"lr": {"low": 0.01, "high": 1}}),
    }
    file = protocol(detectors=detectors, seeds=[0, 1], tuning={"rungs": [2], "trials": 6})
    command = start("smadbench", "run", file, "--data", data, "--json", "--workers", 2)
    assert listening(command) == {"127.0.0.1"}
    done = finished(command)
    assert (done.code, "Traceback" in done.err) == (0, False), done.err
    assert (done.table, scores()) == undisturbed(file)


def test_without_workers_nothing_listens(protocol, start, data):
    command = start("smadbench", "run", protocol(), "--data", data)
    assert (listening(command), command.returncode) == (set(), 0)


def test_a_killed_worker_is_replaced(protocol, toy, run, undisturbed):
    file = protocol(detectors={"mortal": toy("Mortal"), "toy": toy("Linear")})
    assert run(file, "--workers", 2, TOY_MAY_DIE="1").table == undisturbed(file)[0]
    (grave,) = home().glob("jobs/*/died")
    assert (grave.parent / "model/trained.txt").read_text().split() == list("1234")


def test_a_job_that_kills_every_worker_fails_alone(protocol, toy, run):
    file = protocol(detectors={"mortal": toy("Mortal", lives=0), "toy": toy("Linear")})
    done = run(file, "--workers", 2, TOY_MAY_DIE="1")
    assert (done.code, [row["detector"] for row in done.table]) == (1, ["toy"])
    assert "every worker that tried it died" in done.json["failures"][0]


def test_sigterm_ends_the_workers_too(protocol, toy, start, finished, wait_until, data):
    file = protocol(detectors={"toy": toy("Linear", epochs=100_000)}, seeds=[0, 1, 2])
    command = start("smadbench", "run", file, "--data", data, "--workers", 2)
    wait_until(lambda: list(home().glob("jobs/*/state.json")), command)
    children = psutil.Process(command.pid).children(recursive=True)
    command.send_signal(signal.SIGTERM)
    done = finished(command)
    assert (done.code, "Traceback" in done.err) == (130, False), done.err
    _, alive = psutil.wait_procs(children, timeout=20)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_workers_keep_folders_apart_and_report_the_files_that_they_read(protocol, run):
    for folder, sign in (("one", "1"), ("two", "-1")):
        Path(folder).mkdir()
        Path(folder, "sign").write_text(sign)
        Path(folder, "net.py").write_text(
            "import pathlib\nSIGN = int(pathlib.Path(__file__).with_name('sign').read_text())"
        )
        Path(folder, "det.py").write_text(
            "from smadbench.api import Detector\nclass Mine(Detector):\n"
            " def fit(self, train, run):\n"
            "  import net; (run.directory / 'kept').write_text(str(net.SIGN))\n"
            " def load(self, directory, device):\n"
            "  return lambda c: c.std(axis=(1, 2, 3)) * int((directory / 'kept').read_text())\n"
        )
    file = protocol(detectors={name: {"use": f"{name}/det.py:Mine"} for name in ("one", "two")})
    one, two = (row["auc"] for row in run(file, "--workers", 2).table)
    assert one == pytest.approx(100 - two) != 50
    Path("two/sign").write_text("1")
    again = run(file, "--workers", 2)
    assert (again.json["jobs_trained"], [row["auc"] for row in again.table]) == (1, [one, one])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_command_resumes_to_the_same_scores(
    protocol, tiny_network, start, run, undisturbed, scores, wait_until, kill, data, workers
):
    network = tiny_network | {"epochs": 6, "search": {"lr": [1e-2, 1e-3, 1e-4]}}
    detectors = {"net": network, "sharpness": {}, "fusion": {"members": ["net", "sharpness"]}}
    file = protocol(detectors=detectors, seeds=[0, 1])
    command = start("smadbench", "run", file, "--data", data, "--workers", workers)
    wait_until(lambda: list(home().glob("jobs/*/model/progress.safetensors")), command)
    kill(command)
    assert (run(file, "--workers", workers).table, scores()) == undisturbed(file)


@pytest.mark.parametrize(
    ("worker", "words"),
    [
        ("import fcntl; fcntl.flock = lambda *_: None", "does not see this command's lock"),
        ("import torch; torch.cuda.is_available = lambda: False", "PyTorch sees 0 GPUs"),
    ],
    ids=["its locks are its own machine's", "it lacks the GPU"],
)
def test_an_unfit_worker_stops_the_run(start, cli, protocol, data, wait_until, worker, words):
    where = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    where += ("--scheduler-file", file := Path("scheduler.json"))
    start("dask", "scheduler", "--port", 0, *where)
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    process = start(
        "dask", "worker", "--no-nanny", "--nthreads", 1, "--preload", worker + "\n", *where
    )
    wait_until(lambda: "Registered to" in process.log.with_suffix(".err").read_text(), process)
    device = "cuda" if "GPU" in words else "cpu"
    address = json.loads(file.read_text())["address"]
    done = cli("run", protocol(), "--data", data, "--scheduler", address, "--device", device)
    assert (done.code, words in done.err) == (2, True), done.err
    assert not list(home("jobs").glob("*/state.json"))

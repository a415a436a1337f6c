"""Real processes, on loopback only. The servers run the compose file's own commands."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import psutil
import pytest
import requests
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from smadbench.storage import home

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker/compose.yaml").read_text())[
    "services"
]


@pytest.fixture(autouse=True)
def same_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def end(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@pytest.fixture
def kill():
    return end


@pytest.fixture
def start(tmp_path):
    """Starts a process that ends with the test. Its output goes to files beside its `log`."""
    started = []

    def begin(*command, **environment):
        log = tmp_path / f"process-{len(started)}"
        with log.with_suffix(".out").open("w") as out, log.with_suffix(".err").open("w") as err:
            process = subprocess.Popen(
                list(map(str, command)), stdout=out, stderr=err, env=os.environ | environment
            )
        process.log = log
        started.append(process)
        return process

    yield begin
    for process in started:
        if process.poll() is None:
            end(process)


class Finished:
    def __init__(self, process):
        self.code = process.wait(240)
        self.out, self.err = (process.log.with_suffix(s).read_text() for s in (".out", ".err"))

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def table(self):
        return [{k: v for k, v in row.items() if k != "run_id"} for row in self.json["results"]]


@pytest.fixture
def finished():
    return Finished


@pytest.fixture
def run(start, data):
    def command(file, *options, die=(), **environment):
        program = (
            [sys.executable, Path(__file__).with_name("die.py"), *die] if die else ["smadbench"]
        )
        return Finished(
            start(*program, "run", file, "--data", data, "--json", *options, **environment)
        )

    return command


@pytest.fixture
def undisturbed(run, empty_store, tmp_path):
    """A protocol's table, and its scores, from one process with a home and store of its own."""

    def command(file):
        store = shutil.copy(empty_store, tmp_path / "undisturbed.db")
        apart = tmp_path / "undisturbed"
        done = run(file, SMADBENCH_HOME=str(apart), MLFLOW_TRACKING_URI=f"sqlite:///{store}")
        assert done.code == 0, done.err
        return done.table, _scores(apart)

    return command


def _scores(folder):
    files = folder.glob("jobs/*/test-*.json")
    return {file.relative_to(folder): json.loads(file.read_text())["scores"] for file in files}


@pytest.fixture
def scores():
    return lambda: _scores(home())


@pytest.fixture
def finished_models():
    """When each finished job's files were written."""
    return lambda: {
        file: file.stat().st_mtime_ns
        for state in home().glob("jobs/*/state.json")
        if json.loads(state.read_text())["status"] == "finished"
        for file in (state.parent / "model").iterdir()
    }


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(holds, process=None):
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, Finished(process).err
        time.sleep(0.1)


@pytest.fixture
def wait_until():
    return until


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def mlflow_server(start):
    def serve(*command, **environment):
        where = ("--host", "127.0.0.1", "--port", port := free_port(), "--workers", 1)
        environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        server = start("mlflow", *command, *where, **environment)
        until(lambda: answers(port), server)
        return f"http://127.0.0.1:{port}"

    return serve


AUTH_SETTINGS = """[mlflow]
default_permission = READ
database_uri = sqlite:///users.db
admin_username = admin
admin_password = the admin's password
auth_cache_ttl_seconds = 600
"""


def write_certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=lab")
    dates = (now - timedelta(days=1), now + timedelta(days=1))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "key.pem").write_bytes(private)
    return str(folder / "certificate.pem")


@pytest.fixture(scope="module")
def guarded_server(tmp_path_factory, empty_store):
    """MLflow with authentication on and a self-signed certificate."""
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    certificate = write_certificate(folder)
    shutil.copy(empty_store, folder / "mlflow.db")
    (folder / "auth.ini").write_text(AUTH_SETTINGS)
    command = [sys.executable, "-m", "mlflow", "server", "--app-name", "basic-auth"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--ssl-certfile certificate.pem --ssl-keyfile key.pem"]
    environment = os.environ | {
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": uuid4().hex,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (log := folder / "log").open("w") as out:
        server = subprocess.Popen(command, stdout=out, stderr=out, cwd=folder, env=environment)

    def as_admin(path, **body):
        address, admin = f"https://127.0.0.1:{port}/api/{path}", ("admin", "the admin's password")
        requests.post(address, json=body, auth=admin, verify=certificate).raise_for_status()

    try:
        until(lambda: answers(port) or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield SimpleNamespace(host=f"127.0.0.1:{port}", certificate=certificate, as_admin=as_admin)
    finally:
        end(server)


@pytest.fixture
def postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        pytest.skip("needs PostgreSQL")
    programs, port = Path(found[-1]).parent, free_port()
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "postgres")

        def call(program, *arguments):
            subprocess.run([programs / program, *arguments], cwd=folder, check=True, **user)

        call("initdb", "-D", "db", "-U", "mlflow", "-A", "trust", "-E", "UTF8", "--no-sync")
        call(
            "pg_ctl", "-D", "db", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start"
        )
        try:
            call("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "mlflow", "mlflow")
            yield port
        finally:
            call("pg_ctl", "-D", "db", "-m", "immediate", "stop")


class Lab:
    """The compose file's services as plain processes, with only addresses and folders changed."""

    def __init__(self, start, database, folder):
        self._start, self.running = start, {}
        self.ports = {"mlflow": free_port(), "scheduler": free_port()}
        self._changes = {
            "0.0.0.0": "127.0.0.1",
            "postgres:5432": f"127.0.0.1:{database}",
            "scheduler:8786": "127.0.0.1:8786",
            "mlflow:5000": "127.0.0.1:5000",
            "8786": str(self.ports["scheduler"]),
            "5000": str(self.ports["mlflow"]),
            "/artifacts": str(folder / "artifacts"),
            "/data": str(folder / "data"),
        }

    def _local(self, text):
        for old, new in self._changes.items():
            text = re.sub(rf"(?<!\d){re.escape(old)}(?!\d)", new, text)
        return text

    def up(self, name, *arguments):
        service = SERVICES[name]
        command = shlex.split(self._local(service.get("entrypoint") or service["command"]))
        environment = {k: self._local(v) for k, v in service.get("environment", {}).items()}
        process = self.running[name] = self._start(*command, *arguments, **environment)
        if name in self.ports:
            until(lambda: answers(self.ports[name]), process)
        return process

    def down(self, name):
        end(self.running[name])


@pytest.fixture
def lab(start, postgres, data, tmp_path):
    return Lab(start, postgres, tmp_path)

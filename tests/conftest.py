import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import settings
from PIL import Image

from smadbench.cli.app import main
from smadbench.data.demo import probes_for, stand_in
from smadbench.data.views import AlignedView
from smadbench.engine.graph import Graph
from smadbench.experiment.plan import plan_protocol

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

TOYS = Path(__file__).parent / "toy_detectors.py"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Every test has its own home, working folder and MLflow store."""
    monkeypatch.setenv("SMADBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    for name in ("RUN_ID", "EXPERIMENT_ID", "EXPERIMENT_NAME"):
        monkeypatch.delenv(f"MLFLOW_{name}", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("SMADBENCH_TEST_DATA")):
        pytest.skip("SMADBENCH_TEST_DATA does not name the folder of portraits and score files")
    return (Path(__file__).parents[1] / folder).resolve()


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    import mlflow

    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    mlflow.MlflowClient(f"sqlite:///{file}").search_experiments()
    return file


@pytest.fixture
def store(empty_store, tmp_path):
    """A client for this test's store, copied so that its migrations run only once."""
    import mlflow

    shutil.copy(empty_store, tmp_path / "mlflow.db")
    return mlflow.MlflowClient()


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    root = tmp_path_factory.mktemp("rendered")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMADBENCH_HOME", str(root / "home"))
        for name in ("alpha", "beta", "gamma"):
            shutil.copytree(stand_in(name, people=14).root, root / "data" / name)
    return root / "data"


@pytest.fixture
def data(rendered, tmp_path):
    """A `--data` folder with the sets alpha, beta and gamma, which the test may alter."""
    return Path(shutil.copytree(rendered, tmp_path / "data"))


@pytest.fixture
def data_with_probes(data):
    """The same, with two probes of each person of alpha and beta in their manifests."""
    for name in ("alpha", "beta"):
        drawn, manifest = probes_for(name, people=14), data / name / "manifest.csv"
        shutil.copytree(drawn.root, data / name / "gate", ignore=shutil.ignore_patterns("*.csv"))
        probes = drawn.images[["subject", "landmarks"]].assign(label="probe")
        rows = [pd.read_csv(manifest), probes.assign(path="gate/" + drawn.images["path"])]
        pd.concat(rows).to_csv(manifest, index=False)
    return data


@pytest.fixture
def toy():
    return lambda name, **settings: {"use": f"{TOYS}:{name}", **settings}


@pytest.fixture
def protocol(tmp_path, toy):
    """Writes a protocol that trains on alpha and tests on beta."""

    def write(**keys):
        base = {"train": ["alpha"], "test": ["beta"], "align": {"size": 64}}
        file = tmp_path / "study.yaml"
        file.write_text(yaml.safe_dump(base | {"detectors": {"toy": toy("Linear")}} | keys))
        return file

    return write


@pytest.fixture
def first_job():
    """The job behind a plan's first result, once any search for it has been run."""

    def find(plan):
        (graph := Graph(plan)).pending()
        return graph.ranked[0].job()

    return find


@pytest.fixture
def job_and_view(protocol, data, first_job):
    """The job of a protocol with those detectors, and the prepared crops that it fits on."""

    def make(**detectors):
        plan = plan_protocol(protocol(detectors=detectors), data=data)
        (training,) = plan.trainings
        return first_job(plan), AlignedView(plan.protocol.align).prepare(training.tables)

    return make


@pytest.fixture
def tiny_network():
    return {
        "use": "timm_classifier",
        "model": "test_efficientnet",
        "pretrained": False,
        "image_size": 32,
        "batch_size": 8,
        "epochs": 3,
    }


@pytest.fixture
def cli(capsys):
    def invoke(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return invoke


@pytest.fixture
def touch_images(tmp_path):
    """Writes small distinct images at paths under `root`."""
    random = np.random.default_rng(0)

    def write(root, *paths):
        for path in paths:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 255, (8, 8, 3), np.uint8)).save(root / path, "PNG")
        return root

    return write


@pytest.fixture
def listen():
    """Starts a server with that handler on loopback, and returns its host and port."""
    servers = []

    def start(handler):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def serve(listen):
    """Serves a folder on loopback, and returns its address."""
    return lambda folder: f"http://{listen(partial(SimpleHTTPRequestHandler, directory=folder))}"


@pytest.fixture
def onnx_file(tmp_path):
    """Writes a model whose outputs are the means of the first channels of its input."""
    import onnx.parser

    def write(shape="N,3,32,32", outputs=1):
        axes = "2, 3" if shape.split(",")[1] == "3" else "1, 2"
        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 13]>
            means (float[{shape}] x) => (float[{shape.split(",")[0]},{outputs}] y) {{
                every = ReduceMean <axes = [{axes}], keepdims = 0> (x)
                first = Constant <value_ints = {list(range(outputs))}> ()
                y = Gather <axis = 1> (every, first)
            }}""")
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return write

"""`.ci/run` also runs these with SQLAlchemy 2.0, which reads an address differently from 2.1."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

SCRIPT = """
from smadbench.tracking.tracker import Tracker
(tracker := Tracker()).use_experiment("study")
print(tracker.ui_command())
"""


@pytest.mark.parametrize("name", ["my study", "50%25 ü+"])
def test_the_store_is_the_file_that_mlflow_ui_opens(empty_store, tmp_path, name):
    """In a new process, which finds the store before it imports MLflow."""
    (folder := tmp_path / "projects" / name).mkdir(parents=True)
    shutil.copy(empty_store, folder / "mlflow.db")
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    shown = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=folder, env=environment)
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        assert ("study",) in database.execute("SELECT name FROM experiments").fetchall()
    assert (shown.strip(), list(folder.parent.iterdir())) == (b"mlflow ui", [folder])

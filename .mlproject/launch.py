"""Starts `smadbench` for `mlflow run`, from whichever environment already holds it."""

import os
import shutil
import subprocess
import sys

places = os.pathsep.join([".venv/bin", ".venv/Scripts", os.environ.get("PATH", "")])
installed = shutil.which("smadbench", path=places)
command = [installed] if installed else ["uv", "run", "--locked", "smadbench"]
os.environ.pop("VIRTUAL_ENV", None)  # MLflow's own small environment.
try:
    sys.exit(subprocess.call(command + sys.argv[1:]))
except KeyboardInterrupt:
    sys.exit(130)

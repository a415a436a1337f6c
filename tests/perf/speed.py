"""Times smadbench beside each baseline. docs/performance.md holds the results.

python tests/perf/speed.py [NAME...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).absolute().parent
NAMES = (
    "epochs",
    "scoring",
    "accuracy",
    "steps",
    "whole",
    "aligning",
    "copies",
    "rates",
    "wavelets",
    "svm",
    "commands",
    "study",
    "screening",
    "potential",
    "boards",
    "jobs",
    "scale",
)
GPU = HERE.parent / "gpu"
# Without the fixtures and tests that need smadbench's other dependencies.
STANDALONE_TESTS = (GPU, f"--confcutdir={GPU}", f"--ignore={GPU / 'test_harness.py'}")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - {*NAMES, "gpu"}:
        sys.exit(f"No benchmark is named {unknown.pop()}. Choose from: gpu, {', '.join(NAMES)}.")
    paths = [HERE.parents[1] / "benchmark", GPU, os.environ.get("PYTHONPATH")]
    failed = False
    for name in sys.argv[1:] or NAMES:
        commands = [[HERE / f"{name}.py"]]
        if name == "gpu":
            commands = [["-m", "pytest", *STANDALONE_TESTS], [HERE / "epochs.py", "cuda"]]
        with tempfile.TemporaryDirectory() as folder:
            own = {
                "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
                "SMADBENCH_HOME": f"{folder}/home",
                "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
                "MLFLOW_DISABLE_TELEMETRY": "true",
                "PYTHONDONTWRITEBYTECODE": "",  # Users have Python's bytecode cache.
                "SMADBENCH_TEST_DATA": str(
                    Path(os.environ.get("SMADBENCH_TEST_DATA", "")).absolute()
                ),
            }
            for command in commands:
                done = subprocess.run(
                    [sys.executable, "-u", *command], cwd=folder, env=os.environ | own
                )
                failed = failed or done.returncode != 0
    sys.exit(failed)

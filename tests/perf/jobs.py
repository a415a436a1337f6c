"""The harness's own cost per job: fitting and logging a detector that does next to nothing."""

import os
from pathlib import Path

import yaml
from timing import command

if __name__ == "__main__":
    toy = {"use": f"{Path(__file__).parents[1]}/toy_detectors.py:Bowl"}
    for count, workers in ((1, ()), (100, ()), (100, ("--workers", 2)), (1000, ())):
        folder = Path(f"{count}-{len(workers)}").absolute()
        folder.mkdir()
        os.environ |= {
            "SMADBENCH_HOME": str(folder),
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/m.db",
        }
        # Trials are the usual short job. Only the winner is tested and gets figures.
        detector = toy | {"search": {"x": list(range(count))}}
        study = {
            "train": "frgc",
            "test": "feret",
            "align": {"size": 32},
            "detectors": {"toy": detector},
        }
        Path("study.yaml").write_text(yaml.safe_dump(study))
        seconds = command("run", "study.yaml", *workers)[0]
        if count == 1:
            fixed = seconds
            print(f"1 job: {seconds:.1f} s")
        else:
            each = 1000 * (seconds - fixed) / (count - 1)
            print(
                f"{count:,} jobs",
                *workers,
                f": {seconds:.1f} s, {each:.0f} ms for each further job",
            )

"""Results as files that travel between labs."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from smadbench.errors import UserError
from smadbench.evaluation import entry
from smadbench.evaluation.entry import Entry, read_entry
from smadbench.evaluation.metrics import compute_metrics
from smadbench.leaderboard.cells import UNVERIFIED
from smadbench.storage import fingerprint
from smadbench.tracking import RunRecord, Tracker


def export_results(run_ids: Sequence[str], folder: Path | str = ".") -> list[Path]:
    """Writes a file for each run, named by its protocol, detector and checksum."""
    tracker, files = Tracker(), []
    (target := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
    for run_id in run_ids:
        with tempfile.TemporaryDirectory() as scratch:
            found, checksum = read_entry(tracker.download(run_id, entry.FILE, Path(scratch)))
        name = re.sub(r"[^\w-]+", "_", f"{found.facts.protocol}-{found.facts.name}", flags=re.ASCII)
        files.append(target / f"{name.strip('-')[:80]}-{checksum[:8]}.{entry.FILE}")
        found.write(files[-1])
    return files


def import_results(paths: Sequence[Path | str]) -> list[str]:
    """Logs result files, or folders of them, once each. None is logged unless all are whole."""
    files = []
    for path in (Path(path).expanduser() for path in paths):
        inside = sorted(path.rglob(f"*{entry.FILE}")) if path.is_dir() else [path]
        if not inside:
            raise UserError(f"{path} holds no file that ends in {entry.FILE}.")
        files += inside
    for file in files:
        read_entry(file)
    tracker = Tracker()
    return [log_submitted(tracker, read_entry(file)[0]) for file in files]


def log_submitted(tracker: Tracker, found: Entry) -> str:
    """Logs scores that were made elsewhere, with their metrics worked out here."""
    facts = found.facts

    def describe() -> RunRecord:
        metrics = compute_metrics(found.scores[""], found.is_morph)
        return RunRecord(
            f"submitted: {facts.name}",
            "submitted",
            UNVERIFIED,
            {"detector": facts.name, "test": facts.test, "seed": facts.seed},
            {"protocol": facts.protocol, "fingerprint": facts.fingerprint},
            {f"submitted/{key}": value for key, value in metrics.items()},
            write_artifacts=lambda folder: found.write(folder / entry.FILE),
        )

    tracker.use_experiment(facts.protocol)
    return tracker.log_once(fingerprint(found.model_dump_json()), describe)

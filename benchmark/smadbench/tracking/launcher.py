"""The run that `mlflow run` makes for itself, before it starts smadbench."""

import os
from contextlib import suppress

from filelock import FileLock, Timeout

from smadbench.storage import fingerprint, home
from smadbench.tracking.experiments import NOTE
from smadbench.tracking.outage import PermissionRefused, reporting_faults
from smadbench.tracking.store import Store


class Launcher:
    def __init__(self, store: Store) -> None:
        self._store, self._run_id = store, os.environ.get("MLFLOW_RUN_ID")

    @reporting_faults()
    def adopt(self, name: str) -> None:
        """Names this command's run, and ends those of killed commands."""
        from mlflow.exceptions import MlflowException

        client, prefix = self._store.client, f"launch-{fingerprint(self._store.uri)}-"
        for lock in home("locks").glob(f"{prefix}*"):
            with suppress(Timeout), FileLock(lock, blocking=False):
                run_id = lock.name.removeprefix(prefix)
                # It may be gone, or be that of someone else who shares this home folder.
                with suppress(MlflowException, PermissionRefused), reporting_faults():
                    if client.get_run(run_id).info.status == "RUNNING":
                        client.set_terminated(run_id, "KILLED")
                lock.unlink(missing_ok=True)
        if self._run_id:
            client.update_run(self._run_id, name=name)
            self._alive = FileLock(home("locks") / f"{prefix}{self._run_id}")
            self._alive.acquire()  # Held for as long as this command lives.

    @reporting_faults()
    def note(self, text: str) -> None:
        if self._run_id:
            self._store.client.set_tag(self._run_id, NOTE, text)

"""Finding and opening the store that MLflow's own settings point to."""

import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from filelock import FileLock

from smadbench.errors import UserError, is_disk_full
from smadbench.storage import FORMAT, fingerprint, home, read_record, stamp, write_record
from smadbench.tracking.outage import (
    PermissionRefused,
    ServerFault,
    reporting_faults,
    without_passwords,
)
from smadbench.tracking.relocation import follow_move

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"


class Store:
    def __init__(self) -> None:
        self.uri, self.file = _locate()
        # Processes that open a new SQLite store together crash in its migrations.
        if self.file and os.access(self.file.parent, os.W_OK):
            self.lock = FileLock(f"{self.file}.lock")
        else:
            self.lock = FileLock(home("locks") / f"mlflow-{fingerprint(self.uri)}")

    @cached_property
    def client(self) -> MlflowClient:
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        with self.lock:
            try:
                with reporting_faults():
                    client = MlflowClient(self.uri)
                    client.search_experiments(max_results=1)
            except PermissionRefused:
                raise ServerFault(
                    "The server refuses even to list its experiments. Check MLFLOW_TRACKING_URI."
                ) from None
            except MlflowException as error:
                if is_disk_full(error):
                    raise
                raise UserError(
                    "MLflow's store cannot be opened. Check MLFLOW_TRACKING_URI. "
                    + without_passwords(error)
                ) from None
            if self.file:
                follow_move(self.file)
        return client

    def remembered(self, question: object, ask: Callable[[], Any]) -> Any:
        """The last answer, if the store is a file that has not changed since.

        That saves the seconds that MLflow takes to import and to open a store.
        """
        file = home("cache", "answers") / fingerprint(FORMAT, self.uri, question)
        stamps = [stamp(self.file), stamp(f"{self.file}-wal")] if self.file else []
        with suppress(OSError, UserError):
            if any(stamps) and (record := read_record(file))["stamps"] == stamps:
                return record["answer"]
        write_record(file, {"stamps": stamps, "answer": (answer := ask())})
        return answer

    def ui_command(self, page: str) -> str:
        """The command that starts the UI, or for a server the address of that page."""
        address = urlsplit(self.uri)
        if address.scheme in ("http", "https"):
            server = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
            return f"{server.rstrip('/')}/{page}"
        if not self.file:  # Such an address may hold a password.
            return 'mlflow ui --backend-store-uri "$MLFLOW_TRACKING_URI"'
        if self.file == Path.cwd() / "mlflow.db":
            return "mlflow ui"
        return f"mlflow ui --backend-store-uri {shlex.quote(self.uri)}"


def pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        yield from (page := search(page_token=page.token))


def _locate() -> tuple[str, Path | None]:
    """The store's address, and its file if it is one.

    MLflow and SQLAlchemy are slow to import, so they are asked only where their answer could
    differ. SQLAlchemy's does for a path with a space, which 2.1 escapes and 2.0 does not.
    """
    uri, default = os.environ.get("MLFLOW_TRACKING_URI"), Path("mlflow.db").absolute()
    if "mlflow" in sys.modules or not (uri or default.exists()):
        import mlflow

        uri = mlflow.get_tracking_uri()
    if uri and not uri.startswith(_SQLITE):
        return uri, None
    path = uri.removeprefix(_SQLITE) if uri else default.as_posix()
    if quote(path, "/:") == path:
        return _SQLITE + path, Path(path).absolute()
    from sqlalchemy import URL, make_url

    uri = uri or URL.create("sqlite", database=path).render_as_string()
    return uri, Path(make_url(uri).database or "").absolute()

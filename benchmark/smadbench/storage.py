"""The home folder, and how things are named and written inside it."""

import hashlib
import json
import os
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from smadbench.errors import UserError

FORMAT = 2


def home(*parts: str) -> Path:
    """A folder under SMADBENCH_HOME, created if need be."""
    root = Path(os.environ.get("SMADBENCH_HOME") or user_data_path("smadbench", appauthor=False))
    folder = root.expanduser().absolute().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fingerprint(*parts: object) -> str:
    """A short name for JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path | str) -> str:
    """The SHA-256 of a file."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def path_digest(path: Path | str) -> str:
    """Covers a file, or a folder's files with their names. It is empty if there is neither."""
    if (path := Path(path)).is_dir():
        names = sorted(file.relative_to(path).parts for file in path.rglob("*") if file.is_file())
        lasting = [parts for parts in names if not {"__pycache__", ".git"} & {*parts}]
        return fingerprint([(parts, path_digest(path.joinpath(*parts))) for parts in lasting])
    return _digest_as_of(path.absolute(), stamp(path)) if path.is_file() else ""


@lru_cache(maxsize=4096)
def _digest_as_of(file: Path, stamp: str) -> str:
    return file_digest(file)


def columns_digest(columns: Iterable[Iterable[object]]) -> str:
    """The SHA-256 of a table's cells."""
    digest = hashlib.sha256()
    for cells in columns:
        digest.update("\0".join(map(str, [*cells, ""])).encode())
    return digest.hexdigest()


def stamp(file: Path | str) -> str:
    """Changes whenever the file does. It is empty for a missing or empty file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if status.st_size else ""


def remembered[T](folder: str, question: object, kind: type[T], work_out: Callable[[], T]) -> T:
    """The answer that the cache holds, or else a new one, which is then kept there."""
    file = home("cache", folder) / f"{fingerprint(FORMAT, question)}.json"
    adapter = _json_adapter(kind)  # type: ignore[arg-type]
    with suppress(OSError, ValueError):
        return adapter.validate_json(file.read_bytes())[0]  # type: ignore[no-any-return]
    answer = work_out()
    with whole_file(file) as partial:
        partial.write_bytes(adapter.dump_json([answer]))
    return answer


@lru_cache
def _json_adapter(kind: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(list[kind], config=ConfigDict(ser_json_inf_nan="constants"))


@contextmanager
def cache_database(path: Path, *tables: str) -> Iterator[sqlite3.Connection]:
    """An SQLite file of what can be worked out again. A damaged one is started afresh."""
    with closing(sqlite3.connect(path, timeout=600)) as database:
        try:
            whole = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
        except sqlite3.OperationalError:
            raise  # A locked file or a full disk is not damage.
        except sqlite3.DatabaseError:
            whole = False
    if not whole:
        path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, timeout=600)) as database, database:
        for table in tables:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        yield database


@contextmanager
def shared(lock: Path) -> Iterator[None]:
    """Holds a lock that others may hold too. The system frees it if the process dies.

    Each holder has a plain file lock of its own, which NFS keeps across machines. filelock's
    ReadWriteLock is an SQLite file, which is not for network file systems. Its SoftReadWriteLock
    is, but outlives a killed holder, and lets a suspended one be overruled.
    """
    from filelock import FileLock

    own = Path(f"{lock}.holders", f"holder-{uuid.uuid4().hex}")
    with FileLock(own.with_name("entry")):
        (held := FileLock(own)).acquire()
    try:
        yield
    finally:
        held.release()
        with suppress(OSError):  # Windows refuses while `alone` is trying it.
            own.unlink()


@contextmanager
def alone(lock: Path) -> Iterator[None]:
    """Holds that lock alone, or raises filelock.Timeout at once."""
    from filelock import FileLock

    folder = Path(f"{lock}.holders")
    with FileLock(folder / "entry", blocking=False):
        for holder in folder.glob("holder-*"):
            with FileLock(holder, blocking=False):
                pass
            holder.unlink(missing_ok=True)  # Its process was killed.
        yield


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a path to write to. Its content appears at `path` whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:  # Or a power cut could leave the name with no content.
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Stores a JSON object under the current format version."""
    with whole_file(path) as partial:
        partial.write_text(json.dumps({"format": FORMAT, **record}), encoding="utf-8")


def read_record(path: Path) -> dict[str, Any]:
    """Reads what `write_record` stored, refusing a newer format."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and run again.") from None
    refuse_newer(path, version)
    return record


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this smadbench reads up to {FORMAT}. "
            "Upgrade smadbench."
        )

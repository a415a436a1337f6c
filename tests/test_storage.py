import sqlite3
import subprocess
import sys
import threading
from contextlib import suppress
from subprocess import PIPE

import pytest
from filelock import Timeout

from smadbench.errors import UserError
from smadbench.storage import alone, read_record, shared, whole_file, write_record


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail():
        with whole_file(tmp_path / "a.json") as partial:
            partial.write_text("{")
            raise OSError("disk full")

    write_record(tmp_path / "a.json", {"value": 1})
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert read_record(tmp_path / "a.json") == {"value": 1}
    assert [file.name for file in tmp_path.iterdir()] == ["a.json"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 999}')
    with pytest.raises(UserError, match="Upgrade smadbench"):
        read_record(tmp_path / "a.json")


def is_free(lock):
    with suppress(Timeout), alone(lock):
        return True
    return False


def test_a_shared_lock_is_held_until_its_last_holder_leaves(tmp_path):
    with shared(lock := tmp_path / "lock"):
        with shared(lock):
            assert not is_free(lock)
        assert not is_free(lock)
    assert is_free(lock)


def test_a_shared_lock_waits_for_one_held_alone(tmp_path):
    entered = threading.Event()

    def enter():
        with shared(tmp_path / "lock"):
            entered.set()

    with alone(tmp_path / "lock"):
        threading.Thread(target=enter).start()
        assert not entered.wait(0.2)
    assert entered.wait(30)


def test_a_killed_holder_frees_its_lock_at_once(tmp_path):
    script = (
        "import pathlib, smadbench.storage as s\n"
        "with s.shared(pathlib.Path('lock')): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=PIPE, stdout=PIPE) as holder:
        holder.stdout.readline()
        assert not is_free(tmp_path / "lock")
        holder.kill()
    assert is_free(tmp_path / "lock")


def test_locks_need_no_sqlite(tmp_path, monkeypatch):
    """SQLite's makers advise against it on network file systems."""
    monkeypatch.setattr(sqlite3, "connect", None)
    with shared(tmp_path / "lock"):
        assert not is_free(tmp_path / "lock")

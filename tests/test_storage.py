import pytest

from smadbench.errors import UserError
from smadbench.storage import read_record, whole_file, write_record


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

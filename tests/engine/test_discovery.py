import pytest

from smadbench.engine.code import DetectorCode
from smadbench.engine.discovery import DETECTORS
from smadbench.errors import UserError

SOURCE = '''
from smadbench.api import Detector
import sibling_of_mine

class Mine(Detector):
    """About."""
    k: int = 1
'''


def test_the_code_fingerprint_follows_code_and_not_comments(tmp_path):
    def fingerprint(source, sibling):
        (tmp_path / "mine.py").write_text(source)
        (tmp_path / "sibling_of_mine.py").write_text(sibling)
        return DetectorCode("mine.py:Mine").fingerprint

    first = fingerprint(SOURCE, "X = 1")
    assert fingerprint(SOURCE.replace("About", "Other") + "# note\n", "X = 1") == first
    assert fingerprint(SOURCE + "Y = 2\n", "X = 1") != first
    assert fingerprint(SOURCE, "X = 2") != first


def test_entry_points_add_detectors_and_cannot_shadow_one(tmp_path, monkeypatch):
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[smadbench.detectors]\nplugged = plugin:Mine\nefficientnet_b2 = plugin:Mine\n"
    )
    (tmp_path / "plugin.py").write_text(SOURCE.replace("import sibling_of_mine", ""))
    monkeypatch.syspath_prepend(tmp_path)
    assert "plugged" in DETECTORS.names()
    assert DETECTORS.named("plugged").__name__ == "Mine"
    with pytest.raises(UserError, match="More than one"):
        DETECTORS.named("efficientnet_b2")

import pytest

from smadbench.errors import UserError
from smadbench.experiment.disk import disk_usage, free_disk, home_in_use
from smadbench.experiment.run import run_protocol


def test_freeing_keeps_every_result(protocol, toy, data, store, cli):
    file = protocol(detectors={"toy": toy("Linear", search={"lr": [0.01, 0.1, 0.5]})})
    first = run_protocol(file, data=data)
    before = disk_usage()
    assert all(part.bytes for part in before[:4])
    with home_in_use(), pytest.raises(UserError, match="A run is using"):
        free_disk()
    assert "Freed" in cli("disk", "--free").out
    assert [part.bytes for part in disk_usage()] == [
        0 if p.rebuildable else p.bytes for p in before
    ]
    again = run_protocol(file, data=data)
    assert (again.fitted, again.as_json()["results"]) == (set(), first.as_json()["results"])
    # The pruned trial lost its checkpoint, and starts again when it is wanted after all.
    assert len(run_protocol(file, data=data, overrides=["tuning.prune=false"]).fitted) == 1

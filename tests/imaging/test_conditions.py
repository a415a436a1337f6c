from pathlib import Path

import numpy as np
import pytest

from smadbench.data.building import render
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.run import run_protocol
from smadbench.imaging.conditions import CONDITIONS, chip_jpeg, passport_photo
from smadbench.imaging.sharpness import log_sharpness
from smadbench.imaging.warp import cut, similarity, template
from smadbench.protocol import model

FACE = render.render(0, render.Camera.random(0))


def crop(image, points):
    return cut(image, similarity(points, template(160, 0.9)), 160)


def enlarged(times):
    return FACE.image.repeat(times, 0).repeat(times, 1), (FACE.points[:5] + 0.5) * times - 0.5


def test_protocols_can_name_every_condition():
    assert set(model.CONDITIONS) == set(CONDITIONS)


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_condition_changes_the_texture_and_keeps_the_face_in_place(name):
    face = enlarged(2) if name == "low_resolution" else (FACE.image, FACE.points[:5])
    clean = crop(*face)
    changed = crop(*CONDITIONS[name].apply(*face, np.random.default_rng(0)))
    assert np.corrcoef(clean.mean(axis=2).ravel(), changed.mean(axis=2).ravel())[0, 1] > 0.98
    gain = log_sharpness(changed) - log_sharpness(clean)
    assert gain > 0.1 if name == "sharpened_morphs" else gain < -0.1


def test_low_resolution_leaves_60_px_between_the_eyes_and_never_enlarges():
    reduce, random = CONDITIONS["low_resolution"].apply, np.random.default_rng(0)
    _, points = reduce(*enlarged(4), random)
    assert np.linalg.norm(points[0] - points[1]) == pytest.approx(60, abs=0.2)
    assert np.array_equal(reduce(*enlarged(1), random)[0], FACE.image)


def test_the_chips_jpeg_just_fits():
    photo, _ = passport_photo(FACE.image, FACE.points[:5], 300)
    assert photo.shape == (531, 413, 3)
    assert 14_000 < len(chip_jpeg(photo)) <= 15_000


def test_a_condition_that_training_imitated_is_marked(protocol, tiny_network, data, store, cli):
    network = tiny_network | {"degrade": "jpeg", "epochs": 1}
    file = protocol(conditions=["jpeg_15kb", "sharpened_morphs"], detectors={"net": network})
    _, table = run_protocol(file, data=data).tables
    assert [name for name, cells in table.columns.items() if "°" in cells[0]] == ["jpeg 15kb"]
    cli("leaderboard", "--html", "site")
    assert Path("site/index.html").read_text(encoding="utf-8").count("°") == 2  # And its note.


def test_conditions_are_result_groups_and_train_nothing(protocol, data, store):
    (data / "beta/bonafide/beta-001.jpg").write_bytes(b"cut short")
    (plain,) = run_protocol(protocol(), data=data).results
    file = protocol(conditions=["jpeg_15kb", "sharpened_morphs"])
    outcome = run_protocol(file, data=data)
    (result,) = outcome.results
    assert not outcome.fitted
    assert result.report == plain.report
    assert plan_protocol(file, data=data).tests[0].fingerprint != plain.facts.fingerprint
    clean, jpeg, sharp = result.table.scores.values()
    assert [report.failed for report in result.reports.values()] == [1, 1, 1]
    assert not (clean == jpeg).any()
    assert ((np.abs(clean - sharp) > 1e-9) == result.table.is_morph).all()
    logged = store.get_run(result.run_id).data.metrics["by_condition/jpeg_15kb/d_eer"]
    assert logged == result.reports["jpeg_15kb"].metrics["d_eer"]

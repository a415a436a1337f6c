"""Which probes go with which image, and the leaks that they could bring."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from smadbench.data.audit import audit_datasets
from smadbench.data.probes import images_with_pool
from smadbench.data.registry import add_dataset, open_dataset
from smadbench.errors import UserError
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.run import run_protocol
from smadbench.storage import home

FRGC = (
    "bonafide_reference/02463d252.png",
    "bonafide_reference/02463d253.png",
    "bonafide_reference/04494d50.png",
    "bonafide_probe/02463d300.png",
    "bonafide_probe/04494d51.png",
    "morphs_opencv/02463d252.png_vs_04494d50.png",
)


@pytest.fixture
def listed(touch_images):
    def add(*rows, header="path,label,subject,subject2,morphed_from,morphed_from2"):
        touch_images(Path("set"), *(row.partition(",")[0] for row in rows))
        Path("set/manifest.csv").write_text("\n".join([header, *rows]))
        return add_dataset("own", "set")

    return add


def pairs_of(dataset, count=10):
    images, pool = images_with_pool(dataset)
    found = pool.pairs(images, count).groupby("path")["probe_path"].agg(sorted).to_dict()
    return found, pool.choose(images, count).unchecked


def test_a_layout_s_own_probes_are_used_and_its_other_references_are_not(touch_images):
    pairs, unchecked = pairs_of(add_dataset("own", touch_images(Path("set"), *FRGC)))
    assert pairs == {
        FRGC[0]: [FRGC[3]],
        FRGC[1]: [FRGC[3]],
        FRGC[2]: [FRGC[4]],
        FRGC[5]: [*FRGC[3:5]],
    }
    assert unchecked == 1


def test_a_set_that_was_registered_without_its_probes_gains_them(touch_images):
    add_dataset("own", touch_images(Path("set"), *FRGC))
    record = json.loads((file := home("datasets") / "own.json").read_text())
    file.write_text(json.dumps({key: value for key, value in record.items() if key != "probes"}))
    assert open_dataset("own").probes["subject"].tolist() == ["frgc-02463", "frgc-04494"]


def test_any_folder_can_be_mapped_to_probes(touch_images):
    paths = ("raw/001_03.jpg", "morph_opencv/001_002.jpg", "smiling/001_08.jpg", "smiling/who.jpg")
    root = touch_images(Path("set"), *paths)
    dataset = add_dataset("own", root, mappings=["Smiling=Probe"], subject_prefix="x-")
    assert dataset.probes[["path", "subject"]].to_numpy().tolist() == [[paths[2], "x-london-001"]]
    assert "smiling/who.jpg" in dataset.remarks()[0]


@pytest.mark.parametrize("source", ["a/1.png", r"A\1.PNG", "1.jpg", "1"])
def test_a_recorded_source_is_no_probe_however_it_is_written(listed, source):
    people = [
        "a/1.png,bonafide,a",
        "a/2.png,bonafide,a",
        "b/1.png,bonafide,b",
        "b/2.png,bonafide,b",
    ]
    pairs, unchecked = pairs_of(listed(*people, f"m.png,morph,a,b,{source},b/2.png"))
    assert (pairs["m.png"], pairs["a/1.png"], unchecked) == (["a/2.png", "b/1.png"], ["a/2.png"], 0)


@pytest.mark.parametrize("source", ["", "misspelt.png"])
def test_a_source_that_is_not_known_is_reported(listed, source):
    assert pairs_of(listed("1.png,bonafide,a", f"m.png,morph,a,b,{source}"))[1] == 1


def test_a_photograph_that_a_morph_is_named_after_is_no_probe(listed):
    people = ["009_08.jpg,bonafide,9", "009_03.jpg,bonafide,9", "09_0.jpg,bonafide,9"]
    pairs, _ = pairs_of(listed(*people, "009_08-vs-144_08.jpg,morph,9,144"))
    assert pairs["009_08-vs-144_08.jpg"] == ["009_03.jpg", "09_0.jpg"]


def test_a_probe_needs_its_subject_and_may_spell_it_otherwise(listed):
    assert pairs_of(listed("1.png,bonafide,007", "2.png,Probe,7.0"))[0] == {"1.png": ["2.png"]}
    with pytest.raises(UserError, match="line 3: a probe needs a `subject`"):
        listed("1.png,bonafide,a", "2.png,probe,")


def test_probes_change_no_single_image_fingerprint(protocol, rendered, data_with_probes):
    without, plan = (plan_protocol(protocol(), data=data) for data in (rendered, data_with_probes))
    assert plan.tests[0].fingerprint == without.tests[0].fingerprint
    assert (plan.versions, plan.trainings[0].digests) == (
        without.versions,
        without.trainings[0].digests,
    )
    paired = [plan_protocol(protocol(probes=n), data=data_with_probes).tests[0] for n in (1, 2)]
    assert len({test.fingerprint for test in (*paired, plan.tests[0])}) == 3


def test_pairs_do_not_depend_on_file_names_or_order(protocol, data_with_probes):
    before = plan_protocol(protocol(probes=1), data=data_with_probes).tests[0].fingerprint
    (data_with_probes / "beta/gate").rename(data_with_probes / "beta/a")
    table = pd.read_csv(manifest := data_with_probes / "beta/manifest.csv")[::-1]
    table.assign(path=table["path"].str.replace("gate/", "a/")).to_csv(manifest, index=False)
    assert plan_protocol(protocol(probes=1), data=data_with_probes).tests[0].fingerprint == before


def test_probes_follow_their_subjects_through_a_split(protocol, data_with_probes):
    plan = plan_protocol(protocol(test=["alpha"], holdout="30%", probes=2), data=data_with_probes)
    sides = [*plan.trainings[0].paired.tables, plan.tests[0].images]
    people = [set(side["probe_subject"]) for side in sides]
    assert all(people)
    assert sum(map(len, people)) == len(set.union(*people))
    for side in sides:
        at_gate = side["subject2"].where(side["at_gate"] == "second contributor", side["subject"])
        assert at_gate.equals(side["probe_subject"])


def copy_onto(data, probe, source, quality):
    """Puts a photograph, with its landmarks, in a probe's place. Quality 0 keeps its bytes."""
    original, copy = data / source, data / probe
    Image.open(original).save(copy, quality=quality) if quality else shutil.copy(original, copy)
    marks = pd.read_csv(original.parents[1] / "manifest.csv").set_index("path")["landmarks"]
    table = pd.read_csv(manifest := copy.parents[1] / "manifest.csv").set_index("path")
    table.loc[probe.partition("/")[2], "landmarks"] = marks[source.partition("/")[2]]
    table.to_csv(manifest)


@pytest.mark.parametrize("quality", [0, 90])
def test_a_copy_of_the_image_is_not_its_probe(protocol, data_with_probes, quality):
    copy_onto(data_with_probes, "beta/gate/beta-001-1.jpg", "beta/bonafide/beta-001.jpg", quality)
    plan = plan_protocol(protocol(probes=2), data=data_with_probes).with_copies_together()
    pairs = plan.tests[0].images.query("probe_subject == 'beta-001'")
    assert set(pairs["probe_path"]) == {"gate/beta-001-2.jpg"}
    assert set(pairs["is_morph"]) == {False, True}


@pytest.mark.parametrize(("quality", "message"), [(0, "the same files"), (90, "on both sides")])
def test_a_test_photograph_among_the_training_probes_stops_the_run(
    protocol, data_with_probes, store, quality, message
):
    copy_onto(data_with_probes, "alpha/gate/alpha-001-1.jpg", "beta/gate/beta-001-1.jpg", quality)
    with pytest.raises(UserError, match=message):
        run_protocol(protocol(probes=2), data=data_with_probes)


def test_the_audit_covers_probes_without_counting_them_as_bona_fide(data_with_probes):
    (data_with_probes / "beta/gate/beta-001-1.jpg").write_bytes(b"cut")
    add_dataset("beta", data_with_probes / "beta")
    messages = [finding.summary for finding in audit_datasets(["beta"], 64).findings]
    assert "In beta, 1 of 28 probes are unreadable or show no face." in messages
    assert not [text for text in messages if "share" in text or "bona fide images and" in text]


def test_a_protocol_says_how_to_add_probes_to_a_set_without(protocol, data):
    with pytest.raises(UserError, match=r"study.yaml, line \d+: .* has probes .* label `probe`"):
        plan_protocol(protocol(probes=1), data=data)

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from smadbench.data.prepared import prepared_view
from smadbench.data.probes import images_with_pool
from smadbench.data.registry import read_dataset
from smadbench.evaluation.metrics import compute_metrics
from smadbench.experiment.potential import attack_potential
from smadbench.experiment.run import run_protocol
from smadbench.protocol import Align
from smadbench.recognisers.thumbnail import Thumbnail

pytestmark = pytest.mark.usefixtures("store")

OWN = """
import numpy as np
from smadbench.api import Recogniser
class Own(Recogniser):
    def load(self):
        step = int(open("step.txt").read())
        def embed(crops):
            print(len(crops), file=open("embedded.txt", "a"))
            return crops[:, ::step, ::step].reshape(len(crops), -1) - 100.0
        return embed
"""


@pytest.fixture
def potential(cli, data_with_probes):
    def run(*options):
        done = cli("potential", "beta", "--data", data_with_probes, "--json", *options)
        return json.loads(done.out) if done.code == 0 else done.err

    return run


def test_it_agrees_with_a_direct_computation(potential, data_with_probes):
    images, pool = images_with_pool(read_dataset("beta", data_with_probes / "beta"))
    probes = pool.photographs.query("is_probe")
    view = prepared_view(Thumbnail(), Align(), [images, probes])
    apart = 1 - view.shown(images)[:].astype(float) @ view.shown(probes)[:].T
    first, second = (
        images[[n]].to_numpy() == probes["subject"].to_numpy() for n in ("subject", "subject2")
    )
    is_morph = images["is_morph"].to_numpy()
    threshold = np.median(apart[is_morph][first[is_morph]])
    matches = [((apart < threshold) & side)[is_morph].sum(axis=1) for side in (first, second)]
    found = potential("--recogniser", "thumbnail", "--threshold", threshold)
    assert found["counts"] == [[(np.minimum(*matches) >= r).sum()] for r in (1, 2)]
    assert 0 < found["map"][0][0] < 100
    assert sum(tool["counts"][0][0] for tool in found["tools"].values()) == found["counts"][0][0]
    point = found["recognisers"]["thumbnail"]
    assert point["fnmr"]["count"] == (apart >= threshold)[~is_morph][first[~is_morph]].sum()
    assert not point["unsupported"]

    point = potential("--recogniser", "thumbnail")["recognisers"]["thumbnail"]
    assert point["threshold"] == pytest.approx(apart[~is_morph][~first[~is_morph]].min(), abs=1e-6)
    assert (point["non_mated_pairs"], point["fmr"], point["unsupported"]) == (14 * 26, 0, True)


def test_it_is_logged_once_with_a_plot_and_without_embeddings(data_with_probes, store):
    first, second = (attack_potential("beta", "thumbnail", data=data_with_probes) for _ in "12")
    assert first.run_id == second.run_id
    files = {item.path for item in store.list_artifacts(first.run_id)}
    assert files == {"potential.png", "potential.json", "table.md"}
    assert "beta-001" not in json.dumps(first.as_json())


def test_embeddings_are_computed_once_and_again_when_the_recogniser_changes(potential):
    def embedded():
        potential("--recogniser", "own.py:Own", "thumbnail")
        counts = [int(line) for line in Path("embedded.txt").read_text().split()]
        Path("embedded.txt").unlink()
        return sum(count for count in counts if count > 1)  # One is the fixed pattern.

    Path("own.py").write_text(OWN)
    Path("step.txt").write_text("8")
    assert (count := embedded()) > 50
    assert embedded() == 0
    Path("step.txt").write_text("16")
    assert embedded() == count


def test_failures_and_morphs_without_probes_are_counted(potential, data_with_probes):
    manifest = data_with_probes / "beta/manifest.csv"
    table = pd.read_csv(manifest)
    table[~table["path"].str.startswith("gate/beta-001")].to_csv(manifest, index=False)
    lacking = ((table["label"] == "morph") & table["path"].str.contains("beta-001")).sum()
    whole = table["path"][(table["label"] == "morph") & ~table["path"].str.contains("beta-001")]
    (manifest.parent / whole.iloc[0]).write_bytes(b"cut")
    found = potential("--recogniser", "thumbnail", "--threshold", "thumbnail=2")
    assert (found["morphs"], found["counts"][0][0]) == (len(whole), len(whole) - 1)
    assert "no embedding of 1 morphs" in found["remarks"][0]
    assert found["remarks"][1].startswith(f"{lacking} morphs lack a probe")


def test_a_row_is_broken_down_by_whether_a_morph_fools(potential, protocol, data_with_probes):
    (result,) = run_protocol(protocol(), data=data_with_probes).results
    report = attack_potential("beta", "thumbnail", data=data_with_probes)
    fools = np.array([any(report.fooled.get(one, [])) for one in result.table.column("image_id")])
    kinds = potential("--recogniser", "thumbnail", "--rows", "toy")["rows"]["toy"]
    for kind, morphs in (("that fool thumbnail", fools), ("that fool no recogniser", ~fools)):
        rows = morphs | ~result.table.is_morph
        expected = compute_metrics(result.table.scores[""][rows], result.table.is_morph[rows])
        assert kinds[kind]["auc"] == pytest.approx(expected["auc"])
        assert kinds[kind]["morph"] == (rows & result.table.is_morph).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "at least one recogniser"),
        (("--recogniser", "facenett"), "Did you mean 'facenet'"),
        (("--recogniser", "thumbnail", "Thumbnail"), "Two recognisers are named"),
        (("--recogniser", "thumbnail,dlib"), "repeat --recogniser"),
        (("--recogniser", "dlib,weights=."), "must be a folder that holds"),
        (("--recogniser", "thumbnail", "--threshold", "dlib=0.6"), "RECOGNISER=NUMBER"),
        (("--recogniser", "thumbnail", "--threshold", "nan"), "distance above 0"),
        (("--scores", "."), "--scores DIR alone"),
    ],
)
def test_mistakes_are_named(potential, options, message):
    assert message in potential(*options)


def test_a_set_without_probes_is_refused(cli, data):
    done = cli("potential", "gamma", "--recogniser", "thumbnail", "--data", data)
    assert "gamma has no morph with a probe of both" in done.err

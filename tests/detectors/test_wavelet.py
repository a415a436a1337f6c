import json
from copy import deepcopy

import pytest
import torch
from facenet_pytorch import InceptionResnetV1

from smadbench.detectors._wavelet import band_study, inception
from smadbench.detectors._wavelet.band_network import BandNetwork
from smadbench.detectors._wavelet.wavelets import BANDS
from smadbench.errors import UserError
from smadbench.experiment.run import run_protocol
from smadbench.recognisers import facenet


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Random values in the structure of the VGGFace2 file, with its 8,631 classes."""
    file = tmp_path_factory.mktemp("weights") / "vggface2.pt"
    torch.save(InceptionResnetV1(classify=True, num_classes=8631).state_dict(), file)
    return file


def test_weights_are_loaded_and_the_first_layer_widened(checkpoint):
    rgb, saved = inception.inception(True, checkpoint), torch.load(checkpoint)
    for name, value in rgb.backbone.state_dict().items():
        assert name.startswith("logits") or torch.equal(value, saved[name])
    sample = torch.rand(4, 3, 10, 10).repeat_interleave(8, 2).repeat_interleave(8, 3)
    wide = BandNetwork.from_rgb(deepcopy(rgb), "haar", BANDS[:22], torch.ones(22), sample)
    before, after = rgb.backbone.conv2d_1a.conv, wide.backbone.conv2d_1a.conv
    assert after.weight.shape == (32, 22, 3, 3)
    likeness = torch.cosine_similarity(after.weight[:, 3:6].flatten(1), before.weight.flatten(1))
    torch.testing.assert_close(likeness, torch.ones(32))
    torch.testing.assert_close(
        after(wide.channels(sample)).std(dim=(0, 2, 3)),
        before((sample - rgb.mean) / rgb.std).std(dim=(0, 2, 3)),
    )


def test_weights_are_downloaded_or_the_run_stops(checkpoint, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    address = serve(checkpoint.parent)
    monkeypatch.setattr(facenet, "VGGFACE2", f"{address}/absent.pt")
    with pytest.raises(UserError, match="weights: FILE"):
        inception.inception(True)
    monkeypatch.setattr(facenet, "VGGFACE2", f"{address}/vggface2.pt")
    loaded = inception.inception(True).backbone.last_linear.weight
    assert torch.equal(loaded, torch.load(checkpoint)["last_linear.weight"])


def test_wavelet_inception_trains_end_to_end(protocol, data, store, checkpoint):
    settings = {"weights": str(checkpoint), "image_size": 80, "epochs": 2, "bands": 5}
    outcome = run_protocol(protocol(detectors={"wavelet_inception": settings}), data=data)
    assert not outcome.failures
    (result,) = outcome.results
    assert len(set(result.table.scores[""])) >= 40  # Of 42, as float32 may tie a pair.
    run = store.get_run(result.run_id)
    assert run.data.params["weights"].startswith("vggface2.pt (")
    assert 0 < run.data.metrics["detector/ranking_stability_percent"] <= 100
    figures = {file.path for file in store.list_artifacts(result.run_id, "figures")}
    names = ("kl_by_band", "ranking_stability", "entropy_histograms", "tsne")
    assert figures == {f"figures/{name}.png" for name in names}


def test_bands_are_ranked_once_from_training_images(
    protocol, tiny_network, data, store, first_job, monkeypatch
):
    seen, rank = [], band_study.rank_bands
    monkeypatch.setattr(band_study, "rank_bands", lambda *a: seen.append(len(a[0])) or rank(*a))
    search = {"bands": {"low": 1, "high": 47}, "lr": {"low": 1e-4, "high": 1e-2, "log": True}}
    network = tiny_network | {"use": "wavelet_timm", "epochs": 1, "search": search}
    file = protocol(detectors={"a": network}, tuning={"trials": 3, "select": "auc"})
    outcome = run_protocol(file, data=data)
    (result,), job = outcome.results, first_job(outcome.plan)
    assert seen == [len(job.training.train)]
    saved = json.loads((job.folder / "model/bands.json").read_text())
    assert saved["bands"] == saved["ranking"][: result.facts.settings["bands"]]

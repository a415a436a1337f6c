import numpy as np
import pandas as pd
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import normalize

from smadbench.detectors.madation import MADation
from smadbench.engine.fitting import fit
from smadbench.errors import UserError
from smadbench.experiment.run import run_protocol
from smadbench.leaderboard.board import build_leaderboard

TINY = {"model": "test_vit", "pretrained": False, "image_size": 32, "batch_size": 16}


@pytest.fixture
def job(job_and_view):
    return lambda **settings: job_and_view(madation=TINY | settings)


def test_it_starts_as_the_encoder_with_its_own_projection(tmp_path):
    source, batch = timm.create_model("test_vit", img_size=32).eval(), torch.rand(2, 3, 32, 32)
    save_file(source.state_dict(), file := tmp_path / "clip.safetensors")
    adapted = MADation(**TINY, weights=file).rgb_network(starting=True).backbone.eval()
    assert torch.allclose(adapted(batch), adapted.head(normalize(source(batch))), atol=1e-6)


def test_keys_get_no_update():
    layer = MADation(**TINY).rgb_network(True).backbone.encoder.blocks[0].attn.qkv.eval()
    for update in (layer.query, layer.value):
        torch.nn.init.ones_(update[-1].weight)
    tokens = torch.rand(1, 5, layer.frozen.in_features)
    query, key, value = (layer(tokens) - layer.frozen(tokens)).chunk(3, dim=-1)
    assert not key.any()
    assert torch.allclose(query, 4 / 2**0.5 * layer.query(tokens), atol=1e-5)
    assert torch.allclose(value, 4 / 2**0.5 * layer.value(tokens), atol=1e-5)


@pytest.mark.parametrize("batch_size", [16, 256])
def test_only_the_updates_and_the_head_move_each_at_its_rate(job, batch_size):
    made, images = job(epochs=1, warmup_epochs=4, batch_size=batch_size, lr=1e-4, head_lr=1e-2)
    state = fit(made, images, "cpu", "", None)
    torch.manual_seed(0)
    before = MADation(**TINY).rgb_network(starting=True).state_dict()
    after = load_file(made.model / "weights.safetensors")
    moves = {name: float((after[name] - before[name]).abs().max()) for name in before}
    head = moves.pop("backbone.head.weight")
    moved = {name for name in moves if moves[name]} - {"backbone.head.bias"}
    assert {name.split(".")[6] for name in moved} == {"query", "value"}
    # Adam moves a weight by about its rate in each step, and warm-up leaves a quarter of that.
    most = 1.1 * -(-state.train_images // batch_size) / 4
    assert 1e-3 < head < 1e-2 * most
    assert 1e-5 < max(map(moves.get, moved)) < 1e-4 * most


def test_the_rates_warm_up_and_then_decay():
    detector = MADation(**TINY, epochs=6, warmup_epochs=2)
    share = detector.schedule(detector.rgb_network(True)).share
    assert [*map(share, range(1, 7))] == pytest.approx([0.5, 1, 1, 0.854, 0.5, 0.146], abs=1e-3)


def test_pausing_changes_nothing(job, monkeypatch, tmp_path):
    made, images = job(epochs=3, warmup_epochs=1, lr=1e-2, head_lr=1e-1)
    straight = fit(made, images, "cpu", "", None)
    monkeypatch.setenv("SMADBENCH_HOME", str(tmp_path / "other"))
    fit(made, images, "cpu", "", 1)
    resumed = fit(made, images, "cpu", "", None)
    assert [e.loss for e in resumed.history] == [e.loss for e in straight.history]


def test_rand_augment_changes_each_crop_in_its_own_way():
    crops = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8).repeat(8, 0)
    torch.manual_seed(0)
    assert len(np.unique(MADation(**TINY).alteration()(crops, 0), axis=0)) > 5
    assert MADation(**TINY, rand_augment=False).alteration() is None


def test_another_kind_of_network_is_refused():
    with pytest.raises(UserError, match="test_resnet takes no low-rank updates"):
        MADation(**TINY | {"model": "test_resnet"}).rgb_network(True)


def test_each_tool_stands_beside_its_reported_figure(data, store, cli):
    (data / "alpha").rename(data / "smdd")
    manifest = (data / "beta").rename(data / "mad22") / "manifest.csv"
    manifest.write_text(manifest.read_text().replace(",blend,", ",opencv,"))
    settings = [f"detectors.madation.{k}={v}" for k, v in (TINY | {"epochs": 1}).items()]
    outcome = run_protocol(
        "smdd_to_mad22", data=data, detectors=["madation"], overrides=["align.size=64", *settings]
    )
    pooled, by_tool = outcome.tables
    own = outcome.results[0].report.groups["tool"]["opencv"].metrics["d_eer"]
    assert "Reported D-EER" not in pooled.columns
    assert ("madation", "opencv", f"{own:.2f}", "3.85") in map(tuple, by_tool.rows)
    assert len(build_leaderboard().boards[0].reported) == 5
    cli("leaderboard", "--export", "board.csv")
    last = pd.read_csv("board.csv").iloc[-1]
    assert (last["tools/webmorph"], np.isnan(last["d_eer"])) == (10.8, True)

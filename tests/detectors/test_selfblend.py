import shutil
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from smadbench.api import Crops, View
from smadbench.detectors.selfblend import SelfBlend, face_probes
from smadbench.detectors.selfblend.probes import Taps
from smadbench.detectors.selfblend.pseudo_morphs import Window, pseudo_morph, view
from smadbench.detectors.selfblend.readings import BACKBONES, Reading
from smadbench.detectors.selfblend.training_views import TrainingViews
from smadbench.engine.dry_run import DryRun, generated_images
from smadbench.evaluation.metrics import compute_metrics
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.predict import predict_images
from smadbench.experiment.run import run_protocol
from smadbench.frozen_features import sharing_features
from smadbench.imaging.degradations import DEGRADATIONS
from smadbench.imaging.warp import template
from smadbench.storage import home

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SMALL = {"pretrained": False, "backbones": "convnext_atto", "passes": 2}


@pytest.fixture(scope="module")
def images():
    return generated_images(12, View(96, 0.9))


@pytest.fixture
def tiny_transformer(monkeypatch):
    reading = Reading(
        model="test_vit", layers=("blocks.0.mlp.act",), statistics=("deviation",), patch=16
    )
    monkeypatch.setitem(BACKBONES, "tiny", reading)
    return {"use": "selfblend", **SMALL, "backbones": "tiny", "image_size": 64, "degrade": False}


@pytest.fixture
def fit(images, tmp_path):
    def fitted(name, train=images, device="cpu", **settings):
        detector, run = SelfBlend(**SMALL | settings), DryRun(tmp_path / name, train, device)
        detector.fit(train, run)
        return detector, run.directory

    return fitted


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_it_tells_new_faces_apart_and_its_maps_add_up_to_its_scores(fit, device):
    detector, folder = fit("one", device=device, passes=6, degrade=False)
    new = generated_images(12, View(96, 0.9), first=50)
    scores = detector.load(folder, device)(new.crops[:])
    assert compute_metrics(scores, new.is_morph)["auc"] > 80
    maps = detector.explain(folder, device, new.crops[:])
    assert maps.shape == (24, 96, 96)
    regions = [np.unique(own[own != 0]) for own in maps]
    assert np.mean(regions, axis=1) == pytest.approx(scores, abs=1e-3)


def test_an_interrupted_fit_goes_on_to_the_same_model(fit, images, monkeypatch, tmp_path):
    monkeypatch.setattr(face_probes, "_PAIRS_PER_STEP", 2)
    detector, straight = fit("straight", residual=False)
    run, made, pair = DryRun(tmp_path / "broken", images), [], TrainingViews.pair

    def fragile(views, number):
        if number == 19 and 19 not in made:
            made.append(number)
            raise KeyboardInterrupt
        made.append(number)
        return pair(views, number)

    monkeypatch.setattr(TrainingViews, "pair", fragile)
    with pytest.raises(KeyboardInterrupt):
        detector.fit(images, run)
    detector.fit(images, run)
    assert (made.count(15), made.count(16)) == (1, 2)
    assert not (run.directory / "progress.safetensors").exists()
    one, other = (load_file(f / "weights.safetensors") for f in (straight, run.directory))
    assert all(torch.equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize(("size", "scale"), [(32, 0.9), (64, 2), (64, 0.3)])
def test_any_alignment_and_blank_crops_give_finite_scores(fit, size, scale):
    train = generated_images(2, View(size, 0.9))
    train = replace(train, landmarks=np.tile(template(size, scale).astype("f"), (4, 1, 1)))
    detector, folder = fit("odd", train, backbones="MobileNetV3_large", pseudo_share=1, passes=1)
    crops = np.stack([train.crops[0], train.crops[0] * 0])
    assert np.isfinite(detector.load(folder, "cpu")(crops)).all()


def test_the_default_reads_dinov2s_hidden_units_patch_by_patch():
    (reading,) = SelfBlend(image_size=70).readings()
    network = timm.create_model(reading.model, img_size=(70, 56)).eval()
    seen, batch = [], torch.rand(1, 3, 70, 56)
    hook = network.blocks[9].mlp.act.register_forward_hook(lambda *call: seen.append(call[2]))
    network(batch)
    hook.remove()
    maps = Taps(network, reading).maps(batch)
    assert [layer.shape for layer in maps] == [(1, 1536, 5, 4)] * 4
    assert torch.allclose(maps[-1][0, :, 2, 3], seen[0][0, 1 + 2 * 4 + 3], atol=1e-4)


def test_a_model_is_read_as_its_files_say(fit, images, tiny_transformer):
    detector, folder = fit("one", backbones="tiny", image_size=64, passes=1)
    scores = detector.load(folder, "cpu")(images.crops[:4])
    assert len(set(scores)) == 4
    assert np.array_equal(SelfBlend().load(folder, "cpu")(images.crops[:4]), scores)


@pytest.fixture
def on_one_network(tiny_transformer, tmp_path):
    """Random weights would differ between seeds, as pretrained ones do not."""
    save_file(timm.create_model("test_vit").state_dict(), weights := tmp_path / "w.safetensors")
    return {"own": tiny_transformer | {"weights": str(weights)}}


def stored_features():
    return len(list(home("cache", "features").rglob("*.npz")))


def test_seeds_share_the_features_of_validation_and_test_images_and_predict_keeps_none(
    protocol, data, store, on_one_network
):
    file = protocol(seeds=[0, 1], detectors=on_one_network)
    results = run_protocol(file, data=data).results
    assert len({result.table.scores[""].tobytes() for result in results}) == 2
    (training,) = plan_protocol(file, data=data).trainings
    assert stored_features() == (kept := len(results[0].table.is_morph) + len(training.validation))
    predict_images(results[0].run_id, [data / "gamma/bonafide"])
    assert stored_features() == kept


def test_a_step_reuses_training_features_and_scores_as_it_would_alone(
    protocol, data, store, on_one_network
):
    def run(steps, **options):
        file = protocol(synthetic={"source": "gamma", "steps": steps}, detectors=on_one_network)
        return run_protocol(file, data=data, **options).results[-1]

    views = 2 * run(["0%"]).facts.train_images
    before, shared = stored_features(), run(["0%", "25%"])
    assert 0 < stored_features() - before < views / 2
    shutil.rmtree(home("cache", "features"))
    alone = run(["25%"], force=True)
    assert np.array_equal(shared.table.scores[""], alone.table.scores[""], equal_nan=True)


def test_added_faces_take_their_share_of_the_pairs_and_each_is_as_likely(images):
    rows = np.flatnonzero(~images.is_morph)[-4:]
    shades = np.zeros(24, int)
    shades[rows] = 1, 2, 3, 4
    store = np.arange(5, dtype=np.uint8).repeat(96 * 96 * 3).reshape(5, 96, 96, 3)
    grown = replace(images, crops=Crops(store, shades), dataset=np.where(shades, "added", "real"))
    views = TrainingViews(grown, Window.around(images.landmarks, 96), 0, (), 0)
    counts = np.bincount([views.pair(number)[0].max() for number in range(1200)])
    assert counts / 1200 == pytest.approx([8 / 12, *[1 / 12] * 4], abs=0.03)


def test_models_on_other_weights_share_no_features(fit, images, tiny_transformer, tmp_path):
    for name in "ab":
        save_file(
            timm.create_model("test_vit").state_dict(), weights := tmp_path / f"{name}.safetensors"
        )
        detector, folder = fit(name, backbones="tiny", image_size=64, passes=1, weights=weights)
        scorer = detector.load(folder, "cpu")
        with sharing_features("one key"):
            shared = scorer(images.crops[:3])
        assert np.array_equal(shared, scorer(images.crops[:3]))


def test_weights_come_from_a_folder(tmp_path):
    source = timm.create_model("convnext_atto")
    save_file(source.state_dict(), tmp_path / "convnext_atto.d2_in1k.safetensors")
    taps = face_probes.network_for(BACKBONES["convnext_atto"], True, tmp_path)
    assert torch.equal(taps.state_dict()["network.stem.0.weight"], source.stem[0].weight)


def test_a_pseudo_morph_of_one_face_is_its_plain_view(images):
    window, crop = Window.around(images.landmarks, 96), images.crops[0]
    for seed in range(8):
        plain = view(crop, window, np.random.default_rng(seed))
        alone, mixed = (
            pseudo_morph(crop, other, window, np.random.default_rng(seed))
            for other in (crop, images.crops[1])
        )
        assert np.array_equal(alone, plain)
        assert np.abs(mixed - plain.astype(int)).mean() > 1


def test_flow_brings_a_shifted_face_back_whether_or_not_the_view_is_mirrored():
    faces = generated_images(1, View(256, 0.9))
    window, crop = Window.around(faces.landmarks, 256), faces.crops[0]
    shifted, halfway = (np.roll(crop, pixels, axis=1) for pixels in (4, 2))
    for seed in range(6):
        ideal, ghost = (
            view(image, window, np.random.default_rng(seed)).astype(int)[60:-60, 60:-60]
            for image in (halfway, crop // 2 + shifted // 2)
        )
        made = pseudo_morph(crop, shifted, window, np.random.default_rng(seed))[60:-60, 60:-60]
        assert np.abs(made - ideal).mean() < 0.8 * np.abs(ghost - ideal).mean()


def test_both_classes_are_degraded_alike_and_pseudo_morphs_keep_their_share(images):
    window = Window.around(images.landmarks, 96)
    grey = replace(images, crops=Crops(np.full((1, 96, 96, 3), 99, np.uint8), np.zeros(24, int)))
    pairs = np.stack([*map(TrainingViews(grey, window, 0.5, DEGRADATIONS, 0).pair, range(20))])
    assert np.array_equal(pairs[:, 0], pairs[:, 1])
    assert len(np.unique(pairs.mean(axis=(1, 2, 3, 4)))) > 10

    store = np.stack([grey.crops[0], grey.crops[0] * 0])
    views = TrainingViews(
        replace(images, crops=Crops(store, images.is_morph * 1)), window, 0.25, (), 0
    )
    assert sum(views.pair(number)[1].any() for number in range(20)) == 5

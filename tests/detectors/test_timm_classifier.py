import pytest
import timm
import torch
from safetensors.torch import save_file

from smadbench.detectors.timm_classifier import TimmClassifier
from smadbench.engine.discovery import DETECTORS
from smadbench.errors import UserError
from smadbench.training.checkpoint import save_weights


@pytest.mark.parametrize(
    ("name", "millions"), [("efficientnet_b2", 7.7), ("mobilenetv3_large", 4.2)]
)
def test_the_papers_backbones_start_with_a_quiet_head(name, millions):
    network = DETECTORS.named(name)(pretrained=False).untrained(None, None)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)
    assert network.backbone.get_classifier().weight.std() < 0.02


def test_a_transformer_takes_the_image_size():
    network = TimmClassifier(model="test_vit", pretrained=False, image_size=48).blank(None)
    assert network(torch.rand(2, 3, 48, 48)).shape == (2,)


def test_weights_come_from_a_local_file(tmp_path):
    source = timm.create_model("test_resnet")
    save_file(source.state_dict(), tmp_path / "w.safetensors")
    detector = TimmClassifier(model="test_resnet", weights=tmp_path / "w.safetensors")
    loaded = detector.untrained(None, None).backbone
    assert torch.equal(next(loaded.parameters()), next(source.parameters()))


def test_missing_weights_never_become_random_ones(tmp_path):
    (tmp_path / "w.safetensors").write_text("not weights")
    with pytest.raises(UserError, match="pretrained: false"):
        TimmClassifier(model="test_resnet", weights=tmp_path / "w.safetensors").untrained(
            None, None
        )


def started_from(file, model="test_resnet"):
    return TimmClassifier(model=model, weights=file).untrained(None, None).backbone


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"state_dict": {f"module.{k}": v for k, v in state.items()}, "epoch": 3},
        lambda state: {"model": state},
        lambda state: {"model_state_dict": state, "optimizer": {"state": {0: torch.ones(1)}}},
        lambda state: {"state_dict": {f"net.{k}": v for k, v in state.items()}},
    ],
)
def test_the_usual_wrappings_are_read(tmp_path, wrap):
    source = timm.create_model("test_resnet")
    torch.save(wrap(source.state_dict()), tmp_path / "w.pt")
    assert torch.equal(
        started_from(tmp_path / "w.pt").layer4[0].conv1.weight, source.layer4[0].conv1.weight
    )


def test_the_weights_that_we_logged_are_read(tmp_path):
    ours = TimmClassifier(model="test_resnet", pretrained=False).blank(None)
    save_weights(ours, tmp_path)
    loaded = started_from(tmp_path / "weights.safetensors")
    assert torch.equal(next(loaded.parameters()), next(ours.parameters()))


def test_a_transformers_weights_fit_another_image_size(tmp_path):
    source = timm.create_model("test_vit")
    save_file(source.state_dict(), tmp_path / "w.safetensors")
    assert torch.equal(
        started_from(tmp_path / "w.safetensors", "test_vit").cls_token, source.cls_token
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda state: {"other": torch.ones(1)},
            r"are missing \(conv1.*not the network's \(other\)",
        ),
        (lambda state: {k: v for k, v in state.items() if k != "bn1.bias"}, r"missing \(bn1.bias"),
        (lambda state: state | {"layer5.weight": torch.ones(1)}, r"network's \(layer5.weight"),
        (lambda state: state | {"bn1.bias": torch.ones(1)}, r"in shape \(bn1.bias"),
        (lambda state: {"teacher": state, "student": state}, "several networks"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_their_keys(tmp_path, change, message):
    torch.save(change(timm.create_model("test_resnet").state_dict()), tmp_path / "w.pt")
    with pytest.raises(UserError, match=message):
        started_from(tmp_path / "w.pt")


def test_a_checkpoint_from_before_pytorch_1_6_is_read(tmp_path):
    source = timm.create_model("test_resnet")
    torch.save(source.state_dict(), tmp_path / "w.pt", _use_new_zipfile_serialization=False)
    assert torch.equal(started_from(tmp_path / "w.pt").conv1[0].weight, source.conv1[0].weight)


@pytest.mark.parametrize("zipped", [True, False])
def test_nothing_but_tensors_is_unpickled(tmp_path, zipped):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": Payload()}, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError):
        started_from(tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()

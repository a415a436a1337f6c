import bz2
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx.parser
import pandas as pd
import pytest
import torch
from facenet_pytorch import InceptionResnetV1, fixed_image_standardization

from smadbench.api import Photograph
from smadbench.data.portrait_list import list_portraits
from smadbench.data.portraits import morph_dataset
from smadbench.data.prepared import prepared_view
from smadbench.errors import UserError
from smadbench.experiment.run import run_protocol
from smadbench.experiment.saved import load_run
from smadbench.imaging.embedding import all_distances, crop, loaded
from smadbench.protocol import Align
from smadbench.recognisers import choose_recogniser, dlib, identity_of, name_of

CROPS = np.random.default_rng(0).integers(0, 255, (3, 160, 160, 3), np.uint8)


@pytest.fixture(scope="module")
def dlib_weights():
    return Path(find_spec("face_recognition_models").origin).with_name("models")


def write_onnx(file, scale=1.0):
    """Its embedding is the mean of each channel in each quarter of the image."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 13]>
        quarters (float[1,3,32,32] x) => (float[1,12] y) {{
            pooled = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (x)
            power = Constant <value_float = {scale}> ()
            raised = Pow (pooled, power)
            y = Flatten (raised)
        }}""")
    onnx.save(model, file)


def test_facenet_gives_the_library_s_embeddings():
    network = InceptionResnetV1(classify=True, num_classes=5).eval()
    torch.save(network.state_dict(), "weights.pt")
    network.classify = False
    with torch.no_grad():
        expected = network(
            fixed_image_standardization(torch.tensor(CROPS).permute(0, 3, 1, 2).float())
        )
    found = loaded(choose_recogniser("FaceNet, weights=weights.pt"))(CROPS)
    assert found == pytest.approx(expected.numpy(), abs=1e-5)


def test_an_onnx_model_is_named_after_its_file_and_must_be_told_its_input():
    write_onnx("arc.onnx")
    with pytest.raises(UserError, match="'preprocess' is missing"):
        choose_recogniser("arc.onnx")
    recogniser = choose_recogniser("arc.onnx,preprocess=0..1,bgr=true")
    assert (name_of(recogniser), recogniser.input_view().size) == ("arc", 32)
    red = np.zeros((2, 32, 32, 3), np.uint8) + np.uint8([255, 0, 0])
    assert loaded(recogniser)(red).tolist() == [[0] * 8 + [0.5] * 4] * 2
    assert np.isnan(loaded(recogniser)(0 * red)).all()


def test_a_logged_model_needs_its_recogniser_and_holds_no_copy(protocol, data_with_probes, store):
    write_onnx("arc.onnx")
    entry = {"recogniser": "onnx", "weights": "arc.onnx", "preprocess": "0..1"}
    file = protocol(probes=1, detectors={"embedding_svm": entry})
    (before,) = run_protocol(file, data=data_with_probes).results
    assert not list(load_run(before.run_id).folder.rglob("*.onnx"))
    load_run(before.run_id).scorer()
    write_onnx("arc.onnx", scale=2.0)
    with pytest.raises(UserError, match=r"needs arc\.onnx with the content that it had"):
        load_run(before.run_id)
    (after,) = run_protocol(file, data=data_with_probes).results
    assert not np.allclose(before.table.scores[""], after.table.scores[""])


def test_dlib_tells_london_s_people_apart(shared, dlib_weights):
    from smadbench.data.faces import FaceFinder
    from smadbench.imaging.files import read_image

    recogniser, find = choose_recogniser(f"dlib,weights={dlib_weights}"), FaceFinder()
    vectors = []
    for folder in ("neutral_front", "smiling_front"):
        images = map(read_image, sorted((shared / "faces/frll" / folder).glob("*.jpg"))[:4])
        crops = [crop(Photograph(image, find(image)), recogniser.input_view()) for image in images]
        vectors.append(loaded(recogniser)(crops))
    assert np.array_equal(all_distances(*vectors, recogniser.metric) < 0.5, np.eye(4))


def test_dlib_s_download_is_checked(dlib_weights, serve, monkeypatch, tmp_path):
    name = "shape_predictor_5_face_landmarks.dat"
    monkeypatch.setattr(dlib, "ADDRESS", serve(tmp_path))
    with pytest.raises(UserError, match="name their folder as `weights`"):
        dlib._downloaded(name)
    Path(f"{name}.bz2").write_bytes(bz2.compress(b"other"))
    with pytest.raises(UserError, match="checksum differs"):
        dlib._downloaded(name)
    Path(f"{name}.bz2").write_bytes(bz2.compress((dlib_weights / name).read_bytes(), 1))
    assert dlib._downloaded(name).read_bytes() == (dlib_weights / name).read_bytes()
    same = (choose_recogniser(text) for text in ("dlib", f"dlib,weights={dlib_weights}"))
    assert len(set(map(identity_of, same))) == 1


def test_data_morph_pairs_those_whom_a_recogniser_finds_alike(data):
    table = pd.read_csv(data / "beta/manifest.csv").query("label == 'bonafide'")
    table[["path", "subject", "landmarks"]].assign(split="train").to_csv(
        file := data / "beta/people.csv"
    )
    built = morph_dataset("alike", file, recogniser="thumbnail", tools=["blend"]).images
    portraits = list_portraits("alike", file, None)
    vectors = prepared_view(choose_recogniser("thumbnail"), Align(), [portraits]).shown(portraits)[
        :
    ]
    apart = all_distances(vectors, vectors, "cosine") + 9 * np.eye(len(vectors))
    place = {subject: at for at, subject in enumerate(portraits["subject"])}
    morphs = built[built["is_morph"]]
    chosen = apart[morphs["subject"].map(place), morphs["subject2"].map(place)]
    assert chosen.min() == apart.min()
    assert chosen.mean() < np.quantile(apart, 0.2)
    assert morphs["morphed_from"].isin(built["path"]).all()
    plain = morph_dataset("plain", file, tools=["blend"]).images
    assert plain["path"].tolist() != built["path"].tolist()

import pytest

from smadbench.data.registry import add_dataset
from smadbench.errors import UserError

B, M = False, True
LAYOUTS = {
    "FERET or FRGC morphs": {
        "digital/bonafide_reference/02463d252.png": (B, "frgc-02463", "", "", "digital"),
        "digital/bonafide_probe/02463d300.png": None,
        "digital/morphs_ubo/02463d252.png_vs_04494d50.png": (M, "frgc-02463", "frgc-04494", "ubo", "digital"),
        "Print-Scan/600 dpi/bonafide_reference/00001_930831_fa_a.png": (B, "feret-00001", "", "", "ps600"),
        "morphs_opencv_PS300/00001_930831_fa.png_vs_00002_940128_fb.png": (M, "feret-00001", "feret-00002", "opencv", "ps300"),
    },
    "Colour FERET": {
        "dvd1/data/images/00001/00001_930831_fa_a.ppm.bz2": (B, "feret-00001", "", "", ""),
        "dvd1/data/images/00001/00001_930831_pl_a.ppm.bz2": None,
        "dvd1/data/smaller/00001/00001_930831_fa_a.ppm.bz2": None,
    },
    "SMDD": {
        "os25k_bf_t/img000001.png": (B, "smdd-img000001", "", "", ""),
        "m15k_e/morphed_img000184_img282038.png": (M, "smdd-img000184", "smdd-img282038", "opencv", ""),
        "os25k_m_t/img000184.png": None,
    },
    "MAD22": {
        "BonaFide/009_08.jpg": (B, "london-009", "", "", ""),
        "MIPGAN_II/009_08-vs-144_08.jpg": (M, "london-009", "london-144", "mipgan_ii", ""),
        "Webmorph/009_08-vs-144_08.jpg": (M, "london-009", "london-144", "webmorph", ""),
    },
    "FRLL-Morphs": {
        "facelab_london/raw/001_03.jpg": (B, "london-001", "", "", ""),
        "facelab_london/morph_stylegan/001_002.jpg": (M, "london-001", "london-002", "stylegan", ""),
    },
    "FRGC-Morphs": {
        "frgc/raw/02463d252.jpg": (B, "frgc-02463", "", "", ""),
        "frgc/morph_opencv/02463d252_04494d50.jpg": (M, "frgc-02463", "frgc-04494", "opencv", ""),
    },
    "FERET-Morphs": {
        "feret/raw/00001_930831_fa_a.ppm": (B, "feret-00001", "", "", ""),
        "feret/morph_stylegan/00001_930831_fa_a_00002_940128_fa.jpg": (M, "feret-00001", "feret-00002", "stylegan", ""),
        "feret/morph_opencv/00001_00002.jpg": (M, "feret-00001", "feret-00002", "opencv", ""),
    },
    "AMSL": {
        "londondb_genuine_smiling_passport-scale_15kb/001_08.jpg": (B, "london-001", "", "", ""),
        "londondb_morph_combined_alpha0.5_passport-scale_15kb/001_03_010_03_alpha0.5_combined_morph.jpg": (M, "london-001", "london-010", "amsl", ""),
    },
    "class folders": {
        "genuine/001_03.jpg": (B, "", "", "", ""),
        "morphs_mine/a.jpg": (M, "", "", "mine", ""),
        "bonafide/morph_sources/a.jpg": (B, "", "", "", ""),
        "morph/OpenCV/batch 1/a.jpg": (M, "", "", "opencv", ""),
        "morph/images/a.jpg": (M, "", "", "", ""),
    },
}  # fmt: skip


def rows(dataset):
    columns = ["is_morph", "subject", "subject2", "tool", "processing"]
    return {path: tuple(row) for path, *row in dataset.images[["path", *columns]].to_numpy()}


@pytest.mark.parametrize("name", LAYOUTS)
def test_known_layouts(tmp_path, touch_images, name):
    files = {f"unpacked/{path}": row for path, row in LAYOUTS[name].items()}
    dataset = add_dataset("x", touch_images(tmp_path / "set", *files))
    assert dataset.layout == name
    assert rows(dataset) == {path: row for path, row in files.items() if row}
    ignored = {path for paths in dataset.ignored.values() for path in paths}
    assert ignored | {*dataset.probes["path"]} == {path for path, row in files.items() if not row}


def test_smdds_evaluation_half_is_its_test_split(tmp_path, touch_images):
    dataset = add_dataset("x", touch_images(tmp_path / "set", *LAYOUTS["SMDD"]))
    assert dataset.images["split"].tolist() == ["test", "train"]


def test_an_unknown_layout_shows_how_to_map_it(tmp_path, touch_images):
    root = touch_images(tmp_path / "set", "lab/real/1.png", "lab/Fake/1.png", "tmp/real/1.png")
    with pytest.raises(UserError, match=r"lab/Fake, lab/real.*--map FOLDER=bonafide"):
        add_dataset("x", root)
    with pytest.raises(UserError, match="Did you mean 'real'"):
        add_dataset("x", root, mappings=["reel=bonafide"])
    mappings = ["real=bonafide", "fake=morph:gan", "lab=processing:scanned", "tmp=ignore"]
    assert rows(add_dataset("x", root, mappings=mappings)) == {
        "lab/Fake/1.png": (M, "", "", "gan", "scanned"),
        "lab/real/1.png": (B, "", "", "", "scanned"),
    }


def test_probes_can_be_taken_as_bona_fide(tmp_path, touch_images, cli):
    root = touch_images(tmp_path / "set", *LAYOUTS["FERET or FRGC morphs"])
    assert "Probes" in cli("data", "add", "x", root).out
    dataset = add_dataset("x", root, mappings=["bonafide_probe=bonafide"])
    assert rows(dataset)["digital/bonafide_probe/02463d300.png"][:2] == (B, "frgc-02463")


@pytest.mark.parametrize("folder", ["morph/bonafide", "bonafide/morphs", "morph/sources"])
def test_a_doubtful_folder_is_an_error_that_a_mapping_settles(tmp_path, touch_images, folder):
    root = touch_images(tmp_path / "set", "bonafide/1.png", "morph/2.png", f"{folder}/3.png")
    with pytest.raises(UserError, match=f"--map {folder}=ignore"):
        add_dataset("x", root)
    dataset = add_dataset("x", root, mappings=[f"{folder}=ignore"])
    assert list(rows(dataset)) == ["bonafide/1.png", "morph/2.png"]


def test_a_link_to_another_of_the_sets_folders_is_mentioned(tmp_path, touch_images, cli):
    root = touch_images(tmp_path / "set", "bonafide/1.png", "morph/2.png")
    (root / "attacks").symlink_to("morph")
    assert "(attacks/2.png): the same folder as morph" in cli("data", "add", "x", root).out


def test_a_link_that_gives_images_two_labels_is_an_error(tmp_path, touch_images):
    root = touch_images(tmp_path / "set", "bonafide/1.png")
    (root / "morph").symlink_to("bonafide")
    with pytest.raises(UserError, match=r"same folder as bonafide.*--map morph="):
        add_dataset("x", root)

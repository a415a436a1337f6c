"""The openly licensed portraits that `data fetch` turns into data sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from smadbench.data.dataset import Dataset, image_table
from smadbench.data.download import Source, download
from smadbench.data.morph_set import Recipe, Sitter, build_morph_set
from smadbench.data.registry import open_dataset, register, registered_names
from smadbench.errors import UserError, nearest
from smadbench.imaging.files import read_image
from smadbench.imaging.morph import Morpher, Portrait
from smadbench.progress import say
from smadbench.storage import fingerprint
from smadbench.tables import parse_table, read_text

_WEBMORPH = (
    "https://raw.githubusercontent.com/debruine/webmorphR.stim/"
    "fa8b78fda2d659bb74ce62fcd99c4407551d2a77/"
)
_FAKER = (
    "https://raw.githubusercontent.com/faker-js/assets-person-portrait/"
    "63aef57b5a839aebe3ad913ec7c76469aabbb6c5/"
)
# The brows, cheeks and jaw in WebMorph's 189-point template.
_MORPHER = Morpher(144, (*range(71, 83), *range(109, 115), *range(125, 134)))


@dataclass(frozen=True)
class OpenSet:
    credit: str
    source: Source
    build: Callable[[Path, Source], Dataset]


def fetch_datasets(names: Sequence[str], mirror: str | None = None) -> list[Dataset]:
    """Downloads, builds and registers open sets. `mirror` is a folder or an address."""
    chosen = list(dict.fromkeys(name.lower() for name in names))
    for name in chosen:
        if name not in OPEN_SETS:
            raise UserError(f"'{name}' is not an open data set. {nearest(name, OPEN_SETS)}")
        if name in registered_names() and not open_dataset(name).credit:
            raise UserError(
                f"You have added a data set of your own as '{name}'. "
                f"To replace it, first run: smadbench data remove {name}"
            )
    datasets = []
    for name in chosen:
        entry = OPEN_SETS[name]
        say(f"{name}: {entry.credit}")
        built = entry.build(download(entry.source, mirror), entry.source)
        datasets.append(register(replace(built, credit=entry.credit, redistributable=True)))
    return datasets


def read_portrait(image: Path) -> Portrait:
    """An image with its WebMorph `.tem` file: a count, then that many `x y` lines."""
    count, *numbers = image.with_suffix(".tem").read_text().split()
    return Portrait(read_image(image), np.array(numbers[: 2 * int(count)], float).reshape(-1, 2))


def _london(folder: Path, source: Source) -> Dataset:
    info = folder / "london_info.csv"
    table = parse_table(info, read_text(info), ("face_id",)).columns
    sitters = [
        Sitter(
            f"london-{face}",
            partial(read_portrait, folder / f"neutral_front/{face}_03.jpg"),
            gender,
            ethnicity,
        )
        for face, gender, ethnicity in zip(
            table["face_id"], table["face_gender"], table["face_eth"], strict=True
        )
    ]
    return build_morph_set("frll", sitters, Recipe(fingerprint(source.files), _MORPHER, rounds=1))


def _canada(folder: Path, source: Source) -> Dataset:
    # A file name's last letter is the gender.
    sitters = [
        Sitter(f"canada-{name[:4]}", partial(read_portrait, folder / name), name[3])
        for name in source.files
        if name.endswith(".jpg")
    ]
    return build_morph_set("canada", sitters, Recipe(fingerprint(source.files), _MORPHER, rounds=2))


def _faker(folder: Path, source: Source) -> Dataset:
    paths = list(source.files)
    subjects = [f"faker-{path.split('/')[0]}-{Path(path).stem}" for path in paths]
    images = image_table({"path": paths, "is_morph": [False] * len(paths), "subject": subjects})
    return Dataset("faker", folder, images)


OPEN_SETS = {
    "frll": OpenSet(
        "Face Research Lab London Set, by DeBruine & Jones (2017), "
        "doi:10.6084/m9.figshare.5047666.v5. Licence: CC BY 4.0.",
        Source("frll", f"{_WEBMORPH}inst/", {"london_info.csv": f"{_WEBMORPH}data-raw/"}),
        _london,
    ),
    "canada": OpenSet(
        "Young Adult White Faces, by DeBruine & Jones (2017), "
        "doi:10.6084/m9.figshare.4220517.v1. Licence: CC BY 4.0.",
        Source("canada", f"{_WEBMORPH}inst/canada/"),
        _canada,
    ),
    "faker": OpenSet(
        "Stable Diffusion 3 portraits, by the Faker (faker-js) contributors. Licence: CC0.",
        Source("faker", _FAKER),
        _faker,
    ),
}

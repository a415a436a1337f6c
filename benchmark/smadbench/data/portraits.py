"""`data morph`: a labelled data set from any folder of portraits."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from smadbench.api import Recogniser
from smadbench.data.building.morph_set import build_morph_set
from smadbench.data.building.pairing import (
    Casting,
    Subject,
    cast_in_parts,
    listed_pairs,
    lookalike_pairs,
    ring_pairs,
)
from smadbench.data.dataset import OPTIONAL, RESERVED, SOURCES, Dataset
from smadbench.data.manifest import parse_landmarks
from smadbench.data.portrait_list import list_portraits
from smadbench.data.prepared import prepared_view
from smadbench.data.registry import checked_name, register
from smadbench.data.rereading import with_options
from smadbench.errors import UserError, nearest, some
from smadbench.imaging.files import UnreadableImage, read_image
from smadbench.imaging.landmarks import Portrait, from_file, from_five_points, landmark_file
from smadbench.imaging.morph import TOOLS, Morpher
from smadbench.imaging.warp import Points, cut, similarity
from smadbench.progress import in_threads, say
from smadbench.protocol import Align
from smadbench.recognisers import choose_recogniser, identity_of
from smadbench.storage import file_digest, fingerprint

EYE_DISTANCE = 144
"""In the images that we build, unless the portraits are smaller."""

_NOT_CARRIED = {*RESERVED, *OPTIONAL, *SOURCES, "path"} - {"processing"}
_PAIRINGS = {"lookalike": lookalike_pairs, "random": ring_pairs}


def morph_dataset(
    name: str,
    source: Path | str,
    *,
    pairs: Path | str = "lookalike",
    recogniser: str | None = None,
    rounds: int = 1,
    blend: float = 0.5,
    tools: Sequence[str] = TOOLS,
    folders: str | None = None,
    subject_prefix: str = "",
    redistributable: bool = False,
) -> Dataset:
    """Builds and registers a set from a folder of portraits, or a table of them.

    `pairs` is "lookalike", "random" or a file with two names a line. `folders` says whether the
    portraits' folders are "people" or "groups". Lookalikes are nearest in colour and shape, or
    in a `recogniser`'s embeddings.
    """
    if recogniser and str(pairs).lower() != "lookalike":
        raise UserError(f"--recogniser chooses lookalikes, so it cannot go with --pairs {pairs}.")
    judge = choose_recogniser(recogniser) if recogniser else None
    images = list_portraits(name := checked_name(name), Path(source).expanduser(), folders)
    built = build_from_portraits(name, images, pairs, rounds, blend, tools, judge)
    return register(
        replace(with_options(built, subject_prefix, False), redistributable=redistributable)
    )


def build_from_portraits(
    name: str,
    images: pd.DataFrame,
    pairs: Path | str = "lookalike",
    rounds: int = 1,
    blend: float = 0.5,
    tools: Sequence[str] = TOOLS,
    recogniser: Recogniser | None = None,
) -> Dataset:
    tools = tuple(dict.fromkeys(tool.lower() for tool in tools))
    if unknown := [tool for tool in tools if tool not in TOOLS]:
        raise UserError(f"'{unknown[0]}' is not one of our tools. {nearest(unknown[0], TOOLS)}")
    if not 0 < blend < 1:
        raise UserError(f"The blend factor must lie between 0 and 1, not at {blend:g}.")
    pairing = _PAIRINGS.get(str(pairs).lower())
    if pairing is None and not Path(pairs).is_file():
        raise UserError(f"--pairs {pairs}: choose lookalike or random, or name a file of pairs.")
    marks = [landmark_file(Path(file)) for file in images["file"]]
    if any(marks) and not all(marks):
        say("Only some portraits have landmark files, so all are fitted from MTCNN's points.")
    use_files = all(marks)
    recipe = [
        images[["path", "digest", "subject"]].to_numpy().tolist(),
        [file_digest(mark) for mark in marks if mark and use_files],
        str(pairs).lower() if pairing else file_digest(pairs),
        [rounds, blend, tools],
        *(
            images[given].tolist()
            for given in ("split", "landmarks")
            if (images[given] != "").any()
        ),
        *([identity_of(recogniser)] if recogniser else []),
    ]
    parts = {who: part for who, part in images[["subject", "split"]].to_numpy() if part}

    def prepare() -> tuple[Casting, Morpher]:
        found, eye_distance = find_subjects(images, use_files)
        if recogniser:
            found = _seen_by(recogniser, images, found)
        subjects = [person for person in found.values() if person]
        if pairing:
            casting = cast_in_parts(subjects, pairing, rounds, parts)
        else:
            casting = Casting(subjects, listed_pairs(Path(pairs), found), parts)
        if not casting.pairs:
            raise UserError("There is no pair of usable portraits of different people.")
        sides = ({parts.get(one.subject) for one in pair} for pair in casting.pairs)
        if not pairing and any(len(own) > 1 for own in sides):
            raise UserError(f"{pairs} pairs people from different splits.")
        if any(first.group != second.group for first, second in casting.pairs):
            raise UserError(f"{pairs} pairs portraits whose landmark files differ in kind.")
        return casting, Morpher(min(round(eye_distance / 1.1), EYE_DISTANCE), blend, tools)

    carried = images[[column for column in images if column not in _NOT_CARRIED]]
    columns = carried.set_axis(_names(images["path"].tolist())).to_dict()
    return build_morph_set(name, recipe, prepare, columns=columns)


def find_subjects(images: pd.DataFrame, use_files: bool) -> tuple[dict[str, Subject | None], float]:
    """Each path's person, or None if it failed, and the median distance between their eyes."""
    from smadbench.data.faces import FaceFinder
    from smadbench.training.device import one_thread_each

    find = FaceFinder()

    def examine(row: tuple[str, str, str, str]) -> tuple[Subject, float] | None:
        name, subject, file, given = row
        try:
            image = read_image(Path(file))
        except UnreadableImage:
            return None
        marks = landmark_file(Path(file)) if use_files else parse_landmarks(given)
        marks = find(image) if marks is None else marks
        if marks is None:
            return None
        portrait = _portrait(Path(file), marks)
        load = partial(_portrait, Path(file), marks)
        person = Subject(name, subject, load, str(len(portrait.points)), look=_look(portrait))
        return person, portrait.eye_distance

    paths = images["path"].tolist()
    rows = list(
        zip(_names(paths), images["subject"], images["file"], images["landmarks"], strict=True)
    )
    with one_thread_each():
        results = dict(zip(paths, in_threads("Finding faces", examine, rows), strict=True))
    if failed := [path for path, result in results.items() if result is None]:
        say(f"Skipped {len(failed):,} unreadable or faceless portraits: {some(failed)}.", "yellow")
    apart = [result[1] for result in results.values() if result] or [0]
    return {path: r[0] if r else None for path, r in results.items()}, float(np.median(apart))


def _seen_by(
    recogniser: Recogniser, images: pd.DataFrame, found: dict[str, Subject | None]
) -> dict[str, Subject | None]:
    """With their embeddings as their looks."""
    view = prepared_view(recogniser, Align(), [images])
    usable = images[view.usable(images)]
    looks = dict(zip(usable["path"], view.shown(usable)[:], strict=True))
    if failed := [path for path, person in found.items() if person and path not in looks]:
        say(f"Skipped {len(failed):,} portraits with no embedding: {some(failed)}.", "yellow")
    return {
        path: replace(person, look=looks[path]) if person and path in looks else None
        for path, person in found.items()
    }


def _names(paths: list[str]) -> list[str]:
    """Short, distinct names that are safe in a file name."""
    plain = [re.sub(r"[^\w-]+", "-", path.rpartition(".")[0])[-60:] for path in paths]
    counts = Counter(name.lower() for name in plain)
    return [
        name if counts[name.lower()] == 1 else f"{name}-{fingerprint(path)[:6]}"
        for name, path in zip(plain, paths, strict=True)
    ]


def _portrait(file: Path, marks: Path | Points) -> Portrait:
    image = read_image(file)
    return from_file(image, marks) if isinstance(marks, Path) else from_five_points(image, marks)


def _look(portrait: Portrait) -> np.ndarray:
    """Colour, light and shade over the face, and the landmarks' shape, which includes pose."""
    matrix = similarity(portrait.points[:2], np.array([[5.5, 6.0], [10.5, 6.0]]))
    thumbnail = cut(portrait.image, matrix * 4, 64).astype(np.float32) / 255
    colours = cv2.resize(
        cv2.cvtColor(thumbnail, cv2.COLOR_RGB2Lab), (16, 16), None, 0, 0, cv2.INTER_AREA
    )
    shape = portrait.points @ matrix[:, :2].T + matrix[:, 2]
    weight = 800 / len(shape) ** 0.5
    return np.concatenate(
        [colours[2:15, 3:13].ravel(), weight * shape.ravel() / 2], dtype=np.float32
    )

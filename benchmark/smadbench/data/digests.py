"""The content of each image file, remembered so that an unchanged file is read only once."""

import pandas as pd

from smadbench.data.dataset import RESERVED, SOURCES, Dataset
from smadbench.errors import UserError
from smadbench.progress import in_threads
from smadbench.storage import cache_database, columns_digest, file_digest, fingerprint, home, stamp

_CHUNK = 64
_SAMPLE = 8
DIGEST_LENGTH = 32
_ASPECTS = {
    "images": ["content_key"],
    "labels": ["is_morph"],
    "subjects": ["subject", "subject2"],
    "tools": ["tool"],
    "alignment": ["landmarks"],
    "splits": ["split"],
}


def with_digests(dataset: Dataset) -> pd.DataFrame:
    """The set's images with `dataset`, `file`, `digest`, `content_key` and `photograph_key`.

    The last is the digest, until `data.copies` finds that files hold one photograph.
    """
    if not dataset.root.is_dir():
        raise UserError(
            f"The data set '{dataset.name}' was in {dataset.root}, which is gone. "
            f"Mount it, or run: smadbench data add {dataset.name} PATH"
        )
    root = str(dataset.root)
    files = [f"{root}/{path}" for path in dataset.images["path"].tolist()]
    stamps = {file: stamp(file) for file in files}
    store = home("cache") / "digests-1.sqlite"
    with cache_database(
        store, "files (file TEXT PRIMARY KEY, stamp TEXT, digest TEXT)"
    ) as database:
        under_root = database.execute(
            "SELECT * FROM files WHERE file > ? AND file < ?", (f"{root}/", f"{root}0")
        )
        known = {file: digest for file, then, digest in under_root if stamps.get(file) == then}
        new = [file for file in files if stamps[file] and file not in known]
        chunks = [new[at : at + _CHUNK] for at in range(0, len(new), _CHUNK)]
        label = f"Reading {dataset.name}, in batches of {_CHUNK} files"
        rows = [
            (file, stamps[file], digest)
            for digests in in_threads(label, _digests, chunks)
            for file, digest in digests.items()
        ]
        database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)
    known |= {file: digest for file, _, digest in rows}
    # A missing or empty file has no content to share with another, so its name stands in.
    paths = dataset.images["path"].tolist()
    digests = [
        known.get(file) or fingerprint(dataset.name, path)
        for file, path in zip(files, paths, strict=True)
    ]
    # A generated image's bytes can differ between machines, so its recipe and path stand in.
    keys = dataset.recipe + dataset.images["path"] if dataset.recipe else digests
    added = {"dataset": dataset.name, "file": files, "digest": digests, "content_key": keys}
    return dataset.images.assign(**added, photograph_key=digests)


def version_of(images: pd.DataFrame) -> dict[str, str]:
    """A digest of each thing that a user can correct in a set, whatever its files are called.

    Its `sample` of images tells a corrected set from another of the same name.
    """
    ordered = images.sort_values(["content_key", "is_morph", "tool", "subject"])
    named = {column for columns in _ASPECTS.values() for column in columns}
    others = sorted(set(images.columns) - named - {"path", *RESERVED, *SOURCES})
    sample = [fingerprint(key)[:8] for key in ordered["content_key"][:_SAMPLE]]
    return {"sample": " ".join(sample)} | {
        aspect: columns_digest(ordered[column].tolist() for column in columns)[:12]
        for aspect, columns in (_ASPECTS | {"other columns": others}).items()
    }


def _digests(files: list[str]) -> dict[str, str]:
    digests = {}
    for file in files:
        try:
            digests[file] = file_digest(file)[:DIGEST_LENGTH]
        except OSError:
            continue  # Alignment counts it as unreadable.
    return digests

"""A model as it is logged: its files, and its detector by name and settings, with no code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from smadbench.api import AnyView, Pairs, Photograph, Recogniser, Scorer, View, checked_pixels
from smadbench.data.embeddings import EmbeddingView
from smadbench.data.pair_view import PairView
from smadbench.engine.code import DetectorCode, Values
from smadbench.engine.job import Job
from smadbench.engine.machine import choose_device
from smadbench.engine.model_files import hold_files, refuse_other_files, with_files_found
from smadbench.engine.tasks import Fit
from smadbench.errors import UserError
from smadbench.imaging.embedding import is_same_signature, on_photographs, signature
from smadbench.progress import say
from smadbench.protocol import Align
from smadbench.protocol.load import explain
from smadbench.storage import read_record, write_record

_DESCRIPTION = "detector.json"


@dataclass(frozen=True)
class SavedModel:
    code: DetectorCode
    settings: Values
    directory: Path
    required: list[SavedModel]
    files_read: Mapping[str, list[str]]
    folder: Path
    """Of the whole logged model."""
    align: Align
    takes_photographs: bool
    takes_probe: bool
    signature: list[float]
    """Of the recogniser whose embeddings its detector takes, if it takes any."""
    thresholds: dict[str, float]
    """Fixed on validation data, if the run had any. A score at or above one is called a morph."""

    def scorer(self, device: str = "cpu") -> Scorer:
        """It takes uint8 RGB crops, or `Photograph`s; or (suspect, probe) pairs of those."""
        with self._checking_files():
            score = self.code.scorer(self.settings, self.directory, choose_device(device))
            if self.signature:
                score = on_photographs(self._embedding_view(), score)
        others = [self._member_scorer(model, device) for model in self.required]

        def checked(images: Any) -> Any:
            given = self._checked(images)
            if others:
                given = np.array([np.ravel(other(given)) for other in others], float).T
            with self._checking_files():
                return score(given)

        return checked

    def _member_scorer(self, member: SavedModel, device: str) -> Scorer:
        """It takes what this model takes."""
        score = member.scorer(device)
        if self.takes_photographs and not member.takes_photographs:
            crops = View(member.align.size, member.align.scale)
            score = on_photographs(Pairs(crops) if member.takes_probe else crops, score)
        if self.takes_probe and not member.takes_probe:
            return lambda pairs: score([suspect for suspect, _ in pairs])
        return score

    def _embedding_view(self) -> AnyView:
        with self.code.running():
            view = self.code.build(self.settings).input_view(
                View(self.align.size, self.align.scale)
            )
        recogniser = view.of if isinstance(view, Pairs) else view
        assert isinstance(recogniser, Recogniser)
        if not is_same_signature(signature(recogniser), self.signature):
            raise UserError(
                "This run's recogniser now gives other embeddings than it did, so its thresholds "
                "do not hold. Put its weights back, or run the protocol again."
            )
        return view

    def _checked(self, images: Any) -> Any:
        if not self.takes_probe:
            return self._checked_images(images)
        if any(isinstance(pair, Photograph) or len(pair) != 2 for pair in images):
            raise TypeError("This model takes pairs: each suspect image with its probe.")
        pairs = [self._checked_images(pair) for pair in images]
        return [tuple(pair) for pair in pairs] if self.takes_photographs else np.array(pairs)

    def _checked_images(self, images: Any) -> Any:
        if not self.takes_photographs:
            return checked_pixels(np.asarray(images), 4)
        if not all(isinstance(one, Photograph) for one in images):
            raise TypeError("This model takes a list of smadbench.api.Photograph, not crops.")
        return [Photograph(checked_pixels(one.pixels, 3), one.landmarks) for one in images]

    @contextmanager
    def _checking_files(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise UserError(f"This run's model needs a file that is not here: {error}") from None
        refuse_other_files(self.code, self.settings, self.files_read)


def write_description(folder: Path, fit: Fit) -> None:
    thresholds = {"thresholds": fit.job().state().thresholds}
    write_record(folder / _DESCRIPTION, _described(fit, folder) | thresholds)


def model_folders(job: Job, place: str = "files") -> dict[str, Path]:
    """Where the job's files go. Those of the models that it requires are numbered inside them."""
    folders = {place: job.model}
    for number, other in enumerate(job.required):
        folders |= model_folders(other, f"{place}/{number}")
    return folders


def read_model(folder: Path, named: str | None) -> SavedModel:
    """`named` is the user's FILE.py:CLASS, or several with commas. No other file is imported."""
    record = read_record(folder / _DESCRIPTION)
    if "requires" not in record and record["use"].lower() == "fusion":  # Format 1.
        record["requires"] = read_record(folder / "files/fusion.json")["members"]
        record["params"] = {"members": record["params"]["members"]}
    offered = (named or "").split(",") if record.get("requires") else [named or ""]

    def rebuilt(part: dict[str, Any], directory: Path) -> SavedModel:
        code = _code_for(part, [source.strip() for source in offered], part is record)
        if code.source in offered:  # The next member of that name may come from another folder.
            offered.append(offered.pop(offered.index(code.source)))
        settings = with_files_found(part["params"], part.get("files", {}), folder, code.folder)
        try:
            code.build(settings)
        except ValidationError as error:
            where, fields = f"This run's {_DESCRIPTION}", code.kind.model_fields
            raise explain(error, lambda _: where, lambda _: fields) from None
        members = enumerate(part.get("requires", ()))
        required = [rebuilt(member, directory / str(number)) for number, member in members]
        view = part if "align" in part else record
        return SavedModel(
            code,
            settings,
            directory,
            required,
            part.get("read", {}),
            folder,
            Align.model_validate(view["align"]),
            view.get("takes_photographs", False),
            view.get("takes_probe", False),
            view.get("recogniser", []),
            record["thresholds"],
        )

    return rebuilt(record, folder / "files")


def _described(fit: Fit, folder: Path) -> dict[str, Any]:
    job, each = fit.job(), fit.view.each if isinstance(fit.view, PairView) else fit.view
    return {
        "use": job.code.use,
        "code": job.code.own_fingerprint,
        "params": job.params,
        "files": hold_files(
            job, folder, each.asked.weights if isinstance(each.asked, Recogniser) else None
        ),
        "read": job.code.files.by_name(),
        "requires": [_described(other, folder) for other in fit.required],
        "align": each.align.model_dump(mode="json"),
        "takes_photographs": not isinstance(each.asked, View),
        "takes_probe": each is not fit.view,
        "recogniser": each.signature if isinstance(each, EmbeddingView) else [],
    }


def _code_for(part: dict[str, Any], offered: list[str], is_whole: bool) -> DetectorCode:
    use, is_alone = part["use"], is_whole and not part.get("requires")
    sources = [s for s in offered if s and (is_alone or Path(s).name == Path(use).name)]
    if not sources and ".py:" in use:
        raise UserError(
            f"This run used {use}. A run's code is never imported unasked: "
            "name the file with --detector FILE.py:CLASS."
        )
    for code in map(DetectorCode, sources or [use]):
        if code.is_built_in and code.source.lower() == use.lower():
            return code
        if "code" not in part:
            say(f"This run is of format 1, so {code.use} cannot be checked against it.", "yellow")
        if code.own_fingerprint == part.get("code", code.own_fingerprint):
            return code
    raise UserError(
        f"The code of {code.source} is not what this run used as {use}, so its thresholds do not "
        "hold. Use the version that ran, or run the protocol again."
        + ("" if is_alone else " Name each member's own file, with commas between them.")
    )

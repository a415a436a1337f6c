"""Scores new photographs with a finished run. Their crops are not stored."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, astuple, dataclass, fields
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from smadbench.api import Photograph, Photographs, Pixels
from smadbench.data.alignment import NO_FACE, Finder, Source, crop_of, face_finder, photograph_of
from smadbench.data.dataset import ALIGNED
from smadbench.engine.cameras import read_camera
from smadbench.engine.saved_model import SavedModel, read_model
from smadbench.errors import UserError
from smadbench.experiment.model_input import sources_in
from smadbench.experiment.photo_files import Paths, named_files, with_probes
from smadbench.experiment.saved import load_run
from smadbench.imaging.files import is_image_name
from smadbench.progress import bar, in_threads, say
from smadbench.tables import row_writer

UNCALIBRATED = "uncalibrated"
_CROPS_TOGETHER = 64
_Shown = Photograph | Pixels | str
"""An image as the model sees it, or why it cannot."""


@dataclass(frozen=True)
class Prediction:
    path: str
    verdict: str
    """`morph`, `bonafide` or `uncalibrated`; or why there is no score, such as `no face`."""
    score: float | None
    threshold: float | None
    percentile: float | None = None
    """With a camera: the percentage of its bona fide photographs that scored lower."""


class Predictor:
    def __init__(
        self,
        saved: SavedModel,
        *,
        aligned: bool = False,
        device: str = "cpu",
        camera: str | None = None,
        threshold: str | float | None = None,
    ) -> None:
        if camera and threshold is not None:
            raise UserError("Give a camera or a threshold, and not both.")
        self._saved, self._aligned = saved, aligned
        self._camera = read_camera(saved.folder, camera) if camera else None
        if self._camera and self._camera.aligned != aligned:
            had = "with" if self._camera.aligned else "without"
            raise UserError(f"{camera} was calibrated {had} --aligned, so it holds only {had} it.")
        self._threshold = self._camera.threshold if self._camera else _named(threshold, saved)
        self._scorer = saved.scorer(device)

    def __call__(self, sources: Sequence[Source]) -> Iterator[Prediction]:
        camera, threshold, ranks = self._camera, self._threshold, Counter[int]()
        for source, score in zip(sources, self.scores(sources), strict=True):
            if isinstance(score, str):
                yield Prediction(source.file, score, None, threshold)
            elif threshold is None:
                yield Prediction(source.file, UNCALIBRATED, score, None)
            else:
                verdict = "morph" if score >= threshold else "bonafide"
                ranks.update([camera.rank(score)] if camera else [])
                percentile = camera.percentile(score) if camera else None
                yield Prediction(source.file, verdict, score, threshold, percentile)
        if camera and (drift := camera.drift(ranks)):
            say(drift, "bold yellow")

    def predict(self, model_input: Any, params: object = None) -> pd.DataFrame:
        """For mlflow.pyfunc."""
        rows = [asdict(prediction) for prediction in self(sources_in(model_input))]
        return pd.DataFrame(rows, columns=[field.name for field in fields(Prediction)])

    def scores(self, sources: Sequence[Source]) -> Iterator[float | str]:
        """Each one's score, or why it has none."""
        has_probes = any(source.probe for source in sources)
        if self._saved.takes_probe and sources and not has_probes:
            raise UserError(
                "This run's detector compares each photograph with a live one. Name that with "
                "--probe, or give MLflow's model a table with a column `probe`."
            )
        if has_probes and not self._saved.takes_probe:
            say("This run's detector looks at one image alone, so it ignores the probe.", "yellow")
        size = Photographs.scored_together if self._saved.takes_photographs else _CROPS_TOGETHER
        with bar("Scoring", len(sources)) as update:
            for number, chunk in enumerate(batched(sources, size, strict=False)):
                yield from self._scores(list(chunk))
                update(number * size + len(chunk), "")

    def _scores(self, sources: list[Source]) -> list[float | str]:
        # One probe may serve many photographs. Arrays cannot be hashed, so it goes by identity.
        probes = {id(s.probe): s.probe for s in sources if s.probe and self._saved.takes_probe}
        with face_finder(not self._aligned) as find:
            each = list(in_threads("", partial(self._shown, find), [*sources, *probes.values()]))
        suspects, shown_probes = each[: len(sources)], each[len(sources) :]
        by_id = dict(zip(probes, shown_probes, strict=True))
        found = [
            self._input(suspect, by_id.get(id(source.probe)))
            for source, suspect in zip(sources, suspects, strict=True)
        ]
        shown = [one for one in found if not isinstance(one, str)]
        values = np.ravel(self._scorer(shown)).astype(float).tolist() if shown else []
        if len(values) != len(shown):
            raise UserError(f"The model gave {len(values)} scores for {len(shown)} images.")
        scores = (
            v if np.isfinite(v) else _why_none(one) for v, one in zip(values, shown, strict=True)
        )
        return [one if isinstance(one, str) else next(scores) for one in found]

    def _input(self, suspect: _Shown, probe: _Shown | None) -> Any:
        """What the model takes, or why there is none."""
        if isinstance(suspect, str) or not self._saved.takes_probe:
            return suspect
        if probe is None:
            return "no probe"
        if isinstance(probe, str):
            return f"probe: {probe}"
        a, b = (one.pixels if isinstance(one, Photograph) else one for one in (suspect, probe))
        # A scorer may edit its input, and other pairs have the same probe.
        return "same image" if np.array_equal(a, b) else (suspect, deepcopy(probe))

    def _shown(self, find: Finder, source: Source) -> _Shown:
        source = source._replace(landmarks=ALIGNED if self._aligned else "")
        if self._saved.takes_photographs:
            shown: _Shown = photograph_of(source, self._saved.align, find)
        else:
            cut = crop_of(source, self._saved.align, find)
            shown = cut if isinstance(cut, str) else cut[0]
        is_unreadable = isinstance(shown, str) and shown == "unreadable" and source.content is None
        return "not an image" if is_unreadable and not is_image_name(source.file) else shown


def _why_none(shown: Any) -> str:
    """Why the model gave no score for what it was shown."""
    each = [shown] if isinstance(shown, Photograph | np.ndarray) else shown
    for one, why in zip(each, (NO_FACE, f"probe: {NO_FACE}"), strict=False):
        if isinstance(one, Photograph) and one.landmarks is None:
            return why
    return "no finite score"


def _named(threshold: str | float | None, saved: SavedModel) -> float | None:
    if threshold is None:
        return None
    if (text := str(threshold).strip().lower()) == "validation":
        if not saved.thresholds:
            raise UserError("This run had no validation images. Calibrate a camera instead.")
        return saved.thresholds["d_eer"]
    try:
        if not np.isnan(number := float(text.replace("−", "-"))):
            return number
    except ValueError:
        pass
    raise UserError(f"--threshold {threshold}: give `validation`, or a number such as 0.5.")


def predictions(
    run_id: str,
    paths: Paths,
    *,
    probe: Path | str | None = None,
    detector: str | None = None,
    device: str = "auto",
    **options: Any,
) -> Iterator[Prediction]:
    """A row for each file, or each file in a folder, as they are scored."""
    sources = with_probes(named_files(paths), probe)
    return Predictor(load_run(run_id, detector), device=device, **options)(sources)


def predict_images(
    run_id: str,
    paths: Paths,
    *,
    probe: Path | str | None = None,
    detector: str | None = None,
    aligned: bool = False,
    device: str = "auto",
    camera: str | None = None,
    threshold: str | float | None = None,
) -> list[Prediction]:
    """Verdicts need a calibrated `camera`, or a `threshold`: a number, or "validation"."""
    options: dict[str, Any] = {"aligned": aligned, "camera": camera, "threshold": threshold}
    return list(
        predictions(run_id, paths, probe=probe, detector=detector, device=device, **options)
    )


def written(rows: Iterable[Prediction], file: Path) -> Iterator[Prediction]:
    """Passes the rows on, once each is in the CSV file."""
    if file.suffix.lower() != ".csv" or file.is_dir():
        raise UserError(f"--csv {file}: name a file that ends in .csv.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with row_writer(file, [field.name for field in fields(Prediction)], as_they_come=True) as write:
        for row in rows:
            write([astuple(row)])
            yield row


def _load_pyfunc(path: str, model_config: Mapping[str, Any]) -> Predictor:
    logged = yaml.safe_load(Path(path, "MLmodel").read_text())
    # MLflow mixes the model's own settings into the caller's, and only the caller may name code.
    own = logged["flavors"]["python_function"]["config"]["detector"]
    named = None if model_config["detector"] == own else model_config["detector"]
    run_id = logged.get("run_id")
    saved = load_run(run_id, named) if run_id else read_model(Path(path), named)
    options: dict[str, Any] = {key: model_config.get(key) for key in ("camera", "threshold")}
    return Predictor(saved, aligned=model_config["aligned"], **options)

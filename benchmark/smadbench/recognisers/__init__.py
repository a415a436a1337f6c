"""Face recognisers, one to a module, and finding one by its name."""

import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from smadbench.api import Recogniser
from smadbench.errors import UserError
from smadbench.imaging.embedding import signature
from smadbench.plugins import Plugins
from smadbench.protocol.load import explain
from smadbench.storage import fingerprint, path_digest

RECOGNISERS = Plugins[Recogniser](Recogniser, __name__)  # type: ignore[type-abstract]


def choose_recogniser(text: str) -> Recogniser:
    """NAME, FILE.onnx or FILE.py:CLASS, then any settings, as in "dlib,weights=FOLDER"."""
    source, *rest = (part.strip() for part in text.split(","))
    if loose := [part for part in rest if "=" not in part]:
        raise UserError(
            f"--recogniser {text}: write '{loose[0]}' as KEY=VALUE, or repeat --recogniser."
        )
    settings = {k.strip().lower(): v.strip() for k, _, v in (part.partition("=") for part in rest)}
    file, _, member = (f"{source}:" if source.endswith(".py") else source).rpartition(":")
    if source.lower().endswith(".onnx"):
        kind, settings = RECOGNISERS.named("onnx"), {"weights": source, **settings}
    elif file.endswith(".py"):
        kind = RECOGNISERS.in_file(Path(file).expanduser(), member, _imported)
    else:
        kind = RECOGNISERS.named(source)
    if "weights" in settings:
        settings["weights"] = str(Path(settings["weights"]).expanduser())
    return built(kind, settings, f"--recogniser {source}")


def built(kind: type[Recogniser], settings: Mapping[str, object], where: str) -> Recogniser:
    try:
        recogniser = kind.model_validate(settings)
        if recogniser.weights and not recogniser.weights.exists():
            raise ValueError(f"{recogniser.weights}: no such file or folder.")
        recogniser.weights_digest()
    except ValidationError as error:
        raise explain(error, lambda _: where, lambda _: kind.model_fields) from None
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None
    return recogniser


def name_of(recogniser: Recogniser) -> str:
    """For tables. A model that is nothing but its file is named after that."""
    name = type(recogniser).__name__
    if not _is_built_in(recogniser):
        return name
    return recogniser.weights.stem if name == "Onnx" and recogniser.weights else name.lower()


def identity_of(recogniser: Recogniser) -> str:
    """Changes with anything that changes its embeddings.

    An outsider's may read any file, so what it makes of a fixed pattern counts too.
    """
    kind = type(recogniser)
    code = (kind.__qualname__, path_digest(kind.load.__code__.co_filename))
    settings = recogniser.model_dump(mode="json", exclude={"weights"})
    shown = [] if _is_built_in(recogniser) else [f"{v:.3g}" for v in signature(recogniser)]
    return fingerprint(code, settings, recogniser.weights_digest(), recogniser.input_view(), shown)


def _is_built_in(recogniser: Recogniser) -> bool:
    return type(recogniser).__module__.startswith(f"{__name__}.")


def _imported(file: Path) -> ModuleType:
    """Never from cached bytecode, which misses an edit made within the same second."""
    module = ModuleType(f"_smadbench_recogniser_{file.stem}")
    sys.modules[module.__name__] = module
    module.__file__ = str(file := file.resolve())
    sys.path += {str(file.parent)} - {*sys.path}
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module

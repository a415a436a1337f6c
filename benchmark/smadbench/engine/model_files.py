"""The files that a logged model needs besides those that `fit` wrote.

Each is named by its content. A file in the settings is also copied into the model. A folder or an
image is not, since it may show faces, nor are a recogniser's weights, which have their own licence.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smadbench.engine.code import DetectorCode, Values, absent, name_and_content
from smadbench.engine.job import Job
from smadbench.errors import UserError
from smadbench.imaging.files import is_image_name
from smadbench.storage import fingerprint, home, path_digest, read_record, write_record

_HELD = "settings"


def hold_files(job: Job, model: Path, recogniser: Path | None) -> dict[str, dict[str, Any]]:
    """Copies what it can into `model`, and describes each path by its text in `job.params`."""
    described, unneeded = {}, job.state().unneeded_paths
    for path in job.code.paths(job.settings):
        text, digest = name_and_content(path), path_digest(path)
        is_needed = path == recogniser or not (job.code.is_built_in or text in unneeded)
        described[text] = {"name": path.name, "digest": digest, "needed": is_needed}
        if is_needed and path != recogniser and path.is_file() and not is_image_name(path.name):
            (copy := _held(model, digest, path.name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        elif is_needed:
            write_record(_last_seen(digest), {"path": str(path.absolute())})
    return described


def with_files_found(settings: Any, files: Mapping[str, Any], model: Path, near: Path) -> Any:
    """The logged settings, with each path leading to the content that the run had there."""
    if isinstance(settings, dict):
        return {key: with_files_found(item, files, model, near) for key, item in settings.items()}
    if isinstance(settings, list):
        return [with_files_found(item, files, model, near) for item in settings]
    if not (isinstance(settings, str) and (file := files.get(settings))):
        return settings
    name, digest = Path(file["name"]).name, file["digest"]
    if not file["needed"]:
        return str(absent(name))
    places = [_held(model, digest, name), near / name, Path.cwd() / name]
    places += [folder for folder in (near, Path.cwd()) if folder.name == name]
    if _last_seen(digest).exists():
        places.append(Path(read_record(_last_seen(digest))["path"]))
    if found := next((place for place in places if path_digest(place) == digest), None):
        return str(found)
    raise UserError(
        f"This run's model needs {name} with the content that it had then ({digest[:16]}). "
        "Put that, or a link to it, beside the detector's file or in the current folder."
    )


def refuse_other_files(code: DetectorCode, settings: Values, read: Mapping[str, list[str]]) -> None:
    """`read` has the content of the files that the detector opened by itself in the run."""
    for file in code.files_opened(settings) if read else ():
        if file.name in read and path_digest(file) not in read[file.name]:
            raise UserError(
                f"{file} is not what this run read under that name ({read[file.name][0][:16]}), so "
                "its thresholds do not hold. Put that file back, or run the protocol again."
            )


def _held(model: Path, digest: str, name: str) -> Path:
    return model / _HELD / fingerprint(digest) / name


def _last_seen(digest: str) -> Path:
    return home("jobs", "inputs") / f"place-{fingerprint(digest)}.json"

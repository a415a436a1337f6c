"""`detector new`: a working detector to start from, and its test."""

import keyword
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from smadbench.errors import UserError, nearest

TEMPLATES = ("trained", "frozen", "photographs", "differential", "command")


def new_detector(name: str, folder: Path = Path(), template: str = "trained") -> str:
    """Writes NAME.py. Returns its FILE.py:CLASS, with a test beside it; or a program's file."""
    if (template := template.lower()) not in TEMPLATES:
        raise UserError(f"There is no template '{template}'. {nearest(template, TEMPLATES)}")
    stem = re.sub(
        r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.removesuffix(".py"))
    ).lower()
    kind = stem.title().replace("_", "")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", stem) or keyword.iskeyword(kind):
        raise UserError(f"'{name}' cannot name a detector. Start with a letter, as in my_detector.")
    files = {folder / f"{stem}.py": template}
    if is_class := template != "command":
        files[folder / f"test_{stem}.py"] = "test"
    for file in files:
        if file.exists():
            raise UserError(f"{file} exists already. Choose another name.")
    if find_spec(stem):
        raise UserError(f"{stem}.py would hide the Python module of that name. Choose another.")
    for file, source in files.items():
        text = Path(__file__).with_name("templates").joinpath(f"{source}.txt").read_text()
        file.write_text(Template(text).substitute(name=stem, kind=kind), encoding="utf-8")
    return f"{folder / stem}.py" + (f":{kind}" if is_class else "")

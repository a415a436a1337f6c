"""The manual's commands, function names and links must be those of the product."""

import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import pytest
from typer.main import get_command

from smadbench.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def found(pattern):
    texts = ((page, page.read_text(encoding="utf-8").replace("\\\n", "")) for page in PAGES)
    return [(page, one) for page, text in texts for one in re.findall(pattern, text, re.M)]


def parse(words):
    command = get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command.make_context("smadbench", words)


COMMANDS = [
    line
    for _, block in found(r"^```sh\n([^`]*)```")
    for line in re.findall(r"^(?:uv run )?smadbench (.*)", block, re.M)
]


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_is_understood(line):
    without_optional = re.sub(r" \[[^]]*\]", "", line)
    assert parse(shlex.split(without_optional, comments=True)).params


def test_each_function_exists():
    names = {name for _, name in found(r"`(smadbench(?:\.\w+){2,})`")}
    assert len(names) > 20
    assert all(resolve_name(name) for name in names)


def test_each_link_leads_to_a_file_and_a_heading():
    def headings(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page, (file, heading) in found(r"\]\(([\w./]*)#?([\w-]*)\)"):
        target = page.parent / file if file else page
        if not target.is_file() or (heading and heading not in headings(target)):
            broken.append(f"{page.name}: {file}#{heading}")
    assert not broken

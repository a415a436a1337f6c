"""What a folder's path says about its images: their class, tool, processing and split."""

import re
from collections import defaultdict
from collections.abc import Sequence

from smadbench.data.layouts import CLASS_FOLDERS, PROBES, Facts, Layout, folder_facts
from smadbench.data.tree import Parts
from smadbench.errors import UserError, nearest
from smadbench.tables import is_morph_word, is_probe_word

HOW_TO_MAP = (
    "Say what a folder holds with --map FOLDER=bonafide, --map FOLDER=morph:TOOL, "
    "--map FOLDER=probe, --map FOLDER=processing:NAME or --map FOLDER=ignore"
)
_CLASSES = {"bonafide": "bona fide images", "morph": "morphs"}
# What people keep beside their morphs, which would otherwise pass for a tool's name.
_NOT_A_TOOL = re.compile(
    r"(source|src|input|original|contributor|accomplice|probe|mask|bona.?fide|genuine|real|raw)"
    r"(s|[ _-].*|s[ _-].*)?"
)
_NO_NAME = re.compile(r"images?|imgs?|data|files|jpe?g|png")


class FolderNames:
    """The outermost class folder decides, and the folder below it names the tool."""

    def __init__(
        self, layout: Layout, own: str, paths: Sequence[Parts], mappings: Sequence[str]
    ) -> None:
        """`own` is the name of the set's folder, and `paths` lead from it to those with images."""
        self._layout, self._own = layout, own
        lowered = [tuple(map(str.lower, parts)) for parts in paths]
        self._mapped = _parse(mappings, [(own, *parts) for parts in lowered])
        self._classes_below: dict[Parts, set[str]] = defaultdict(set)
        for parts in lowered:
            for depth in range(1, len(parts)):
                if label := self._stated(parts[: depth + 1]).get("label"):
                    for outer in range(1, depth + 1):
                        self._classes_below[parts[:outer]].add(label)

    def facts(self, shown: Parts) -> Facts:
        parts = tuple(map(str.lower, shown))
        # The set's own name counts only for images that lie directly in it.
        facts = self._mapping(()) or ({} if parts else folder_facts(self._layout, self._own))
        decided_at = 0
        for depth in range(1, len(parts) + 1):
            name, mapped = parts[depth - 1], self._mapping(parts[:depth])
            stated = self._stated(parts[:depth])
            said = mapped or folder_facts(self._layout, name)
            if not mapped and len(self._classes_below[parts[:depth]]) > 1:
                said.pop("label", None)  # Such as morphs/, if it holds the whole set.
            elif decided_at and not mapped and said.get("label", facts["label"]) != facts["label"]:
                if stated:
                    outer = "/".join(shown[:decided_at])
                    raise doubt(shown[:depth], f"{outer} holds {_CLASSES[facts['label']]}")
                said = {key: value for key, value in said.items() if key not in ("label", "tool")}
            elif decided_at and not (said or facts.get("tool") or _NO_NAME.fullmatch(name)):
                said = {"tool": name}
            facts = facts | said
            decided_at = decided_at or (depth if "label" in said else 0)
            is_unsure = not mapped and _NOT_A_TOOL.fullmatch(said.get("tool", name))
            if is_unsure and decided_at and facts["label"] == "morph" and "ignore" not in facts:
                raise doubt(shown[:depth], "its name suggests the morphs' sources")
        return facts

    def _stated(self, parts: Parts) -> Facts:
        """What is mapped or plainly named, and not just guessed from a name such as morph_x."""
        facts = folder_facts(self._layout, parts[-1])
        is_guess = self._layout is CLASS_FOLDERS and is_morph_word(parts[-1]) is None
        return self._mapping(parts) or ({} if is_guess else facts)

    def _mapping(self, parts: Parts) -> Facts:
        """A longer path overrides a shorter one."""
        path, facts = (self._own, *parts), Facts()
        for length in range(1, len(path) + 1):
            facts |= self._mapped.get(path[-length:], {})
        return facts


def doubt(parts: Parts, reason: str) -> UserError:
    path = "/".join(parts)
    return UserError(
        f"It is unclear what {path} holds, as {reason}. Say so with --map {path}=bonafide, "
        f"--map {path}=morph:TOOL or --map {path}=ignore."
    )


def _parse(mappings: Sequence[str], paths: Sequence[Parts]) -> dict[Parts, Facts]:
    """Each mapping is FOLDER=MEANING, where FOLDER is a name or the end of a folder's path."""
    mapped: dict[Parts, Facts] = defaultdict(dict)
    for text in mappings:
        folder, _, meaning = (part.strip(" /\\").lower() for part in text.rpartition("="))
        kind, _, detail = meaning.partition(":")
        if (is_morph := is_morph_word(kind)) is not None:
            facts = {"label": "morph" if is_morph else "bonafide", "tool": detail}
        elif kind == "processing" and detail:
            facts = {"processing": detail}
        elif is_probe_word(kind):
            facts = PROBES
        elif kind == "ignore":
            facts = {"ignore": "as --map asks"}
        else:
            raise UserError(f"--map {text}: that is not a mapping. {HOW_TO_MAP}.")
        end = tuple(re.split(r"[/\\]", folder))
        if not any(path[at : at + len(end)] == end for path in paths for at in range(len(path))):
            names = {name for path in paths for name in path}
            raise UserError(f"--map {text}: no folder has that name. {nearest(folder, names)}")
        mapped[end] |= facts
    return dict(mapped)

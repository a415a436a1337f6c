"""The folder layouts in which the field's data sets come."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from smadbench.tables import is_morph_word

Facts = dict[str, str]
"""Any of `label`, `tool`, `processing` and `split`; or `ignore`, with the reason."""

PROBES = {"ignore": "probes whose names give no subject. List them in a manifest"}
"""They are of neither class, and are kept as probes where their subject is known."""


@dataclass(frozen=True)
class Layout:
    name: str
    markers: tuple[str, ...]
    """Patterns that are each in some path of this layout. The first layout that fits is taken."""
    folders: Mapping[str, Facts]
    """What a folder whose whole name matches says. A group named `tool` names the tool."""
    subjects: Callable[[str], list[str]] = lambda _: []


def _nist_subjects(name: str) -> list[str]:
    """FRGC names are five digits, `d` and a number. FERET names start with five digits."""
    found = (re.match(r"(\d{5})(d\d)?", part) for part in name.split("_vs_"))
    return [f"{'frgc' if match[2] else 'feret'}-{match[1]}" for match in found if match]


def _idiap_subjects(source: str, name: str) -> list[str]:
    """The morphs' names are not documented, so any two five-digit numbers are taken for people."""
    found = re.findall(r"(?<!\d)(?<!\dd)(\d{5})(d\d|_\d{6}|(?!\d))", name)
    kinds = {"d": "frgc", "_": "feret", "": source}
    return [f"{kinds[after[:1]]}-{number}" for number, after in found] if len(found) <= 2 else []


def _london_subjects(name: str) -> list[str]:
    return [f"london-{number}" for number in re.findall(r"(?<!\d)\d{3}(?!\d)", name)[:2]]


def _smdd_subjects(name: str) -> list[str]:
    return [f"smdd-{number}" for number in re.findall(r"img\d{6}", name)]


_BONAFIDE, _MORPH = {"label": "bonafide"}, {"label": "morph"}
_SPLITS = {
    "train(ing)?": {"split": "train"},
    "val(id(ation)?)?|dev": {"split": "validation"},
    "test(ing)?|eval": {"split": "test"},
}
_IDIAP_TOOLS = r"/morph_(amsl|facemorpher|opencv|stylegan|webmorph)/"
_IDIAP_FOLDERS = {"raw": _BONAFIDE, "morph_(?P<tool>.+)": _MORPH}

LAYOUTS = (
    Layout(
        "FERET or FRGC morphs",
        (r"/bonafide_reference[^/]*/|/morphs_[^/]+/.*_vs_",),
        {
            "bonafide_reference.*": _BONAFIDE,
            "bonafide_probe.*": PROBES,
            "morphs_(?P<tool>[^_]+).*": _MORPH,
        },
        _nist_subjects,
    ),
    Layout(
        "FRGC-Morphs",
        (_IDIAP_TOOLS, r"/\d{5}d\d|frgc.*/raw/\d{5}"),
        _IDIAP_FOLDERS,
        partial(_idiap_subjects, "frgc"),
    ),
    Layout(
        "FERET-Morphs",
        (_IDIAP_TOOLS, r"/\d{5}_\d{6}_|feret.*/raw/\d{5}"),
        _IDIAP_FOLDERS,
        partial(_idiap_subjects, "feret"),
    ),
    Layout(
        "Colour FERET",
        (r"/\d{5}/\d{5}_\d{6}_f[ab][^/]*$",),
        {r"\d{5}": _BONAFIDE, "smaller|thumbnails": {"ignore": "reduced copies"}},
        _nist_subjects,
    ),
    Layout(
        "SMDD",
        (r"/(os25k_bf|m15k)_[te]/",),
        {
            "os25k_bf_[te]": _BONAFIDE,
            "m15k_[te]": _MORPH | {"tool": "opencv"},
            "os25k_m_[te]": {"ignore": "the morphs' sources, which belong to neither class"},
            r"\w+k\w*_t": {"split": "train"},
            r"\w+k\w*_e": {"split": "test"},
        },
        _smdd_subjects,
    ),
    Layout(
        "MAD22",
        (r"/\d{3}_\d\d-vs-\d{3}_\d\d",),
        {"bonafide": _BONAFIDE, "(?P<tool>facemorpher|mipgan_ii?|opencv|webmorph)": _MORPH},
        _london_subjects,
    ),
    Layout(
        "AMSL",
        (r"/londondb_(genuine|morph)_",),
        {"londondb_genuine_.*": _BONAFIDE, "londondb_morph_.*": _MORPH | {"tool": "amsl"}},
        _london_subjects,
    ),
    Layout(
        "FRLL-Morphs",
        (_IDIAP_TOOLS + r"\d{3}_\d{3}\b",),
        _IDIAP_FOLDERS,
        _london_subjects,
    ),
)
CLASS_FOLDERS = Layout("class folders", (), {"morphs?[ _-](?P<tool>.+)": _MORPH, **_SPLITS})


def recognise(paths: Sequence[str]) -> Layout:
    """The layout of lower-case paths that start with a slash."""
    return next(
        layout
        for layout in (*LAYOUTS, CLASS_FOLDERS)
        if all(any(map(re.compile(marker).search, paths)) for marker in layout.markers)
    )


def folder_facts(layout: Layout, folder: str) -> Facts:
    """What one folder's name says about the images below it."""
    facts: Facts = {}
    if (is_morph := is_morph_word(folder)) is not None:
        facts |= _MORPH if is_morph else _BONAFIDE
    for pattern, given in layout.folders.items():
        if match := re.fullmatch(pattern, folder):
            facts |= given | match.groupdict()
    words = re.sub(r"[^a-z0-9]+", " ", folder)
    if scan := re.search(r"\b(?:ps|print(?:ed)? ?(?:and )?scan(?:ned)?)(?: ?(\d{3,4})|\b)", words):
        facts["processing"] = f"ps{scan[1] or ''}"
    elif dpi := re.search(r"\b(\d{3,4}) ?dpi\b", words):
        facts["processing"] = f"ps{dpi[1]}"
    elif re.search(r"\b(digital|resized?)\b", words):
        facts["processing"] = "digital"
    return facts


def is_turned_away(layout: Layout, file: str) -> bool:
    """Colour FERET's poses other than `fa` and `fb` are no passport photographs."""
    return layout.name == "Colour FERET" and not re.match(r"\d{5}_\d{6}_f[ab]", file)


def known_subject(path: str) -> str:
    """The person in a portrait that is named as FERET, FRGC or the London set names theirs."""
    name = path.rpartition("/")[2].lower()
    if re.match(r"\d{5}(d\d+\.|_\d{6}_)", name):
        return _nist_subjects(name)[0]
    return _london_subjects(name)[0] if re.match(r"\d{3}_0[38]\.", name) else ""

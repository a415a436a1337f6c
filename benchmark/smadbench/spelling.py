"""One person or one tool, however it is spelt."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

_NOTHING = {"", "-", "na", "n/a", "<na>", "nan", "none", "null"}
_NOTHING |= {"#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!"}  # A formula that failed.
# Zeros that pad a number, and the ".0" that pandas writes in a column with blanks.
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|(?<=\d)[.,]0+$")
_EXPONENT = re.compile(r"\d(\.\d+)?e\+\d\d")  # As spreadsheets and numpy write a number.


def canonical_name(text: str) -> str:
    """Without letter case, or differences in how accents are stored. Empty for NA and its like."""
    name = unicodedata.normalize("NFKC", text).casefold().strip()
    return "" if name in _NOTHING else name


def canonical_id(text: str) -> str:
    name = canonical_name(text)
    return _PADDING.sub("", f"{float(name):f}" if _EXPONENT.fullmatch(name) else name)


def first_spellings(
    columns: Iterable[Iterable[str]], canonical: Callable[[str], str] = canonical_id
) -> dict[str, str]:
    """For each text in the columns, the first one with its canonical form."""
    first = {"": ""}
    texts = dict.fromkeys(chain.from_iterable(columns))
    return {text: first.setdefault(canonical(text), text) for text in texts}


def with_one_spelling(columns: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Those of a table's columns that name subjects, tools or processings, each spelt one way."""
    spelt: dict[str, list[str]] = {}
    for names in (("subject", "subject2"), ("tool",), ("processing",)):
        present = [name for name in names if name in columns]
        canonical = canonical_id if "subject" in names else canonical_name
        spelling = first_spellings((columns[name] for name in present), canonical)
        spelt |= {name: [spelling[text] for text in columns[name]] for name in present}
    return spelt

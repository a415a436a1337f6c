"""Other projects' score files, as tables with a `score` column."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from smadbench.errors import UserError, some
from smadbench.tables import Table, parse_table, read_text

_BOB_LINE = re.compile(r"([+-]?1)(?:\s*[,;]\s*|\s+)(\S+)")
_SCORE_HEADER = re.compile(r"""(^|[\s,;|"])(prediction_)?scores?"?\s*($|[,;\t|])""", re.IGNORECASE)
_NIST_HEADER = re.compile(r"image\s+ismorph\s+score\s+returncode", re.IGNORECASE)
_NIST_LINE = re.compile(r"(.+?)\s+(?:[01]|true|false)\s+(\S+)\s+(-?\d+)", re.IGNORECASE)


def bob_table(path: Path, text: str) -> Table | None:
    """bob.measure's two columns without a header: 1 (bona fide) or -1, then the score."""
    if not _BOB_LINE.fullmatch(next(_lines(text[:65536]), (0, ""))[1]):
        return None
    numbers, matches = _matched(path, text, _BOB_LINE, "1 or -1, then a score")
    labels = ["morph" if match[1] == "-1" else "bonafide" for match in matches]
    return Table(path, {"label": labels, "score": [match[2] for match in matches]}, numbers)


def nist_table(path: Path, text: str) -> Table | None:
    """NIST FATE MORPH's output. Its `isMorph` is the detector's verdict and not the truth."""
    first = next(_lines(text[:65536]), (0, ""))[1]
    if header := _NIST_HEADER.fullmatch(first):
        text = text.replace(header[0], "", 1)
    elif not _NIST_LINE.fullmatch(first):
        return None
    numbers, matches = _matched(path, text, _NIST_LINE, "image isMorph score returnCode")
    scores = ["nan" if m[3] != "0" or re.fullmatch(r"-1([.,]0*)?", m[2]) else m[2] for m in matches]
    return Table(path, {"path": [match[1] for match in matches], "score": scores}, numbers)


def class_table(path: Path, label: str) -> Table:
    """One class's file, as pyeer and Revelio write them: the score is last, or under a header."""
    lines = list(_lines(text := read_text(path)))
    if headers := [at for at, (_, line) in enumerate(lines[:5]) if _SCORE_HEADER.search(line)]:
        if re.search(r"[,;\t|]", lines[headers[-1]][1]):
            table = parse_table(path, text, ("score",))
            columns = {"label": [label] * len(table.lines), "score": table.columns["score"]}
            return Table(path, columns, table.lines)
        lines = lines[headers[-1] + 1 :]
    if not lines:
        raise UserError(f"{path} holds no scores.")
    # A comma separates columns, unless it can only be a decimal comma.
    decimal = all(re.search(r"(^|[\s;])[+-]?\d+(,\d+)?$", line) for _, line in lines)
    scores = [re.split(r"[\s;]" if decimal else r"[\s;,]", line)[-1] for _, line in lines]
    return Table(path, {"label": [label] * len(lines), "score": scores}, [n for n, _ in lines])


def with_labels(scores: Table, manifest: Path) -> Table:
    """The manifest's rows with their scores. One path may be the end of the other."""
    truth = parse_table(manifest, read_text(manifest), ("path", "label")).without_probes()
    by_name = defaultdict(list)
    for row, path in enumerate(map(_parts, truth.columns["path"])):
        by_name[path[-1]].append((row, path))
    score_rows: dict[int, int] = {}
    for at, text in enumerate(scores.columns["path"]):
        path = _parts(text)
        same = [row for row, other in by_name[path[-1]] if other == path]
        rows = same or [
            row for row, other in by_name[path[-1]] if other[-len(path) :] == path[-len(other) :]
        ]
        if len(rows) != 1:
            problem = "matches several images" if rows else "is not"
            raise scores.error(at, f"'{text}' {problem} in {manifest}.")
        if score_rows.setdefault(rows[0], at) != at:
            raise scores.error(at, f"'{text}' is scored twice.")
    if missing := [p for row, p in enumerate(truth.columns["path"]) if row not in score_rows]:
        raise UserError(
            f"{scores.path} has no score for {len(missing):,} images of {manifest}: "
            f"{some(missing)}. Add them, with nan for a failure to process."
        )
    order = [score_rows[row] for row in range(len(truth.lines))]
    columns = truth.columns | {"score": [scores.columns["score"][at] for at in order]}
    return Table(scores.path, columns, [scores.lines[at] for at in order])


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", path) if part != "."] or [""]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def _matched(
    path: Path, text: str, pattern: re.Pattern[str], expected: str
) -> tuple[list[int], list[re.Match[str]]]:
    numbers, matches = [], []
    for number, line in _lines(text):
        if not (match := pattern.fullmatch(line)):
            raise UserError(f"{path}, line {number}: expected {expected}.")
        numbers.append(number)
        matches.append(match)
    if not matches:
        raise UserError(f"{path} holds no scores.")
    return numbers, matches

"""Tables as people save them: the one reader behind manifests and score files."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from bs4.dammit import UnicodeDammit

from smadbench.errors import UserError, nearest, some
from smadbench.spelling import canonical_name

MAX_ROWS = 5_000_000
MAX_BYTES = 1 << 30
_HEADER_WITHIN = 50
_WORKBOOKS = (".xlsx", ".xlsm", ".ods")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

_ALIASES = {
    "path": ("image_path", "img_path", "file_path", "filepath", "file", "filename", "image"),
    "label": ("labels", "class", "is_bonafide"),
    "score": ("scores", "prediction_score"),
    "subject": ("subject1", "subject_1", "subject_id", "claimed_id"),
    "tool": ("attack_type",),
    "subject2": ("subject_2", "subject2_id"),
}
_LABELS = {
    **dict.fromkeys(("bonafide", "genuine", "nonmorph", "nonmorphed"), False),
    **dict.fromkeys(("morph", "morphs", "morphed", "attack", "attacks"), True),
}
# As a folder's name, these may as well mean photographed and synthetic.
_ONLY_IN_TABLES = {"real": False, "fake": True}
_IS_BONAFIDE = {"true": "bonafide", "1": "bonafide", "false": "morph", "0": "morph"}
_OPEN_QUOTE = "a double quote opens here and takes in the lines below. Close it, or take it out"


@dataclass(frozen=True)
class Table:
    """Columns of stripped text, with the line that each row came from."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def error(self, row: int, message: str) -> UserError:
        return UserError(f"{self.path}, line {self.lines[row]}: {message}")

    def probe_flags(self) -> list[bool]:
        """Whether each row's label names a probe, which is of neither class."""
        meaning = {text: is_probe_word(text) for text in {*self.columns["label"]}}
        return [meaning[text] for text in self.columns["label"]]

    def without_probes(self) -> Table:
        keep = [not flag for flag in self.probe_flags()]
        columns = {name: [*compress(cells, keep)] for name, cells in self.columns.items()}
        return Table(self.path, columns, [*compress(self.lines, keep)])

    def morph_flags(self, morph_label: str | None = None) -> list[bool]:
        """The label column as booleans. `morph_label` says which of 0 and 1 is the morph."""
        labels = self.columns["label"]
        meaning: dict[str, bool] = {}
        for text in dict.fromkeys(labels):
            flag = _ONLY_IN_TABLES.get(text.lower(), is_morph_word(text))
            if flag is None and (digit := re.fullmatch(r"([01])([.,]0+)?", text)):
                if morph_label is None:
                    raise self.error(
                        labels.index(text),
                        "labels 0 and 1 mean opposite things in different projects. "
                        "Say which marks a morph with --morph-label 0 or --morph-label 1.",
                    )
                flag = digit[1] == morph_label
            if flag is None:
                raise self.error(
                    labels.index(text),
                    f"'{text}' is not a label. {nearest(text, ('bonafide', 'morph'))}",
                )
            meaning[text] = flag
        return [meaning[text] for text in labels]


def is_morph_word(text: str) -> bool | None:
    """Whether a word names the morph class, the bona fide class, or neither (None)."""
    return _LABELS.get(re.sub(r"[\s_-]", "", canonical_name(text)))


def is_probe_word(text: str) -> bool:
    return re.sub(r"[\s_-]", "", canonical_name(text)) in ("probe", "probes", "bonafideprobe")


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """A user's text file or workbook, with plain newlines."""
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    if path.suffix.lower() in _WORKBOOKS:
        return _sheet_text(path, max_bytes)
    # A byte-order mark decides, and otherwise the first of these that fits. Nothing is guessed.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")


def _sheet_text(path: Path, max_bytes: int) -> str:
    """A workbook's table, with tabs between its cells and a line for each of the sheet's rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > max_bytes:
                raise UserError(f"{path} unpacks to more than the limit of {max_bytes:,} bytes.")
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                n: book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names
            }
            rows = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except (BadZipFile, CalamineError) as error:
        raise UserError(f"{path} cannot be read as a workbook: {error}.") from None
    tops = {name: [list(map(str, row)) for row in rows[name][:_HEADER_WITHIN]] for name in rows}
    headed = [n for n in tops if any({"path", "score"} & {*_column_names(r)} for r in tops[n])]
    if len(chosen := headed or [name for name in rows if rows[name]]) > 1:
        raise UserError(f"{path} has a table in the sheets {some(chosen)}. Save one by itself.")
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    for row in rows[chosen[0]] if chosen else ():
        writer.writerow(repr(v).removesuffix(".0") if type(v) is float else v for v in row)
    return text.getvalue()


def parse_table(path: Path, text: str, required: Sequence[str]) -> Table:
    """The table under the first line that names the `required` columns."""
    if text.count("\n") > MAX_ROWS + _HEADER_WITHIN:
        raise UserError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
    stream = io.StringIO(text)
    header_line, delimiter, names = _find_header(path, stream, required)
    header = text[: stream.tell()].splitlines()[-1]
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=False)
    width = len(names)
    cells: list[str] = []
    lines = []
    line, start = header_line + 1, stream.tell()
    try:
        for row in reader:
            end = header_line + reader.line_num
            if end > line:
                _check_quotes(text[start : stream.tell()], row, delimiter, width)
            if "".join(row).strip():
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise csv.Error(
                            f"{len(row)} values under {width} column names. "
                            f"Put double quotes around a value that contains {delimiter!r}"
                        )
                    row = (row + [""] * width)[:width]
                cells += row
                lines.append(line)
            line, start = end + 1, stream.tell()
    except csv.Error as error:
        problem = _OPEN_QUOTE if "field limit" in str(error) else error
        raise UserError(f"{path}, line {line}: {problem}.") from None
    if not lines:
        raise UserError(f"{path} has a header but no rows.")
    columns = {
        name: [_unguard(cell) if cell[:1] == "'" else cell.strip() for cell in cells[at::width]]
        for at, name in enumerate(names)
        if name
    }
    if "is_bonafide" not in names and re.search(r"is[ _-]bonafide", header, re.IGNORECASE):
        columns["label"] = [_IS_BONAFIDE.get(cell.lower(), cell) for cell in columns["label"]]
    return Table(path, columns, lines)


def _check_quotes(record: str, row: list[str], delimiter: str, width: int) -> None:
    """A value may hold line breaks, but a stray quote must not swallow the rows below it."""
    inner = (line for cell in row for line in cell.split("\n")[1:])
    try:
        next(
            csv.reader(io.StringIO(record), delimiter=delimiter, skipinitialspace=True, strict=True)
        )
    except csv.Error:
        raise csv.Error(_OPEN_QUOTE) from None
    if any(line.count(delimiter) == width - 1 for line in inner):
        raise csv.Error(_OPEN_QUOTE)


@contextmanager
def row_writer(
    path: Path, names: Iterable[str], as_they_come: bool = False
) -> Iterator[Callable[[Iterable[Iterable[object]]], None]]:
    """Writes CSV in which no text can become a spreadsheet formula."""
    buffering = 1 if as_they_come else -1
    with path.open("w", buffering, "utf-8", "backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guard, names))
        yield lambda rows: writer.writerows(map(_guard, row) for row in rows)


def write_table(path: Path, columns: Mapping[str, Iterable[object]]) -> None:
    with row_writer(path, columns) as write:
        write(zip(*columns.values(), strict=True))


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The same, from rows that may each lack some columns."""
    names = dict.fromkeys(name for row in rows for name in row)
    write_table(path, {name: [row.get(name, "") for row in rows] for name in names})


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return (cell[1:] if _FORMULA.match(cell) else cell).strip()


def _find_header(
    path: Path, stream: Iterable[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    missing = list(required)
    for number, line in enumerate(islice(stream, _HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
            names = _column_names(cells)
            absent = [name for name in required if name not in names]
            if not absent:
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise UserError(f"{path}, line {number}: two columns are named '{twice[0]}'.")
                return number, delimiter, names
            missing = min(missing, absent, key=len)
    raise UserError(
        f"{path}: no column named {' or '.join(map(repr, missing))}. It must be text, headed by "
        f"{', '.join(required)}, separated by commas, semicolons or tabs."
    )


def _column_names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", _unguard(cell).strip("\ufeff# ").lower()) for cell in cells]
    for name, aliases in _ALIASES.items():
        if name not in names and (found := [alias for alias in aliases if alias in names]):
            names[names.index(found[0])] = name
    return names

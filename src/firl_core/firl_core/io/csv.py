"""Columns of numbers from a CSV file, as programs, spreadsheets and people save them.

The header is the first line that names every wanted column, in any order and letter case; it also
settles the separator. What could be read in two ways is refused, with its line and column.
"""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from firl_core.io.files import require_file
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

MAX_TABLE_BYTES = 200_000_000
MAX_LINES = 1_000_000
MAX_TITLE_LINES = 200
SEPARATORS = ",;\t| "
SI_UNITS = ("s", "sec", "m", "rad", "m/s", "rad/s")

_UNIT = re.compile(r"(.*?)[(\[](.*)[)\]]\s*")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+"
        rf"|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+(?:[{mark}]\d*)?)(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_NO_GROUPS = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
# What a spreadsheet calls the row that sums up the others.
_TOTAL = re.compile(
    r"[\W_]*(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|somme|suma|gesamt"
    r"|gesamtergebnis|ergebnis|average|avg|mean|mittelwert|moyenne|итого|合計|合计)[\W_]*",
    re.IGNORECASE,
)
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f", "--  ", "\u200b\ufeff")


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]


def read_table(
    path: Path, columns: Sequence[str], what: str, optional: Sequence[str] = ()
) -> dict[str, Array]:
    """Return one array of finite floats per column, by its lower-case name.

    `what` names the file in messages. An `optional` column that is absent or wholly empty is left
    out of the result. Other columns, empty rows, titles, totals and `#` comments are ignored.
    """
    require_file(path, what, MAX_TABLE_BYTES)
    source = f"{what} {path}"
    lines = _read_lines(path, source)
    header = _find_header(lines, columns, source)
    places = _locate(header, [*columns, *optional], source)
    numbered = [
        (number, [row[place] for place in places.values()])
        for number, row in _rows(lines, header, source)
    ]
    if numbered and _is_units(numbered[0][1]):
        del numbered[0]
    if not numbered:
        raise InputError(f"{source}: no rows below the header")
    numbers, rows = zip(*numbered, strict=True)
    texts = dict(zip(places, zip(*rows, strict=True), strict=True))
    texts = {name: cells for name, cells in texts.items() if name in columns or any(cells)}
    return _parse(texts, numbers, source)


def _read_lines(path: Path, source: str) -> list[str]:
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{source}: more than the limit of {MAX_LINES} lines")
    if "\0" in text:
        raise InputError(f"{source}: not a text file; save it as CSV")
    return list(io.StringIO(text.translate(_TYPOGRAPHY), newline=None))


def _split(lines: Sequence[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _name_and_unit(cell: str) -> tuple[str, str]:
    """`Cmd vx [m/s]` is the column cmd_vx."""
    match = _UNIT.fullmatch(cell)
    name, unit = match.groups() if match else (cell, "")
    return re.sub(r"[\s_-]+", "", name.strip("#%'*: ").lower()), unit.strip().lower()


def _find_header(lines: list[str], columns: Sequence[str], source: str) -> _Header:
    missing = list(columns)
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            cells = [
                cell.strip() for cell in next(_split([line[:100_000].lstrip("#")], separator), [])
            ]
            names = {_name_and_unit(cell)[0] for cell in cells}
            absent = [column for column in columns if _name_and_unit(column)[0] not in names]
            if not absent:
                return _Header(index + 1, separator, cells)
            missing = min(missing, absent, key=len)
    problem = "no header" if len(missing) == len(columns) else f"no column {', '.join(missing)}"
    raise InputError(f"{source}: {problem}; the first row must name {','.join(columns)}")


def _locate(header: _Header, wanted: Sequence[str], source: str) -> dict[str, int]:
    spelling = {_name_and_unit(column)[0]: column for column in wanted}
    places: dict[str, int] = {}
    for place, cell in enumerate(header.cells):
        name, unit = _name_and_unit(cell)
        if name not in spelling:
            continue
        if spelling[name] in places:
            raise InputError(f"{source}: two columns are named {spelling[name]}")
        if unit and unit not in SI_UNITS:
            raise InputError(f"{source}: column '{cell}' must be in metres, seconds and radians")
        places[spelling[name]] = place
    return places


def _rows(lines: list[str], header: _Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row of data with its line number, padded to the header's width."""
    width = len(header.cells)
    for number, row in _records(lines, header, source):
        if not any(row) or row[:width] == header.cells or _is_comment(row):
            continue
        if any(_TOTAL.fullmatch(cell) for cell in row if not cell[-1:].isdigit()):
            continue
        if any(row[width:]):
            raise InputError(
                f"{source}, line {number}: more cells than the header has names "
                "(a decimal comma needs ';' between the cells)"
            )
        if header.separator == " " and sum(map(bool, row)) < sum(map(bool, header.cells)):
            raise InputError(f"{source}, line {number}: fewer cells than the header has names")
        yield number, row + [""] * (width - len(row))


def _records(lines: list[str], header: _Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """An open quotation would swallow the rest of the file, and the empty line added after it."""
    reader = _split([*lines[header.line :], "\n"], header.separator)
    cells: list[str] = []
    try:
        for cells in reader:
            if reader.line_num <= len(lines) - header.line:
                yield header.line + reader.line_num, [cell.strip() for cell in cells]
        closed = not cells
    except csv.Error:
        closed = False
    if not closed:
        raise InputError(f"{source}: a quotation mark is never closed")


def _is_units(row: list[str]) -> bool:
    return any(row) and all(cell.strip("()[]-").lower() in ("", *SI_UNITS) for cell in row)


def _is_comment(row: list[str]) -> bool:
    """A spreadsheet's `#N/A` or `#DIV/0!`, and a label such as `#3`, start rows of data."""
    data = re.fullmatch(r"#(\d+|#{2,}|N/A|[A-Z/0]+[!?])", row[0]) and any(row[1:])
    return row[0].startswith(("#", "```")) and not data


def _parse(
    texts: dict[str, tuple[str, ...]], numbers: Sequence[int], source: str
) -> dict[str, Array]:
    mark = _decimal_mark([cell for cells in texts.values() for cell in cells], source)
    table = {}
    for name, cells in texts.items():
        table[name] = np.array([_number(cell, mark) for cell in cells])
        if not np.isfinite(table[name]).all():
            bad = int(np.argmin(np.isfinite(table[name])))
            raise InputError(f"{source}, line {numbers[bad]}: {name} {_fault(cells[bad], mark)}")
    return table


def _decimal_mark(cells: list[str], source: str) -> str:
    """A point, unless some cell can only be read with a decimal comma."""
    commas = [cell for cell in cells if "," in cell and _NUMBER[","].fullmatch(cell)]
    if any(not _NUMBER["."].fullmatch(cell) for cell in commas):
        return ","
    if commas:
        raise InputError(
            f"{source}: the comma in '{commas[0]}' may mark decimals or thousands; "
            "save numbers with a decimal point and no thousands separator"
        )
    return "."


def _number(cell: str, mark: str) -> float:
    """NaN unless the cell has one reading. Among decimal commas, `1.234` has two."""
    if not _NUMBER[mark].fullmatch(cell) or (mark == "," and "." in cell and "," not in cell):
        return np.nan
    return float(cell.translate(_NO_GROUPS[mark]))


def _fault(cell: str, mark: str) -> str:
    if not cell:
        return "is empty"
    if mark == "," and "." in cell and _NUMBER["."].fullmatch(cell):
        return f"is '{cell}', but other cells have a decimal comma; use one decimal mark"
    return f"is '{cell:.40}', not a finite number"

"""Points as lines of text: x, y and z first, or wherever a header names them."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from firl_geometry.errors import InputError
from firl_terrain.scans.frame import UNITS
from firl_terrain.scans.scan import MAX_SCAN_POINTS, Scan

MAX_TITLE_LINES = 200
_AXIS_NAMES = (
    ("x", "e", "easting", "points:0"),
    ("y", "n", "northing", "points:1"),
    ("z", "h", "elevation", "height", "points:2"),
)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf)", re.IGNORECASE)
_BRACKETS = re.compile(r"\s*[(\[]\s*(.*?)\s*[)\]]")


def read_xyz(path: Path) -> Scan:
    """Cells are parted by commas, semicolons or blanks. The last two allow a decimal comma."""
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    with path.open(encoding=encoding, errors="replace") as file:
        lines = (line.replace("−", "-").replace('"', "") for line in file)
        titles, first = _split_titles(lines)
        separator = _separator(first)
        columns, unit = _read_header(titles, separator)
        rows = _rows(itertools.chain([first], lines), separator)
        try:
            points = np.loadtxt(
                rows,
                delimiter=separator,
                usecols=columns or (0, 1, 2),
                ndmin=2,
                max_rows=MAX_SCAN_POINTS + 1,
            )
        except ValueError as error:
            raise InputError(f"among its points: {str(error).split(';')[0]}") from None
    numbered = len(points) > 9 and (np.diff(points[:, 0]) == 1).all()
    if numbered and not columns:
        raise InputError("its first column counts the points; add a header that names x, y and z")
    return Scan(points, unit=unit)


def _separator(line: str) -> str | None:
    """None stands for blanks."""
    if ";" in line:
        return ";"
    words = line.split()
    return None if sum(bool(_NUMBER.fullmatch(word)) for word in words) >= 3 else ","


def _split_titles(lines: Iterator[str]) -> tuple[list[str], str]:
    """The lines before the first point, and that point's line."""
    titles: list[str] = []
    for line in itertools.islice(lines, MAX_TITLE_LINES):
        cells = line.split(_separator(line))
        numbers = sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)
        if numbers >= max(3, len(cells) / 2) and not line.startswith(("#", "//")):
            return titles, line
        if len(cells) == 3 and numbers == 2 and _separator(line):
            raise InputError(f"line {len(titles) + 1} is not three numbers: {line.strip():.60}")
        titles.append(line)
    raise InputError("no line holds the three numbers x, y and z")


def _read_header(titles: list[str], separator: str | None) -> tuple[list[int] | None, float | None]:
    """The columns of x, y and z, and their unit in metres, as far as a header names them."""
    for title in reversed(titles):
        # "X (mm)" is read as "x_mm". Other words in brackets are dropped.
        joined = _BRACKETS.sub(
            lambda note: f"_{note[1]}" * (note[1] in UNITS), title.lstrip("#/% ").lower()
        )
        cells = [cell.strip().partition("_") for cell in joined.split(separator)]
        names = [name if unit in ("", *UNITS) else "" for name, _, unit in cells]
        found = [[names.index(name) for name in axis if name in names] for axis in _AXIS_NAMES]
        if all(found):
            columns = [places[0] for places in found]
            units = {UNITS[cells[k][2]] for k in columns if cells[k][2] in UNITS}
            if len(units) > 1:
                raise InputError("its header gives x, y and z different units; convert them to one")
            return columns, next(iter(units), None)
    return None, None


def _rows(lines: Iterable[str], separator: str | None) -> Iterator[str]:
    """Without empty rows, comments, and the count that opens each station of a PTS file."""
    for line in lines:
        content = line.strip(" \t\n,;")
        if content and not content.startswith(("#", "//")) and not line.strip().isdigit():
            yield line if separator == "," else line.replace(",", ".")

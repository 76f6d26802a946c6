"""PCD and PLY files, text or binary."""

import codecs
import io
import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_terrain.scans.scan import MAX_SCAN_BYTES, Scan, require_point_count

MAX_HEADER_LINES = 1000
# PLY's other types have the same names in numpy.
_PLY_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
_PLY_BIG_ENDIAN = {"binary_little_endian": False, "binary_big_endian": True}
_PCD_KEYS = ("version", "fields", "size", "type", "count", "width", "height", "points", "data")
_Header = list[list[str]]


def read_pcd_or_ply(path: Path) -> Scan:
    """The format is told from the contents, not from the name."""
    try:
        with path.open("rb") as file:
            header = _read_header(file)
            if header[-1] != ["end_header"]:
                return Scan(_read_pcd(header, file))
            body = file.tell()
            vertices = _read_ply(header, file)
            if not any(words[:2] == ["element", "face"] and int(words[2]) for words in header):
                return Scan(vertices)
            file.seek(body)
            return Scan(vertices, _read_faces(header, file))
    except InputError:
        raise
    except (ValueError, KeyError, IndexError, TypeError, OverflowError):
        raise InputError("its header is incomplete or malformed") from None


def _read_header(file: BinaryIO) -> _Header:
    """The words of each line, in lower case, up to where the points begin."""
    header = []
    for _ in range(MAX_HEADER_LINES):
        line = file.readline(10_000)
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError("it is UTF-16 text; save it as UTF-8")
        if words := line.removeprefix(codecs.BOM_UTF8).decode("latin-1").lower().split():
            header.append(words)
            if words == ["end_header"] or (words[0] == "data" and len(words) == 2):
                return header
    raise InputError("not a PCD or PLY file, nor named .las, .laz, .e57, .xyz, .obj, .stl or .dae")


def _read_pcd(header: _Header, file: BinaryIO) -> Array:
    import pypcd4

    values = {words[0]: words[1:] for words in header if words[0] in _PCD_KEYS}
    names = values["fields"]
    encoding = values["data"][0]
    repeats = [int(word) for word in values.get("count", ["1"] * len(names))]
    count = int(values["points"][0])
    axes = _find_axes(names, count)
    if encoding == "ascii":
        return _read_text(file, [sum(repeats[:axis]) for axis in axes], sum(repeats), count)
    if encoding not in ("binary", "binary_compressed"):
        raise InputError(f"DATA must be ascii, binary or binary_compressed (got '{encoding}')")
    # pypcd4 is strict about a header's form, so it gets a clean one.
    values |= {"version": ["0.7"], "count": [str(repeat) for repeat in repeats]}
    values["type"] = [word.upper() for word in values["type"]]
    text = "".join(f"{key.upper()} {' '.join(values[key])}\n" for key in _PCD_KEYS)
    clean: Any = io.BytesIO(text.encode() + file.read())
    try:
        rows = pypcd4.PointCloud.from_fileobj(clean).pc_data
    except (ValueError, TypeError, RuntimeError, struct.error):
        raise InputError("its points are cut short, or do not match its header") from None
    return _stack(rows, count)


def _read_ply(header: _Header, file: BinaryIO) -> Array:
    encoding = {words[0]: words for words in header}["format"][1]
    starts = [k for k, words in enumerate(header) if words[0] == "element"] + [len(header)]
    if header[starts[0]][1] != "vertex":
        raise InputError("its first element must be 'vertex'")
    count = int(header[starts[0]][2])
    properties = [words for words in header[starts[0] : starts[1]] if words[0] == "property"]
    axes = _find_axes([words[-1] for words in properties], count)
    if encoding == "ascii":
        return _read_text(file, axes, len(properties), count, rest=len(starts) > 2)
    row = np.dtype([(name, _PLY_TYPES.get(kind, kind)) for _, kind, name in properties])
    row = row.newbyteorder(">" if _PLY_BIG_ENDIAN[encoding] else "<")
    data = file.read(min(count * row.itemsize, MAX_SCAN_BYTES))
    return _stack(np.frombuffer(data, row, len(data) // row.itemsize), count)


def _read_faces(header: _Header, file: BinaryIO) -> Array:
    """A PLY file's faces, as (m, 3) indices of its vertices."""
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    declared = next(int(words[2]) for words in header if words[:2] == ["element", "face"])
    kept = ("ply", "format", "element", "property", "end_header")
    text = "".join(" ".join(words) + "\n" for words in header if words[0] in kept)
    body = b"".join(row for row in file if row.strip()) if "format ascii" in text else file.read()
    try:
        mesh = load_ply(io.BytesIO(text.encode() + body), fix_texture=False, skip_materials=True)
        faces = triangulate_quads(mesh["faces"])
    except (ValueError, KeyError, IndexError, TypeError):
        raise InputError("its faces are cut short, or are polygons of mixed sizes") from None
    if len(faces) < declared:
        raise InputError(f"its header declares {declared:,} faces, but it holds {len(faces):,}")
    return np.asarray(faces)


def _find_axes(names: list[str], count: int) -> list[int]:
    require_point_count(count)
    if any(names.count(axis) != 1 for axis in "xyz"):
        raise InputError(f"it needs one each of the fields x, y and z (it has {' '.join(names)})")
    return [names.index(axis) for axis in "xyz"]


def _read_text(
    file: BinaryIO, axes: list[int], width: int, count: int, rest: bool = False
) -> Array:
    """Text is read as float64 whatever the header says, which keeps survey coordinates whole."""
    lines = (line.translate(bytes.maketrans(b",;", b"  ")) for line in file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about blank lines
            rows = np.loadtxt(lines, ndmin=2, max_rows=count + (not rest), encoding="latin-1")
    except ValueError as error:
        raise InputError(f"among its points: {str(error).split(';')[0]}") from None
    _require_count(len(rows), count)
    if rows.shape[1] != width:
        raise InputError(f"a point has {rows.shape[1]} numbers, but the header declares {width}")
    return rows[:, axes]


def _stack(rows: Array, count: int) -> Array:
    _require_count(len(rows), count)
    return np.stack([rows[axis] for axis in "xyz"], axis=1)


def _require_count(found: int, declared: int) -> None:
    if found != declared:
        holds = f"only {found:,}" if found < declared else "more"
        raise InputError(f"its header declares {declared:,} points, but it holds {holds}")

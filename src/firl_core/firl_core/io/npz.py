"""Parts of the arrays in a .npz file, read without holding the rest. Faults raise ValueError."""

import io
import math
from typing import IO
from zipfile import ZipFile

import numpy as np

from firl_geometry.arrays import Array

_ROWS_AT_ONCE = 64


def outline(archive: ZipFile, name: str) -> Array:
    """Zeros of an array's shape and type, which take no memory."""
    with archive.open(name) as file:
        shape, _, dtype = _read_header(file)
    return np.broadcast_to(np.zeros((), dtype), shape)


def read(archive: ZipFile, name: str, window: tuple[slice, slice] | None = None) -> Array:
    """An array, or its rows and columns in `window`, each of which has a start and a stop."""
    with archive.open(name) as file:
        if window is None:
            return np.lib.format.read_array(file)
        shape, by_columns, dtype = _read_header(file)
        if by_columns:
            return read(archive, name)[window].copy()
        rows, columns = window
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start, *shape[2:]), dtype)
        file.seek(rows.start * row_bytes, io.SEEK_CUR)
        for first in range(0, len(out), _ROWS_AT_ONCE):
            part = out[first : first + _ROWS_AT_ONCE]
            values = np.frombuffer(file.read(len(part) * row_bytes), dtype)
            part[:] = values.reshape(len(part), *shape[1:])[:, columns]
        while file.read(_ROWS_AT_ONCE * row_bytes):  # the checksum is tested at the end
            pass
        return out


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)

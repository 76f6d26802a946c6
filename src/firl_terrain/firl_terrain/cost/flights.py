"""Flights of stairs: long, straight risers that face the same way, and the treads between them."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_terrain.cost.features import FLIGHT_RISER, Features, gradient
from firl_terrain.mapping.surface import MAX_TREAD, MIN_RISER

# Risers within this distance, m, agree on a flight's direction; together they must be this long.
FLIGHT_RADIUS = 0.7
FLIGHT_LENGTH = 0.6
# One riser runs straight and level for at least this, m. The side of a loose block is shorter.
RISER_LENGTH = 0.5
_LONGEST_BREAK = 0.15  # m of a riser that noise may hide
_LEAST_TREAD = 0.14  # m
_SAME_WAY = math.cos(0.7)


class Flights(NamedTuple):
    """The cells from each flight's first riser to its last."""

    cells: Array  # (n,) flat indices
    up: Array  # (n, 2): the unit vector up the flight, in x and y


def find_flights(features: Features, resolution: float) -> Flights:
    """A landing, which is deeper than `MAX_TREAD`, is no part of a flight."""
    ground = features.walkable
    risers = np.flatnonzero(features.riser == FLIGHT_RISER)
    up = _directions(ground, risers, resolution)
    long = _are_long(features.riser, ground, features.top, risers, up, resolution)
    owner = _with_treads(features.riser, ground, risers[long], up[long], resolution).ravel()
    cells = np.flatnonzero(owner >= 0)
    return Flights(cells, up[long][owner[cells]])


@kernel
def _are_long(
    riser: Array, ground: Array, top: Array, sources: Array, up: Array, resolution: float
) -> Array:
    """Whether the riser at each of the flat indices `sources` runs on across its direction `up`."""
    rows, columns = riser.shape
    needed = round(RISER_LENGTH / resolution)
    long = np.zeros(len(sources), np.bool_)
    for k in range(len(sources)):
        row, column = divmod(sources[k], columns)
        east = up[k, 0]
        north = up[k, 1]
        length = 1
        for side in (-1, 1):
            missed = 0
            for along in range(1, 2 * needed):
                found = False
                for across in (0, -1, 1):
                    i = round(row + side * along * east + across * north)
                    j = round(column - side * along * north + across * east)
                    if not (0 <= i < rows and 0 <= j < columns and riser[i, j] == FLIGHT_RISER):
                        continue
                    x, y = gradient(ground, i, j)
                    level = abs(top[i, j] - top[row, column]) < MIN_RISER
                    found |= level and x * east + y * north > _SAME_WAY * math.hypot(x, y)
                length += found
                missed = 0 if found else missed + 1
                if length >= needed or missed * resolution > _LONGEST_BREAK:
                    break
        long[k] = length >= needed
    return long


@kernel
def _with_treads(riser: Array, ground: Array, sources: Array, up: Array, size: float) -> Array:
    """By cell, the position in `sources` of the riser that it is, or whose tread it is; else -1.

    A tread lies between that riser and the next one above or below. A riser counts only if another
    of `sources` is that near.
    """
    rows, columns = riser.shape
    owner = np.full((rows, columns), -1, np.int32)
    is_source = np.zeros(rows * columns, np.bool_)
    is_source[sources] = True
    lasts = np.zeros(2, np.int64)
    for k in range(len(sources)):
        row, column = divmod(sources[k], columns)
        paired = False
        for way, sign in enumerate((-0.5, 0.5)):
            lasts[way] = 0
            for step in range(1, int(2 * MAX_TREAD / size) + 3):
                i = round(row + sign * step * up[k, 1])
                j = round(column + sign * step * up[k, 0])
                if not (0 <= i < rows and 0 <= j < columns):
                    break
                rise = 2 * sign * (ground[i, j] - ground[row, column])
                if riser[i, j] and rise > -MIN_RISER / 4:
                    lasts[way] = step
                    apart = step * size / 2 > _LEAST_TREAD
                    paired |= apart and rise > MIN_RISER / 2 and is_source[i * columns + j]
        if not paired:
            continue
        owner[row, column] = k
        for way, sign in enumerate((-0.5, 0.5)):
            for step in range(1, lasts[way] + 1):
                i = round(row + sign * step * up[k, 1])
                j = round(column + sign * step * up[k, 0])
                if owner[i, j] < 0:
                    owner[i, j] = k
    return owner


@kernel
def _directions(ground: Array, sources: Array, resolution: float) -> Array:
    """(n, 2): the way up at each of the ascending flat indices `sources`; 0 for stray risers.

    It is the mean gradient of the risers nearby that face the same way, taken twice so that a
    cell's own noisy gradient does not choose its company.
    """
    columns = ground.shape[1]
    reach = int(FLIGHT_RADIUS / resolution)
    block = max(reach // 3, 1)
    # Sums over blocks of cells, one for each of eight directions.
    sums = np.zeros((ground.shape[0] // block + 7, columns // block + 7, 8, 3), np.float32)
    up = np.zeros((len(sources), 2), np.float32)
    for k in range(len(sources)):
        i = sources[k] // columns
        j = sources[k] % columns
        up[k, 0], up[k, 1] = gradient(ground, i, j)
        total = sums[i // block + 3, j // block + 3, _octant(up[k, 0], up[k, 1])]
        total[0], total[1], total[2] = total[0] + up[k, 0], total[1] + up[k, 1], total[2] + 1
    near = np.zeros((8, 3), np.float32)
    last_row = -1
    last_column = -1
    for k in range(len(sources)):
        row = sources[k] // columns // block
        column = sources[k] % columns // block
        if row != last_row or column != last_column:
            _gather(near, sums, row, column)
            last_row = row
            last_column = column
        east = up[k, 0]
        north = up[k, 1]
        count = np.float32(0)
        for _ in range(2):
            octant = _octant(east, north)
            east = north = count = np.float32(0)
            for turn in range(7, 10):
                total = near[(octant + turn) % 8]
                east = east + total[0]
                north = north + total[1]
                count = count + total[2]
        size = math.sqrt(east * east + north * north)
        enough = size > 0 and count * resolution >= 2 * FLIGHT_LENGTH
        up[k, 0], up[k, 1] = (east / size, north / size) if enough else (0.0, 0.0)
    return up


@kernel
def _octant(east: float, north: float) -> int:
    return round(math.atan2(north, east) * 4.0 / math.pi) % 8


@kernel
def _gather(near: Array, sums: Array, row: int, column: int) -> None:
    near[:] = 0
    for i in range(row, row + 7):
        for j in range(column, column + 7):
            for octant in range(8):
                for part in range(3):
                    near[octant, part] += sums[i, j, octant, part]

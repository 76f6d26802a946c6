"""A site's zones over the coarse cells, for routes."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel
from firl_site.tiles import CELL, NONE
from firl_terrain.cost.zones import (
    KEEP_OUT,
    KEEP_OUT_BERTH,
    NO_ZONES,
    ONE_WAY,
    SPEED,
    ZoneTable,
    is_on_storey,
    to_boundary,
)

_ACROSS = 0.05  # the cosine past which a move goes against a one-way zone


class ZoneCells(NamedTuple):
    """The ascending key of each cell that a zone covers, and that zone's index in the table."""

    keys: Array
    indices: Array
    table: ZoneTable

    @classmethod
    def of(cls, table: ZoneTable, box: Array, width: float) -> "ZoneCells":
        """Within `box`, the lowest and highest cell, for a body of this width."""
        rows = _cover(table, box, width / 2 + KEEP_OUT_BERTH - CELL / math.sqrt(2))
        keys, indices = rows[np.argsort(rows[:, 0], kind="stable")].T.copy()
        return cls(keys, indices, table)


NO_ZONE_CELLS = ZoneCells(np.empty(0, np.int64), np.empty(0, np.int64), NO_ZONES)


@kernel
def zone_pace(
    zones: ZoneCells, i: int, j: int, level: float, east: float, north: float, speed: float
) -> tuple[float, int]:
    """How many times longer a move into a cell takes, and the zone that forbids it, or NONE.

    The move is along a unit vector. `speed` is the body's own, m/s.
    """
    key = _key(i, j)
    pace = slowest = 1.0
    at = np.searchsorted(zones.keys, key)
    while at < len(zones.keys) and zones.keys[at] == key:
        index = zones.indices[at]
        rule = zones.table.rules[index]
        along = rule.a * east + rule.b * north
        at += 1
        if not is_on_storey(zones.table, index, level):
            continue
        if rule.kind == KEEP_OUT or (rule.kind == ONE_WAY and along < -_ACROSS):
            return math.inf, index
        if rule.kind == SPEED:
            slowest = max(slowest, speed / rule.a)
        elif rule.kind != ONE_WAY:
            spare = speed**2 - rule.a**2 - rule.b**2
            if spare <= 0.0:
                return math.inf, index
            pace *= speed / (along + math.sqrt(spare + along**2))
    return max(pace, slowest) if slowest > 1.0 else pace, NONE


@inline_kernel
def _key(i: int, j: int) -> int:
    return (i << 32) + j


@kernel
def _cover(table: ZoneTable, box: Array, berth: float) -> Array:
    rows = []
    for index in range(len(table.rules)):
        rule = table.rules[index]
        reach = max(berth, CELL) if rule.kind == KEEP_OUT else CELL / 2
        west = max(math.floor((rule.west - reach) / CELL), box[0, 0])
        south = max(math.floor((rule.south - reach) / CELL), box[0, 1])
        for i in range(west, min(math.floor((rule.east + reach) / CELL), box[1, 0]) + 1):
            for j in range(south, min(math.floor((rule.north + reach) / CELL), box[1, 1]) + 1):
                if to_boundary(table, index, (i + 0.5) * CELL, (j + 0.5) * CELL)[0] < reach:
                    rows.append((_key(i, j), index))
    out = np.empty((len(rows), 2), np.int64)
    for k in range(len(rows)):
        out[k, 0], out[k, 1] = rows[k]
    return out

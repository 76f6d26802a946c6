"""Coarse cells with several surfaces each, in tiles that are made as the robot comes to them."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel

CELL = 0.2  # m. Cell (i, j) covers x from i·CELL and y from j·CELL
SLOTS = 6  # surfaces in a cell, unless a site has more
MAX_TILES = 2500  # of 6.4 m: 320 × 320 m
SAME_STOREY = 0.9  # m; heights in one cell that differ by less are one surface
NONE = -1
# What is known of a surface. SUNKEN is unseen, and lies lower than its rim: a drop, or stairs.
UNKNOWN, OPEN, BLOCKED, SUNKEN = range(4)
HAZARD_UNIT = 0.002
SURFACE = np.dtype(
    [
        ("level", np.float32),  # the ground's height, m; if BLOCKED, that of the ground beside it
        ("seen", np.int32),  # the number of the last sighting
        ("kind", np.uint8),
        ("pace", np.uint8),  # the cost of a metre, in tenths of that on open, level ground
        ("wary_pace", np.uint8),  # what full wariness of edges adds to that
        ("hazard_up", np.uint8),  # failures in a metre, in `HAZARD_UNIT`s, for the best heading
        ("hazard_down", np.uint8),
        ("inclined", np.bool_),  # a ramp, or a flight and the ground at its ends
        ("visited", np.bool_),  # the robot has stood close by
    ]
)
_BITS = 5  # a tile's side is 2⁵ cells
_WITHIN = (1 << _BITS) - 1
_WRAP = 255  # the directory repeats after 256 tiles, and `places` tells those apart


class Tiles(NamedTuple):
    """When all are in use, the one that was seen longest ago makes room."""

    directory: Array  # by a tile's column and row, its index
    places: Array  # (MAX_TILES, 2), each tile's column and row
    seen: Array  # (MAX_TILES,), the number of its last sighting; 0 if it is not in use
    surfaces: Array  # (MAX_TILES, side², SLOTS) of SURFACE

    @classmethod
    def empty(cls, count: int | None = None, slots: int = SLOTS) -> "Tiles":
        """Only the tiles in use take memory."""
        count = count or MAX_TILES
        return cls(
            np.full((_WRAP + 1, _WRAP + 1), NONE, np.int32),
            np.zeros((count, 2), np.int64),
            np.zeros(count, np.int32),
            np.zeros((count, 1 << 2 * _BITS, slots), SURFACE),
        )

    @classmethod
    def holding(cls, places: Array, surfaces: Array, spare: int = 1) -> "Tiles":
        """With a copy of these tiles, as of the first sighting, and room for `spare` more."""
        tiles = cls.empty(len(places) + spare, surfaces.shape[2])
        tiles.directory[tuple((places & _WRAP).T)] = np.arange(len(places))
        tiles.places[: len(places)] = places
        tiles.seen[: len(places)] = 1
        tiles.surfaces[: len(places)] = surfaces
        return tiles

    def listed(self, kind: int) -> tuple[Array, Array]:
        """The (n, 3) x, y and level of every surface of a kind, and each SURFACE."""
        used = np.flatnonzero(self.seen)
        tile, index, slot = np.nonzero(self.surfaces["kind"][used] == kind)
        surfaces = self.surfaces[used[tile], index, slot]
        cells = (self.places[used[tile]] << _BITS) + np.transpose([index >> _BITS, index & _WITHIN])
        return np.column_stack([(cells + 0.5) * CELL, surfaces["level"]]), surfaces

    def corners(self) -> Array:
        """(n, 2): the lowest cell of each tile in use, and the one past its highest."""
        places = self.places[self.seen > 0]
        return np.vstack([places, places + 1]) << _BITS

    def column(self, cell: Array) -> Array:
        """The surfaces that are known in one cell."""
        tile, index = locate(self, *cell.tolist())
        surfaces = self.surfaces[tile, index]
        return np.asarray(surfaces[(surfaces["kind"] != UNKNOWN) & (tile != NONE)])


def cell_of(points: Array) -> Array:
    """The cells (..., 2) of points that begin with x and y."""
    return np.floor(points[..., :2] / CELL).astype(np.int64)


@inline_kernel
def locate(tiles: Tiles, i: int, j: int) -> tuple[int, int]:
    """A cell's tile, or NONE, and its index in that."""
    column = i >> _BITS
    row = j >> _BITS
    tile = np.int64(tiles.directory[column & _WRAP, row & _WRAP])
    if tile != NONE and (tiles.places[tile, 0] != column or tiles.places[tile, 1] != row):
        return NONE, 0
    return int(tile), (i & _WITHIN) << _BITS | j & _WITHIN


@inline_kernel
def slot_near(tiles: Tiles, tile: int, index: int, level: float) -> int:
    """The cell's surface that is nearest to a level and on its storey, or NONE."""
    found = NONE
    least = SAME_STOREY
    for slot in range(0 if tile == NONE else tiles.surfaces.shape[2]):
        surface = tiles.surfaces[tile, index, slot]
        if surface.kind != UNKNOWN and abs(surface.level - level) < least:
            least = abs(surface.level - level)
            found = slot
    return found


@kernel
def recall(tiles: Tiles, cells: Array, levels: Array) -> Array:
    """The SURFACE near each of (n,) levels, in (n, 2) cells."""
    found = np.zeros(len(cells), SURFACE)
    for k in range(len(cells)):
        tile, index = locate(tiles, cells[k, 0], cells[k, 1])
        slot = slot_near(tiles, tile, index, levels[k])
        if slot != NONE:
            found[k] = tiles.surfaces[tile, index, slot]
    return found


@kernel
def store(tiles: Tiles, cells: Array, surfaces: Array) -> None:
    """Write one sighting's surfaces into (n, 2) cells, over those of their storeys.

    Unseen ground replaces only an obstacle that the sighting before this one still had. One that
    is older has left the rolling map, and not the world.
    """
    for k in range(len(cells)):
        new = surfaces[k]
        tile, index = locate(tiles, cells[k, 0], cells[k, 1])
        slot = slot_near(tiles, tile, index, new.level)
        visited = False
        if slot != NONE:
            old = tiles.surfaces[tile, index, slot]
            vanished = old.kind != OPEN and old.seen == new.seen - 1
            if new.kind != OPEN and new.kind != BLOCKED and not vanished:
                continue
            visited = old.visited
        elif new.kind == UNKNOWN:
            continue
        else:
            if tile == NONE:
                _make_tile(tiles, cells[k, 0], cells[k, 1])
                tile, index = locate(tiles, cells[k, 0], cells[k, 1])
            slot = _spare_slot(tiles, tile, index)
        tiles.surfaces[tile, index, slot] = new
        tiles.surfaces[tile, index, slot].visited |= visited
        tiles.seen[tile] = new.seen


@kernel
def _make_tile(tiles: Tiles, i: int, j: int) -> None:
    tile = np.argmin(tiles.seen)
    tiles.places[tile, 0] = i >> _BITS
    tiles.places[tile, 1] = j >> _BITS
    tiles.directory[i >> _BITS & _WRAP, j >> _BITS & _WRAP] = tile
    for index in range(tiles.surfaces.shape[1]):
        for slot in range(tiles.surfaces.shape[2]):
            tiles.surfaces[tile, index, slot].kind = UNKNOWN


@inline_kernel
def _spare_slot(tiles: Tiles, tile: int, index: int) -> int:
    """An empty one, or else the one that was seen longest ago."""
    oldest = math.inf
    found = 0
    for slot in range(tiles.surfaces.shape[2]):
        surface = tiles.surfaces[tile, index, slot]
        if surface.kind == UNKNOWN:
            return slot
        if surface.seen < oldest:
            oldest = surface.seen
            found = slot
    return found

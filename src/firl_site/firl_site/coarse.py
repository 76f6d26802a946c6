"""A survey's tiles: its fine ground, cut into slices and priced as a sighting is."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_geometry.arrays import Array
from firl_site.columns import BLOCK, MAX_SPANS, RESOLUTION, Columns, Key
from firl_site.sighting import coarsen, price
from firl_site.tiles import BLOCKED, CELL, OPEN, SLOTS, Tiles, store
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper

SURVEYED = 1  # the number of the sighting that a survey counts as
_SLICE = 0.5  # m of height
_FINE = round(CELL / RESOLUTION)  # fine cells along a coarse one
_MARGIN = 5  # coarse cells round a slice, which bear on its room
_RING = 3  # coarse cells that are blocked round open ground
_TILES_PER_BLOCK = 16  # its own four, and those that its ring may reach
_STANCE = 7  # fine cells across the least ground that could carry the body
_RAMP_OR_STEPS = 0.6  # m from a slice's middle, within which that ground must lie


def tiles_of(
    columns: Columns,
    cost: CostConfig,
    shared: SharedConfig,
    watch: Callable[[float], None] = lambda _: None,
) -> Tiles:
    """Where the body fits, ringed by blocked cells. `watch` is told the share that is done."""
    mapper = CostMapper(cost, shared)
    parts: dict[int, list[tuple[Array, Array]]] = {BLOCKED: [], OPEN: []}
    for done, key in enumerate(sorted(columns.keys)):
        watch(done / len(columns.keys))
        for level, band in _slices(columns, key):
            for kind, part in _slice(columns, key, level, band, mapper, shared).items():
                parts[kind].append(part)
    ordered = parts[BLOCKED] + parts[OPEN]  # what one slice cuts off, the next may find open
    tiles = Tiles.empty(_TILES_PER_BLOCK * len(columns.keys) + 1, _slots(ordered))
    for cells, surfaces in ordered:
        store(tiles, cells, surfaces)
    return tiles


def _slots(parts: list[tuple[Array, Array]]) -> int:
    """Enough for the cell with most storeys. Where two decks meet, it has the edges of both."""
    if not parts:
        return SLOTS
    cells, surfaces = (np.concatenate(part) for part in zip(*parts))
    keys = (cells[:, 0] << 32) + cells[:, 1]
    order = np.lexsort((surfaces["level"], keys))
    new_cell = np.diff(keys[order], prepend=keys.min() - 1) > 0
    new_storey = new_cell | (np.diff(surfaces["level"][order], prepend=0) > _SLICE)
    most = np.bincount(np.cumsum(new_cell), new_storey).max()
    return int(np.clip(most + 2, SLOTS, MAX_SPANS))


def _slices(columns: Columns, key: Key) -> Iterator[tuple[float, Array]]:
    """Each height at which a block has ground to stand on, and the coarse cells of that."""
    tops = columns.block(key)[..., 1]
    corner = np.array(key) * BLOCK - _STANCE
    side = BLOCK // _FINE
    for number in np.unique(np.rint(tops[np.isfinite(tops)] / _SLICE)).tolist():
        level = number * _SLICE
        reference = np.full((BLOCK + 2 * _STANCE,) * 2, level, np.float32)
        apart = np.abs(columns.nearest(corner, reference)[..., 1] - level)
        broad = ndimage.uniform_filter((apart < _RAMP_OR_STEPS).astype(np.float32), _STANCE) > 0.7
        band = (broad & (apart <= _SLICE / 2))[_STANCE:-_STANCE, _STANCE:-_STANCE]
        if band.any():
            yield level, band.reshape(side, _FINE, side, _FINE).any(axis=(1, 3)).T


def _slice(
    columns: Columns, key: Key, level: float, band: Array, mapper: CostMapper, shared: SharedConfig
) -> dict[int, tuple[Array, Array]]:
    """The cells and surfaces of each kind."""
    robot = shared.robot
    marked = np.argwhere(band)
    low = marked.min(axis=0) - _MARGIN
    shape = marked.max(axis=0) + _MARGIN + 1 - low
    corner = np.array(key) * len(band) + low
    reference = np.full(shape[::-1] * _FINE, level)
    terrain = columns.sheet(corner * _FINE, reference, robot)
    field = mapper.build(terrain.sealed(), limits_envelope(robot.limits))
    coarse = coarsen(field, field.origin - corner * CELL, 0.0, tuple(shape.tolist()), robot)
    own = np.zeros(shape, bool)
    own[tuple((marked - low).T)] = True
    is_open = own & (np.abs(coarse.height - level) <= _SLICE / 2 + CELL)
    beside = ndimage.distance_transform_edt(~is_open, return_indices=True)
    surfaces = price(coarse, field, robot)
    surfaces["level"] = np.nan_to_num(coarse.height[tuple(beside[1])])
    surfaces["kind"] = np.where(is_open, OPEN, BLOCKED)
    surfaces["seen"] = SURVEYED
    surfaces["visited"] = True  # so no flight of a site is a place to look
    ring = is_open.any() & (beside[0] <= _RING) & ~(np.abs(coarse.height - level) < 2 * _SLICE)
    return {
        kind: (corner + np.argwhere(mask), surfaces[mask])
        for kind, mask in ((BLOCKED, ring), (OPEN, is_open))
    }

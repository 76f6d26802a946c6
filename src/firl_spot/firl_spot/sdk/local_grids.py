"""Spot's own map, as clouds of cell centres in the `vision` frame.

`terrain` is no top surface: under a rail or a seat it is often valid and at floor level. What
stands there is in `obstacle_distance`. That and `no_step` are signed distances, negative inside.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from bosdyn.api import local_grid_pb2
from scipy import ndimage

from firl_core.messages import rotation_matrix
from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_spot.sdk.decoding import WORLD, pose_in, seconds
from firl_terrain.mapping.cloud_queue import GRID_FRAME, NO_STEP_FRAME, OBSTACLE_FRAME

GRIDS = ("terrain", "terrain_valid", "obstacle_distance", "no_step")
FRAMES = (OBSTACLE_FRAME, NO_STEP_FRAME, GRID_FRAME)
_OPTIONAL = "no_step"  # real robots leave it out at times
MAX_CELLS = 2048 * 2048
_Grid = local_grid_pb2.LocalGrid
CELL_TYPES = {
    _Grid.CELL_FORMAT_FLOAT32: "<f4",
    _Grid.CELL_FORMAT_FLOAT64: "<f8",
    _Grid.CELL_FORMAT_INT8: "i1",
    _Grid.CELL_FORMAT_UINT8: "u1",
    _Grid.CELL_FORMAT_INT16: "<i2",
    _Grid.CELL_FORMAT_UINT16: "<u2",
}
# Spot fills the shadow behind an obstacle too, so only cells this near a valid one count, m.
_NEAR_VALID = 0.05
_RIM = 0.2  # m; further inside, high ground may be a landing that stairs lead to
_OWN_LEVEL = 0.3  # m over or under the feet
# `no_step` has a band along each stair's edge, and a margin round each obstacle that would close
# doorways if it were taken for a drop. A cell counts this far inside it, and from obstacles, m.
_NO_STEP_DEPTH = 0.15
_OBSTACLE_MARGIN = 0.35


def available(responses: Any) -> dict[str, Any]:
    """The LocalGrids by name. The SDK's client does not check whether each is there."""
    ok = local_grid_pb2.LocalGridResponse.STATUS_OK
    return {r.local_grid_type_name: r.local_grid for r in responses if r.status == ok}


def decode_grids(grids: Mapping[str, Any], skew: float, ground: float) -> list[Cloud]:
    """A cloud in each of `FRAMES`, in that order and with one stamp. Any may be empty.

    `skew` is the robot's clock less ours, and `ground` the height under its feet. The heights come
    last, since they end the marks that were not renewed.
    """
    if missing := [name for name in GRIDS if name not in grids and name != _OPTIONAL]:
        raise InputError(f"the robot has no {missing[0]} grid to give")
    terrain = grids["terrain"]
    size = terrain.extent.cell_size
    heights = decode_cells(terrain)
    distance = _aligned(grids["obstacle_distance"], terrain)
    no_step = _aligned(grids[_OPTIONAL], terrain) if _OPTIONAL in grids else np.inf
    # Invalid cells hold heights that only look plausible.
    valid = (_aligned(grids["terrain_valid"], terrain) > 0) & np.isfinite(heights + distance)
    to_valid, nearest = ndimage.distance_transform_edt(~valid, size, return_indices=True)
    heights = heights[tuple(nearest)]
    own_level = np.abs(heights - ground) < _OWN_LEVEL
    obstacle = (distance < -size / 2) & (own_level | (distance > -_RIM))
    obstacle &= (to_valid < _NEAR_VALID) & valid.any()
    forbidden = valid & own_level & (no_step < -_NO_STEP_DEPTH) & (distance > _OBSTACLE_MARGIN)
    # An obstacle's own height may be its top, so it stands on the nearest free ground.
    taken = ~valid | (distance <= 0)
    free = ndimage.distance_transform_edt(taken, return_distances=False, return_indices=True)
    beside = heights[tuple(free)] if not taken.all() else np.full_like(heights, ground)
    stamp = seconds(terrain.acquisition_time) - skew
    return [
        Cloud(stamp, OBSTACLE_FRAME, _centres(terrain, obstacle, np.minimum(heights, beside))),
        Cloud(stamp, NO_STEP_FRAME, _centres(terrain, forbidden, heights)),
        Cloud(stamp, GRID_FRAME, _centres(terrain, valid, heights)),
    ]


def decode_cells(grid: Any) -> Array:
    """A LocalGrid's values, (ny, nx); NaN where it calls them unknown."""
    name = grid.local_grid_type_name
    shape = (grid.extent.num_cells_y, grid.extent.num_cells_x)
    count = math.prod(shape)
    if min(shape) < 1 or count > MAX_CELLS or not 0 < grid.extent.cell_size <= 1:
        raise InputError(f"the {name} grid has {shape[1]} x {shape[0]} cells, or a bad cell size")
    known = grid.encoding in (_Grid.ENCODING_RAW, _Grid.ENCODING_RLE)
    if not known or grid.cell_format not in CELL_TYPES:
        raise InputError(f"the {name} grid has an unknown encoding or cell format")
    cell = np.dtype(CELL_TYPES[grid.cell_format])
    values = np.frombuffer(grid.data, cell, len(grid.data) // cell.itemsize)
    runs = np.array(grid.rle_counts) if grid.encoding == _Grid.ENCODING_RLE else None
    if runs is not None and len(runs) == len(values) and runs.sum() == count and runs.min() >= 0:
        values = np.repeat(values, runs)
    elif runs is not None or len(values) != count:
        raise InputError(f"the {name} grid's data does not fill its {count} cells")
    cells = values.astype(float)
    if grid.cell_value_scale:
        cells = cells * grid.cell_value_scale + grid.cell_value_offset
    if len(grid.unknown_cells) == count:
        cells[np.frombuffer(grid.unknown_cells, np.uint8) != 0] = np.nan
    return cells.reshape(shape)


def _corner(grid: Any) -> tuple[Array, Array]:
    """The position of a grid's frame, and its rotation matrix."""
    position, turn = pose_in(grid.transforms_snapshot, WORLD, grid.frame_name_local_grid_data)
    return position, rotation_matrix(turn)


def _aligned(grid: Any, terrain: Any) -> Array:
    """A grid's values in the terrain's cells, or NaN. Each is centred on the robot at its time."""
    cells = decode_cells(grid)
    size = terrain.extent.cell_size
    corner, turn = _corner(terrain)
    own_corner, own_turn = _corner(grid)
    shift = (corner - own_corner) @ turn / size
    alike = math.isclose(grid.extent.cell_size, size) and np.allclose(turn, own_turn, atol=1e-3)
    if not (alike and np.isfinite(shift).all()):
        raise InputError(f"the {grid.local_grid_type_name} grid does not fit the terrain grid")
    shape = terrain.extent.num_cells_y, terrain.extent.num_cells_x
    offset = np.rint(shift[1::-1])
    return np.asarray(ndimage.affine_transform(cells, [1, 1], offset, shape, order=0, cval=np.nan))


def _centres(terrain: Any, cells: Array, heights: Array) -> Array:
    corner, turn = _corner(terrain)
    size = terrain.extent.cell_size
    rows, columns = np.nonzero(cells)
    points = np.stack([(columns + 0.5) * size, (rows + 0.5) * size, heights[rows, columns]], 1)
    return np.asarray(points @ turn.T + corner, np.float32)

"""The SDK's messages as FiRL's types. Everything in the world is in the `vision` frame."""

import math
from typing import Any

import numpy as np
from bosdyn.api import image_pb2, local_grid_pb2
from bosdyn.client import frame_helpers

from firl_core.depth import deproject
from firl_core.messages import level_twist, rotation_matrix
from firl_core.state import BodyState, Cloud, Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_terrain.intake import GRID_FRAME

WORLD, BODY, GROUND = "vision", "body", "gpe"
GRIDS = ("terrain", "terrain_valid")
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


def seconds(time: Any) -> float:
    """A Timestamp or a Duration."""
    return float(time.seconds + time.nanos / 1e9)


def pose_in(snapshot: Any, parent: str, child: str) -> tuple[Array, Array]:
    """The position and the xyzw quaternion of one frame in another."""
    pose = frame_helpers.get_a_tform_b(snapshot, parent, child, validate=False)
    if pose is None:
        raise InputError(f"the robot gives no transform from '{parent}' to '{child}'")
    turn = pose.rot
    return np.array([pose.x, pose.y, pose.z]), np.array([turn.x, turn.y, turn.z, turn.w])


def decode_state(state: Any, skew: float) -> tuple[BodyState, float]:
    """The body, and its height over the ground. `skew` is the robot's clock less ours."""
    motion = state.kinematic_state
    position, orientation = pose_in(motion.transforms_snapshot, WORLD, BODY)
    ground, _ = pose_in(motion.transforms_snapshot, WORLD, GROUND)
    linear, angular = (
        np.array([rate.x, rate.y, rate.z])
        for rate in (
            motion.velocity_of_body_in_vision.linear,
            motion.velocity_of_body_in_vision.angular,
        )
    )
    twist = level_twist(rotation_matrix(orientation), linear, angular)
    stamp = seconds(motion.acquisition_timestamp) - skew
    return BodyState(stamp, position, orientation, twist), float(position[2] - ground[2])


def decode_cells(grid: Any) -> Array:
    """A LocalGrid's values, (ny, nx); NaN where it calls them unknown."""
    name, shape = grid.local_grid_type_name, (grid.extent.num_cells_y, grid.extent.num_cells_x)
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


def decode_terrain(terrain: Any, valid: Any, skew: float) -> Cloud:
    """The centres of the valid cells. The others hold heights that only look plausible."""
    heights, usable = decode_cells(terrain), decode_cells(valid) > 0
    (corner, turn), (mask_corner, _) = (
        pose_in(grid.transforms_snapshot, WORLD, grid.frame_name_local_grid_data)
        for grid in (terrain, valid)
    )
    size = terrain.extent.cell_size
    if heights.shape != usable.shape or not math.dist(corner[:2], mask_corner[:2]) < size / 2:
        raise InputError("the terrain grid and its mask do not cover the same cells")
    rows, columns = np.nonzero(usable & np.isfinite(heights))
    points = np.stack([(columns + 0.5) * size, (rows + 0.5) * size, heights[rows, columns]], 1)
    points = points @ rotation_matrix(turn).T + corner
    return Cloud(seconds(terrain.acquisition_time) - skew, GRID_FRAME, points.astype(np.float32))


def decode_image(response: Any, skew: float, stride: int) -> tuple[Cloud, Transform]:
    """A depth image's returns in its camera's frame, and where that is on the body."""
    shot, source, image = response.shot, response.source, response.shot.image
    raw = image.format == image_pb2.Image.FORMAT_RAW
    depth = image.pixel_format == image_pb2.Image.PIXEL_FORMAT_DEPTH_U16
    if not (raw and depth and len(image.data) == 2 * image.rows * image.cols):
        raise InputError(f"{source.name} is not a raw 16-bit depth image")
    focus, centre = (
        source.pinhole.intrinsics.focal_length,
        source.pinhole.intrinsics.principal_point,
    )
    if not (focus.x > 0 and focus.y > 0 and source.depth_scale > 0):
        raise InputError(f"{source.name} has no pinhole model or no depth scale")
    depths = np.frombuffer(image.data, "<u2").reshape(image.rows, image.cols)
    intrinsics = focus.x, focus.y, centre.x, centre.y
    points = deproject(depths, intrinsics, 1 / source.depth_scale, 65535, stride)
    stamp, frame = seconds(shot.acquisition_time) - skew, shot.frame_name_image_sensor
    mount = Transform(stamp, BODY, frame, *pose_in(shot.transforms_snapshot, BODY, frame))
    return Cloud(stamp, frame, points), mount

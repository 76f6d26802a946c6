"""PointCloud2 messages as clouds. They may come from rclpy or from rosbags."""

from typing import Any

import numpy as np

from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

MAX_POINTS = 10_000_000  # in one message; a 128-beam lidar sends 262,144
_FLOAT_TYPES = {7: "f4", 8: "f8"}  # PointField.FLOAT32 and FLOAT64


def seconds(stamp: Any) -> float:
    """A message's Time or Duration, in seconds: the nearest float, so that a replay is exact."""
    return (int(stamp.sec) * 10**9 + int(stamp.nanosec)) / 10**9


def decode_cloud(message: Any) -> Cloud:
    """The valid returns of a PointCloud2, whatever its other fields, padding and byte order.

    Drivers mark a missing return with NaN, an infinity or (0, 0, 0), and `is_dense` does not
    tell whether they have, so all three are always dropped.
    """
    source = f"cloud in frame '{message.header.frame_id}'"
    points = np.empty((0, 3), np.float32)
    if message.width and message.height:
        row_step = message.row_step if message.height > 1 else 0  # some drivers leave it unset
        records = read_grid(message, _point_type(message, source), row_step, source)
        with np.errstate(over="ignore", invalid="ignore"):
            x, y, z = (records[axis].astype(np.float32).ravel() for axis in "xyz")
        valid = np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))
        points = np.stack([x, y, z], axis=1)
        points = points if valid.all() else points.compress(valid, axis=0)
    return Cloud(seconds(message.header.stamp), message.header.frame_id, points)


def read_grid(message: Any, item: np.dtype[Any], row_step: int, source: str) -> Array:
    """A (height, width) view of a cloud's or an image's data. A `row_step` of 0 means packed."""
    height = int(message.height)
    width = int(message.width)
    if height * width > MAX_POINTS:
        raise InputError(f"{source}: {height * width:,} points, past the limit of {MAX_POINTS:,}")
    row_bytes = width * item.itemsize
    row_step = int(row_step) or row_bytes
    if row_step < row_bytes:
        raise InputError(f"{source}: rows of {row_bytes} bytes do not fit a step of {row_step}")
    data = np.frombuffer(message.data, np.uint8)
    needed = (height - 1) * row_step + row_bytes
    if data.size < needed:
        raise InputError(f"{source}: it holds {data.size} bytes, but its size calls for {needed}")
    return np.ndarray((height, width), item, data, strides=(row_step, item.itemsize))


def _point_type(message: Any, source: str) -> np.dtype[Any]:
    fields = {field.name.lower(): field for field in message.fields}
    formats = []
    offsets = []
    for axis in "xyz":
        if axis not in fields:
            raise InputError(f"{source}: no field '{axis}' (it has: {', '.join(fields) or 'none'})")
        if fields[axis].datatype not in _FLOAT_TYPES:
            raise InputError(f"{source}: field '{axis}' is neither float32 nor float64")
        formats.append((">" if message.is_bigendian else "<") + _FLOAT_TYPES[fields[axis].datatype])
        offsets.append(fields[axis].offset)
    layout: Any = {"names": list("xyz"), "formats": formats, "offsets": offsets}
    try:
        return np.dtype(layout | {"itemsize": message.point_step})
    except (ValueError, OverflowError):
        problem = f"x, y and z do not fit a point step of {message.point_step}"
        raise InputError(f"{source}: {problem}") from None

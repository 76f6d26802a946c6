"""Depth images as clouds. The messages may come from rclpy or from rosbags."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from firl_core.sensors.clouds import read_grid, seconds
from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

# The pixel's type, metres for one unit, and the value that stands for "too far".
_ENCODINGS = {
    "16UC1": ("u2", 0.001, 65535),
    "MONO16": ("u2", 0.001, 65535),
    "32FC1": ("f4", 1.0, np.inf),
}


def is_depth(image: Any, topic: str) -> bool:
    """Whether an Image holds depths. mono16 may as well be a thermal or an infrared picture."""
    encoding = image.encoding.upper()
    return encoding in _ENCODINGS and (encoding != "MONO16" or "depth" in topic.lower())


def decode_depth(image: Any, info: Any, stride: int = 1) -> Cloud:
    """The valid pixels of a rectified depth Image, given its CameraInfo.

    The points are in the image's optical frame (x right, y down, z ahead), so a camera that is
    mounted on its side needs only its transform. `stride` keeps every nth row and column.
    """
    source = f"depth image in frame '{image.header.frame_id}'"
    if image.encoding.upper() not in _ENCODINGS:
        raise InputError(f"{source}: encoding '{image.encoding}' is not 16UC1, mono16 or 32FC1")
    code, unit, too_far = _ENCODINGS[image.encoding.upper()]
    intrinsics = _intrinsics(image, info, source)
    pixel = np.dtype((">" if image.is_bigendian else "<") + code)
    depths = read_grid(image, pixel, image.step, source)
    points = deproject(depths, intrinsics, unit, too_far, stride)
    return Cloud(seconds(image.header.stamp), image.header.frame_id, points)


def deproject(
    depths: Array, intrinsics: Sequence[float], unit: float, too_far: float, stride: int
) -> Array:
    """The points of pixels between 0 and `too_far`. `intrinsics` is fx, fy, cx and cy."""
    fx, fy, cx, cy = intrinsics
    depths = depths[::stride, ::stride]
    rows, columns = np.nonzero((depths > 0) & (depths < too_far))
    z = depths[rows, columns].astype(np.float64) * unit
    points = np.stack([(columns * stride - cx) / fx * z, (rows * stride - cy) / fy * z, z], axis=1)
    return np.asarray(points[z < 1e6], np.float32)  # the largest float also means "too far"


def _intrinsics(image: Any, info: Any, source: str) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy in the image's own pixels, after cropping and binning."""
    p, k = (info.p, info.k) if hasattr(info, "p") else (info.P, info.K)  # capitals in ROS 1 bags
    fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if p[0] else (k[0], k[4], k[2], k[5])
    if not (fx > 0 and fy > 0 and np.isfinite([fx, fy, cx, cy]).all()):
        raise InputError(f"{source}: its CameraInfo is not calibrated (focal length {fx}, {fy})")
    bin_x = max(info.binning_x, 1)
    bin_y = max(info.binning_y, 1)
    roi = info.roi
    width = (roi.width or info.width) // bin_x
    height = (roi.height or info.height) // bin_y
    if (image.width, image.height) != (width, height):
        sizes = f"it is {image.width} x {image.height}, but its CameraInfo says {width} x {height}"
        raise InputError(f"{source}: {sizes}")
    return fx / bin_x, fy / bin_y, (cx - roi.x_offset) / bin_x, (cy - roi.y_offset) / bin_y

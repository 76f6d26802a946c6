"""The map, the cost, the path and the envelope, in types that RViz and Foxglove draw."""

import math

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid, Path
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from firl_core.state import Cloud
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_ros.conversions import assign, encode_cloud, encode_pose, header, sequence

VIEW_PERIOD = 1.0  # s between drawings, which are made only while someone subscribes


def draw_map(terrain: TerrainMap, frame: str) -> PointCloud2:
    """A point for each cell that is known."""
    rows, columns = np.nonzero(terrain.known)
    xy = terrain.origin + terrain.resolution * np.column_stack([columns, rows])
    points = np.column_stack([xy, terrain.height[rows, columns]])
    return encode_cloud(Cloud(terrain.stamp, frame, points))


def draw_costs(
    stamp: float, frame: str, resolution: float, origin: Array, costs: Array
) -> OccupancyGrid:
    """`costs` (ny, nx) run from 0 to 100, and are NaN where unknown. `origin` is x, y and z."""
    message = OccupancyGrid(header=header(stamp, frame))
    info = message.info
    info.resolution = float(resolution)
    info.height, info.width = costs.shape
    assign(info.origin.position, origin - [resolution / 2, resolution / 2, 0])
    message.data = sequence("b", np.nan_to_num(costs, nan=-1))
    return message


def draw_path(stamp: float, frame: str, poses: Array, heights: Array) -> Path:
    """Poses (n, 3), each at its height."""
    drawn = [encode_pose(stamp, frame, pose, z) for pose, z in zip(poses, heights, strict=True)]
    return Path(header=header(stamp, frame), poses=drawn)


def draw_envelope(stamp: float, body_frame: str, envelope: Envelope) -> Marker:
    """The outline of the velocities without turning: where one second takes the body."""
    angles = np.linspace(0, 2 * math.pi, 49)
    directions = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    outline = directions / envelope.gauge(directions)[:, None]
    marker = Marker(header=header(stamp, body_frame), ns="envelope", type=Marker.LINE_STRIP)
    marker.points = [Point(x=x, y=y) for x, y, _ in outline.tolist()]
    marker.color = ColorRGBA(r=1.0, g=0.6, b=0.0, a=1.0)
    marker.scale.x = 0.02
    marker.frame_locked = True
    return marker

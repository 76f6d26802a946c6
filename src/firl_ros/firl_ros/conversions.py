"""FiRL's types as rclpy messages, and its own back. `firl_core.messages` reads the others."""

import array
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Pose, PoseStamped, TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from numpy.typing import ArrayLike
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from firl_core.messages import decode_pose, odometry_rates, rotation_matrix
from firl_core.path import TimedPath
from firl_core.robot import RobotConfig
from firl_core.sensors.clouds import seconds
from firl_core.state import BodyState, Cloud, Command, Transform
from firl_core.terrain_map import LAYERS, RESOLUTION_RANGE, TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_msgs import msg

_XYZ = [
    PointField(name=axis, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, axis in enumerate("xyz")
]
_MAP_DEPTHS = [3 if name == "normal" else 1 for name in LAYERS]


def encode_time(stamp: float) -> Time:
    """Seconds as a Time."""
    whole = math.floor(stamp)  # apart, since a float cannot count today's time in nanoseconds
    carry, nanosec = divmod(round((stamp - whole) * 1e9), 10**9)
    return Time(sec=whole + carry, nanosec=nanosec)


def encode_duration(span: float) -> Duration:
    """Seconds as a Duration; zero if they are not known."""
    time = encode_time(span if math.isfinite(span) else 0.0)
    return Duration(sec=time.sec, nanosec=time.nanosec)


def header(stamp: float, frame: str) -> Header:
    """A message's time and frame."""
    return Header(stamp=encode_time(stamp), frame_id=frame)


def sequence(code: str, *parts: ArrayLike) -> "array.array[Any]":
    """Numbers as an array of this type code, which a message takes without checking each one."""
    values: array.array[Any] = array.array(code)
    _extend(values, *parts)
    return values


def _extend(values: "array.array[Any]", *parts: ArrayLike) -> None:
    """A message's own array is filled so where it is large, since assigning one would copy it."""
    for part in parts:
        flat = np.ascontiguousarray(part, values.typecode).reshape(-1)
        values.frombytes(flat.view(np.uint8).data)


def assign(target: Any, values: ArrayLike) -> None:
    """Fill a Point, a Vector3 or a Quaternion."""
    for axis, value in zip("xyzw", np.asarray(values, float).tolist()):
        setattr(target, axis, value)


def encode_pose(stamp: float, frame: str, pose: ArrayLike, z: float = 0.0) -> PoseStamped:
    """(x, y, yaw) at a height."""
    x, y, yaw = np.asarray(pose, float).tolist()
    message = PoseStamped(header=header(stamp, frame))
    assign(message.pose.position, [x, y, z])
    assign(message.pose.orientation, [0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
    return message


def encode_tilt(tilt: Array) -> Pose:
    """A standing body's (roll, pitch), as an orientation."""
    message = Pose()
    cos_roll, cos_pitch = np.cos(np.divide(tilt, 2))
    sin_roll, sin_pitch = np.sin(np.divide(tilt, 2))
    turn = [sin_roll * cos_pitch, cos_roll * sin_pitch, -sin_roll * sin_pitch, cos_roll * cos_pitch]
    assign(message.orientation, turn)
    return message


def decode_tilt(message: Pose) -> Array:
    """The (roll, pitch) of an orientation. Values that are not finite are passed on."""
    turn = rotation_matrix(decode_pose(message)[1])
    return np.arctan2([turn[2, 1], -turn[2, 0]], [turn[2, 2], math.hypot(*turn[2, 1:])])


def encode_command(command: Command, body_frame: str, stamped: bool) -> Twist | TwistStamped:
    """The inverse of `decode_command`."""
    twist = Twist()
    twist.linear.x, twist.linear.y, twist.angular.z = map(float, command.twist)
    return TwistStamped(header=header(command.stamp, body_frame), twist=twist) if stamped else twist


def encode_odometry(state: BodyState, robot: RobotConfig, twist_in_world: bool) -> Odometry:
    """The inverse of `decode_odometry`."""
    message = Odometry(header=header(state.stamp, robot.odom_frame))
    message.child_frame_id = robot.body_frame
    assign(message.pose.pose.position, state.position)
    assign(message.pose.pose.orientation, state.orientation)
    linear, angular = odometry_rates(state, twist_in_world)
    assign(message.twist.twist.linear, linear)
    assign(message.twist.twist.angular, angular)
    return message


def encode_transforms(transforms: Iterable[Transform]) -> TFMessage:
    """The inverse of `decode_transforms`."""
    message = TFMessage()
    for transform in transforms:
        link = TransformStamped(header=header(transform.stamp, transform.parent))
        link.child_frame_id = transform.child
        assign(link.transform.translation, transform.translation)
        assign(link.transform.rotation, transform.rotation)
        message.transforms.append(link)
    return message


def encode_cloud(cloud: Cloud) -> PointCloud2:
    """Unorganised float32 points."""
    count = len(cloud.points)
    message = PointCloud2(header=header(cloud.stamp, cloud.frame), height=1, width=count)
    message.fields = _XYZ
    message.point_step = 12
    message.row_step = 12 * count
    _extend(message.data, np.ascontiguousarray(cloud.points, "<f4").view(np.uint8))
    message.is_dense = True
    return message


def encode_envelope(stamp: float, body_frame: str, envelope: Envelope) -> msg.Envelope:
    """`Envelope.from_packed(message.packed)` reads it."""
    message = msg.Envelope(header=header(stamp, body_frame), **envelope.intercepts._asdict())
    message.packed = sequence("d", envelope.packed)
    return message


def encode_path(now: float, frame: str, path: TimedPath | None) -> msg.TimedPath:
    """The path, or its absence."""
    message = msg.TimedPath(header=header(now, frame))
    if path is not None:
        message.planned = encode_time(path.stamp)
        message.poses, message.times = sequence("d", path.poses), sequence("d", path.times)
    return message


def decode_path(message: msg.TimedPath) -> TimedPath | None:
    """Kernels do not check their indices, so whatever they would trip over is refused here."""
    poses = np.array(message.poses, float)
    times = np.array(message.times, float)
    if len(poses) != 3 * len(times):
        raise InputError("refused a path that has not one time for each pose")
    if not len(times):
        return None
    if not (np.isfinite(poses).all() and np.isfinite(times).all()):
        raise InputError("refused a path that is not finite")
    if times[0] != 0 or (np.diff(times) < 0).any():
        raise InputError("refused a path whose times do not ascend from 0")
    return TimedPath(seconds(message.planned), poses.reshape(-1, 3), times)


def encode_grid(
    resolution: float, origin: Array, layers: Iterable[str], parts: Sequence[Array]
) -> msg.Grid:
    """`parts` are (ny, nx, ...) arrays, which are laid end to end.

    `origin` is the x and y of the centre of cell [0, 0].
    """
    grid = msg.Grid(resolution=float(resolution), layers=list(layers))
    grid.origin_x, grid.origin_y = map(float, origin)
    grid.height, grid.width = parts[0].shape[:2]
    _extend(grid.data, *parts)
    return grid


def decode_grid(grid: msg.Grid, layers: Iterable[str], depth: int) -> tuple[Array, Array]:
    """The origin and the flat data of a grid with these layers and `depth` values a cell."""
    origin = np.array([grid.origin_x, grid.origin_y])
    data = np.frombuffer(grid.data, np.float32)
    if list(grid.layers) != list(layers):
        raise InputError("refused a grid with other layers than this FiRL's")
    if min(grid.width, grid.height) < 2 or data.size != grid.width * grid.height * depth:
        raise InputError(f"refused a grid of {grid.width} x {grid.height} with {data.size} values")
    least, most = RESOLUTION_RANGE
    if not (least <= grid.resolution <= most and np.isfinite(origin).all()):
        raise InputError(f"refused a grid of {grid.resolution} m cells at {origin}")
    return origin, data


def encode_map(terrain: TerrainMap, frame: str, body: Array) -> msg.TerrainMap:
    """The map, and the robot's position on it."""
    grid = encode_grid(terrain.resolution, terrain.origin, LAYERS, list(terrain.layers.values()))
    message = msg.TerrainMap(header=header(terrain.stamp, frame), grid=grid)
    assign(message.body, body)
    return message


def decode_map(message: msg.TerrainMap) -> TerrainMap:
    """Its layers are views of the message."""
    grid = message.grid
    origin, data = decode_grid(grid, LAYERS, sum(_MAP_DEPTHS))
    parts = np.split(data, np.cumsum(_MAP_DEPTHS[:-1]) * grid.width * grid.height)
    shaped = (part.reshape(grid.height, grid.width, -1).squeeze() for part in parts)
    stamp = seconds(message.header.stamp)
    return TerrainMap.from_layers(stamp, grid.resolution, origin, **dict(zip(LAYERS, shaped)))

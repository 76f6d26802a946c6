"""Which returns lie on the robot itself: by its joint states, or else by its footprint."""

import math
from collections import deque

import numpy as np

from firl_core import spot
from firl_core.robot import RobotConfig
from firl_core.state import Joints
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel

# A cloud may have been taken this long before its stamp, s.
STAMP_ERROR = 0.1
NO_LEGS = np.empty((0, 7))
_PADDING = 0.04  # m round a link: its motors and covers, and the error of a return
_TRUNK = 0.46, 0.19, -0.14  # half length, half width and underside, with the hips, m
_PAYLOAD = 0.2  # m above the robot's height that may be an antenna or an arm
_SOLE = 0.05  # m above the ground, under which a return is ground
_HISTORY = 100  # samples, which cover 1.5 s or more
_SPACING = 0.015  # s between the samples that are kept


class LegHistory:
    """The legs' latest poses."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Array]] = deque(maxlen=_HISTORY)

    def clear(self) -> None:
        """Forget every sample."""
        self._samples.clear()

    def add(self, joints: Joints) -> None:
        """Take one joint state."""
        if self._samples and 0 <= joints.stamp - self._samples[-1][0] < _SPACING:
            return
        if len(capsules := capsules_of(joints)):
            self._samples.append((joints.stamp, capsules))

    def capsules(self, stamp: float) -> Array:
        """The legs in each pose that a cloud with this stamp may show; none if that is unknown.

        Each row has a link's two ends in the body frame, and its radius.
        """
        poses = [
            capsules
            for at, capsules in tuple(self._samples)
            if -STAMP_ERROR - 1e-6 <= at - stamp <= _SPACING
        ]
        return np.concatenate([NO_LEGS, *poses])


def capsules_of(joints: Joints) -> Array:
    """Joints are known by Spot's names, under any prefix. Those of other bodies give no legs."""
    by_name = {n.rpartition("/")[2]: a for n, a in zip(joints.names, joints.angles.tolist())}
    angles = np.array([by_name.get(name, np.nan) for name in spot.JOINT_NAMES])
    return spot.leg_capsules(angles) if np.isfinite(angles).all() else NO_LEGS


def soles(capsules: Array) -> Array:
    """Where the feet meet the ground, (4, 3), in the newest pose; no rows if there is none."""
    return np.asarray(capsules[-7::2, 3:6] - [0.0, 0.0, spot.FOOT_RADIUS])


def own_box(robot: RobotConfig, up: Array, clearance: float, reach: float, jointed: bool) -> Array:
    """The robot apart from any legs that are known, in the form that `own_returns` takes.

    That is the trunk of a `jointed` robot. Of another it is the footprint and `reach` round it,
    down to the ground, which lies `clearance` under the body along `up`.
    """
    top = robot.height - min(clearance, robot.body_height) + _PAYLOAD
    if jointed:
        return np.array([_TRUNK[0], _TRUNK[1], 0.0, 0.0, 1.0, _TRUNK[2], top])
    # A body that pitches with a flight has its rear feet lower than the ground under its centre.
    sole = min(_SOLE, robot.step_height)  # or its own feet would be steps that it cannot take
    bottom = sole - clearance - robot.length / 2 * math.hypot(up[0], up[1])
    return np.array([robot.length / 2 + reach, robot.width / 2 + reach, *up, bottom, top])


@kernel
def own_returns(rays: Array, sensor: Array, capsules: Array, box: Array) -> Array:
    """Whether each of (n, 4) rays ends on the robot. All is in the body's frame.

    `rays` start at `sensor`. `box` is a half length, a half width, the unit vector that is its
    up, and the heights of its bottom and top along that.
    """
    own = np.zeros(len(rays), np.bool_)
    reach = box[0]
    width = box[1]
    for n in range(len(capsules)):
        room = capsules[n, 6] + _PADDING
        reach = max(reach, abs(capsules[n, 0]) + room, abs(capsules[n, 3]) + room)
        width = max(width, abs(capsules[n, 1]) + room, abs(capsules[n, 4]) + room)
    for k in range(len(rays)):
        x = rays[k, 0] + sensor[0]
        y = rays[k, 1] + sensor[1]
        z = rays[k, 2] + sensor[2]
        if abs(x) > reach or abs(y) > width:
            continue
        height = box[2] * x + box[3] * y + box[4] * z
        own[k] = abs(x) < box[0] and abs(y) < box[1] and box[5] < height < box[6]
        for n in range(len(capsules)):
            if own[k]:
                break
            own[k] = _touches(capsules, n, x, y, z)
    return own


@inline_kernel
def _touches(capsules: Array, n: int, x: float, y: float, z: float) -> bool:
    x -= capsules[n, 0]
    y -= capsules[n, 1]
    z -= capsules[n, 2]
    dx = capsules[n, 3] - capsules[n, 0]
    dy = capsules[n, 4] - capsules[n, 1]
    dz = capsules[n, 5] - capsules[n, 2]
    along = min(max((x * dx + y * dy + z * dz) / (dx * dx + dy * dy + dz * dz), 0.0), 1.0)
    apart = (x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2
    return bool(apart < (capsules[n, 6] + _PADDING) ** 2)

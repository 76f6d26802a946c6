"""What the robot reports about itself and its surroundings. Stamps are in seconds."""

import math
from dataclasses import dataclass

import numpy as np

from firl_geometry.arrays import Array


@dataclass(frozen=True)
class BodyState:
    """The body in the odometry frame. `twist` is (vx, vy, wz), level and along the heading."""

    stamp: float
    position: Array
    orientation: Array  # quaternion, xyzw
    twist: Array

    @property
    def pose(self) -> Array:
        """(x, y, yaw)."""
        x, y, z, w = self.orientation
        yaw = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        return np.array([self.position[0], self.position[1], yaw])

    @property
    def tilt(self) -> float:
        """The angle between the body's z axis and the vertical."""
        x, y, z, w = self.orientation
        return 2 * math.atan2(math.hypot(x, y), math.hypot(z, w))

    @property
    def valid(self) -> bool:
        """Whether every number is finite, and the quaternion is a rotation."""
        numbers = np.concatenate([[self.stamp], self.position, self.orientation, self.twist])
        unit = abs(float(self.orientation @ self.orientation) - 1) < 0.02
        return unit and bool(np.isfinite(numbers).all())


@dataclass(frozen=True)
class Cloud:
    """Range returns, (n, 3) float32, in `frame`, whose origin is the sensor."""

    stamp: float
    frame: str
    points: Array


@dataclass(frozen=True)
class Joints:
    """The angle of each named joint, in radians."""

    stamp: float
    names: tuple[str, ...]
    angles: Array


@dataclass(frozen=True)
class Transform:
    """The pose of `child` in `parent`."""

    stamp: float
    parent: str
    child: str
    translation: Array
    rotation: Array  # quaternion, xyzw


@dataclass(frozen=True)
class Command:
    """A body twist (vx, vy, wz), and when it was issued."""

    stamp: float
    twist: Array

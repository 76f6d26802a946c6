"""The returns of the last half second, in the odometry frame, for a localiser."""

import math

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.state import Cloud
from firl_geometry import se2
from firl_geometry.arrays import Array

SWEEP_PERIOD = 0.5  # s
_MOST_POINTS = 20_000  # of a sweep
_MOST_CLOUDS = 200
_FASTEST_TURN = 0.3  # rad/s; in a faster one, a late stamp would turn the whole cloud
_BASELINE = 0.08  # s, at least, between two poses that give a rate
_LEG_REACH = 0.25  # m from the footprint, within which a return may be the robot's own


class SweepBuffer:
    """`add` each cloud, and `take` as often as you like."""

    def __init__(self, robot: RobotConfig) -> None:
        self._frame = robot.odom_frame
        self._own = np.array([robot.length, robot.width]) / 2 + _LEG_REACH
        self.reset()

    def reset(self) -> None:
        """Forget what has not been taken."""
        self._clouds: list[tuple[Array, Array, Array]] = []
        self._began = self._stamp = self._turned_at = -math.inf
        self._yaw = self._turn_rate = 0.0

    def add(self, cloud: Cloud, odom_from_sensor: Array, odom_from_body: Array) -> None:
        """Take range returns, given both 4 × 4 poses at their stamp."""
        if abs(elapsed := cloud.stamp - self._turned_at) > _BASELINE:
            yaw = math.atan2(odom_from_body[1, 0], odom_from_body[0, 0])
            self._turn_rate = abs(float(se2.wrap(yaw - self._yaw)) / elapsed)
            self._yaw = yaw
            self._turned_at = cloud.stamp
        if self._turn_rate <= _FASTEST_TURN and len(self._clouds) < _MOST_CLOUDS:
            self._stamp = cloud.stamp
            self._clouds.append((cloud.points, odom_from_sensor, odom_from_body))

    def take(self) -> Cloud | None:
        """A sweep, if one is due."""
        if not self._clouds or abs(self._stamp - self._began) < SWEEP_PERIOD - 1e-3:
            return None
        stride = sum(len(points) for points, _, _ in self._clouds) // _MOST_POINTS + 1
        parts = []
        for number, (points, odom_from_sensor, odom_from_body) in enumerate(self._clouds):
            some = points[number % stride :: stride].astype(float)
            some = some[np.isfinite(some).all(axis=1) & some.any(axis=1)]
            some = some @ odom_from_sensor[:3, :3].T + odom_from_sensor[:3, 3]
            beside = np.abs((some - odom_from_body[:3, 3]) @ odom_from_body[:3, :2]) > self._own
            parts.append(some[beside.any(axis=1)])
        self._clouds = []
        self._began = self._stamp
        return Cloud(self._stamp, self._frame, np.concatenate(parts).astype(np.float32))

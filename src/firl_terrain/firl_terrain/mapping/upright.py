"""A check that the odometry's z is up, which that of a lidar or camera odometry need not be."""

import math

import numpy as np

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

_COLLECT = 0.3  # s of clouds
_RANGE = 4.0  # m
_POINTS = 400  # of each cloud
_TRIES = 150  # of RANSAC
_THICKNESS = 0.03  # m to either side of a plane
_LEAST_PLANE = 0.08  # of all points
_LEVEL = math.radians(8)  # a floor within this of level, or a wall of plumb, is taken as such
_WALL = math.radians(70)  # a plane that is tilted more may be a wall, or more than π less this


class UprightCheck:
    """Judges the first clouds, and fresh ones for as long as it finds fault."""

    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot
        self._parts: list[Array] = []
        self._since = math.inf
        self._fault = ""
        self._passed = False

    def require(self, stamp: float, rays: Array, odom_from_rays: Array) -> None:
        """Take (n, 4) rays in the body's axes. Raises InputError while the frame seems tilted.

        `odom_from_rays` is 4 × 4, with its translation counted from the body.
        """
        if self._passed:
            return
        near = rays[rays[:, 3] < _RANGE, :3]
        some = near[:: len(near) // _POINTS + 1]
        self._parts.append(some @ odom_from_rays[:3, :3].T + odom_from_rays[:3, 3])
        self._since = min(self._since, stamp)
        if stamp - self._since >= _COLLECT:
            self._fault = self._judge(np.concatenate(self._parts), odom_from_rays[:3, 2])
            self._passed = not self._fault
            self._parts.clear()
            self._since = math.inf
        if self._fault:
            raise InputError(
                f"the z axis of '{self._robot.odom_frame}' is not up: {self._fault}. Use an "
                "odometry that is aligned with gravity, and name its frame in robot.odom_frame"
            )

    def _judge(self, points: Array, body_up: Array) -> str:
        planes = _planes(points)
        reach = self._robot.body_height + 0.6
        floors = [
            normal for normal, distance, all_round in planes if all_round and distance < reach
        ]
        if not floors or any(_angle(normal) < _LEVEL for normal in floors):
            return ""
        floor = floors[0]
        tilt = _angle(floor)
        if _WALL < tilt < math.pi - _WALL or floor @ body_up > math.cos(_LEVEL):
            return ""
        # On a true slope the walls are plumb, and are not square to the ground.
        leaning = any(
            abs(normal @ floor) < math.sin(_LEVEL / 3) and abs(normal[2]) > math.sin(_LEVEL)
            for normal, _, _ in planes
        )
        steep = self._robot.max_slope + _LEVEL / 4 < tilt < _WALL
        # A low ceiling has a floor under it.
        overturned = tilt > _WALL and np.mean(np.abs(points[:, 2] + reach / 2) < reach / 2) < 0.1
        if leaning or steep or overturned:
            return f"the ground round the robot lies {math.degrees(tilt):.0f}° from level"
        return ""


def _angle(normal: Array) -> float:
    return math.acos(min(max(float(normal[2]), -1.0), 1.0))


def _planes(points: Array) -> list[tuple[Array, float, bool]]:
    """The largest planes: normal towards the body, distance, and whether it lies all round."""
    random = np.random.default_rng(0)
    least = max(_LEAST_PLANE * len(points), 50)
    planes = []
    for _ in range(3):
        if len(points) < least:
            break
        a, b, c = points[random.integers(len(points), size=(3, _TRIES))]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        on = np.abs(points @ normals.T - np.sum(a * normals, axis=1)) < _THICKNESS
        on = on[:, np.argmax(on.sum(axis=0) * normals.any(axis=1))]
        if on.sum() < least:
            break
        middle = points[on].mean(axis=0)
        axes = np.linalg.svd(points[on] - middle, full_matrices=False)[2]
        flat = points[on] @ axes[:2].T
        bearings = np.arctan2(flat[:, 1], flat[:, 0])
        sectors = np.histogram(bearings, 8, (-math.pi, math.pi))[0]
        distance = float(middle @ axes[2])
        all_round = np.count_nonzero(sectors > 0.02 * on.sum()) >= 6
        planes.append((-math.copysign(1, distance) * axes[2], abs(distance), bool(all_round)))
        points = points[~on]
    return planes

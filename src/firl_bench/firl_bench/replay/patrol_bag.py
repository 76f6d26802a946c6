"""A bag such as an operator would record: laps of a yard, with a lidar, and no goals."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from firl_bags import encoding
from firl_bags.writer import BagWriter
from firl_core.robot import RobotConfig
from firl_core.state import BodyState, Cloud, Transform
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_pipeline.sim_config import SensorConfig
from firl_sim.sensing.kinematic_sensors import PERIOD, KinematicSensors
from firl_sim.worlds.world import Block, Ramp, World

POINTS = 30_000
LAP_SWEEPS = 500  # 35 m in 50 s
_STATES = 5  # for each sweep
_EPOCH = 1_700_000_000.0
_LIDAR = Transform(0.0, "body", "lidar", np.array([0, 0, 0.1]), np.array([0, 0, 0, 1.0]))
_YARD = World(
    goal=(0, 0, 0),
    pieces=(
        Ramp(at=(-3, 4), width=4, length=2, rise=0.4),
        Block(at=(-1, 4), width=4, length=2, top=0.4),
        Ramp(at=(1, 4), width=4, length=2, base=0.4, rise=-0.4),
        Block(at=(-2, 0), width=1.5, length=4, top=1.2),
        *(Block(at=(x, y), width=0.6, length=0.6, top=1.5) for x in (-8, 7.5) for y in (-4, 4)),
        Block(at=(-11, -7), width=0.3, length=22, top=2),
    ),
)


def write_patrol(folder: Path, seconds: float, watch: Callable[[float], None]) -> None:
    """Odometry at 50 Hz, commands and clouds at 10 Hz. Rays are cast on the first lap only."""
    angles = 2 * math.pi * np.arange(LAP_SWEEPS + 1) / LAP_SWEEPS
    headings = np.arctan2(4 * np.sin(angles), 7 * np.cos(angles))
    poses = np.column_stack([7 * np.sin(angles), -4 * np.cos(angles), headings])
    twists = se2.twists(poses) / PERIOD
    robot = RobotConfig()
    count = round(seconds / PERIOD)
    sensors = KinematicSensors(_YARD, 0, SensorConfig(kind="lidar", rays=45_000, range=10))
    sweep = cache(lambda index: _sweep(sensors, poses[index]))
    with closing(BagWriter(folder)) as bag:
        bag.write("/tf_static", encoding.transforms_message([_LIDAR]), _EPOCH, latched=True)
        for number in range(count):
            index = number % LAP_SWEEPS
            now = _EPOCH + number * PERIOD
            points, here = sweep(index)
            _, there = sweep((index + 1) % LAP_SWEEPS)
            bag.write("/points", encoding.cloud_message(Cloud(now, "lidar", points)), now)
            bag.write("/cmd_vel", encoding.twist_message(twists[index]), now)
            for state in _between(now, here, there, twists[index]):
                link = Transform(state.stamp, "odom", "body", state.position, state.orientation)
                bag.write("/tf", encoding.transforms_message([link]), state.stamp)
                bag.write("/odom", encoding.odometry_message(state, robot), state.stamp)
            watch(number / count)
    if bag.problem:
        raise FirlError(f"{folder}: {bag.problem}; TMPDIR names another place")


def _sweep(sensors: KinematicSensors, pose: Array) -> tuple[Array, Array]:
    """Both domes' returns as one lidar's, and the 4 × 4 pose of the body."""
    parts = []
    for cloud, odom_from_sensor, odom_from_body, _ in sensors.sweep(pose):
        body_from_sensor = np.linalg.solve(odom_from_body, odom_from_sensor)
        parts.append(cloud.points @ body_from_sensor[:3, :3].T + body_from_sensor[:3, 3])
    points = np.concatenate(parts) - _LIDAR.translation
    kept = np.linspace(0, len(points) - 1, POINTS).astype(int)
    return points[kept].astype(np.float32), odom_from_body


def _between(now: float, here: Array, there: Array, twist: Array) -> list[BodyState]:
    fractions = np.arange(_STATES) / _STATES
    turns = Slerp([0, 1], Rotation.from_matrix([here[:3, :3], there[:3, :3]]))(fractions).as_quat()
    return [
        BodyState(
            now + fraction * PERIOD, here[:3, 3] + fraction * (there - here)[:3, 3], turn, twist
        )
        for fraction, turn in zip(fractions.tolist(), turns, strict=True)
    ]

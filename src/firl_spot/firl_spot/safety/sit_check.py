"""Where the robot may sit down."""

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_terrain.cost.cost_field import CostField

MAX_AGE = 3.0  # s, of the pose and the map
_ROOM = 0.25  # m round the footprint, into which the legs fold
_UNEVEN = 0.08  # m between the highest and the lowest ground there
_TILT = 0.15  # rad
_STILL = 0.15  # m/s and rad/s


def is_still(state: BodyState | None) -> bool:
    """Whether the robot has come to rest."""
    return state is not None and bool(np.abs(state.twist).max() < _STILL)


def may_sit(
    now: float, state: BodyState | None, field: CostField | None, robot: RobotConfig
) -> bool:
    """Only at rest, and with known, level, unbroken ground under the body and all round it."""
    if state is None or field is None or not is_still(state) or state.tilt > _TILT:
        return False
    if not max(abs(now - state.stamp), abs(now - field.stamp)) <= MAX_AGE:
        return False
    ahead, left = (
        np.arange(-size / 2 - _ROOM, size / 2 + _ROOM + 1e-6, field.resolution / 2)
        for size in (robot.length, robot.width)
    )
    points = np.stack(np.meshgrid(ahead, left, [0.0]), axis=-1).reshape(-1, 3)
    points = se2.compose(state.pose, points)
    if not np.ptp(field.height_at(points)) <= _UNEVEN:  # NaN where any is unknown
        return False
    columns, rows = np.rint((points[:, :2] - field.origin) / field.resolution).astype(int).T
    return not field.layer("gap")[rows, columns].any()

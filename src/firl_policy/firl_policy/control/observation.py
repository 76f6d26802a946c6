"""What a policy sees, in training and on the robot alike. Each is given the columns it names."""

import math

import numpy as np

from firl_core.path import TimedPath
from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_geometry.se2 import twist_between
from firl_policy.control.follower import pursue
from firl_policy.control.tracking import pose_at
from firl_terrain.cost.layers import STEP, FieldArrays, bilinear, locate
from firl_terrain.cost.metric import sample
from firl_terrain.cost.stance import CLEAR, check_footprint, margin

PERIOD = 0.1  # s between twists
RISK_HORIZON = 1.0  # s over which the steps' tails multiply to `risk_alpha`
_PREVIEW = 1.5  # s of path
_SIDE_STEP = 0.08

_TWISTS = ("follower", "measured", "previous", "to_path", "to_preview")
_GROUND = ("grade_ahead", "grade_left", "stairs", "narrow", "margin", "to_edge", "to_wall", "step")
# `Pilot` keeps these.
HISTORY = ("slip", "drift", "upset", "trim_y", "trim_yaw", "pace", "swing", "since_pause")
OBSERVATIONS = (
    *(f"{name}_{axis}" for name in _TWISTS for axis in ("x", "y", "yaw")),
    *(f"{place}_{name}" for place in ("here", "preview") for name in _GROUND),
    *("margin_leftward", "time_to_go", "failure_price"),
    *HISTORY,
    *("roll", "pitch", "payload", "risk_alpha", "step_alpha"),
)
COLUMN = {name: index for index, name in enumerate(OBSERVATIONS)}
_WIDTH = len(OBSERVATIONS)
_HERE = COLUMN["here_grade_ahead"]
_AHEAD = COLUMN["preview_grade_ahead"]
_LEFTWARD = COLUMN["margin_leftward"]


def step_alpha(risk_alpha: float) -> float:
    """The tail's mass for one `PERIOD`. Nested tails multiply, so it is much nearer to 1."""
    return float(risk_alpha ** (PERIOD / RISK_HORIZON))


def observe(
    metric: FieldArrays,
    path: TimedPath,
    progress: float,
    state: BodyState,
    robot: RobotConfig,
    payload_kg: float,
    risk_alpha: float,
) -> Array:
    """One row of `OBSERVATIONS`. Its first three are the plain follower's twist.

    `progress` is in the path's seconds. The last twist and `HISTORY` are left for the `Pilot`.
    """
    motion = np.concatenate([state.pose, state.twist])
    response = np.array([robot.lag, robot.acceleration, robot.yaw_acceleration])
    row = _observe(metric, path.poses, path.times, progress, motion, response)
    x, y, z, w = state.orientation.tolist()
    roll = 2 * (w * x + y * z)
    pitch = 2 * (w * y - x * z)
    row[-5:] = roll, pitch, payload_kg, risk_alpha, step_alpha(risk_alpha)
    return row


@kernel
def _observe(
    metric: FieldArrays, poses: Array, times: Array, progress: float, motion: Array, response: Array
) -> Array:
    row = np.zeros(_WIDTH)
    x = motion[0]
    y = motion[1]
    yaw = motion[2]
    row[0], row[1], row[2] = pursue(metric, poses, times, progress, motion, response)
    for k in range(3, 6):
        row[k] = motion[k]
    near_x, near_y, near_yaw = pose_at(poses, times, progress)
    far_x, far_y, far_yaw = pose_at(poses, times, progress + _PREVIEW)
    row[9], row[10], row[11] = twist_between(x, y, yaw, near_x, near_y, near_yaw)
    row[12], row[13], row[14] = twist_between(x, y, yaw, far_x, far_y, far_yaw)
    _describe_ground(row[_HERE:], metric, x, y, yaw)
    _describe_ground(row[_AHEAD:], metric, far_x, far_y, far_yaw)
    dx = -_SIDE_STEP * math.sin(yaw)
    dy = _SIDE_STEP * math.cos(yaw)
    row[_LEFTWARD] = margin(metric, x + dx, y + dy, yaw) - margin(metric, x - dx, y - dy, yaw)
    row[_LEFTWARD + 1] = min(times[-1] - progress, 2.0)
    row[_LEFTWARD + 2] = metric.parameters.failure_price
    return row


@kernel
def _describe_ground(out: Array, metric: FieldArrays, x: float, y: float, yaw: float) -> None:
    ground = sample(metric, x, y, yaw)
    stance = check_footprint(metric, x, y, yaw)
    out[0] = ground.grade_ahead
    out[1] = ground.grade_left
    out[2] = ground.stairs
    out[3] = ground.narrow
    out[4] = ground.margin
    out[5] = min(stance.support_margin, CLEAR)
    out[6] = stance.wall_margin
    out[7] = bilinear(metric.layers, locate(metric, x, y), STEP)

"""What the CVaR policy sees and what its outputs mean, in training and on the robot alike."""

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
from firl_terrain.cost.layers import FieldArrays
from firl_terrain.cost.metric import sample
from firl_terrain.cost.stance import margin

PERIOD = 0.1  # s between decisions
RISK_HORIZON = 1.0  # s over which the steps' tails multiply to `risk_alpha`
# A unit output changes the follower's pace by this share, and adds this much vx, vy and wz.
ACTION_SCALES = (0.2, 0.05, 0.05, 0.1)
ACTION_LIMIT = 3.0
_PREVIEW = 1.5
_SIDE_STEP = 0.08

_TWISTS = ("follower", "measured", "previous", "to_path", "to_preview")
_GROUND = ("grade_ahead", "grade_left", "stairs", "narrow", "margin")
OBSERVATIONS = (
    *(f"{name}_{axis}" for name in _TWISTS for axis in ("x", "y", "yaw")),
    *(f"{place}_{name}" for place in ("here", "preview") for name in _GROUND),
    *("margin_leftward", "time_to_go", "roll", "pitch", "step_alpha"),
)
_WIDTH = len(OBSERVATIONS)
_TIME_TO_GO = OBSERVATIONS.index("time_to_go")


def step_alpha(risk_alpha: float) -> float:
    """The tail's mass for one decision. Nested tails multiply, so it is much nearer to 1."""
    return float(risk_alpha ** (PERIOD / RISK_HORIZON))


def observe(
    metric: FieldArrays,
    path: TimedPath,
    progress: float,
    state: BodyState,
    previous: Array,
    robot: RobotConfig,
    risk_alpha: float,
) -> Array:
    """One row of `OBSERVATIONS`. Its first three are the follower's twist."""
    motion = np.concatenate([state.pose, state.twist, previous])
    response = np.array([robot.lag, robot.acceleration, robot.yaw_acceleration])
    row = _observe(metric, path.poses, path.times, progress, motion, response)
    x, y, z, w = state.orientation.tolist()
    row[-3:] = 2 * (w * x + y * z), 2 * (w * y - x * z), step_alpha(risk_alpha)
    return row


def twists_from(observations: Array, actions: Array) -> Array:
    """Body twists (n, 3): the follower's, slowed and steered by the outputs (n, 4).

    The corrections fade over the last second, so that the robot comes to rest on the goal.
    """
    fade = np.minimum(observations[:, _TIME_TO_GO, None], 1.0)
    changes = fade * ACTION_SCALES * np.clip(actions, -ACTION_LIMIT, ACTION_LIMIT)
    return np.asarray(observations[:, :3] * np.minimum(1 + changes[:, :1], 1) + changes[:, 1:])


@kernel
def _observe(
    metric: FieldArrays, poses: Array, times: Array, progress: float, motion: Array, response: Array
) -> Array:
    row = np.zeros(_WIDTH)
    x = motion[0]
    y = motion[1]
    yaw = motion[2]
    row[0], row[1], row[2] = pursue(metric, poses, times, progress, motion, response)
    for k in range(3, 9):
        row[k] = motion[k]
    near_x, near_y, near_yaw = pose_at(poses, times, progress)
    far_x, far_y, far_yaw = pose_at(poses, times, progress + _PREVIEW)
    row[9], row[10], row[11] = twist_between(x, y, yaw, near_x, near_y, near_yaw)
    row[12], row[13], row[14] = twist_between(x, y, yaw, far_x, far_y, far_yaw)
    for k, ground in ((15, sample(metric, x, y, yaw)), (20, sample(metric, far_x, far_y, far_yaw))):
        row[k] = ground.grade_ahead
        row[k + 1] = ground.grade_left
        row[k + 2] = ground.stairs
        row[k + 3] = ground.narrow
        row[k + 4] = ground.margin
    dx = -_SIDE_STEP * math.sin(yaw)
    dy = _SIDE_STEP * math.cos(yaw)
    row[25] = margin(metric, x + dx, y + dy, yaw) - margin(metric, x - dx, y - dy, yaw)
    row[_TIME_TO_GO] = min(times[-1] - progress, 2.0)
    return row

"""The plain path follower: pure pursuit on SE(2), at the boundary of the envelope."""

import math

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.jit import kernel
from firl_geometry.se2 import advance, twist_between
from firl_policy.control.tracking import pose_at
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.layers import FieldArrays
from firl_terrain.cost.metric import FINSLER, sample, sample_time
from firl_terrain.cost.stance import CLEAR, margin

LOOKAHEAD = 0.5  # s of path
PROBE = 1.15  # of the envelope, on open level ground: an estimate that is never passed only shrinks
_ROOM = 0.02  # m of margin that a cut corner must leave
_SETTLING = 0.25  # s: the time constant of the last centimetres


def true_metric(field: CostField, envelope: Envelope) -> FieldArrays:
    """The field as the body meets it. A baseline geometry changes the plan, not the robot."""
    parameters = field.packed.parameters._replace(geometry=float(FINSLER))
    return field.packed._replace(envelope=envelope.packed, parameters=parameters)


@kernel
def pursue(
    metric: FieldArrays, poses: Array, times: Array, progress: float, motion: Array, response: Array
) -> tuple[float, float, float]:
    """The twist towards the path's pose one lookahead on, slowing to stop at the goal.

    `motion` is the pose, then the twist. `response` is the robot's lag, acceleration and yaw
    acceleration. Steering starts from where the lag will have taken the robot. Where the arc
    would cut a corner too closely, it aims nearer and goes slower.
    """
    lag = response[0]
    x, y, yaw = advance(
        motion[0], motion[1], motion[2], lag * motion[3], lag * motion[4], lag * motion[5]
    )
    for ahead in (lag + LOOKAHEAD, 0.7 * LOOKAHEAD, 0.4 * LOOKAHEAD):
        aim = min(progress + ahead, times[-1])
        to_x, to_y, to_yaw = pose_at(poses, times, aim)
        vx, vy, wz = twist_between(x, y, yaw, to_x, to_y, to_yaw)
        if _keeps_room(metric, x, y, yaw, vx, vy, wz):
            break
    here = sample(metric, x, y, yaw)
    there = sample(metric, to_x, to_y, to_yaw)
    takes = max(sample_time(metric, here, vx, vy, wz), sample_time(metric, there, vx, vy, wz), 1e-9)
    to_stop = max(math.hypot(vx, vy) / response[1], abs(wz) / response[2], 1e-9) / takes
    to_go = takes + times[-1] - aim
    top = PROBE if here.plain and there.plain and min(here.margin, there.margin) >= CLEAR else 1.0
    top = min(top, max(ahead / LOOKAHEAD, 0.5))
    pace = min(top, math.sqrt(1.6 * to_go / to_stop), to_go / _SETTLING) / takes
    return pace * vx, pace * vy, pace * wz


@kernel
def _keeps_room(
    metric: FieldArrays, x: float, y: float, yaw: float, vx: float, vy: float, wz: float
) -> bool:
    least = min(margin(metric, x, y, yaw), _ROOM)
    for fraction in (0.1, 0.25, 0.5, 0.75):
        at_x, at_y, at_yaw = advance(x, y, yaw, fraction * vx, fraction * vy, fraction * wz)
        if margin(metric, at_x, at_y, at_yaw) < least:
            return False
    return True

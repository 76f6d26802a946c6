"""What the gait does on a zero command: it holds its place, and may tilt the body to look round.

`memory` is a record of `trot.MEMORY`.
"""

import math

import numpy as np

from firl_core import spot
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel

MOST_TILT = (0.35, 0.45)  # of roll and of pitch, rad
_TILT_RATE = 1.0  # rad/s
_LEVELLING_RATE = 2.0  # rad/s, to walk
_STRAYED = 0.06  # m from the anchor, past which the robot steps back
_RETURNED = 0.025  # m from it, within which it stands again
_CRAMPED_SLACK = 0.08  # m more of both, where the feet cannot go just anywhere
_RETURN_RATE = 2.5  # 1/s
_RETURN_SPEED = 0.4  # m/s
_TRIM_RATE = 2.0  # 1/s²


@kernel
def moves(twist: Array) -> bool:
    """Whether a twist is more than zero."""
    return bool(abs(twist[0]) + abs(twist[1]) + abs(twist[2]) > 1e-3)


@kernel
def hold_place(memory: np.void, qpos: Array, yaw: float, command: Array, step: float) -> Array:
    """The command; or if that is zero, a twist back to where the robot came to rest.

    `trim` learns the speed at which a steady push carries a stepping robot off.
    """
    anchor = memory["anchor"]
    trim = memory["trim"]
    if moves(command) or not memory["anchored"]:
        memory["anchored"] = not (moves(command) or moves(memory["twist"]))
        memory["returning"] = memory["braced"] = memory["cramped"] = False
        anchor[:2] = qpos[:2]
        anchor[2] = yaw
        trim[:] = 0.0
        return command.copy()
    offset = anchor[:2] - qpos[:2]
    turn = math.sin(anchor[2] - yaw)
    away = max(math.hypot(offset[0], offset[1]), abs(turn) * 2 * spot.HIP_X)
    slack = _CRAMPED_SLACK if memory["cramped"] else 0.0
    memory["returning"] = away > slack + (_RETURNED if memory["returning"] else _STRAYED)
    memory["braced"] |= memory["returning"]
    if not (memory["returning"] or memory["steps_left"]):
        memory["twist"][:] = 0.0
        return np.zeros(3)
    if memory["cramped"] and not memory["returning"]:
        return np.zeros(3)
    trim += _TRIM_RATE * step * offset
    trim *= min(1.0, _RETURN_SPEED / max(math.hypot(trim[0], trim[1]), 1e-9))
    velocity = _RETURN_RATE * offset + trim
    x, y = velocity * min(1.0, _RETURN_SPEED / max(math.hypot(velocity[0], velocity[1]), 1e-9))
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    return np.array([cos * x + sin * y, cos * y - sin * x, _RETURN_RATE * turn])


@kernel
def follow_tilt(memory: np.void, walking: bool, step: float) -> None:
    """Turn the body toward the wanted tilt, or level it if it is to step."""
    level = walking or memory["steps_left"] > 0
    most = step * (_LEVELLING_RATE if level else _TILT_RATE)
    for axis in range(2):
        wanted = min(max(memory["wanted_tilt"][axis], -MOST_TILT[axis]), MOST_TILT[axis])
        change = (0.0 if level else wanted) - memory["tilt"][axis]
        memory["tilt"][axis] += min(max(change, -most), most)

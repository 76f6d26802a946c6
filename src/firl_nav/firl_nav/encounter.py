"""How near the movers would come if they kept their course, and the robot followed a path."""

import math
from typing import NamedTuple

import numpy as np

from firl_core.movers import as_records
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, gauge
from firl_geometry.jit import kernel
from firl_policy.control.tracking import pose_at, project
from firl_policy.safety.separation import Separation, gap_to, scale_for

_STEP = 0.15  # s
_LOOKAHEAD = 0.5  # s of path
_DATA_AGE = 0.2  # s, of the movers that the guard will have
_SURE_FOR = 1.5  # s; a prediction further ahead than this is corrected in time


class Encounter(NamedTuple):
    """The moment from which every path is played out."""

    now: float
    movers: Array  # from `as_records`
    pose: Array  # of the robot
    velocity: Array  # its (vx, vy) in the odometry frame
    envelope: Array  # packed
    acceleration: float
    rule: Separation
    tail: float  # standard deviations of a mover's velocity that are allowed for


@kernel
def least_gap(encounter: Encounter, poses: Array, times: Array, horizon: float) -> float:
    """The least gap in the next `horizon` seconds, less the tail of its error, m.

    `poses` (n, 3) and `times` (n,) are a path from the robot; a single pose means standing. The
    guard's rule slows the robot here as it will there, since it may stop it in someone's way.
    """
    x, y, yaw = encounter.pose
    vx, vy = encounter.velocity
    progress = 0.0
    least = math.inf
    for step in range(1, int(horizon / _STEP) + 1):
        x += vx * _STEP
        y += vy * _STEP
        progress = project(poses, times, progress, x, y, yaw)
        to_x, to_y, to_yaw = pose_at(poses, times, progress + _LOOKAHEAD)
        cos = math.cos(yaw)
        sin = math.sin(yaw)
        ahead = (cos * (to_x - x) + sin * (to_y - y)) * (len(times) > 1)
        left = (cos * (to_y - y) - sin * (to_x - x)) * (len(times) > 1)
        turn = (to_yaw - yaw + math.pi) % math.tau - math.pi
        takes = max(gauge(encounter.envelope, ahead, left, turn), _LOOKAHEAD)
        braking = max(math.hypot(ahead, left) / takes / encounter.acceleration, 1e-3)
        scale = 1.0
        for n in range(len(encounter.movers)):
            mover = encounter.movers[n]
            elapsed = encounter.now - mover.stamp + step * _STEP
            gap, nx, ny = gap_to(encounter.rule, (x, y, yaw), mover, elapsed)
            least = min(least, gap - encounter.tail * mover.speed_sigma * min(elapsed, _SURE_FOR))
            closing = max(nx * ahead + ny * left, 0.0) / takes
            speed = math.hypot(mover.vx, mover.vy)
            scale = min(scale, scale_for(encounter.rule, gap, closing, braking, speed, _DATA_AGE))
        dx = scale / takes * (cos * ahead - sin * left) - vx
        dy = scale / takes * (sin * ahead + cos * left) - vy
        share = min(encounter.acceleration * _STEP / (math.hypot(dx, dy) + 1e-9), 1.0)
        vx += share * dx
        vy += share * dy
        yaw += scale / takes * turn * _STEP
    return least


def compile_least_gap(envelope: Envelope, rule: Separation) -> None:
    """Before any walk, so that the first mover does not have to wait for it."""
    nobody = Encounter(
        0.0, as_records(()), np.zeros(3), np.zeros(2), envelope.packed, 1.0, rule, 0.0
    )
    least_gap(nobody, np.zeros((1, 3)), np.zeros(1), 0.0)

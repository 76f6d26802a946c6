"""What would come of following a path, if the movers kept their course."""

import math
from typing import NamedTuple

import numpy as np

from firl_core.movers import Mover, as_records
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, gauge
from firl_geometry.jit import inline_kernel, kernel
from firl_policy.control.tracking import pose_at, project
from firl_policy.safety.separation import Separation, closing_speed, gap_to, scale_for

_STEP = 0.15  # s
_HORIZON = 10.0  # s
_LOOKAHEAD = 0.5  # s of path
_DATA_AGE = 0.15  # s, of the movers that the guard will have
_SURE_FOR = 1.5  # s; a prediction further ahead than this is corrected in time
_STRIDE = 3  # poses between those that are tried against the beats
_SLACK = 0.1  # m
_DOUBT = 1.2  # standard deviations of a sideways speed, at which half of it counts
_MOST_SIGMA = 0.25  # m/s; that of a new track is far more, and says nothing of where to go


class Encounter(NamedTuple):
    """The moment from which every path is played out."""

    now: float
    movers: Array  # from `as_records`
    beats: Array  # the same, of places to keep off, where nobody need be now
    pose: Array  # of the robot
    velocity: Array  # its (vx, vy) in the odometry frame
    envelope: Array  # packed
    acceleration: float
    rule: Separation
    tail: float  # standard deviations of a mover's velocity that are allowed for


@kernel
def play_out(
    encounter: Encounter, poses: Array, times: Array, delay: float, watched: float
) -> tuple[float, float]:
    """The least gap in the next `watched` seconds, less the tail of its error; and the arrival.

    `poses` (n, 3) and `times` (n,) are a path from the robot; a single pose means standing. The
    robot sets off after `delay`, and arrives in so many seconds from now. The guard's rule slows
    it here as it will there, since that costs time, and may stop it in someone's way.
    """
    rule = encounter.rule
    x, y, yaw = encounter.pose
    vx, vy = encounter.velocity
    progress = 0.0
    least = arrival = math.inf
    horizon = max(watched, _HORIZON)
    for step in range(1, int(horizon / _STEP) + 1):
        time = step * _STEP
        x += vx * _STEP
        y += vy * _STEP
        progress = project(poses, times, progress, x, y, yaw)
        to_go = times[-1] - progress
        if to_go < _LOOKAHEAD or time + _STEP > horizon:
            arrival = min(arrival, time + to_go)
        if time > watched and arrival < math.inf:
            break
        to_x, to_y, to_yaw = pose_at(poses, times, progress + _LOOKAHEAD)
        cos = math.cos(yaw)
        sin = math.sin(yaw)
        ahead = cos * (to_x - x) + sin * (to_y - y)
        left = cos * (to_y - y) - sin * (to_x - x)
        turn = (to_yaw - yaw + math.pi) % math.tau - math.pi
        takes = max(gauge(encounter.envelope, ahead, left, turn), _LOOKAHEAD)
        twist = ahead / takes, left / takes, turn / takes
        braking = max(math.hypot(twist[0], twist[1]) / encounter.acceleration, 1e-3)
        scale = 1.0 if len(times) > 1 and time > delay else 0.0
        for n in range(len(encounter.movers)):
            mover = encounter.movers[n]
            elapsed = encounter.now - mover.stamp + time
            gap, nx, ny = gap_to(rule, (x, y, yaw), mover, elapsed)
            if time <= watched:
                error = min(mover.speed_sigma, _MOST_SIGMA) * min(elapsed, _SURE_FOR)
                least = min(least, gap - encounter.tail * error)
            closing = closing_speed(rule, twist, nx, ny)
            speed = math.hypot(mover.vx, mover.vy)
            scale = min(scale, scale_for(rule, gap, closing, braking, speed, _DATA_AGE))
        dx = scale * (cos * twist[0] - sin * twist[1]) - vx
        dy = scale * (sin * twist[0] + cos * twist[1]) - vy
        share = min(encounter.acceleration * _STEP / (math.hypot(dx, dy) + 1e-9), 1.0)
        vx += share * dx
        vy += share * dy
        yaw += scale * twist[2] * _STEP
    return min(least, _gap_to_beats(encounter, poses)), arrival


@inline_kernel
def _gap_to_beats(encounter: Encounter, poses: Array) -> float:
    """The least along the path; but that at its end, if it comes no nearer than it begins."""
    first = last = least = math.inf
    for k in range(0, len(poses) + _STRIDE - 1, _STRIDE):
        x, y, yaw = poses[min(k, len(poses) - 1)]
        last = math.inf
        for n in range(len(encounter.beats)):
            last = min(last, gap_to(encounter.rule, (x, y, yaw), encounter.beats[n], 0.0)[0])
        first = last if k == 0 else first
        least = min(least, last)
    return last if least > first - _SLACK else least


def straightened(mover: Mover, along: complex) -> Mover:
    """With less of a sideways speed that may be only its error. `along` is the robot's own way.

    Most who are met walk along that too. Taken as it is, the error would send the robot across
    their course.
    """
    velocity = complex(mover.vx, mover.vy) / along
    doubt = (_DOUBT * mover.speed_sigma) ** 2
    aside = velocity.imag**3 / (velocity.imag**2 + doubt) if doubt else velocity.imag
    velocity = complex(velocity.real, aside) * along
    return mover._replace(vx=velocity.real, vy=velocity.imag)


def compile_play_out(envelope: Envelope, rule: Separation) -> None:
    """Before any walk, so that the first mover does not have to wait for it."""
    nobody = as_records(())
    empty = Encounter(
        0.0, nobody, nobody, np.zeros(3), np.zeros(2), envelope.packed, 1.0, rule, 0.0
    )
    play_out(empty, np.zeros((1, 3)), np.zeros(1), 0.0, 0.0)

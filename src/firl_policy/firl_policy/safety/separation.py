"""How fast a twist may be held, so that the robot is at rest before any mover can reach it.

The mover is not trusted to keep its course: it may turn and come straight at the robot.
"""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel

MOVER_NEAR = "something that moves is near"
_BERTH = 0.05  # m, for the error of a mover's outline
_SETTLING = 0.2  # s for which a body still rocks, after it has braked from a whole twist


class Separation(NamedTuple):
    """What the rule needs of the robot and the settings."""

    half_length: float
    half_width: float
    reaction: float  # s from a decision to the start of braking
    mover_speed: float  # m/s that any mover may take on


@inline_kernel
def gap_to(
    rule: Separation, pose: tuple[float, float, float], mover: np.record, ahead: float
) -> tuple[float, float, float]:
    """Metres from the footprint to a mover, `ahead` seconds after its stamp; negative inside.

    Also the direction across that gap, in the body's axes. Both boxes' axes are tried, and the
    line between their centres, so the gap is never overstated.
    """
    cos = math.cos(pose[2])
    sin = math.sin(pose[2])
    east = mover.x + mover.vx * ahead - pose[0]
    north = mover.y + mover.vy * ahead - pose[1]
    x = cos * east + sin * north
    y = cos * north - sin * east
    along_x = math.cos(mover.heading - pose[2])
    along_y = math.sin(mover.heading - pose[2])
    apart = math.sqrt(x * x + y * y) + 1e-9
    best = -math.inf, 1.0, 0.0
    for nx, ny in (
        (1.0, 0.0),
        (0.0, 1.0),
        (along_x, along_y),
        (-along_y, along_x),
        (x / apart, y / apart),
    ):
        own = rule.half_length * abs(nx) + rule.half_width * abs(ny)
        other = mover.length * abs(nx * along_x + ny * along_y)
        other += mover.width * abs(ny * along_x - nx * along_y)
        between = nx * x + ny * y
        gap = abs(between) - own - other / 2
        if gap > best[0] and (nx != 0.0 or ny != 0.0):
            best = gap, math.copysign(1.0, between) * nx, math.copysign(1.0, between) * ny
    return best


@inline_kernel
def scale_for(
    rule: Separation, gap: float, closing: float, braking: float, speed: float, age: float
) -> float:
    """The largest k ≤ 1 for which a mover at `speed` and the robot cannot meet before it stands.

        speed · (age + reaction + k·(braking + settling))
            + k·closing · (reaction + k·braking / 2) ≤ gap

    `closing` is the twist's speed towards the mover, `braking` the seconds that it takes to stop,
    and `age` those since the gap was seen.
    """
    speed = max(speed, rule.mover_speed)
    room = gap - _BERTH - speed * (age + rule.reaction)
    if not room > 0.0:
        return 0.0
    linear = speed * (braking + _SETTLING) + closing * rule.reaction
    return min(2 * room / (linear + math.sqrt(linear**2 + 2 * closing * braking * room)), 1.0)


@inline_kernel
def closing_speed(
    rule: Separation, twist: tuple[float, float, float], nx: float, ny: float
) -> float:
    """Of the footprint's rim, across a gap in the direction (nx, ny) of the body's axes."""
    swing = abs(twist[2]) * (rule.half_length * abs(ny) + rule.half_width * abs(nx))
    return max(nx * twist[0] + ny * twist[1] + swing, 0.0)


@noalloc_kernel
def separation_scale(
    rule: Separation, movers: Array, now: float, pose: Array, twist: Array, braking: float
) -> float:
    """The share of the twist that the nearest of `movers.as_records` allows at a pose."""
    scale = 1.0
    for n in range(len(movers)):
        mover = movers[n]
        gap, nx, ny = gap_to(rule, (pose[0], pose[1], pose[2]), mover, 0.0)
        closing = closing_speed(rule, (twist[0], twist[1], twist[2]), nx, ny)
        speed = math.hypot(mover.vx, mover.vy)
        age = max(now - mover.stamp, 0.0)
        scale = min(scale, scale_for(rule, gap, closing, braking, speed, age))
    return scale

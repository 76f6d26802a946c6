"""First guesses at a free-space path that need no model, and the search that starts from them."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import axis_pace, gauge
from firl_geometry.geodesic import refine, time_fractions
from firl_geometry.jit import kernel
from firl_geometry.se2 import wrap_angle

SEGMENTS = 12
SEEDS = 12
COARSE_TOLERANCE = 1e-4
_PLANNED = 10
_DISTINCT_YAW = 0.25


@kernel
def _recipe(goal: Array, index: int) -> tuple[float, float, float]:
    """A seed's yaw in mid-path, its final yaw, and how far it swings fore or aft of the chord."""
    bearing = math.atan2(goal[1], goal[0])
    turn = goal[2]
    if index in (2, 3):  # turning evenly, and backing and filling either way
        return 0.5 * turn, turn, 5.0 - 2.0 * index
    # Facing the goal or backing towards it; later, turning the long way at one end.
    cruise = wrap_angle(bearing + math.pi * index)
    swing = 0.0
    if index in (4, 5):
        cruise -= math.copysign(math.tau, cruise)
    elif index in (8, 9):  # a sidestep, helped by leaning into it
        lean = math.copysign(0.6, goal[1]) * (17.0 - 2.0 * index)
        return 0.5 * turn + lean, turn, 0.0
    elif index >= _PLANNED:  # the rest cover all three evenly, by irrational strides
        cruise = wrap_angle(2.39996 * index)
        swing = 4.0 * (0.754878 * index % 1.0) - 2.0
    last = wrap_angle(turn - cruise)
    if index in (6, 7):
        last -= math.copysign(math.tau, last)
    return cruise, cruise + last, swing


@kernel
def _turned(turn: float, allowed: float, segments: int) -> float:
    """How much of a turn is done, when `allowed` rad fit the time and `segments` have passed."""
    return math.copysign(min(abs(turn), allowed, 1.5 * segments), turn)


@kernel
def seed(goal: Array, packed: Array, index: int) -> Array:
    """Knots from the origin to `goal`. The likeliest seeds have the lowest indices.

    `goal` is (x, y, yaw) in the start's frame, and `packed` is `Envelope.packed`.
    """
    cruise, final, swing = _recipe(goal, index)
    pace, _, yaw_pace = axis_pace(packed)
    radius = yaw_pace / pace
    distance = math.hypot(goal[0], goal[1])
    swing *= 0.3 * min(radius, distance + radius * abs(final))
    knots = np.zeros((SEGMENTS + 1, 3))
    fractions = time_fractions(SEGMENTS)
    span = distance + radius * (abs(cruise) + abs(final - cruise)) + 1e-12
    bearing = math.atan2(goal[1], goal[0])
    clock = 0.0
    progress = np.zeros(SEGMENTS + 1)
    for i in range(1, SEGMENTS + 1):
        clock += fractions[i - 1]
        leaving = _turned(cruise, clock * span / radius, i)
        knots[i, 2] = leaving + final - cruise
        knots[i, 2] -= _turned(final - cruise, max(1.0 - clock, 0.0) * span / radius, SEGMENTS - i)
        # Most ground is covered at the headings that are fast.
        course = bearing - 0.5 * (knots[i - 1, 2] + knots[i, 2])
        speed = 1.0 / gauge(packed, math.cos(course), math.sin(course), 0.0)
        progress[i] = progress[i - 1] + fractions[i - 1] * speed
    for i in range(1, SEGMENTS + 1):
        part = progress[i] / progress[-1]
        bulge = swing * 4.0 * i * (SEGMENTS - i) / SEGMENTS**2
        knots[i, 0] = part * goal[0] + bulge * math.cos(cruise)
        knots[i, 1] = part * goal[1] + bulge * math.sin(cruise)
    return knots


@kernel
def search(goal: Array, packed: Array, count: int) -> tuple[Array, Array]:
    """The paths (count, knots, 3) that the first `count` seeds refine to, and their times.

    `goal` and `packed` are as for `seed`.
    """
    paths = np.empty((count, SEGMENTS + 1, 3))
    times = np.empty(count)
    for index in range(count):
        knots, times[index] = refine(seed(goal, packed, index), packed, COARSE_TOLERANCE)
        for i in range(SEGMENTS + 1):
            for axis in range(3):
                paths[index, i, axis] = knots[i, axis]
    return paths, times


@kernel
def distinct(paths: Array) -> Array:
    """Which paths differ somewhere in yaw from every earlier one that is kept."""
    keep = np.ones(len(paths), np.bool_)
    for n in range(len(paths)):
        for earlier in range(n):
            gap = 0.0
            for i in range(paths.shape[1]):
                gap = max(gap, abs(paths[n, i, 2] - paths[earlier, i, 2]))
            if keep[earlier] and gap < _DISTINCT_YAW:
                keep[n] = False
    return keep

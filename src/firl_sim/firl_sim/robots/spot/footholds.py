"""Where a swinging foot should land: near where it is wanted, and away from any edge."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import noalloc_kernel
from firl_sim.collision.rays import Ground, ground_below

MAX_STEP = 0.36  # the highest and lowest ground that a foot reaches for, m
_EDGE_MARGIN = 0.06
_PROBE_SPACING = 0.015  # m along a swing
_LANE = 0.045  # m to each side of it
_TOE_ROOM = 0.1  # m ahead of a rising foot, which the body carries forward
_TOE_HEIGHT = 0.04
_SHIN_SLOPE = 0.9
_SHIN_WEIGHT = 1.5  # m that a foot goes aside, for each that its shin would be too low


def _candidates() -> Array:
    """Offsets along and across the heading, and their cost, least first. Sideways costs more."""
    along, across = np.meshgrid(np.arange(-8, 9) * 0.02, np.arange(-4, 5) * 0.03)
    offsets = np.column_stack([along.ravel(), across.ravel()])
    costs = np.hypot(offsets[:, 0], 1.3 * offsets[:, 1])
    return np.column_stack([offsets, costs])[np.argsort(costs, kind="stable")]


_CANDIDATES = _candidates()


@noalloc_kernel
def choose_foothold(
    ground: Ground, x: float, y: float, level: float, yaw: float
) -> tuple[float, float, float]:
    """The nearest even patch of ground to (x, y), for a foot that now stands at `level`.

    Where there is none the foot steps as if the ground went on: the gait does not save a robot
    that is steered over an edge or into a wall.
    """
    c = math.cos(yaw)
    s = math.sin(yaw)
    top = level + MAX_STEP + 0.1
    mx = _EDGE_MARGIN * c
    my = _EDGE_MARGIN * s
    best = (x, y, level)
    least = math.inf
    for k in range(len(_CANDIDATES)):
        if _CANDIDATES[k, 2] >= least:
            break
        px = x + c * _CANDIDATES[k, 0] - s * _CANDIDATES[k, 1]
        py = y + s * _CANDIDATES[k, 0] + c * _CANDIDATES[k, 1]
        height = ground_below(ground, px, py, top)
        if abs(height - level) > MAX_STEP:
            continue
        if _even(ground, px, py, top, height, mx, my) and _even(
            ground, px, py, top, height, -my, mx
        ):
            cost = _CANDIDATES[k, 2] + _SHIN_WEIGHT * _under_shin(ground, px, py, top, height, c, s)
            if cost < least:
                best = (px, py, height)
                least = cost
    return best


@noalloc_kernel
def highest_between(
    ground: Ground, x: float, y: float, to_x: float, to_y: float, level: float
) -> float:
    """The highest ground that a foot must clear on its way, of what it can from `level`.

    What it starts under, it leaves without rising.
    """
    length = math.hypot(to_x - x, to_y - y)
    dx = (to_x - x) / max(length, 1e-9)
    dy = (to_y - y) / max(length, 1e-9)
    highest = -math.inf
    for aside in (-_LANE, 0.0, _LANE):
        in_the_open = False
        for k in range(int(length / _PROBE_SPACING) + 1):
            px = x + k * _PROBE_SPACING * dx - aside * dy
            py = y + k * _PROBE_SPACING * dy + aside * dx
            height = ground_below(ground, px, py, level + MAX_STEP)
            in_the_open |= height < level + _TOE_HEIGHT
            if in_the_open and height < level + MAX_STEP:
                highest = max(highest, height)
    return highest


@noalloc_kernel
def draw_back(
    ground: Ground, x: float, y: float, to_x: float, to_y: float, level: float
) -> tuple[float, float]:
    """Where a foot at (x, y) must rise, so that its toe does not catch under an open tread."""
    length = max(math.hypot(to_x - x, to_y - y), 1e-9)
    dx = (to_x - x) / length
    dy = (to_y - y) / length
    edge = math.inf
    for k in range(int(_TOE_ROOM / _PROBE_SPACING), -4, -1):
        ahead = k * _PROBE_SPACING
        if edge == math.inf and ahead < _TOE_HEIGHT:  # it leaves whatever is there behind
            break
        px = x + ahead * dx
        py = y + ahead * dy
        covered = ground_below(ground, px, py, level + MAX_STEP) > level + _TOE_HEIGHT
        if covered and ground_below(ground, px, py, level + _TOE_HEIGHT) < level + _TOE_HEIGHT:
            edge = ahead
    back = max(_TOE_ROOM - edge, 0.0)
    return x - back * dx, y - back * dy


@noalloc_kernel
def _under_shin(
    ground: Ground, x: float, y: float, top: float, z: float, cos: float, sin: float
) -> float:
    """How far the ground behind a foothold rises into the shin, which leans back from it."""
    depth = 0.0
    for k in range(2, 12):
        behind = 0.02 * k
        height = ground_below(ground, x - behind * cos, y - behind * sin, top)
        if height < top:
            depth = max(depth, height - z - _SHIN_SLOPE * behind)
    return depth


@noalloc_kernel
def _even(ground: Ground, x: float, y: float, top: float, z: float, dx: float, dy: float) -> bool:
    for fraction in (1.0, 0.5):
        ahead = ground_below(ground, x + fraction * dx, y + fraction * dy, top) - z
        behind = ground_below(ground, x - fraction * dx, y - fraction * dy, top) - z
        if abs(ahead + behind) >= 0.03 or abs(ahead) >= 0.06:
            return False
    return True

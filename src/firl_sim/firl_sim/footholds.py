"""Where a swinging foot should land: near where it is wanted, and away from any edge."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_sim.rays import Ground, ground_below

MAX_STEP = 0.36  # the highest and lowest ground that a foot reaches for, m
_EDGE_MARGIN = 0.06


def _candidates() -> Array:
    """Offsets along and across the heading, nearest first. Sideways counts for more."""
    along, across = np.meshgrid(np.arange(-8, 9) * 0.02, np.arange(-4, 5) * 0.03)
    offsets = np.column_stack([along.ravel(), across.ravel()])
    return offsets[np.argsort(np.hypot(offsets[:, 0], 1.3 * offsets[:, 1]), kind="stable")]


_CANDIDATES = _candidates()


@kernel
def choose_foothold(
    ground: Ground, x: float, y: float, level: float, yaw: float
) -> tuple[float, float, float]:
    """The nearest even patch of ground to (x, y), for a foot that now stands at `level`.

    Where there is none the foot steps as if the ground went on: the gait does not save a robot
    that is steered over an edge or into a wall.
    """
    c, s, top = math.cos(yaw), math.sin(yaw), level + MAX_STEP + 0.1
    mx, my = _EDGE_MARGIN * c, _EDGE_MARGIN * s
    for k in range(len(_CANDIDATES)):
        px = x + c * _CANDIDATES[k, 0] - s * _CANDIDATES[k, 1]
        py = y + s * _CANDIDATES[k, 0] + c * _CANDIDATES[k, 1]
        height = ground_below(ground, px, py, top)
        if abs(height - level) > MAX_STEP:
            continue
        if _even(ground, px, py, top, height, mx, my) and _even(
            ground, px, py, top, height, -my, mx
        ):
            return px, py, height
    return x, y, level


@kernel
def _even(ground: Ground, x: float, y: float, top: float, z: float, dx: float, dy: float) -> bool:
    ahead = ground_below(ground, x + dx, y + dy, top) - z
    behind = ground_below(ground, x - dx, y - dy, top) - z
    return abs(ahead + behind) < 0.03 and abs(ahead) < 0.06

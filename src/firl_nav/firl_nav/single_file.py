"""Flights and narrow supports, on which the robot and a person cannot pass each other."""

import math
from collections.abc import Iterable

import numpy as np

from firl_core.movers import Mover
from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField

_CONFINED = 1.5  # s/m under the terrain's limits: a flight, a beam or stepping stones
_FORWARD = 1.0, 0.0, 0.0
_WAIT_BEFORE = 1.5  # m
_LEAD = 0.3  # m by which those limits begin before the feet are on it
_ON_PATH = 0.8  # m from the path to the centre of someone on the same flight


def is_taken(field: CostField, poses: Array, people: Iterable[Mover]) -> bool:
    """Whether one begins just ahead along (n, 3) `poses`, with any of `people` on it.

    It is taken to go on over unseen ground, since someone on it hides what lies behind them.
    """
    confined = field.terrain_gauge(poses, _FORWARD) > _CONFINED
    first = int(confined.argmax())
    if not confined[first] or math.dist(poses[first, :2], poses[0, :2]) > _WAIT_BEFORE:
        return False
    if not first and _is_under_way(field, poses):
        return False
    goes_on = confined[first:] | (field.seen_margin(poses[first:]) <= 0)
    stretch = poses[first:][np.logical_and.accumulate(goes_on)]
    return any(
        np.hypot(stretch[:, 0] - person.x, stretch[:, 1] - person.y).min() < _ON_PATH
        for person in people
    )


def _is_under_way(field: CostField, poses: Array) -> bool:
    """Whether the robot's feet are on it already, so that it is too late to wait before it."""
    way = complex(*(poses[:4][-1, :2] - poses[0, :2]))
    if not way:
        return True
    back = _LEAD * way / abs(way)
    return bool(field.terrain_gauge(poses[0] - [back.real, back.imag, 0.0], _FORWARD) > _CONFINED)

"""The short moves by which the robot can get out of someone's way without turning."""

import math
from collections.abc import Iterator

import numpy as np

from firl_core.path import TimedPath
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_policy.control.tracking import PathTracker
from firl_policy.safety.braking import SEEN_MARGIN
from firl_terrain.cost.cost_field import CostField

_SPACING = 0.1  # m
_LENGTHS = (2, 4, 6, 8, 11, 15, 20)  # of `_SPACING`, and the longest that has room
_ROOM = 0.03  # m from walls, edges and unseen ground
_ALL_ROUND = -np.linspace(0.0, math.tau, 16, endpoint=False)  # to the right first
_SIDEWAYS = np.radians([-90, 90, -45, 45])
_RUN_UPS = (4, 8, 14)  # poses
Way = tuple[Array, Array]  # poses (n, 3), and their times (n,) from 0


def rest_of(path: TimedPath, tracker: PathTracker, pose: Array) -> Way:
    """What is left of a path that the robot follows."""
    first = max(int(np.searchsorted(path.times, tracker.update(path, pose))) - 1, 0)
    return np.ascontiguousarray(path.poses[first:]), path.times[first:] - path.times[first]


def ways_aside(field: CostField, pose: Array, ahead: Way) -> Iterator[Way]:
    """Each is over ground that has been seen.

    They are straight, or first go back, or along the path `ahead`: out of a doorway, or off the
    blind ground at a start.
    """
    lines = _lines(field, pose, _ALL_ROUND)
    for line in lines:
        yield from _parts(line)
    for poses, times in (ahead, lines[len(lines) // 2]):
        for count in (count for count in _RUN_UPS if count < len(times)):
            for line in _lines(field, poses[count], _SIDEWAYS):
                for on, later in _parts(line):
                    whole = np.concatenate([poses[:count], on])
                    yield whole, np.concatenate([times[:count], times[count] + later])


def _lines(field: CostField, pose: Array, bearings: Array) -> list[Way]:
    """In each direction, as far as there is room."""
    strides = np.zeros((len(bearings), 1, 3))
    strides[:, 0, 0] = _SPACING * np.cos(bearings)
    strides[:, 0, 1] = _SPACING * np.sin(bearings)
    poses = se2.compose(pose, strides * np.arange(_LENGTHS[-1] + 1)[:, None])
    room = np.minimum(field.margin(poses), field.seen_margin(poses) - SEEN_MARGIN)
    free = np.logical_and.accumulate(room >= np.minimum(room[:, :1], _ROOM), axis=1)
    times = np.cumsum(field.time_rate(poses, strides), axis=1)
    times -= times[:, :1]
    return [(poses[n, :count], times[n, :count]) for n, count in enumerate(free.sum(axis=1))]


def _parts(line: Way) -> Iterator[Way]:
    poses, times = line
    for count in sorted({min(length, len(times) - 1) for length in _LENGTHS}):
        if count > 0:
            yield poses[: count + 1], times[: count + 1]

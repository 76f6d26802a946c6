"""The ways round someone: out to a lane beside the path, along that, and back onto the path."""

import itertools
import math

import numpy as np

from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_nav.ways_aside import Way
from firl_terrain.cost.cost_field import CostField

_LANES = (-0.5, 0.5, -0.9, 0.9, -1.4, 1.4, -2.0, 2.0, -2.8, 2.8)  # m to the left
# Metres ahead for each metre out, and for each back; and whether it turns out, or walks crabwise.
_SLANTS = ((2.0, 1.2, 1), (0.8, 1.2, 1), (1.0, 1.2, 0), (0.0, 1.2, 0), (0.0, 0.2, 0), (0.0, 0.2, 1))
_REJOIN = np.array([2.5, 4.0, 6.0, 8.0])  # m along the path
_KEPT = 1.3  # m at the end of a path, which hold its last turn or a pose to pass through
_LEG = np.linspace(0.0, 1.0, 20, endpoint=False)[:, None]
_TURNING = 0.6  # m in which the heading follows the direction
_ROOM = 0.1  # m from walls and edges
_SHAPES = np.array([(lane, *slant) for lane, slant in itertools.product(_LANES, _SLANTS)])


def detours(field: CostField, pose: Array, ahead: Way) -> list[Way]:
    """Those that have room. Each runs from `pose` to the end of the path `ahead`."""
    poses, times = ahead
    along = polyline.distances(poses)
    reaches = np.minimum(_REJOIN, along[-1] - _KEPT)
    found = []
    for index in np.unique(np.searchsorted(along, reaches[reaches > _KEPT])):
        curves = _curves(pose, poses[index])
        curves = curves[_have_room(field, curves)]
        takes = np.cumsum(field.time_rate(curves[:, :-1], _twists(curves)), axis=1)
        rest = times[index + 1 :] - times[index]
        for curve, clock in zip(curves, takes):
            whole = np.concatenate([curve, poses[index + 1 :]])
            found.append((whole, np.concatenate([[0.0], clock, clock[-1] + rest])))
    return found


def timed(field: CostField, poses: Array) -> Way:
    """The same curve, with poses as close as a `TimedPath` has them."""
    poses = se2.densify(poses, 0.1, 0.2)
    return poses, np.r_[0.0, np.cumsum(field.time_rate(poses[:-1], se2.twists(poses)))]


def _curves(start: Array, end: Array) -> Array:
    """The poses (shapes, n, 3) of each shape that fits between two poses."""
    chord = complex(*(end[:2] - start[:2]))
    length = abs(chord)
    bearing = math.atan2(chord.imag, chord.real)
    fits = np.abs(_SHAPES[:, 0]) * (_SHAPES[:, 1] + _SHAPES[:, 2]) < length
    lane, run_out, run_back, turns = _SHAPES[fits].T
    out = np.abs(lane) * run_out + 1j * lane
    back = length - np.abs(lane) * run_back + 1j * lane
    legs = out * _LEG, out + (back - out) * _LEG, back + (length - back) * _LEG
    places = np.vstack([*legs, np.full(len(lane), length)])
    for _ in range(4):  # rounds the corners
        places[1:-1] = (places[:-2] + places[1:-1] + places[2:]) / 3
    steps = np.diff(places, axis=0)
    directions = np.angle(steps)
    directions[: len(_LEG)] *= turns
    yaws = np.full(places.shape, se2.wrap(start[2] - bearing))
    for n, share in enumerate(1 - np.exp(-np.abs(steps) / _TURNING)):
        yaws[n + 1] = yaws[n] + share * (directions[n] - yaws[n])
    yaws[-len(_LEG) :] += (1 - _LEG[::-1]) * se2.wrap(end[2] - bearing - yaws[-1])
    in_chord = np.dstack([places.real.T, places.imag.T, yaws.T])
    return se2.compose([*start[:2], bearing], in_chord)


def _have_room(field: CostField, curves: Array) -> Array:
    """Whether each keeps its distance from walls and edges, or at least what its ends have."""
    room = field.margin(curves)
    at_ends = np.minimum(room[:, 0], room[:, -1])
    return np.asarray(room.min(axis=1) >= np.clip(at_ends, 0.0, _ROOM))


def _twists(curves: Array) -> Array:
    return se2.log(se2.between(curves[:, :-1], curves[:, 1:]))

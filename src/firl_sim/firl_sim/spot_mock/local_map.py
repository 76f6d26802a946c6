"""The mock's own map of the ground, with the habits that recordings of a real Spot show.

The terrain is valid and at floor level under rails and seats, and only `obstacle_distance` has
them. `no_step` adds a margin round obstacles, the edge of each step, and ground beyond a drop.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from firl_core import spot
from firl_core.messages import rotation_matrix
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_sim.collision.rays import AXES, CENTRE, EXTENT, HALF, Ground, cast, grounds_below

SIDE = 128  # cells
CELL = 0.03  # m
_TOO_HIGH = 0.4  # m of a step that is an obstacle
_EDGE = 0.08  # m of a step on whose edge no foot goes
_HEADROOM = 0.3  # m over the body's centre; whatever hangs higher is ignored
_CEILING = 1.3  # m over the body's centre, at which walls are cut off
_SEAT = 21  # cells across the widest low thing that the terrain passes under
_LAYER = 0.05  # m
_FACE = 3  # cells of a wall's top that are valid
_MARGIN = 0.12  # m of `no_step` round an obstacle, the median of the recordings
_FAR = 12.0  # m; the distance where there is nothing
_NO_LEGS = np.empty((0, 7))


class Layers(NamedTuple):
    """Each is (SIDE, SIDE), with x fastest. The distances are signed, and negative inside."""

    corner: Array
    heights: Array
    valid: Array
    obstacle_distance: Array
    no_step: Array


def survey(ground: Ground, body: BodyState, reported: BodyState, eyes: Iterable[Array]) -> Layers:
    """The ground round the true `body`, in the frame in which the odometry has it as `reported`.

    `eyes` are points on the body. Cells that none sees pretend to be level with the feet.
    """
    corner = (np.rint(reported.position[:2] / CELL) - SIDE // 2) * CELL
    offsets = (np.arange(SIDE) + 0.5) * CELL
    x, y = np.meshgrid(*((corner - reported.position[:2])[:, None] + offsets))
    turned = (x + 1j * y) * np.exp(1j * (body.pose[2] - reported.pose[2]))
    cells = np.dstack([turned.real, turned.imag]) + body.position[:2]
    ground = ground._replace(boxes=_in_reach(ground.boxes, body))
    tops = grounds_below(ground, cells.reshape(-1, 2), body.position[2] + _CEILING)
    tops = tops.reshape(SIDE, SIDE)
    feet = body.position[2] - spot.STAND_HEIGHT
    walkable = _walkable(tops, feet)
    nearest = ndimage.distance_transform_edt(~walkable, return_distances=False, return_indices=True)
    beside = tops[tuple(nearest)]
    obstacle = tops > beside
    base = np.where(obstacle, beside, ndimage.grey_opening(tops, _SEAT))
    heights = _under_overhangs(ground, cells, tops, base)
    valid = _seen(ground.boxes, body, eyes, np.dstack([cells, heights]))
    valid |= obstacle & ndimage.binary_dilation(valid, iterations=_FACE)
    distance = _signed_distance(obstacle)
    edges = ndimage.morphological_gradient(heights, 3) > _EDGE
    no_step = _signed_distance(edges | ~walkable | (distance < _MARGIN))
    heights = np.where(valid, heights, feet) + reported.position[2] - body.position[2]
    return Layers(corner, heights, valid, distance, no_step)


def _in_reach(boxes: Array, body: BodyState) -> Array:
    rises = np.abs(boxes[:, AXES + 2 : EXTENT : 3]) * boxes[:, HALF:AXES]
    low = boxes[:, CENTRE + 2] - rises.sum(axis=1) < body.position[2] + _HEADROOM
    apart = np.abs(boxes[:, CENTRE : CENTRE + 2] - body.position[:2])
    apart -= boxes[:, EXTENT : EXTENT + 2]
    return np.asarray(boxes[low & (apart.max(axis=1) < SIDE * CELL)])


def _walkable(tops: Array, feet: float) -> Array:
    """The cells that steps of up to `_TOO_HIGH` lead to, from the ground nearest to the feet."""
    joined = np.zeros((2 * SIDE - 1, 2 * SIDE - 1), bool)  # the cells, and the sides between them
    joined[::2, ::2] = True
    joined[1::2, ::2] = np.abs(np.diff(tops, axis=0)) <= _TOO_HIGH
    joined[::2, 1::2] = np.abs(np.diff(tops, axis=1)) <= _TOO_HIGH
    regions = ndimage.label(joined)[0][::2, ::2]
    from_body = np.hypot(*(np.indices(tops.shape) - SIDE / 2)) * CELL
    return np.asarray(regions == regions.flat[np.argmin(from_body + 3 * np.abs(tops - feet))])


def _under_overhangs(ground: Ground, cells: Array, tops: Array, base: Array) -> Array:
    """The tops, but the ground beneath wherever there is room just over `base`."""
    heights = tops.copy()
    probes = (np.rint(base / _LAYER) + 2) * _LAYER
    raised = tops > probes
    for probe in np.unique(probes[raised]):
        these = raised & (probes == probe)
        under = grounds_below(ground, cells[these], probe)
        heights[these] = np.where(under < probe, under, tops[these])
    return heights


def _seen(boxes: Array, body: BodyState, eyes: Iterable[Array], points: Array) -> Array:
    seen = np.zeros(points.shape[:2], bool)
    for mount in eyes:
        eye = body.position + rotation_matrix(body.orientation) @ mount
        rays = points[~seen] - eye
        reach = np.linalg.norm(rays, axis=1)
        seen[~seen] = cast(boxes, _NO_LEGS, eye, rays / reach[:, None]) > reach - 0.01
    return seen


def _signed_distance(inside: Array) -> Array:
    if inside.all() or not inside.any():
        return np.where(inside, -_FAR, _FAR)
    distance = ndimage.distance_transform_edt
    return np.asarray(distance(~inside, CELL) - distance(inside, CELL))

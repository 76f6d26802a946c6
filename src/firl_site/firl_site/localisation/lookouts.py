"""Where the robot can go on its own floor, to see which of two like storeys it is on."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from firl_core.site import Place, to_odom
from firl_geometry.arrays import Array
from firl_site import checks
from firl_site.localisation.matching import BAND, CELL, in_band
from firl_site.localisation.site_cloud import cube_keys
from firl_site.localisation.storeys import Storeys
from firl_site.memory import SiteMemory
from firl_site.route import Router
from firl_site.storey import ON_SURFACE, Storey

FURTHEST = 40.0  # m of route to a lookout
_IN_SIGHT = 1.8  # m
_STEPS = 1.4  # m over or under the floor, within which steps can be seen from it
_FEWEST = 4  # squares in sight that differ
_EFFORT = 10.0  # m that any look is worth, besides its way
_FLOOR = 0.3  # m by which a floor's height varies
_ROOM = 0.05  # m of margin
_TURNS = np.array([0, 1, -1, 2, -2, 3, -3, 4]) * math.pi / 4  # from facing the difference
_TOO_TIGHT = 0.25  # m round a place where the body does not fit, in which no other is tried
_MOST_TRIES = 40


def find_lookout(
    storeys: Storeys, memory: SiteMemory, place: Array, rises: Sequence[float], tried: Array
) -> Place | None:
    """None unless there is something left to see against the storey at each of the `rises`.

    `place` is the x, y and z of the robot's ground in the site, and `tried` (n, 3) past lookouts.
    Steps that lead down are hard to see from the floor, so the last resort is a few steps on them.
    """
    places = storeys.survey.ground[0]
    near = places[(np.abs(places - place) < [FURTHEST, FURTHEST, _STEPS]).all(axis=1)]
    differences = {rise: _differences(storeys, place, near, rise) for rise in rises}
    rise = min(rises, key=lambda rise: len(differences[rise]))
    differs = storeys.only_here(near, rise)
    floor = near[~_off_floor(near, place) & ~differs]
    looks = (floor, tried), (near[differs], tried[_off_floor(tried, place)])
    for spots, looked_from in looks:
        apart = np.linalg.norm(differences[rise][:, None] - looked_from[:, :2], axis=2)
        unseen = differences[rise][(apart > _IN_SIGHT).all(axis=1)]
        if len(unseen) and (lookout := _best(storeys, memory, place, spots, unseen)):
            return lookout
    return None


def _off_floor(points: Array, place: Array) -> Array:
    return np.asarray(np.abs(points[:, 2] - place[2]) >= _FLOOR)


def _best(
    storeys: Storeys, memory: SiteMemory, place: Array, spots: Array, squares: Array
) -> Place | None:
    """Of (n, 3) spots, the one with most of (m, 2) squares in sight for the way to it."""
    tree = KDTree(squares)
    counts = tree.query_ball_point(spots[:, :2], _IN_SIGHT, return_length=True)
    worth = counts * (counts >= _FEWEST) / (np.hypot(*(spots - place)[:, :2].T) + _EFFORT)
    for _ in range(_MOST_TRIES):
        if not worth.any():
            break
        spot = spots[worth.argmax()]
        towards = squares[tree.query_ball_point(spot[:2], _IN_SIGHT)].mean(axis=0)
        lookout = _standing(storeys, memory, spot, towards)
        if lookout and _is_within_reach(memory, place, spot):
            return lookout
        worth[np.hypot(*(spots - spot)[:, :2].T) < (_IN_SIGHT if lookout else _TOO_TIGHT)] = 0
    return None


def _differences(storeys: Storeys, place: Array, ground: Array, rise: float) -> Array:
    """(n, 2): the squares with steps, or with something upright, that the other storey lacks."""
    patch = storeys.survey.cloud.within(place, FURTHEST, (place[2], place[2] + BAND[1]))
    walls = patch.points[in_band(patch, place[2])] * [1, 1, 0] + [0, 0, place[2]]
    walls = walls[storeys.is_open(walls + [0, 0, rise]) & ~storeys.is_open(walls)]
    points = np.vstack([walls, ground[storeys.only_here(ground, rise)]])[:, :2]
    return np.asarray(points[np.unique(cube_keys(points / CELL), return_index=True)[1]])


def _standing(storeys: Storeys, memory: SiteMemory, spot: Array, towards: Array) -> Place | None:
    x, y, level = spot.tolist()
    field = checks.field_round(storeys.survey, memory.robot, spot, level)
    up = math.atan2(field.layer_at("up_y", spot), field.layer_at("up_x", spot))
    for yaw in (*(math.atan2(towards[1] - y, towards[0] - x) + _TURNS).tolist(), up):
        pose = np.array([x, y, yaw])
        kept_out = checks.keep_out_at(memory.zones.table, memory.robot, pose, level) is not None
        if field.margin(pose) >= _ROOM and not kept_out:
            return Place(pose=(x, y, yaw), z=level)
    return None


def _is_within_reach(memory: SiteMemory, place: Array, spot: Array) -> bool:
    """Without going by another storey."""
    start, goal = to_odom(memory.offset, np.array([place, spot]))
    route = Router(memory, 0.0).route(start, goal, Storey(float(spot[2]), ON_SURFACE))
    if route is None or not route.complete:
        return False
    return route.length <= FURTHEST and bool(np.ptp(route.places[:, 2]) < _STEPS)

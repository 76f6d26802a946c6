"""A site's stored ground, as rules to draw until the robot has seen it again."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_site import columns, tiles
from firl_site.survey import Survey
from firl_terrain.cost.ground_rules import CELL, Rule, RuleMap

_FINE = round(tiles.CELL / columns.RESOLUTION)  # cells along a coarse one
_LEAST_RISER = 0.08  # m
_TREAD = 7  # fine cells
_RIM = 5


def site_rules(survey: Survey, robot: RobotConfig) -> Iterator[RuleMap]:
    """One map for each layer of each coarse tile. Those say where the floors are, and how high."""
    stored = survey.tiles
    side = round(stored.surfaces.shape[1] ** 0.5)
    used = np.flatnonzero(stored.seen)
    for tile in used[np.lexsort(stored.places[used].T)]:
        low = stored.places[tile] * side * _FINE
        for coarse in stored.surfaces[tile].reshape(side, side, -1).T:
            if (coarse["kind"] != tiles.UNKNOWN).any():
                surfaces = coarse.repeat(_FINE, axis=0).repeat(_FINE, axis=1)
                spans = survey.columns.nearest(low, np.ascontiguousarray(surfaces["level"]))
                cells = _classify(surfaces, spans, robot)
                yield RuleMap(columns.RESOLUTION, (low + 0.5) * columns.RESOLUTION, cells)


def _classify(surfaces: Array, spans: Array, robot: RobotConfig) -> Array:
    """For (ny, nx) coarse surfaces, and the (ny, nx, 2) bottoms and tops of the nearest solids."""
    bottom, top = spans.transpose(2, 0, 1)
    level = surfaces["level"]
    known = surfaces["kind"] != tiles.UNKNOWN
    step = robot.step_height * np.where(surfaces["inclined"], 2, 1)
    floor = known & (np.abs(top - level) <= step)
    ground = np.where(floor, top, np.nan)
    rises = (np.abs(np.diff(ground, axis=axis, append=np.nan)) for axis in (0, 1))
    by_riser = ndimage.maximum_filter(np.fmax(*rises) > _LEAST_RISER, _TREAD)
    rules = {
        Rule.STAIRS: floor & surfaces["inclined"] & by_riser,
        Rule.WALKABLE: floor,
        Rule.WALL: known & (top > level) & (bottom < level + robot.height),
        Rule.DROP: known & ndimage.maximum_filter(floor, _RIM),
    }
    cells = np.zeros(level.shape, CELL)
    cells["rule"] = np.select(list(rules.values()), [np.uint8(rule) for rule in rules], 0)
    cells["level"] = level
    cells["height"] = np.where(floor | rules[Rule.WALL], top, level)
    return cells

"""Coarse routes through the memory, from the robot to one goal."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firl_core.io.site_file import zone_label
from firl_core.site import to_odom, to_site
from firl_geometry import polyline
from firl_geometry.arrays import Array
from firl_site.memory import SiteMemory
from firl_site.pricing import hazard_of
from firl_site.search import Query, search
from firl_site.storey import Storey
from firl_site.tiles import CELL, NONE, OPEN, cell_of
from firl_site.zone_cells import NO_ZONE_CELLS, zone_pace

_RIM = 10  # cells of unknown ground round all that is known
_MOST = 1 << 18  # cells from the robot
_NEAR = np.array(sorted(np.ndindex(7, 7), key=lambda at: np.hypot(at[0] - 3, at[1] - 3))) - 3
_STEP = 0.45  # m from the robot's ground to that of the route's first cell
# What the search expects a metre of height to cost on a site. At first that is the metres to climb,
# within these bounds, since each storey on the way is searched more widely the less it expects.
_CLIMB_WEIGHTS = (4.0, 20.0)
_GREEDY_WEIGHT = 60.0  # after `_PATIENCE` nodes
_PATIENCE = 60_000
_TRAIL_SPACING = 0.3  # m
_FRESH_TRAIL = 2  # of its points, from which the robot is still looking
_RETRIES = 3
_RETRY_AFTER = 15  # sightings


@dataclass(frozen=True, eq=False)
class Route:
    """(n, 3) x, y and level, a cell apart. If it is not `complete`, it ends at a place to look.

    `shortfall` is the straight line from its end to the goal, m, and `nodes` the search's size.
    """

    places: Array
    complete: bool
    shortfall: float
    nodes: int

    @cached_property
    def distances(self) -> Array:
        """Metres to each place."""
        return polyline.distances(self.places)

    @property
    def length(self) -> float:
        """In metres."""
        return float(self.distances[-1])


class Router:
    """Made when the goal is given. It keeps to its last route unless another is clearly better.

    Stairs are looked for within `max_detour` metres of the rectangle round start and goal.
    `refusal` names the site's zone for which there was last no route, and is otherwise empty.
    """

    def __init__(self, memory: SiteMemory, max_detour: float) -> None:
        self._memory = memory
        self._detour = round(max_detour / CELL)
        self._first_sighting = memory.sightings
        self._first_cell: Array | None = None
        self._barred = np.empty((0, 3))
        self._bars_lifted = False
        self._last = np.empty((0, 3))
        self._trail = np.empty((0, 3))
        self._retried_at: list[int] = []
        self.refusal = ""

    def route(self, place: Array, goal: Array, storey: Storey) -> Route | None:
        """From the robot's x, y and level to the goal's x and y. None if there is no way.

        If nothing else helps, what stood in the way before this goal was given is looked at again,
        and barred places get a second try.
        """
        query = self._query(place, goal, storey)
        self._leave_trail(place)
        rows, complete, nodes = self._search(query)
        if not complete and self._trusts_survey_again():
            return self.route(place, goal, storey)
        self.refusal = "" if complete else self._zone_in_the_way(query)
        if self.refusal:
            return None
        if not len(rows) and self._first_sighting > 1:
            doubting = query._replace(doubt_before=self._first_sighting)
            rows, complete, nodes = self._search(doubting)
        if not len(rows) and len(self._barred) and not self._bars_lifted:
            self._bars_lifted = True
            self._barred = np.empty((0, 3))
            return self.route(place, goal, storey)
        rows[:, :2] = (rows[:, :2] + query.origin + 0.5) * CELL
        self._last = rows
        if not len(rows):
            return None
        places = to_odom(self._memory.offset, rows)
        return Route(places, complete, math.dist(places[-1, :2], goal[:2]), nodes)

    def obstacle(self, place: Array, goal: Array, storey: Storey) -> str:
        """Why a site has no route that an opened door could give; empty if it may have one."""
        query = self._query(place, goal, storey)
        if self._search(query)[1]:
            return ""
        if refusal := self._zone_in_the_way(query):
            return refusal
        doubting = query._replace(doubt_before=self._memory.sightings + 1)
        if storey.holds(place[2]) or self._search(doubting)[1]:
            return ""
        between = f"z = {round(place[2], 2) + 0.0:g} to z = {round(storey.level, 2) + 0.0:g}"
        return f"no path: the site has no stairs or ramp that the robot may take from {between}"

    def hazard_along(self, places: Array) -> float:
        """The failures to expect on the way through (n, 3) places of a route."""
        surfaces = self._memory.recall(places[1:])
        east, north, rises = np.diff(places, axis=0).T
        hazards = map(hazard_of, surfaces["hazard_up"], surfaces["hazard_down"], rises)
        return float(np.fromiter(hazards, float) @ np.hypot(east, north))

    def bar(self, places: Array) -> None:
        """Keep routes out of the cells of (n, 3) places, and out of their neighbours."""
        places = to_site(self._memory.offset, places)
        shifts = np.pad(CELL * _NEAR[:9], ((0, 0), (0, 1)))
        self._barred = np.vstack([self._barred, *(places + shift for shift in shifts)])

    def _query(self, place: Array, goal: Array, storey: Storey) -> Query:
        offset = self._memory.offset
        origin = cell_of(to_site(offset, place))
        if self._first_cell is None:
            self._first_cell = origin
        ends = np.array([origin, self._first_cell, cell_of(to_site(offset, goal))])
        known = np.vstack([ends, self._memory.tiles.corners()])
        first = to_site(offset, self._footing(place))
        return Query(
            origin=origin,
            start=cell_of(first) - origin,
            start_level=float(first[2]),
            goal=ends[2] - origin,
            goal_level=float(storey.level),
            tolerance=float(storey.tolerance),
            box=_box(known - origin, _RIM),
            lookout_box=_box(ends[1:] - origin, self._detour),
            doubt_before=0,
            barred=_cells_from(origin, self._barred),
            last_route=_cells_from(origin, self._last),
            trail=_cells_from(origin, self._trail[:-_FRESH_TRAIL]),
            zones=self._memory.zones,
            caution=self._memory.caution,
            speed=self._memory.robot.limits.forward,
        )

    def _leave_trail(self, place: Array) -> None:
        here = to_site(self._memory.offset, place)
        if not len(self._trail) or math.dist(here, self._trail[-1]) > _TRAIL_SPACING:
            self._trail = np.vstack([self._trail, here])

    def _search(self, query: Query) -> tuple[Array, bool, int]:
        """A site may be large. If the best route is slow to find, any that gains height will do."""
        tiles = self._memory.tiles
        if not self._memory.is_surveyed:
            return search(tiles, query)
        weight = float(np.clip(abs(query.goal_level - query.start_level), *_CLIMB_WEIGHTS))
        found = search(tiles, query._replace(climb_weight=weight, max_nodes=_PATIENCE))
        if found[1] or found[2] < _PATIENCE:
            return found
        return search(tiles, query._replace(climb_weight=_GREEDY_WEIGHT))

    def _trusts_survey_again(self) -> bool:
        """What shuts a site's only way is more often a glimpse, or a person, than a wall."""
        memory = self._memory
        soon = memory.sightings < (self._retried_at[-1] + _RETRY_AFTER if self._retried_at else 2)
        if not memory.is_surveyed or soon or len(self._retried_at) == _RETRIES:
            return False
        self._retried_at.append(memory.sightings)
        self._barred = np.empty((0, 3))
        memory.reopen_surveyed()
        return True

    def _zone_in_the_way(self, query: Query) -> str:
        """Where there is a way but for the zones, the first that shuts it."""
        if not len(query.zones.keys):
            return ""
        rows, complete, _ = self._search(query._replace(zones=NO_ZONE_CELLS))
        steps = np.diff(rows[:, :2], axis=0) if complete else np.empty((0, 2))
        for row, step in zip(rows[1:], steps / np.hypot(*steps.T)[:, None]):
            i, j = (row[:2] + query.origin).astype(int).tolist()
            index = zone_pace(query.zones, i, j, row[2], step[0], step[1], query.speed)[1]
            if index != NONE:
                zone = self._memory.given_zones[index]
                return f"no path: the {zone.type} {zone_label(zone, index)} shuts the only way"
        return ""

    def _footing(self, place: Array) -> Array:
        """The nearest open ground: the robot may stand closer to a wall than a route goes."""
        near = place + np.pad(CELL * _NEAR, ((0, 0), (0, 1)))
        surfaces = self._memory.recall(near)
        fits = (surfaces["kind"] == OPEN) & (np.abs(surfaces["level"] - place[2]) < _STEP)
        first = int(np.argmax(fits))
        return np.append(near[first, :2], surfaces["level"][first]) if fits.any() else place


def _box(cells: Array, margin: int) -> Array:
    return np.clip([cells.min(axis=0) - margin, cells.max(axis=0) + margin], -_MOST, _MOST)


def _cells_from(origin: Array, places: Array) -> Array:
    return np.column_stack([cell_of(places) - origin, places[:, 2]])

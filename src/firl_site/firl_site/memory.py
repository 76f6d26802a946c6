"""The robot's memory of the ground: coarse, over several storeys, in heights that do not drift."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.site import Zone, to_site
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_site.columns import RESOLUTION, Columns, cell_at
from firl_site.pricing import Caution
from firl_site.sighting import Sighting, sight
from firl_site.stairwells import stairwells
from firl_site.tiles import BLOCKED, MAX_TILES, OPEN, Tiles, cell_of, recall, store
from firl_site.zone_cells import NO_ZONE_CELLS, ZoneCells
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.zones import ZoneTable

_PERIOD = 0.35  # s between sightings, at least
_UNDER_BODY = np.array([(x, y) for x in (-0.15, 0.0, 0.15) for y in (-0.15, 0.0, 0.15)])
_LEAST_OVERLAP = 20  # cells, to compare heights
_REVISIT = 25  # sightings, after which ground that comes into reach is an earlier visit's
_REVISIT_GAIN = 0.5
_SAME_GROUND = 0.3  # m of height
_SAME_LEVEL = 0.1  # m
_WALL = 0.45  # m over the ground, at which something solid is no step
_SURVEY_ERROR = 0.08  # m
_HELD_UP = 3  # sightings
_ZONED_RIM = 150  # cells round a site, within which routes know its zones


class SiteMemory:
    """x and y are the odometry's. A *level* is a height of the odometry less `height_drift`.

    `sightings` counts the fields that were taken in, and `walked` is in metres. With a site's
    `surveyed` tiles, which count as the first sighting, the cells and levels are that site's, and
    `offset` is the odometry's frame in it. `columns` are that site's fine ground.
    """

    def __init__(
        self, robot: RobotConfig, surveyed: Tiles | None = None, columns: Columns | None = None
    ) -> None:
        self.robot = robot
        self._columns = columns
        self._surveyed = surveyed
        self.is_surveyed = surveyed is not None
        self.forget_sightings()
        self.offset = np.zeros(4)
        self.given_zones: Sequence[Zone] = ()
        self.zones = NO_ZONE_CELLS
        self.caution = Caution()  # that of the newest field
        self.height_drift = 0.0
        self.sightings = int(surveyed is not None)
        self._held_up_until = 0
        self.walked = 0.0
        self._stamp = -math.inf
        self._position: Array | None = None

    def forget_sightings(self) -> None:
        """Know only what was surveyed."""
        if (surveyed := self._surveyed) is None:
            self.tiles = Tiles.empty()
        else:
            used = surveyed.seen > 0
            self.tiles = Tiles.holding(surveyed.places[used], surveyed.surfaces[used], MAX_TILES)

    def reopen_surveyed(self) -> None:
        """Forget the obstacles on a site's open ground. Those in sight come back at once."""
        assert self._surveyed
        places, surfaces = self._surveyed.listed(OPEN)
        cells = cell_of(places)
        known = recall(self.tiles, cells, places[:, 2].copy())
        shut = (known["kind"] != OPEN) | (np.abs(known["level"] - places[:, 2]) > _SAME_LEVEL)
        store(self.tiles, cells[shut], surfaces[shut])
        self._held_up_until = 0

    def locate(self, offset: Array) -> None:
        """Take the localiser's x, y, z and yaw of the odometry's frame."""
        self.offset = offset
        self.height_drift = -float(offset[2])

    def set_zones(self, zones: Sequence[Zone]) -> None:
        """Take the site's zones."""
        corners = self.tiles.corners()
        box = np.array([corners.min(axis=0) - _ZONED_RIM, corners.max(axis=0) + _ZONED_RIM])
        self.zones = ZoneCells.of(ZoneTable.of(zones), box, self.robot.width)
        self.given_zones = zones

    def note_hold_up(self) -> None:
        """The planner finds no way on, so the next sightings count in a site's stairwells too."""
        self._held_up_until = self.sightings + _HELD_UP

    def observe(self, state: BodyState, field: CostField) -> None:
        """Take in the part of a field that is near the robot, unless one was just taken."""
        self.caution = Caution.of(field.packed.parameters)
        if abs(field.stamp - self._stamp) < _PERIOD:
            return
        self._stamp = field.stamp
        position = state.position[:2]
        self.walked += 0.0 if self._position is None else math.dist(position, self._position)
        self._position = position
        sighting = sight(field, position, self.ground(state, field), self.robot, self.offset)
        if self._surveyed is None:
            self._follow_drift(sighting)
        self.sightings += 1
        sighting.surfaces["level"] -= self.height_drift
        sighting.surfaces["seen"] = self.sightings
        believed = self._outweighs_survey(sighting)
        store(self.tiles, sighting.cells[believed], sighting.surfaces[believed])

    def place(self, state: BodyState, field: CostField) -> Array:
        """The robot's x and y, and the level of the ground under it."""
        return np.append(state.position[:2], self.ground(state, field) - self.height_drift)

    def storeys(self, point: Array) -> Array:
        """The levels at which the body is known to fit, at a point's x and y."""
        surfaces = self.tiles.column(cell_of(to_site(self.offset, point)))
        return np.asarray(surfaces["level"][surfaces["kind"] == OPEN], float)

    def recall(self, places: Array) -> Array:
        """The `tiles.SURFACE` at each of (n, 3) x, y and level."""
        return recall(
            self.tiles, cell_of(to_site(self.offset, places)), np.array(places[:, 2], float)
        )

    def is_walled(self, point: Array, level: float) -> bool:
        """Whether the survey has a wall where the body would be at any heading, on a level."""
        if self._columns is None:
            return False
        beside = self.recall(np.array([[*point[:2], level]]))[0]
        height = _WALL + (beside["level"] if beside["kind"] == BLOCKED else level)
        half = max(int((self.robot.width / 2 - _SURVEY_ERROR) / RESOLUTION), 0)
        heights = np.full((2 * half + 1,) * 2, height, np.float32)
        spans = self._columns.nearest(cell_at(to_site(self.offset, point)) - half, heights)
        inside = np.hypot(*(np.indices(heights.shape) - half)) <= half
        return bool((inside & (spans[..., 0] < height) & (height < spans[..., 1])).any())

    def ground(self, state: BodyState, field: CostField | None) -> float:
        """The height of the ground under the robot, in the odometry frame."""
        if field is None:
            return self._nominal_ground(state)
        heights = field.height_at(state.position[:2] + _UNDER_BODY)
        heights = heights[np.abs(heights - self._nominal_ground(state)) < self.robot.height]
        return float(np.median(heights)) if len(heights) else self._nominal_ground(state)

    def _nominal_ground(self, state: BodyState) -> float:
        return float(state.position[2]) - self.robot.body_height

    def _outweighs_survey(self, sighting: Sighting) -> Array:
        """A stairwell that is half seen looks shut, and its floor shows beside its treads.

        Levels are held against the survey's own, or they could wander from one visit to the next.
        """
        levels = sighting.surfaces["level"].astype(float)
        if self._surveyed is None:
            return np.ones(len(levels), bool)
        old = recall(self._surveyed, sighting.cells, levels)
        believed = (old["kind"] != OPEN) | (np.abs(old["level"] - levels) < _SAME_GROUND)
        if self.sightings > self._held_up_until:
            elsewhere = recall(self._stairwells, sighting.cells, levels)["kind"] != OPEN
            believed &= elsewhere | (sighting.surfaces["kind"] == OPEN)
        return np.asarray(believed)

    @cached_property
    def _stairwells(self) -> Tiles:
        assert self._surveyed
        return stairwells(self._surveyed)

    def _follow_drift(self, sighting: Sighting) -> None:
        """The same ground has one level: as at the last sighting, and as on an earlier visit."""
        levels = sighting.surfaces["level"][sighting.afoot].astype(float) - self.height_drift
        before = recall(self.tiles, sighting.cells[sighting.afoot], levels)
        known = before["kind"] == OPEN
        risen = (levels - before["level"])[known]
        ages = self.sightings - before["seen"][known]
        drift = 0.0
        for compared, gain in ((ages == 0, 1.0), (ages > _REVISIT, _REVISIT_GAIN)):
            if compared.sum() >= _LEAST_OVERLAP:
                drift += gain * (float(np.median(risen[compared])) - drift)
        self.height_drift += drift

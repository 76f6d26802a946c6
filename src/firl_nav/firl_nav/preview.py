"""The way that the robot would take to a goal, found without disturbing its task."""

import math
from dataclasses import dataclass

import numpy as np

from firl_core.goal import Goal
from firl_core.robot import RobotConfig
from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_nav.behavior import Inputs
from firl_nav.wayfinder import Wayfinder
from firl_planner.config import PlannerConfig
from firl_planner.failures import (
    GoalBlockedError,
    InvalidStartError,
    NoPathError,
    PlanningError,
    StartBlockedError,
)
from firl_planner.planner import Plan, Planner
from firl_planner.timing import arrival_time
from firl_site.memory import SiteMemory
from firl_site.route import Route
from firl_site.storey import Storey, choose_storey
from firl_site.tiles import SAME_STOREY
from firl_terrain.cost.cost_field import CostField

_NEAR = 11.0  # m from the robot, within which a start is planned from on the rolling map
_OUT = np.arange(0.0, 2.5, 0.1)  # m over blind ground
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180])
_WELL_SEEN = 0.15  # m from the feet to unseen ground


@dataclass(frozen=True, eq=False)
class Preview:
    """`poses` (n, 3) lie in the odometry frame, on ground at `heights` (n,). `time` is in s.

    Beyond the rolling map they follow the coarse route, and face along it.
    """

    poses: Array
    heights: Array
    time: float

    @property
    def distance(self) -> float:
        """In metres."""
        return polyline.length(self.poses)

    def then(self, rest: "Preview") -> "Preview":
        """This, and then `rest`."""
        poses = np.vstack([self.poses, rest.poses])
        return Preview(poses, np.append(self.heights, rest.heights), self.time + rest.time)


@dataclass(frozen=True)
class Previewer:
    """Like a behaviour's update, `find` may run in a thread while nothing changes `memory`."""

    planner: Planner
    memory: SiteMemory
    config: PlannerConfig
    robot: RobotConfig

    def find(self, inputs: Inputs, goal: Goal, start: Goal | None = None) -> Preview:
        """From `start`, or from the robot. Raises a PlanningError or a TransformError."""
        state, field = inputs.require_fresh(self.config)
        first = state.pose
        place = self.memory.place(state, field)
        if start is not None:
            first, level = self._locate(inputs, start, place[2])
            storey = choose_storey(self.memory, first, level, False, 0.0)
            place = np.append(first[:2], storey.level if storey.tolerance < math.inf else place[2])
        last, level = self._locate(inputs, goal, place[2])
        self.planner.require_near(first, last)
        storey = choose_storey(self.memory, last, level, goal.insists, 0.0)
        if np.abs(first[:2] - state.pose[:2]).max() > _NEAR or self._is_hidden(field, place):
            return self._coarse(inputs.now, field, first, place, last, storey)
        try:
            return self._fine(inputs.now, field, first, place, last, storey)
        except (NoPathError, StartBlockedError):
            if (way := self._over_blind_ground(field, first, place, last)) is None:
                raise
        beyond = np.append(way.poses[-1, :2], place[2])
        return way.then(self._fine(inputs.now, field, way.poses[-1], beyond, last, storey))

    def _coarse(
        self, now: float, field: CostField, first: Array, place: Array, last: Array, storey: Storey
    ) -> Preview:
        """From the pose `first`, whose x, y and level are `place`, to the pose `last`."""
        wayfinder = Wayfinder(self.memory, self.config, self.robot)
        wayfinder.update(now, place, last, storey, field)
        if wayfinder.route is None or not wayfinder.route.complete:
            raise InvalidStartError("no known ground joins the start to the goal")
        start = Preview(first[None], place[2:] + self.memory.height_drift, 0.0)
        return self._along(start, wayfinder.route, last, field)

    def _fine(
        self, now: float, field: CostField, first: Array, place: Array, last: Array, storey: Storey
    ) -> Preview:
        """The same, but planned for as far as the rolling map allows."""
        wayfinder = Wayfinder(self.memory, self.config, self.robot)
        plan = None
        while plan is None:
            wayfinder.update(now, place, last, storey, field)
            plan = self._try(wayfinder, first, last, field)
        ground = place[2] + self.memory.height_drift
        heights = _filled(np.append(ground, field.height_at(plan.poses[1:])))
        near = Preview(plan.poses, heights, arrival_time(plan.poses, plan.times, self.robot))
        if wayfinder.is_local or wayfinder.route is None:
            return near
        if not wayfinder.route.complete:
            raise NoPathError("no path is known yet: the robot would have to look for one")
        return self._along(near, wayfinder.route, last, field)

    def _is_hidden(self, field: CostField, place: Array) -> bool:
        """Whether the field shows another storey there."""
        shown = field.height_at(place) - self.memory.height_drift
        return bool(abs(shown - place[2]) > SAME_STOREY)

    def _over_blind_ground(
        self, field: CostField, first: Array, place: Array, last: Array
    ) -> Preview | None:
        """A straight way to seen ground, towards `last`, over ground that may well be level.

        A robot that has not moved yet cannot see next to its feet. It would look before it walks.
        """
        if not field.blind_beside(first):
            return None
        ground = place[2] + self.memory.height_drift
        step = self.robot.step_height
        direct = math.atan2(last[1] - first[1], last[0] - first[0])
        for bearing in direct + _TURNS:
            poses = [*first[:2], bearing] + _OUT[:, None] * [
                math.cos(bearing),
                math.sin(bearing),
                0,
            ]
            heights = field.height_at(poses)
            uneven = (np.abs(heights - ground) > step) | (field.stances(poses).wall_margin < 0)
            uneven |= np.isnan(heights) & (field.layer_at("bound", poses) < ground - step)
            stands = (field.margin(poses) >= 0) & (field.seen_margin(poses) > _WELL_SEEN)
            stands &= ~np.logical_or.accumulate(uneven)
            if stands.any():
                way = se2.densify(np.vstack([first, poses[[0, stands.argmax()]]]), 0.1, 0.2)
                time = float(field.envelope.gauge(se2.twists(way)).sum())
                return Preview(way, np.full(len(way), ground), time)
        return None

    def _locate(self, inputs: Inputs, goal: Goal, usual_level: float) -> tuple[Array, float]:
        pose, height = goal.locate(inputs.transforms, self.robot.odom_frame)
        return pose, usual_level if height is None else height - self.memory.height_drift

    def _try(
        self, wayfinder: Wayfinder, first: Array, last: Array, field: CostField
    ) -> Plan | None:
        """None if a nearer waypoint is worth a try."""
        try:
            plan = self.planner.plan(first, wayfinder.target(last, field), field)
            wayfinder.check(plan, field)
        except PlanningError as error:
            at_goal = wayfinder.is_local and isinstance(error, GoalBlockedError)
            if not at_goal and wayfinder.try_nearer(error):
                return None
            raise
        return plan

    def _along(self, near: Preview, route: Route, last: Array, field: CostField) -> Preview:
        """`near`, then the route from where that ends, and then the pose `last`."""
        places = route.places + [0, 0, self.memory.height_drift]
        end = np.append(near.poses[-1, :2], near.heights[-1])
        places = places[np.linalg.norm(places - end, axis=1).argmin() :]
        east, north = np.diff(np.vstack([places[:, :2], last[:2]]), axis=0).T
        poses = np.vstack([np.column_stack([places[:, :2], np.arctan2(north, east)]), last])
        time = polyline.length(poses) / field.envelope.intercepts.forward
        return near.then(Preview(poses, np.append(places[:, 2], places[-1, 2]), time))


def _filled(heights: Array) -> Array:
    """Ground that was not seen is as high as the last that was."""
    return np.asarray(heights[np.maximum.accumulate(np.arange(len(heights)) * ~np.isnan(heights))])

"""What the SE(2) planner is asked for: the goal itself, or the next waypoint of a coarse route."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from firl_core.io.site_file import zone_label
from firl_core.robot import RobotConfig
from firl_core.site import to_site
from firl_geometry.arrays import Array
from firl_planner import diagnosis
from firl_planner.config import PlannerConfig
from firl_planner.failures import GoalBlockedError, NoPathError, PlanningError, StalledError
from firl_planner.planner import Plan
from firl_site.checks import keep_out_at
from firl_site.memory import SiteMemory
from firl_site.route import Route, Router
from firl_site.storey import Storey
from firl_site.tiles import BLOCKED, OPEN, SAME_STOREY
from firl_site.waypoints import first_misfit, next_waypoint
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.zones import MOST_AGAINST, metres_against

_PERIOD = 1.0  # s between routes
_LOCAL = 11.0  # m along each axis, within which the rolling map has kept what it saw
_FORGOTTEN = 12  # cells of a route that the rolling map has lost, past which it is not trusted
_STRETCHES = (7.0, 3.5, 1.8, 0.9)  # m to a waypoint; each is tried if the one before fails
_LAST_METRES = 2.0  # of a route, which are always the planner's
_MOVED_ON = 1.5  # m from where the planner failed
_BARRED = (0.7, 1.1)  # m along a route that could not be followed
_MOST_BARS = 3  # in one place
_ON_ROUTE = 0.7  # m
_CLIMB = 0.9  # m to a waypoint, at most: over more, the planner hopes for unseen stairs
_UNSEEN_CLIMB = 0.3  # m of that, over ground that only a site has seen
_WALL_PLACES = 2  # of a plan or a route, on ground that the memory has as blocked
_CORRIDOR = 1.6  # m by which a plan and its stretch of the route may part
_LEVEL_COUNTS = np.array([1, 1, 3])  # in that distance


class Wayfinder:
    """Where the rolling map holds the whole way, the planner is left to find it.

    `waypoint` is None while it does, and while there is no route.
    """

    def __init__(self, memory: SiteMemory, config: PlannerConfig, robot: RobotConfig) -> None:
        self._memory = memory
        self._router = Router(memory, config.max_detour)
        self._speed = robot.limits.forward
        self._level_hazard = 0.0
        self.route: Route | None = None
        self.waypoint: Array | None = None
        self._waypoint_level = 0.0
        self.is_local = True
        self._routed_at = -math.inf
        self._place = np.zeros(3)
        self._along = 0.0  # m of the route, up to the waypoint
        self._failures = 0  # 1: a plan to the goal; each further one: to a nearer waypoint
        self._failed_at = np.zeros(3)
        self._bars: list[Array] = []
        self._storey = Storey(0.0, math.inf)
        self._keeps_to_route = False

    def update(
        self, now: float, place: Array, goal: Array, storey: Storey, field: CostField
    ) -> None:
        """Route again if it is time to. `place` is the robot's x, y and level."""
        self._place = place
        self._speed = field.envelope.intercepts.forward
        self._level_hazard = field.packed.parameters.hazard_level
        lost = self.waypoint is not None and field.margin(self.waypoint) < 0
        if now - self._routed_at < _PERIOD and not lost:
            return
        self._routed_at = now
        self._require_allowed(goal, storey)
        if self._failures and math.dist(place, self._failed_at) > _MOVED_ON:
            self._failures -= 1
            self._failed_at = place
        self._storey = storey
        route = self.route = self._router.route(place, goal, storey)
        self.is_local = self._is_local(goal, storey, field)
        if self.is_local or route is None:
            self.waypoint = None
        else:
            self._choose_waypoint(route, field)

    def target(self, goal: Array, field: CostField) -> Array:
        """The pose to plan to, or a NoPathError."""
        if self._router.refusal:
            raise NoPathError(self._router.refusal)
        if self.is_local:
            return goal
        if self.waypoint is not None:
            return self.waypoint
        if self.route is not None:
            raise self._misfit(self.route, field)
        if not self._storey.holds(self._place[2]):
            raise NoPathError("no path: no stairs or ramp were found to the goal's storey")
        raise NoPathError("no path: what the robot has seen shuts every way to the goal")

    def check(self, plan: Plan, field: CostField) -> None:
        """Refuse a plan that leaves the rolling map, or leaves the route for unseen ground.

        A plan to the goal itself may do that, but not through a wall that only the memory has,
        and not from another storey than the goal's.
        """
        if metres_against(field, plan.poses) > MOST_AGAINST:
            raise NoPathError("no path: the way goes against a one-way zone")
        strays = np.abs(plan.poses[:, :2] - self._place[:2]).max() > _LOCAL + 1
        levels = np.append(self._place[2], field.height_at(plan.poses) - self._memory.height_drift)
        unseen = np.isnan(levels[1:])
        if self.route is not None and unseen.any():
            last_seen = np.maximum.accumulate(np.arange(1, len(levels)) * ~unseen)
            places = np.column_stack([plan.poses[:, :2], levels[last_seen]])
            if not self.is_local:
                stretch = self.route.places[self.route.distances <= self._along]
                apart = cdist(places * _LEVEL_COUNTS, stretch * _LEVEL_COUNTS)
                strays = max(apart.min(axis=0).max(), apart[unseen].min(axis=1).max()) > _CORRIDOR
            elif self.route.length > _LAST_METRES and not self._meets_wall(self.route.places):
                strays |= self._meets_wall(places[unseen])
                strays |= self.route.complete and not self._storey.holds(places[-1, 2])
        if strays:
            raise NoPathError("no path: every way nearby is blocked, or too tight")

    def beyond(self, end: Array, goal: Array) -> tuple[float, float, float]:
        """Seconds, metres and hazard from a path's last pose to the goal, as far as is known."""
        distance = math.dist(end[:2], goal[:2])
        hazard = 0.0
        if (route := self.route) is not None and not self.is_local:
            apart = np.hypot(*(route.places[route.distances <= _LOCAL, :2] - end[:2]).T)
            rest = route.length - route.distances[apart.argmin()] + route.shortfall
            distance = float(apart.min() + rest)
            hazard = self._router.hazard_along(route.places[apart.argmin() :])
        return distance / self._speed, distance, hazard + self._level_hazard * distance

    def try_nearer(self, error: PlanningError) -> bool:
        """After a plan has failed: whether the next update will have a nearer target."""
        if not isinstance(error, NoPathError | GoalBlockedError) or self.route is None:
            return False
        failures = max(self._failures, 0 if self.is_local else 1) + 1
        if failures > len(_STRETCHES) or (self.is_local and self._failures):
            return False
        self._failures = failures
        self._failed_at = self._place
        self._reconsider()
        return True

    def try_elsewhere(self, error: PlanningError) -> bool:
        """After a lasting failure: bar the route just ahead, unless that cannot help."""
        route = self.route
        tried = sum(math.dist(self._place, place) < _MOVED_ON for place in self._bars)
        if route is None or self.is_local or tried >= _MOST_BARS:
            return False
        if not isinstance(error, NoPathError | GoalBlockedError | StalledError):
            return False
        ahead = np.searchsorted(route.distances, _BARRED).clip(max=len(route.places) - 1)
        self._router.bar(route.places[ahead[0] : ahead[1] + 1])
        self._bars.append(self._place)
        self._memory.note_hold_up()
        self._failures = 1
        self._failed_at = self._place
        self._reconsider()
        return True

    def keep_to_route(self) -> None:
        """The planner's own ways to the goal have led in circles, so it gets only waypoints."""
        self._keeps_to_route = True

    def retry(self) -> None:
        """The robot has seen more, so the plans that failed are worth another try."""
        self._failures = 0
        self._reconsider()

    def _require_allowed(self, goal: Array, storey: Storey) -> None:
        memory = self._memory
        open_now = any(map(storey.holds, memory.storeys(goal)))
        if not open_now and memory.is_walled(goal, storey.level):
            raise GoalBlockedError("the goal is blocked: the site has a wall or an obstacle there")
        if not memory.given_zones:
            return
        levels = memory.storeys(goal) if math.isinf(storey.tolerance) else np.empty(0)
        pose = to_site(memory.offset, goal) + [0, 0, memory.offset[3]]
        level = levels[0] if len(levels) else storey.level
        if (index := keep_out_at(memory.zones.table, memory.robot, pose, level)) is not None:
            zone = zone_label(memory.given_zones[index], index)
            raise GoalBlockedError(f"the goal is blocked: it lies in the keep-out {zone}")

    def _misfit(self, route: Route, field: CostField) -> NoPathError:
        pose = first_misfit(route.places[route.distances <= _LAST_METRES], field)
        if pose is None:
            return NoPathError("no path: the body does not fit on the next part of its route")
        cause = diagnosis.at_pose(field, self._memory.robot, pose)
        return NoPathError(f"no path: {cause}", cause)

    def _meets_wall(self, places: Array) -> bool:
        return bool((self._memory.recall(places)["kind"] == BLOCKED).sum() >= _WALL_PLACES)

    def _reconsider(self) -> None:
        self._routed_at = -math.inf
        self.waypoint = None

    def _is_local(self, goal: Array, storey: Storey, field: CostField) -> bool:
        if np.abs(goal[:2] - self._place[:2]).max() > _LOCAL:
            return False
        shown = float(field.height_at(goal)) - self._memory.height_drift
        there = np.array([[*goal[:2], storey.level]])
        obstructed = self._memory.recall(there)["kind"][0] == BLOCKED and shown > storey.level
        if not (storey.holds(self._place[2] if math.isnan(shown) else shown) or obstructed):
            return False
        route = self.route
        if route is None:
            return True
        if route.length <= _LAST_METRES and route.complete:
            return True
        if not storey.holds(self._place[2]) and abs(self._place[2] - storey.level) > _CLIMB:
            return False
        distrusted = self._failures or self._keeps_to_route
        if not route.complete:
            return bool(field.margin(goal) < 0) or not (distrusted or math.isnan(shown))
        remembered = self._memory.recall(route.places)["kind"] == OPEN
        forgotten = remembered & np.isnan(field.height_at(route.places))
        near = np.abs(route.places[:, :2] - self._place[:2]).max() <= _LOCAL
        return bool(near and not distrusted and forgotten.sum() <= _FORGOTTEN)

    def _choose_waypoint(self, route: Route, field: CostField) -> None:
        """The present one stays while it is on the route, and far enough ahead to keep the pace."""
        stretch = _STRETCHES[max(self._failures - 1, 0)]
        places = route.places[route.distances <= stretch] + [0, 0, self._memory.height_drift]
        hidden = np.abs(field.height_at(places) - places[:, 2]) > SAME_STOREY
        cut = hidden | (np.abs(places[:, 2] - places[0, 2]) > _CLIMB)
        if (
            self._memory.is_surveyed
        ):  # the planner cannot line up with a flight that it has not seen
            seen = np.isfinite(field.height_at(places))
            last_seen = np.maximum.accumulate(np.arange(len(places)) * seen)
            cut |= np.abs(places[:, 2] - places[last_seen, 2]) > _UNSEEN_CLIMB
        places = places[: int(np.argmax(cut)) if cut.any() else None]
        old = self.waypoint
        old_level = self._waypoint_level
        index, self.waypoint = next_waypoint(places, field)
        self._waypoint_level = float(route.places[index, 2])
        self._along = float(route.distances[index])
        if old is None or field.margin(old) < 0:
            return
        ahead = route.places[route.distances <= _LOCAL]
        apart = np.linalg.norm(ahead - [*old[:2], old_level], axis=1)
        along = float(route.distances[apart.argmin()])
        if apart.min() < _ON_ROUTE and along > max(self._along, _STRETCHES[-1]) / 2:
            self.waypoint = old
            self._waypoint_level = old_level
            self._along = along

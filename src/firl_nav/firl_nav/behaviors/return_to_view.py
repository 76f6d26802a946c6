"""Returning to a view: look, plan, check the plan against a scan match, and judge the place."""

import math
from abc import abstractmethod
from functools import partial

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.site import Fix, to_odom
from firl_core.state import BodyState
from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_nav.behavior import Behavior, Inputs, Step, is_standing
from firl_nav.failures import AmbiguousError, FeaturelessError, NoMatchError
from firl_nav.views.cem import RANGE
from firl_nav.views.cem_planner import Steering, span, timed_path, towards
from firl_nav.views.config import ViewsConfig
from firl_nav.views.image import height_image
from firl_nav.views.matching import NEARBY, Match, Outline, match, match_past_additions
from firl_nav.views.model import WorldModel
from firl_nav.views.store import SitePose, View
from firl_planner.config import PlannerConfig
from firl_planner.failures import NoPathError, PlanningError, StalledError
from firl_planner.timing import arrival_time
from firl_site.tiles import SAME_STOREY
from firl_terrain.cost.cost_field import CostField

_SETTLED = 0.08  # m of `span`; with less left by plan and by match, the robot stops trying
_PROGRESS = 0.03  # m of it that count as getting nearer
_PATIENCE = 2.0  # s of standing in doubt, or of getting no nearer
_MAX_TRAVEL = RANGE + 0.6  # m from the start
_VOUCHES = 2.0  # m of possible drift, within which the odometry says that the view is here
_SITE_ERROR = (0.45, 0.25)  # m and rad between where a site and a match may put the view
_SURE_SITE_ERROR = (0.1, 5.0)  # or less: m, and so many times the localiser's uncertainty


class ReturnToView(Behavior):
    """The robot has arrived only where a scan match says so.

    `planner` says how fresh data must be, and what counts as standing.
    """

    NAME = "return_to_view"
    NOUN = "a return to a view"
    PERIOD = 0.2
    PREEMPTS = False

    def __init__(
        self, view: View, config: ViewsConfig, planner: PlannerConfig, shared: SharedConfig
    ) -> None:
        self._outline = Outline(np.array(view.image))
        self._outline.require_features("in the view")
        self._solver: str = config.method
        self._config = config
        self._planner_config = planner
        self._robot = shared.robot
        self._steering = Steering(config, shared)
        self._began = self._nearer_at = self._unsure_since = self._nearest = math.inf
        self._start: Array | None = None

    def update(self, inputs: Inputs) -> Step:
        """See `Behavior.update`."""
        now = inputs.now
        self._began = min(self._began, now)
        if inputs.yielding:
            self.retry()
        if now - self._began > self._config.time_limit:
            raise StalledError(f"the view was not reached in {self._config.time_limit:g} s")
        try:
            step = self._step(inputs, *inputs.require_fresh(self._planner_config))
        except AmbiguousError:
            raise  # a few steps could take the right one of two like places out of sight
        except PlanningError as error:
            self._unsure_since = min(self._unsure_since, now)
            if now - self._unsure_since >= _PATIENCE:
                raise
            # A plan that unseen ground hems in ends short of the view, where nothing matches.
            return Step(message=str(error), blocked=not isinstance(error, FeaturelessError))
        self._unsure_since = math.inf
        return step

    def retry(self) -> None:
        """See `Behavior.retry`."""
        self._unsure_since = self._nearest = math.inf

    @abstractmethod
    def _plan(
        self, inputs: Inputs, state: BodyState, field: CostField
    ) -> tuple[Array, Match | PlanningError]:
        """Poses to walk through, and the sound match; or why there is none, if it may walk on."""

    def _step(self, inputs: Inputs, state: BodyState, field: CostField) -> Step:
        now = inputs.now
        pose = state.pose
        self._start = pose if self._start is None else self._start
        if math.dist(pose[:2], self._start[:2]) > _MAX_TRAVEL:
            raise NoMatchError(f"the robot is over {_MAX_TRAVEL:g} m from where it began to look")
        knots, found = self._plan(inputs, state, field)
        left = float(span(se2.between(pose, knots[-1])))
        if left < self._nearest - _PROGRESS:
            self._nearest = left
            self._nearer_at = now
        stuck = now - self._nearer_at > _PATIENCE
        if isinstance(found, PlanningError):
            if left <= _SETTLED or stuck:
                raise found
        elif max(left, float(span(found.pose))) <= _SETTLED or stuck:
            return self._ending(inputs, state, field, found)
        path = timed_path(now, knots, field)
        return Step(
            path,
            time_to_go=arrival_time(path.poses, path.times, self._robot, state.twist),
            distance_to_go=polyline.length(knots),
            solver=self._solver,
        )

    def _ending(self, inputs: Inputs, state: BodyState, field: CostField, found: Match) -> Step:
        """With the plans at their end: stand, and then judge the place by the match alone."""
        distance = math.hypot(*found.pose[:2])
        turn = abs(found.pose[2])
        short = f"{distance:.2f} m and {math.degrees(turn):.0f}° from the view"
        if distance > self._config.goal_distance or turn > self._config.goal_angle:
            code, reason = field.why(se2.compose(state.pose, found.pose))
            if code:
                raise NoPathError(f"the robot cannot stand at the view: {reason}")
            raise StalledError(f"the robot gets no nearer than {short}")
        found.require_whole()
        if not is_standing(self._planner_config, state):
            return Step(message="the robot is coming to rest")
        return Step(message=short, done=True)


class ReturnBySight(ReturnToView):
    """The robot moves only on a plan that the match confirms.

    A match further than `max_drift` metres from the view's saved pose is refused.
    """

    def __init__(
        self,
        view: View,
        max_drift: float,
        model: WorldModel,
        config: ViewsConfig,
        planner: PlannerConfig,
        shared: SharedConfig,
    ) -> None:
        super().__init__(view, config, planner, shared)
        self._saved_pose = view.pose
        self._features = np.array(view.features)
        self._max_drift = max_drift
        self._match = match_past_additions if max_drift <= _VOUCHES else match
        self._model = model

    def _plan(self, inputs: Inputs, state: BodyState, field: CostField) -> tuple[Array, Match]:
        pose = state.pose
        image = height_image(field, pose)
        here = Outline(image)
        here.require_features("in sight")
        if self._config.method == "scan_matching":
            found = self._match(here, self._outline).sound()
            knots = self._steering.plan(pose, field, towards(found.pose))
        else:
            features = self._model.encode(image)
            fraction_left = partial(self._model.fraction_left, features, self._features)
            knots = self._steering.plan(pose, field, fraction_left)
            found = self._match(here, self._outline, se2.between(pose, knots[-1])).sound()
        apart = math.dist(se2.compose(pose, found.pose)[:2], self._saved_pose[:2])
        if apart > self._max_drift:
            raise NoMatchError(
                f"this place looks like the view, but is {apart:.1f} m from where that was saved, "
                f"and drift explains at most {self._max_drift:.1f} m"
            )
        return knots, found


class ReturnOnSite(ReturnToView):
    """The view is looked for only where the site has it, so a twin is no rival.

    Until it matches, the robot walks towards that pose as it would to a goal.
    """

    def __init__(
        self,
        view: View,
        saved: SitePose,
        config: ViewsConfig,
        planner: PlannerConfig,
        shared: SharedConfig,
    ) -> None:
        super().__init__(view, config, planner, shared)
        self._saved = saved
        self._solver = "scan_matching"
        self._matched: Array | None = None  # the view's latest pose, in the odometry frame

    def _plan(
        self, inputs: Inputs, state: BodyState, field: CostField
    ) -> tuple[Array, Match | PlanningError]:
        pose = state.pose
        aim = self._expected(inputs, state)
        found: Match | PlanningError
        try:
            found = self._find(Outline(height_image(field, pose)), aim, inputs.fix)
            self._matched = se2.compose(pose, found.pose)
        except PlanningError as error:
            found = error
        if self._matched is not None:
            aim = se2.between(pose, self._matched)
        return self._steering.plan(pose, field, towards(aim)), found

    def _expected(self, inputs: Inputs, state: BodyState) -> Array:
        """The view's pose by the site, as seen from the robot."""
        assert inputs.fix is not None
        offset = inputs.fix.offset
        ground = state.position[2] - self._robot.body_height + offset[2]
        if abs(ground - self._saved.z) > SAME_STOREY:
            raise NoMatchError(f"the view was saved on another storey, at z = {self._saved.z:g}")
        expected = se2.between(state.pose, to_odom(offset, self._saved.pose) - [0, 0, offset[3]])
        if (apart := math.hypot(*expected[:2])) > RANGE:
            raise NoMatchError(f"the view was saved {apart:.1f} m from here; go near it first")
        return expected

    def _find(self, here: Outline, expected: Array, fix: Fix | None) -> Match:
        """A match that a sure localiser contradicts has slid along the view's edges."""
        assert fix is not None
        slack = np.fmin(_SITE_ERROR[0], _SURE_SITE_ERROR[0] + _SURE_SITE_ERROR[1] * fix.uncertainty)
        here.require_features("in sight")
        found = match_past_additions(here, self._outline, expected, expected + NEARBY)
        x, y, yaw = se2.between(expected, found.pose)
        if math.hypot(x, y) > slack or abs(yaw) > _SITE_ERROR[1]:
            raise NoMatchError("what is in sight does not match the view where the site has it")
        return found.sound()

    def _ending(self, inputs: Inputs, state: BodyState, field: CostField, found: Match) -> Step:
        inputs.require_sure()
        return super()._ending(inputs, state, field, found)

"""Returning to a view: look, plan, check the plan against a scan match, and judge the place."""

import math
from functools import partial

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.behavior import Behavior, Inputs, Step, is_standing
from firl_nav.failures import AmbiguousError, FeaturelessError, NoMatchError
from firl_nav.views.cem import RANGE
from firl_nav.views.cem_planner import Steering, span, timed_path, towards
from firl_nav.views.config import ViewsConfig
from firl_nav.views.image import height_image
from firl_nav.views.matching import Match, Outline, match
from firl_nav.views.model import WorldModel
from firl_nav.views.store import View
from firl_planner.config import PlannerConfig
from firl_planner.failures import NoPathError, PlanningError, StalledError
from firl_planner.timing import arrival_time
from firl_terrain.cost.cost_field import CostField

_SETTLED = 0.08  # m of `span`; with less left by plan and by match, the robot stops trying
_PROGRESS = 0.03  # m of it that count as getting nearer
_PATIENCE = 2.0  # s of standing in doubt, or of getting no nearer
_MAX_TRAVEL = RANGE + 0.6  # m from the start


class ReturnToView(Behavior):
    """The robot moves only on a plan that a scan match confirms.

    A match further than `max_drift` metres from the view's saved pose is refused. `planner` says
    how fresh data must be, and what counts as standing.
    """

    NAME = "return_to_view"
    NOUN = "a return to a view"
    PERIOD = 0.2
    PREEMPTS = False

    def __init__(
        self,
        view: View,
        max_drift: float,
        model: WorldModel,
        config: ViewsConfig,
        planner: PlannerConfig,
        shared: SharedConfig,
    ) -> None:
        self._saved_pose = view.pose
        self._features = np.array(view.features)
        self._outline = Outline(np.array(view.image))
        self._outline.require_features("in the view")
        self._max_drift = max_drift
        self._model = model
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
            step = self._step(now, *inputs.require_fresh(self._planner_config))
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

    def _step(self, now: float, state: BodyState, field: CostField) -> Step:
        pose = state.pose
        self._start = pose if self._start is None else self._start
        if math.dist(pose[:2], self._start[:2]) > _MAX_TRAVEL:
            raise NoMatchError(f"the robot is over {_MAX_TRAVEL:g} m from where it began to look")
        image = height_image(field, pose)
        here = Outline(image)
        here.require_features("in sight")
        knots, found = self._plan(pose, field, image, here)
        self._require_near_saved_pose(se2.compose(pose, found.pose))
        left = float(span(se2.between(pose, knots[-1])))
        if left < self._nearest - _PROGRESS:
            self._nearest = left
            self._nearer_at = now
        stuck = now - self._nearer_at > _PATIENCE
        if max(left, float(span(found.pose))) <= _SETTLED or stuck:
            return self._ending(state, field, here, found)
        path = timed_path(now, knots, field)
        return Step(
            path,
            time_to_go=arrival_time(path.poses, path.times, self._robot, state.twist),
            distance_to_go=float(np.hypot(*np.diff(knots[:, :2], axis=0).T).sum()),
            solver=self._config.method,
        )

    def _require_near_saved_pose(self, matched: Array) -> None:
        apart = math.dist(matched[:2], self._saved_pose[:2])
        if apart > self._max_drift:
            raise NoMatchError(
                f"this place looks like the view, but is {apart:.1f} m from where that was saved, "
                f"and drift explains at most {self._max_drift:.1f} m"
            )

    def _plan(
        self, pose: Array, field: CostField, image: Array, here: Outline
    ) -> tuple[Array, Match]:
        if self._config.method == "scan_matching":
            found = match(here, self._outline).sound()
            return self._steering.plan(pose, field, towards(found.pose)), found
        fraction_left = partial(
            self._model.fraction_left, self._model.encode(image), self._features
        )
        knots = self._steering.plan(pose, field, fraction_left)
        return knots, match(here, self._outline, se2.between(pose, knots[-1])).sound()

    def _ending(self, state: BodyState, field: CostField, here: Outline, found: Match) -> Step:
        """With the plans at their end: stand, and then judge the place by the match alone."""
        distance = math.hypot(*found.pose[:2])
        turn = abs(found.pose[2])
        short = f"{distance:.2f} m and {math.degrees(turn):.0f}° from the view"
        if distance > self._config.goal_distance or turn > self._config.goal_angle:
            code, reason = field.why(se2.compose(state.pose, found.pose))
            if code:
                raise NoPathError(f"the robot cannot stand at the view: {reason}")
            raise StalledError(f"the robot gets no nearer than {short}")
        found.require_whole(here, self._outline)
        if not is_standing(self._planner_config, state):
            return Step(message="the robot is coming to rest")
        return Step(message=short, done=True)

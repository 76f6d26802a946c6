"""The life of one return to a view: look, plan, check the plan, and say how it ended."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.config import PlannerConfig
from firl_planner.failures import NoPathError, PlanningError, StaleDataError, StalledError
from firl_planner.navigator import Progress, is_standing, missing_data
from firl_planner.timing import arrival_time
from firl_policy.views.cem import RANGE
from firl_policy.views.config import ViewsConfig
from firl_policy.views.failures import AmbiguousError, NoMatchError
from firl_policy.views.image import height_image
from firl_policy.views.matching import Match, Outline, match
from firl_policy.views.model import WorldModel
from firl_policy.views.steering import Steering, span, timed_path, towards
from firl_policy.views.store import View
from firl_terrain.cost_field import CostField

PERIOD = 0.2  # s between plans
_AS_FOR_GOALS = PlannerConfig()  # how fresh data must be, and what counts as standing
_SETTLED = 0.08  # m of `span`; with less left by plan and by match, the robot stops trying
_HEADWAY = 0.03  # m of it that count as getting nearer
_PATIENCE = 2.0  # s of standing in doubt, or of getting no nearer
_LEASH = RANGE + 0.6  # m from the start


class Homing:
    """Call `update` every `PERIOD`. The robot moves only on a plan that a match vouches for."""

    def __init__(
        self,
        view: View,
        model: WorldModel,
        config: ViewsConfig,
        shared: SharedConfig,
        now: float,
        max_drift: float,
    ) -> None:
        self._saved_pose = view.pose
        self._max_drift = max_drift
        self._model, self._config, self._steering = model, config, Steering(config, shared)
        self._features, self._outline = np.array(view.features), Outline(np.array(view.image))
        self._outline.require_features("in the view")
        self._robot = shared.robot
        self._began = self._nearer_at = now
        self._nearest, self._doubt_since = math.inf, math.inf
        self._start: Array | None = None
        self.progress = Progress("waiting", message="the view has not been looked for yet")

    def cancel(self) -> None:
        """End the return, if it has not ended."""
        if self.progress.running:
            self.progress = replace(self.progress, phase="cancelled", path=None, message="")

    def update(self, now: float, state: BodyState | None, field: CostField | None) -> Progress:
        """Take the newest odometry and field, and say what the robot should follow."""
        if self.progress.running:
            first, progress = self.progress.predicted_time, self._judged(now, state, field)
            predicted = progress.time_to_go if math.isnan(first) else first
            self.progress = replace(progress, predicted_time=predicted)
        return self.progress

    def _judged(self, now: float, state: BodyState | None, field: CostField | None) -> Progress:
        if now - self._began > self._config.time_limit:
            late = f"the view was not reached in {self._config.time_limit:g} s"
            return Progress("failed", code=StalledError.code, message=late)
        try:
            progress, self._doubt_since = self._step(now, state, field), math.inf
        except PlanningError as error:
            self._doubt_since = min(self._doubt_since, now)
            # A few steps could take the right one of two like places out of sight.
            if now - self._doubt_since >= _PATIENCE or isinstance(error, AmbiguousError):
                return Progress("failed", code=error.code, message=str(error))
            return Progress("waiting", message=str(error))
        return progress

    def _step(self, now: float, state: BodyState | None, field: CostField | None) -> Progress:
        state, field = require_fresh(now, state, field)
        pose = state.pose
        self._start = pose if self._start is None else self._start
        if math.dist(pose[:2], self._start[:2]) > _LEASH:
            raise NoMatchError(f"the robot is over {_LEASH:g} m from where it began to look")
        image = height_image(field, pose)
        here = Outline(image)
        here.require_features("in sight")
        knots, found = self._plan(pose, field, image, here)
        self._require_near_saved_pose(se2.compose(pose, found.pose))
        left = float(span(se2.between(pose, knots[-1])))
        if left < self._nearest - _HEADWAY:
            self._nearest, self._nearer_at = left, now
        stuck = now - self._nearer_at > _PATIENCE
        if max(left, float(span(found.pose))) > _SETTLED and not stuck:
            path = timed_path(now, knots, field)
            metres = float(np.hypot(*np.diff(knots[:, :2], axis=0).T).sum())
            to_go = arrival_time(path.poses, path.times, self._robot, state.twist)
            return Progress("active", path, time_to_go=to_go, distance_to_go=metres)
        return self._ending(state, field, here, found)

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
        share_left = partial(self._model.share_left, self._model.encode(image), self._features)
        knots = self._steering.plan(pose, field, share_left)
        return knots, match(here, self._outline, se2.between(pose, knots[-1])).sound()

    def _ending(self, state: BodyState, field: CostField, here: Outline, found: Match) -> Progress:
        """With the plans at their end: stand, and then judge the place by the match alone."""
        distance, turn = math.hypot(*found.pose[:2]), abs(found.pose[2])
        short = f"{distance:.2f} m and {math.degrees(turn):.0f}° from the view"
        if distance > self._config.goal_distance or turn > self._config.goal_angle:
            code, reason = field.why(se2.compose(state.pose, found.pose))
            if code:
                raise NoPathError(f"the robot cannot stand at the view: {reason}")
            raise StalledError(f"the robot gets no nearer than {short}")
        found.require_whole(here, self._outline)
        if not is_standing(_AS_FOR_GOALS, state):
            return Progress("waiting", message="the robot is coming to rest")
        return Progress("succeeded", message=short, time_to_go=0.0, distance_to_go=0.0)


def require_fresh(
    now: float, state: BodyState | None, field: CostField | None
) -> tuple[BodyState, CostField]:
    """Both, if they are there and fresh."""
    if (missing := missing_data(_AS_FOR_GOALS, now, state, field)) or not state or not field:
        raise StaleDataError(missing)
    return state, field

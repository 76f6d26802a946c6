"""The recovery for a robot so near a limit that the guard holds it, or that it creeps over."""

import math
from dataclasses import replace

import numpy as np

from firl_core.path import TimedPath
from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.behavior import Inputs, Step, is_standing
from firl_nav.look_around import LookAround
from firl_planner.config import PlannerConfig
from firl_policy.safety.braking import SEEN_MARGIN
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.layers import SEEN, SUPPORT

_DISTANCES = np.linspace(0.0, 0.25, 6)  # m along a step
_BEARINGS = np.linspace(0.0, math.tau, 16, endpoint=False)
_ROOMY = 0.1  # m of margin, past which more is no better
_LEAST_GAIN = 0.02  # m of margin
_DIP = 0.004  # m by which the margin may fall on the way
_SPEED = 0.2  # m/s
_ARRIVED = 0.04  # m
_TIME_LIMIT = 3.0  # s
_WARY_FOR = 4.0  # s after a step; less than the planner's patience, since it may find no way


class StepAside:
    """Runs a behaviour. When that is stuck, the robot takes a short straight step to more room.

    A path that leaves a tight spot by turning may swing a foot the wrong way first, which the
    guard does not allow. The behaviour's own check of progress limits how often this is tried.
    A robot that creeps cannot wait for that: it steps once it may have lost the room it had.
    """

    def __init__(self, inner: LookAround, config: PlannerConfig, robot: RobotConfig) -> None:
        self._inner = inner
        self._config = config
        self._creep = robot.creep
        self.behavior = inner.behavior
        self._path: TimedPath | None = None
        self._tried_at = self._wary_until = -math.inf
        self._cramped_since = math.inf
        self._left_path = False

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, or one along the way out."""
        state = inputs.state
        if self._path is not None:
            late = inputs.now - self._path.stamp > _TIME_LIMIT
            if (
                not late
                and state
                and math.dist(state.pose[:2], self._path.poses[-1, :2]) > _ARRIVED
            ):
                return Step(self._path, message="the robot is stepping aside, to get more room")
            self._path = None
            self._tried_at = inputs.now
            if self._left_path:  # otherwise its wait for a way goes on, and so comes to an end
                self._wary_until = inputs.now + _WARY_FOR
                self.behavior.retry()
        if inputs.field and inputs.now < self._wary_until:
            inputs = replace(inputs, field=_as_the_guard_sees_it(inputs.field))
        step = self._inner.update(inputs)
        rested = inputs.now - self._tried_at > _TIME_LIMIT
        stuck = step.blocked and step.path is not None and rested
        if state and inputs.field and (stuck or self._creeps_over_limit(inputs)):
            self._tried_at = inputs.now
            self._cramped_since = math.inf
            self._left_path = step.path is not None
            if (poses := way_out(inputs.field, state.pose)) is not None:
                self._path = TimedPath(inputs.now, poses, _DISTANCES[: len(poses)] / _SPEED)
        return step

    def _creeps_over_limit(self, inputs: Inputs) -> bool:
        """Its sway takes it in and out, so the time counts from when it first had no margin."""
        assert inputs.state and inputs.field
        if not (self._creep and is_standing(self._config, inputs.state)):
            self._cramped_since = math.inf
        elif inputs.field.margin(inputs.state.pose) < 0:
            self._cramped_since = min(self._cramped_since, inputs.now)
        return self._creep * max(inputs.now - self._cramped_since, 0.0) > _LEAST_GAIN


def _as_the_guard_sees_it(field: CostField) -> CostField:
    """The field with feet kept a little further from an unseen drop than the guard keeps them.

    Paths may usually come closer, or none would be found along a beam.
    """
    layers = field.layers.copy()
    support = layers[..., SUPPORT]
    unseen_drop = (support > 0) & (np.abs(support - layers[..., SEEN]) < field.resolution / 2)
    support[unseen_drop] -= max(SEEN_MARGIN + _LEAST_GAIN - field.packed.parameters.foot_margin, 0)
    return replace(field, layers=layers)


def way_out(field: CostField, pose: Array) -> Array | None:
    """Poses (n, 3) along the straight step that gains most room, and loses none on the way."""
    steps = np.stack([np.cos(_BEARINGS), np.sin(_BEARINGS), np.zeros_like(_BEARINGS)], axis=1)
    poses = se2.compose(pose, steps[:, None] * _DISTANCES[:, None])
    room = np.minimum(field.margin(poses), field.seen_margin(poses) - SEEN_MARGIN)
    gain = np.minimum(room, _ROOMY) - room[:, :1]
    gain[np.minimum.accumulate(gain, axis=1) < -_DIP] = -math.inf
    gain[:, : len(_DISTANCES) // 2] = -math.inf  # a shorter step would not count as progress
    bearing, count = np.unravel_index(np.argmax(gain), gain.shape)
    return poses[bearing, : count + 1] if gain[bearing, count] > _LEAST_GAIN else None

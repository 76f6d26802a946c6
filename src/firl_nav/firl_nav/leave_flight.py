"""The last act of a task that fails on stairs: the robot gets off them, if it can."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firl_core.goal import Goal
from firl_core.outcome import Outcome
from firl_geometry.arrays import Array
from firl_nav.behavior import Behavior, Inputs, Runner, Step
from firl_nav.flights import is_on_flight, stands_off_flight
from firl_planner.failures import PlanningError
from firl_terrain.cost.cost_field import CostField

# After any other failure the robot's data, or its footing, cannot be relied on.
_MAY_WALK_AFTER = (
    Outcome.NO_PATH,
    Outcome.GOAL_BLOCKED,
    Outcome.STALLED,
    Outcome.NO_PROGRESS,
    Outcome.TIMEOUT,
)
_ALONG = np.arange(0.0, 8.0, 0.1)  # m up or down the flight, at which its end is looked for
_TIME_LIMIT = 45.0  # s


class LeaveFlight:
    """Runs a behaviour. If that fails on a flight, the failure is told from the flight's end.

    `go_to` makes the behaviour that walks to a pose in the odometry frame `frame`.
    """

    def __init__(self, runner: Runner, frame: str, go_to: Callable[[Goal], Behavior]) -> None:
        self.behavior = runner.behavior
        self._runner = runner
        self._frame = frame
        self._go_to = go_to
        self._failure: PlanningError | None = None
        self._ways_off: list[Behavior] = []
        self._deadline = math.inf

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, or one towards level ground."""
        if self._failure is None:
            try:
                return self._runner.update(inputs)
            except PlanningError as error:
                self._begin(inputs, error)
        assert self._failure is not None
        while self._ways_off and inputs.now < self._deadline:
            try:
                step = self._ways_off[0].update(inputs)
            except PlanningError:
                self._take_next_way(inputs)
                continue
            if step.done:
                raise self._failure
            return replace(step, message=f"leaving the stairs, since {self._failure}")
        message = f"{self._failure}; the robot is still on the stairs"
        raise type(self._failure)(message, self._failure.obstruction)

    def _begin(self, inputs: Inputs, error: PlanningError) -> None:
        state = inputs.state
        field = inputs.field
        if error.code not in _MAY_WALK_AFTER or not (state and state.valid and field):
            raise error
        if not is_on_flight(field, state.pose):
            raise error
        self._failure = error
        self._deadline = inputs.now + _TIME_LIMIT
        ends = _flight_ends(field, state.pose)
        self._ways_off = [self._go_to(Goal.planar(self._frame, pose)) for pose in ends]
        if self._ways_off:
            self._ways_off[0].validate(inputs)

    def _take_next_way(self, inputs: Inputs) -> None:
        del self._ways_off[0]
        if self._ways_off:
            self._ways_off[0].validate(inputs)


def _flight_ends(field: CostField, pose: Array) -> list[Array]:
    """The first seen, level places to stand behind the robot and ahead of it, the nearer first."""
    up = float(field.layer_at("up_x", pose)), float(field.layer_at("up_y", pose))
    yaw = math.atan2(up[1], up[0]) if math.hypot(*up) > 0.5 else float(pose[2])
    ends = []
    for sign in (-1, 1):
        poses = [*pose[:2], yaw] + sign * _ALONG[:, None] * [math.cos(yaw), math.sin(yaw), 0]
        level = stands_off_flight(field, poses)
        if level.any():
            ends.append(poses[level.argmax()])
    return sorted(ends, key=lambda end: math.dist(end[:2], pose[:2]))

"""The recovery for a robot that is held up as it backs down a flight: it turns, and looks."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firl_core.goal import Goal
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.behavior import Inputs, Runner, Step
from firl_nav.flights import stands_off_flight
from firl_planner.failures import PlanningError, StaleDataError
from firl_site.memory import SiteMemory
from firl_site.tiles import OPEN
from firl_terrain.cost.cost_field import CostField

_HELD_FOR = 3.0  # s; less than the planner's patience, after which the route is barred
_MOST_LOOKS = 3
_TIME_LIMIT = 40.0  # s for the walk to the head of the flight
# Where the flight is looked for, from the body's centre.
_BEHIND = np.array([(-x, y, 0.0) for x in (0.8, 1.1, 1.4) for y in (-0.3, 0.0, 0.3)])
_LOWER = 0.5  # m under the robot's ground, about which it lies there
_LEAST_DESCENT = 0.25  # m
_LEAST_CLIMB = 0.1  # m
_AHEAD = np.array([(x, 0.0, math.pi) for x in np.arange(0.0, 5.0, 0.05)])
_ROOM = 0.08  # m of margin, so that the robot can arrive
_LOOKING = "the robot is turning to look down the stairs"


class FaceFlight:
    """Runs a behaviour. If that is blocked with a flight behind it, the robot goes to face that.

    On a site it may back onto treads that it has not seen from the front, and its tail sees too
    little of them. `go_to` makes the walk to a pose.
    """

    def __init__(self, runner: Runner, memory: SiteMemory, go_to: Callable[[Goal], Runner]) -> None:
        self.behavior = runner.behavior
        self._runner = runner
        self._memory = memory
        self._go_to = go_to
        self._held_since = math.inf
        self._looks = 0
        self._walk: Runner | None = None
        self._deadline = math.inf
        self._path_end: Array | None = None

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, or one towards the head of the flight."""
        if self._walk is not None:
            if step := self._walk_on(inputs, self._walk):
                return replace(step, message=step.message or _LOOKING)
            self._walk = None
            self.behavior.retry()
        step = self._runner.update(inputs)
        if step.path is not None:
            self._path_end = step.path.poses[-1]
        held = step.blocked and not inputs.yielding
        self._held_since = min(self._held_since, inputs.now) if held else math.inf
        if inputs.now - self._held_since >= _HELD_FOR:
            self._held_since = math.inf
            self._set_off(inputs)
        return step

    def _walk_on(self, inputs: Inputs, walk: Runner) -> Step | None:
        """None once the robot has looked, or cannot."""
        try:
            step = walk.update(inputs)
        except StaleDataError:
            raise
        except PlanningError:
            return None
        return None if step.done or inputs.now > self._deadline else step

    def _set_off(self, inputs: Inputs) -> None:
        state = inputs.state
        field = inputs.field
        if self._looks == _MOST_LOOKS or not (state and field and self._backs_down(state, field)):
            return
        if (lookout := _lookout(field, state.pose)) is not None:
            self._looks += 1
            self._deadline = inputs.now + _TIME_LIMIT
            self._walk = self._go_to(Goal.planar(self._memory.robot.odom_frame, lookout))
            self._walk.behavior.validate(inputs)

    def _backs_down(self, state: BodyState, field: CostField) -> bool:
        """Whether the site has lower ground to walk on behind the tail, and no path led up."""
        end = state.pose if self._path_end is None else self._path_end
        if field.height_at(end) - field.height_at(state.pose) > _LEAST_CLIMB:
            return False
        memory = self._memory
        level = memory.place(state, field)[2]
        places = se2.compose(state.pose, _BEHIND)
        places[:, 2] = level - _LOWER
        behind = memory.recall(places)
        lower = (behind["kind"] == OPEN) & (behind["level"] < level - _LEAST_DESCENT)
        return bool(memory.is_surveyed and lower.any())


def _lookout(field: CostField, pose: Array) -> Array | None:
    """The nearest pose ahead that faces back, and is off the flight."""
    poses = se2.compose(pose, _AHEAD)
    fits = stands_off_flight(field, poses, _ROOM)
    return poses[fits.argmax()] if fits.any() else None

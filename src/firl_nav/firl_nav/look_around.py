"""The recovery for a robot that cannot see the ground next to its feet: it tilts, and looks."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry import polyline
from firl_geometry.arrays import Array
from firl_nav.behavior import Behavior, Inputs, Step, is_standing
from firl_planner.config import PlannerConfig
from firl_planner.failures import GoalBlockedError, NoPathError, StartBlockedError
from firl_policy.safety.braking import SEEN_MARGIN
from firl_policy.safety.tilt_gate import greatest_tilt, has_room
from firl_terrain.cost.cost_field import STRIDE, CostField

_DIRECTIONS = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])  # nose, tail, left and right down
_FRACTIONS = (1.0, 0.75, 0.5)  # of a posture; on a slope, the first that the guard allows
_TILT_RESERVE = 0.1  # rad kept from the guard's limit
_RATE = 1.0  # rad/s at which the body tilts
_HOLD = 0.4  # s in each posture
# Unseen ground this near the feet comes to count as a drop, so it gets a look before giving up, m.
_LAST_LOOK = 0.7
_NEW_PLACE = 0.25  # m from where it last looked
_FIRST_STEPS = 0.5  # m of a path, over which walking shows no more of the ground by the feet
_SPARE = 0.1  # m past the guard's margin from unseen ground, for which one look is worth its time
_FAR_ROUND = 4.0  # m more than the straight line, which take longer than the other postures do
_BLIND = (
    "unseen ground lies next to the feet, and if the sensors cannot see that near, "
    "terrain.blind_reach lets it be taken as level"
)


class LookAround:
    """Runs a behaviour. When that is blocked beside unseen ground, it goes through the postures.

    The behaviour tries again after each, and a direct path that begins on seen ground ends that.
    The robot looks once in each place. `max_tilt` is the guard's.
    """

    def __init__(
        self, behavior: Behavior, config: PlannerConfig, robot: RobotConfig, max_tilt: float
    ) -> None:
        self.behavior = behavior
        self._config = config
        self._robot = robot
        self._max_tilt = max_tilt - _TILT_RESERVE
        self._level: BodyState | None = None  # how the body stood where it last looked
        self._postures: list[Array] = []  # those still to come here, at their fullest
        self._tilt: Array | None = None
        self._reach = STRIDE  # m from the feet, within which unseen ground is worth a look
        self._held_until = -math.inf
        self._has_had_path = False  # if so, the sensors see near enough

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, or one that stands in a posture."""
        if self._tilt is not None:
            if inputs.now < self._held_until:
                return self._looking()
            self.behavior.retry()
        try:
            step = self.behavior.update(inputs)
        except (NoPathError, StartBlockedError, GoalBlockedError) as error:
            self._reach = _LAST_LOOK
            if self._take_next_posture(inputs):
                return self._looking()
            never_left = not self._has_had_path and _is_blind(inputs, STRIDE)
            if isinstance(error, GoalBlockedError) or not never_left:
                raise
            raise error.reworded(f"{error}; {_BLIND}") from None
        sets_off = self._tilt is not None or not self._has_had_path
        room = SEEN_MARGIN + _SPARE * (self._tilt is None)
        held = step.blocked or (sets_off and _starts_blind(step, inputs, room))
        held |= sets_off and _goes_far_round(step)
        if held and self._take_next_posture(inputs):
            return self._looking()
        self._tilt = None
        if step.path is not None:
            self._reach = STRIDE
            self._has_had_path = True
        return step

    def _looking(self) -> Step:
        return Step(message="the robot is looking at the ground by its feet", tilt=self._tilt)

    def _take_next_posture(self, inputs: Inputs) -> bool:
        """False if there is nothing to look at, or no posture is left."""
        state = inputs.state
        if state is None or inputs.field is None or not _is_blind(inputs, self._reach):
            return False
        if self._tilt is None:
            if not is_standing(self._config, state):
                return False
            if self._level is None or math.dist(state.position, self._level.position) > _NEW_PLACE:
                self._level = state
                self._postures = list(_DIRECTIONS * greatest_tilt(self._robot))
        assert self._level is not None
        if (tilt := self._pop_allowed_posture(self._level, inputs.field)) is None:
            return False
        before = np.zeros(2) if self._tilt is None else self._tilt
        self._tilt = tilt
        moving = float(np.abs(self._tilt - before).max()) / _RATE + self._robot.lag
        self._held_until = inputs.now + moving + _HOLD
        return True

    def _pop_allowed_posture(self, state: BodyState, field: CostField) -> Array | None:
        """The next (roll, pitch) from the level `state`, by all that has been seen so far."""
        world_from_body = Rotation.from_quat(state.orientation)

        def is_allowed(tilt: Array) -> bool:
            up = (world_from_body * Rotation.from_euler("xy", tilt)).apply([0, 0, 1])
            upright = up[2] >= math.cos(self._max_tilt)
            return bool(tilt.any() and upright) and has_room(tilt, state, field, self._robot)

        while self._postures:
            whole = self._postures.pop(0)
            for fraction in _FRACTIONS:
                if is_allowed(fraction * whole):
                    return fraction * whole
        return None


def _starts_blind(step: Step, inputs: Inputs, room: float) -> bool:
    """Whether the first steps of a path bring a foot within `room` metres of unseen ground."""
    if step.path is None or inputs.field is None:
        return False
    poses = step.path.poses
    first = poses[np.hypot(*(poses[:, :2] - poses[0, :2]).T) < _FIRST_STEPS]
    return bool(inputs.field.seen_margin(first).min() < room)


def _goes_far_round(step: Step) -> bool:
    """Unseen ground by the feet may be all that bars a much shorter way."""
    if step.path is None:
        return False
    places = step.path.poses[:, :2]
    return bool(polyline.length(places) > math.dist(places[0], places[-1]) + _FAR_ROUND)


def _is_blind(inputs: Inputs, reach: float) -> bool:
    state = inputs.state
    field = inputs.field
    return bool(state and state.valid and field and field.blind_beside(state.pose, reach))

"""The guard's rules for a body that tilts in place. It never tilts and walks at once."""

import math
from collections import deque

import numpy as np

from firl_core.messages import rotation_matrix
from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField

_ROLL_FRACTION = 0.75  # of `robot.look_tilt`
_AT_REST = 0.25  # m/s and rad/s
_LEVEL_WITHIN = 0.1  # rad from how the body stood before
_LEVELLED_IN = 2.0  # s after a tilt, which is over twice what a body takes
_USUAL_TICKS = 25  # a second, over which the sway of a last step or of a tilt's end evens out
_BELLY = 0.5  # of `robot.height`: at least this much is clear under a level trunk
# The trunk's underside, as fractions of the footprint's length and width.
_UNDERSIDE = np.stack(np.meshgrid(np.linspace(-0.4, 0.4, 19), np.linspace(-0.2, 0.2, 5)), axis=-1)
# Hind knees swing out as the tail sinks, by 0.12 m a radian. What stands that close to a leg is
# taken for part of it, so only its far side may be mapped.
_KNEE_SWEEP = 0.4  # m a radian
_SAME_MARGIN = 0.01  # m
_SAME_PLACE = 0.3  # m; further off, someone else has walked the robot, and it stands otherwise


def greatest_tilt(robot: RobotConfig) -> Array:
    """The roll and the pitch that the robot may be asked for, rad."""
    return robot.look_tilt * np.array([_ROLL_FRACTION, 1.0])


def has_room(tilt: Array, level: BodyState, field: CostField, robot: RobotConfig) -> bool:
    """Whether the trunk and the knees would clear what is mapped. `level` is the untilted body."""
    behind = se2.compose(level.pose, [_KNEE_SWEEP * min(tilt[1], 0.0), 0.0, 0.0])
    swept, standing = field.stances([behind, level.pose]).wall_margin
    if swept < min(standing - _SAME_MARGIN, 0.0):
        return False
    ahead, left = (_UNDERSIDE * (robot.length, robot.width)).reshape(-1, 2).T
    soles = np.column_stack([ahead, left, np.full(len(ahead), -robot.body_height)])
    soles = level.position + soles @ _turn(level).T
    lowered = ahead * math.sin(tilt[1]) - left * math.sin(tilt[0])
    rise = field.height_at(soles) - soles[:, 2]
    return not (rise > _BELLY * robot.height - lowered)[lowered > 0].any()


class TiltGate:
    """A tilt is (roll, pitch) from the usual stance. A positive pitch lowers the nose."""

    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot
        self._limit = greatest_tilt(robot)
        self._tilted = False
        self._tilted_at = -math.inf
        self._before: BodyState | None = None  # until the body has come back to that
        self._untilted: deque[BodyState] = deque(maxlen=_USUAL_TICKS)

    def admit(
        self, request: Array | None, state: BodyState | None, field: CostField | None
    ) -> Array | None:
        """What to send: the request inside the limits, then zeros once, and then nothing."""
        if state and state.valid and self._before is None:
            self._untilted.append(state)
        if request is not None and state and field and np.isfinite(request).all():
            tilt = np.clip(request, -self._limit, self._limit)
            if tilt.any() and (self._tilted or np.abs(state.twist).max() <= _AT_REST):
                level = state if self.is_level(state) else self._before
                if level and has_room(tilt, level, field, self._robot):
                    self._before = level
                    self._tilted = True
                    self._tilted_at = state.stamp
                    return tilt
        was_tilted = self._tilted
        self._tilted = False
        return np.zeros(2) if was_tilted else None

    def is_level(self, state: BodyState) -> bool:
        """Whether the body stands as it did just before it was tilted, or for most of a second.

        Someone else may have had it tilted then, so one that settles more upright is level too.
        """
        if (before := self._before) is not None and not self._tilted:
            usual = np.median([_turn(then)[:, 2] for then in (*self._untilted, before)], axis=0)
            stances = np.array([_turn(before)[:, 2], usual / np.linalg.norm(usual)])
            back = (stances @ _turn(state)[:, 2]).max() >= math.cos(_LEVEL_WITHIN)
            moved = math.dist(before.position[:2], state.position[:2]) > _SAME_PLACE
            settled = abs(state.stamp - self._tilted_at) > _LEVELLED_IN
            upright = settled and state.tilt <= before.tilt
            if moved or upright or back:
                self._before = None
        return self._before is None


def _turn(state: BodyState) -> Array:
    return rotation_matrix(state.orientation / np.linalg.norm(state.orientation))

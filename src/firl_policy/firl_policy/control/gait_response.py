"""Steering a gait that sways with each stride, and makes less or more than it is told."""

import math
from collections import deque
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array

_Gain = Annotated[float, Field(ge=0.2, le=2)]


class GaitConfig(Config):
    """How the gait answers, as `firl envelope sweep` measures it. The defaults change nothing."""

    gains: tuple[_Gain, _Gain, _Gain, _Gain] = Field(
        (1.0, 1.0, 1.0, 1.0),
        description="share of a command that it makes: [forward, backward, lateral, yaw]",
    )
    sway_period: float = Field(
        0.0, ge=0, le=2, description="of a sway that steering ignores, s; 0: there is none"
    )
    turn_lag: float = Field(
        1.0, ge=0, le=1, description="share of `robot.lag` after which it answers a turn"
    )


class GaitResponse:
    """It stands between the controller and the robot, so that the controller meets a plain lag.

    That is `lag`, the one of a turn. A walk is taken up later, and the difference is predicted.
    """

    def __init__(self, config: GaitConfig, robot: RobotConfig) -> None:
        self._config = config
        self.lag = robot.lag * config.turn_lag
        self._coast = robot.lag - self.lag
        self._model = _MeanMotion(robot, self.lag)
        self._limits = robot.limits
        self._asked = np.zeros(3)
        self._errors: deque[tuple[float, Array]] = deque()

    def steadied(self, now: float, state: BodyState) -> BodyState:
        """The state without its sway, and as far on as the body would coast after a turn ends.

        A mean over a stride would be late, so it is taken only of the error in what a model
        expects of the last `command`.
        """
        twist = coasting = state.twist
        if period := self._config.sway_period:
            model = self._model
            errors = self._errors
            model.advance(self._asked, max(now - errors[-1][0], 0.0) if errors else 0.0)
            errors.append((now, twist - model.twist))
            while now - errors[0][0] > period - 1e-6:
                errors.popleft()
            twist = model.twist + np.mean([error for _, error in errors], axis=0)
            coasting = twist + (model.aim - model.twist) / 2
        if not self._coast:
            return replace(state, twist=twist)
        x, y, _ = se2.compose(state.pose, self._coast * coasting)
        return replace(state, position=np.array([x, y, state.position[2]]), twist=twist)

    def command(self, twist: Array) -> Array:
        """What to ask for, so that the robot makes this twist."""
        forward, backward, lateral, yaw = self._config.gains
        ahead = twist[0] > 0
        command = twist / [forward if ahead else backward, lateral, yaw]
        limits = self._limits
        tops = [limits.forward if ahead else limits.backward, limits.lateral, limits.yaw]
        self._asked = twist / max(1.0, float(np.abs(command / tops).max()))  # as the guard scales
        return np.asarray(command)


class _MeanMotion:
    """A gait's twist over a stride. After the guard's ramp come two lags, each half of the whole.

    The feet are placed for an `aim`, and the body's `twist` then follows them.
    """

    def __init__(self, robot: RobotConfig, turn_lag: float) -> None:
        self._robot = robot
        self._lags = np.maximum([robot.lag, robot.lag, turn_lag], 1e-3) / 2
        self._sent = np.zeros(3)
        self.aim = np.zeros(3)
        self.twist = np.zeros(3)

    def advance(self, wanted: Array, elapsed: float) -> None:
        change = wanted - self._sent
        walk = math.hypot(change[0], change[1]) / self._robot.acceleration
        ramp = max(walk, abs(change[2]) / self._robot.yaw_acceleration, 1e-9)
        self._sent = sent = self._sent + change * min(elapsed / ramp, 1.0)
        turn = self.twist[2] * elapsed  # the body turns, and its momentum does not
        self.twist[:2] = se2.compose([0.0, 0.0, -turn], self.twist)[:2]
        spans = elapsed / self._lags
        self.twist = sent + (self.twist - sent + (self.aim - sent) * spans) * np.exp(-spans)
        self.aim = sent + (self.aim - sent) * np.exp(-spans)

"""Steering a gait that sways with each stride, and makes less or more than it is told."""

from collections import deque
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.state import BodyState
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
    """It stands between the controller and the robot, so that the controller meets a plain lag."""

    def __init__(self, config: GaitConfig, lag: float) -> None:
        self._config = config
        self._shares = np.array([1.0, 1.0, config.turn_lag])
        self._lags = np.maximum(lag * self._shares, 1e-3)
        self._expected = np.zeros(3)
        self._errors: deque[tuple[float, Array]] = deque()

    def steadied(self, now: float, state: BodyState, wanted: Array) -> BodyState:
        """The state, with the twist that will carry the body on through `robot.lag`.

        `wanted` is the controller's last twist. A mean over a stride would be late, so it is
        taken only of the error in what a first-order lag expects.
        """
        twist = state.twist
        if period := self._config.sway_period:
            errors = self._errors
            elapsed = max(now - errors[-1][0], 0.0) if errors else 0.0
            self._expected += (wanted - self._expected) * -np.expm1(-elapsed / self._lags)
            errors.append((now, twist - self._expected))
            while now - errors[0][0] > period - 1e-6:
                errors.popleft()
            twist = self._expected + np.mean([error for _, error in errors], axis=0)
        return replace(state, twist=twist * self._shares)

    def command(self, twist: Array) -> Array:
        """What to ask for, so that the robot makes this twist."""
        forward, backward, lateral, yaw = self._config.gains
        return twist / [forward if twist[0] > 0 else backward, lateral, yaw]

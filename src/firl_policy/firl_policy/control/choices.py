"""What a policy's outputs mean: a pace, a pause and a swing height."""

from typing import NamedTuple

import numpy as np

from firl_core.swing import Swing
from firl_geometry.arrays import Array

OUTPUTS = ("pace", "pause", "swing")
DECISION_PERIOD = 0.5  # s for which a choice is held
SLOWEST = 0.25  # of the permitted speed. To go slower, the robot pauses
PAUSE_SPACING = 2.0  # s of walking between pauses, so that no policy can stall the robot
_PACE_AT_ZERO = 2.0  # as a logit: an untrained network walks at about 0.9
_THRESHOLD = 1.0  # past which an output pauses, or changes the swing


class Choices(NamedTuple):
    """Each has one value for each robot."""

    pace: Array  # share of the follower's twist, which is as fast as the limits allow
    pause: Array
    swing: Array  # of `Swing`

    @classmethod
    def usual(cls, count: int) -> "Choices":
        """The follower's own."""
        return cls(np.ones(count), np.zeros(count, bool), np.full(count, Swing.MEDIUM))

    @classmethod
    def from_outputs(cls, outputs: Array) -> "Choices":
        """From (n, 3) `OUTPUTS`. Every change of the first changes the pace."""
        pace, pause, swing = outputs.T
        levels = Swing.MEDIUM + np.sign(swing).astype(int) * (np.abs(swing) > _THRESHOLD)
        share = (1 + np.tanh((pace + _PACE_AT_ZERO) / 2)) / 2  # the logistic function
        return cls(SLOWEST + (1 - SLOWEST) * share, pause > _THRESHOLD, levels)

    def outputs(self) -> Array:
        """The (n, 3) outputs that give these choices."""
        share = np.clip((self.pace - SLOWEST) / (1 - SLOWEST), 1e-6, 1 - 1e-6)
        switches = 2 * _THRESHOLD * np.array([self.pause, self.swing - Swing.MEDIUM])
        return np.column_stack([np.log(share / (1 - share)) - _PACE_AT_ZERO, *switches])

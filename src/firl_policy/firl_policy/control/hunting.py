"""Coming to rest on the goal, for a robot that answers later than `robot.lag` says."""

import math

import numpy as np

from firl_geometry.arrays import Array

_NEAR = 1.0  # s from the path's end
_BRISK = 0.15  # m/s; a slower twist has no direction
_CUT = 0.5
_LEAST_GAIN = 0.25


class HuntingDamper:
    """Each time that the twist turns back near the goal, the twists after it are halved."""

    def __init__(self) -> None:
        self._gain = 1.0
        self._direction = np.zeros(2)

    def damped(self, twist: Array, time_to_go: float) -> Array:
        """`twist` is the controller's, and `time_to_go` the seconds of path that are left."""
        if time_to_go > _NEAR:
            self._gain = 1.0
        if math.hypot(*twist[:2]) > _BRISK:
            if time_to_go <= _NEAR and twist[:2] @ self._direction < 0:
                self._gain = max(_CUT * self._gain, _LEAST_GAIN)
            self._direction = twist[:2].copy()
        return self._gain * twist

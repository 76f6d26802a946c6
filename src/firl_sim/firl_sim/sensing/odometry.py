"""Odometry that drifts as a legged robot's does."""

import math
from dataclasses import replace

import numpy as np

from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import Imperfections

STAIR = 0.17  # m of height that count as one stair
_SWAY = 0.01  # m by which the body moves without walking
_BOB = 0.03  # m by which it rises and falls without climbing
_RESTING_SPEED = 0.02  # m/s
_CREEP_ASIDE = 0.2


class DriftingOdometry:
    """It begins at the true pose. Errors grow with the distance walked, so no loop undoes them.

    The seed picks the direction of the drift, and the signs of the errors in yaw and pitch.
    """

    def __init__(self, sizes: Imperfections, seed: int, start: BodyState) -> None:
        random = np.random.default_rng([seed, 2])
        bearing = random.uniform(-math.pi, math.pi)
        aside = np.array([math.cos(bearing), math.sin(bearing)])
        yaw_sign, pitch_sign = random.choice([-1, 1], 2)
        self._per_metre = np.array([*(sizes.drift * aside), -sizes.sink])
        self._per_second = sizes.creep * np.array([*(_CREEP_ASIDE * aside), -1])
        self._per_climb = sizes.stair_sink / STAIR
        self._yaw_per_metre = yaw_sign * sizes.yaw_drift
        self._pitch = pitch_sign * sizes.pitch
        self._turns = bool(sizes.yaw_drift or sizes.pitch)
        self._last = start
        self._trailing = start.position.copy()  # follows the body on a slack rope
        self.error = np.zeros(3)  # the reported position less the true one, m
        self.yaw_error = 0.0

    def update(self, true: BodyState) -> BodyState:
        """What the robot reports. Give it every true state, in order."""
        step = true.position - self._last.position
        elapsed = true.stamp - self._last.stamp
        self._last = true
        walked = _pull(self._trailing[:2], true.position[:2], _SWAY)
        climbed = _pull(self._trailing[2:], true.position[2:], _BOB)
        self.yaw_error += self._yaw_per_metre * walked
        turned = complex(*step[:2]) * (np.exp(1j * self.yaw_error) - 1)
        self.error = self.error + walked * self._per_metre
        self.error += [turned.real, turned.imag, -climbed * self._per_climb]
        if math.hypot(*step[:2]) < _RESTING_SPEED * elapsed:
            self.error += elapsed * self._per_second
        orientation = self._reported(true.orientation) if self._turns else true.orientation
        return replace(true, position=true.position + self.error, orientation=orientation)

    def _reported(self, orientation: Array) -> Array:
        """The quaternion, yawed about the world's z and pitched about the body's y."""
        x, y, z, w = orientation.tolist()
        yawed = math.cos(self.yaw_error / 2) * orientation
        yawed += math.sin(self.yaw_error / 2) * np.array([-y, x, w, -z])
        x, y, z, w = yawed.tolist()
        turned = math.sin(self._pitch / 2) * np.array([-z, w, x, -y])
        return np.asarray(math.cos(self._pitch / 2) * yawed + turned)


def _pull(trailing: Array, to: Array, slack: float) -> float:
    """Move `trailing`, in place, to within `slack` of `to`, and say how far it went."""
    gap = math.dist(trailing, to)
    if gap <= slack:
        return 0.0
    trailing += (to - trailing) * (1 - slack / gap)
    return gap - slack

"""How far the body has walked, how fast it turns, and whether it stands or tilts."""

import math

import numpy as np

from firl_geometry.arrays import Array

_SWAY = 0.02  # m and rad by which a standing body moves
_SETTLING = 0.6  # s from the last motion until the legs are at rest
_BASELINE = 0.05  # s, at least, between two poses that give a rate
_TILTING = 0.5  # rad/s of roll and pitch
_IN_PLACE = 0.1  # m/s


class Odometer:
    """A body is taken to stand at first, until it is seen to move."""

    def __init__(self) -> None:
        self.walked = 0.0  # m
        self.turn_rate = 0.0  # rad/s, about any axis
        self.at_rest = True
        self.tilts_in_place = False  # as between two postures
        self._moved_at = -math.inf
        self._stamp = -math.inf
        self._last: Array | None = None
        self._anchor = np.eye(4)

    def update(self, stamp: float, odom_from_body: Array) -> None:
        """Take the body's 4 × 4 pose."""
        if stamp - self._stamp < _BASELINE:
            return
        if self._last is None:
            self._last = self._anchor = odom_from_body
        elapsed = stamp - self._stamp
        self.turn_rate = _angle_between(self._last, odom_from_body) / elapsed
        tilt_rate = math.dist(self._last[2, :3], odom_from_body[2, :3]) / elapsed
        speed = math.dist(self._last[:2, 3], odom_from_body[:2, 3]) / elapsed
        self.tilts_in_place = tilt_rate > _TILTING and speed < _IN_PLACE
        step = math.dist(self._anchor[:2, 3], odom_from_body[:2, 3])
        if max(step, _angle_between(self._anchor, odom_from_body)) > _SWAY:
            self.walked += step
            self._anchor = odom_from_body
            self._moved_at = stamp
        self.at_rest = stamp - self._moved_at > _SETTLING
        self._last = odom_from_body
        self._stamp = stamp


def _angle_between(a: Array, b: Array) -> float:
    return math.acos(min(max((float(np.vdot(a[:3, :3], b[:3, :3])) - 1) / 2, -1.0), 1.0))

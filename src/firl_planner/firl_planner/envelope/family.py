"""Envelopes of one shape with any four intercepts, kept inside the operator's limits."""

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, sphere

_DIRECTIONS = sphere(400)
_NEIGHBOURS = np.concatenate([np.zeros((1, 3)), sphere(40)])


def axis_speeds(twist: Array, speeds: Array) -> Array:
    """Of (forward, backward, lateral, yaw), the three that bear on `twist`."""
    return speeds[[0 if twist[0] >= 0 else 1, 2, 3]]


class EnvelopeFamily:
    """The shape of `start`, or that of `limits` if it fills more of what both allow."""

    def __init__(self, start: Envelope, limits: Envelope) -> None:
        self._limits = limits
        self.top_speeds = np.array(limits.intercepts)
        speeds = np.minimum(start.intercepts, self.top_speeds)
        own = resized(start, speeds)
        plain = resized(limits, speeds)
        own = _inside(_inside(own, limits), start)
        plain = _inside(plain, start)
        self._is_plain = start == limits or _volume(plain) >= _volume(own)
        self.start = plain if self._is_plain else own
        self.start_speeds = np.array(self.start.intercepts)

    def envelope(self, speeds: Array) -> Envelope:
        """The member with these intercepts, shrunk if any part of it passes the limits."""
        envelope = resized(self.start, np.minimum(speeds, self.top_speeds))
        return envelope if self._is_plain else _inside(envelope, self._limits)

    def gauge(self, twist: Array, speeds: Array) -> float:
        """F of `twist` under the member with these intercepts; exact for a p-norm.

        `twist` is (vx, vy, wz) in the body's frame. `speeds` are forward, backward, lateral and
        yaw.
        """
        return float(self.start.gauge(twist * axis_speeds(twist, self.start_speeds / speeds)))


def resized(envelope: Envelope, speeds: Array) -> Envelope:
    """Scale the axes, then cut back whichever end of the x axis is too fast."""
    ratio = speeds / envelope.intercepts
    factors = np.array([ratio[:2].max(), ratio[2], ratio[3]])
    rows = envelope.rows / factors
    drift = envelope.drift / factors
    power = envelope.power
    if np.isclose(ratio[0], ratio[1], rtol=1e-9):
        return Envelope(rows, power, drift)
    end, sign = (0, 1.0) if ratio[0] < ratio[1] else (1, -1.0)
    on_axis = (sign * rows[:, 0] > 0) & ~rows[:, 1:].any(axis=1)
    needed = 1 / speeds[end] - sign * drift[0]
    rest = np.sum((np.maximum(0, sign * rows[~on_axis, 0]) / needed) ** power)
    row = [sign * needed * max(0.0, 1 - rest) ** (1 / power), 0.0, 0.0]
    place = int(np.argmax(on_axis)) if on_axis.any() else len(rows)
    return Envelope(np.insert(rows[~on_axis], place, row, axis=0), power, drift)


def _inside(envelope: Envelope, bound: Envelope) -> Envelope:
    """Shrink `envelope` until it lies in `bound`, by closing in on its worst directions."""
    scale = np.array(envelope.intercepts)[[0, 2, 3]]
    directions = _DIRECTIONS
    for radius in (0.1, 0.04, 0.015, 0.005, 0.0):
        excess = bound.gauge(directions * scale) / envelope.gauge(directions * scale)
        worst = directions[np.argsort(excess)[-6:]]
        directions = (worst[:, None] + radius * _NEIGHBOURS).reshape(-1, 3)
    return envelope if excess.max() <= 1 + 1e-9 else envelope.scaled(0.999 / excess.max())


def _volume(envelope: Envelope) -> float:
    return float(np.mean(envelope.gauge(_DIRECTIONS) ** -3.0))

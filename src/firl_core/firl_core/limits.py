"""The operator's speed limits, as an envelope."""

import numpy as np

from firl_core.robot import SpeedLimits
from firl_geometry.envelope import Envelope

_BEARINGS = np.linspace(0.0, 2 * np.pi, 72, endpoint=False)
_WALKS = np.column_stack([np.cos(_BEARINGS), np.sin(_BEARINGS), 0 * _BEARINGS])


def limits_envelope(limits: SpeedLimits, power: float = 2.0) -> Envelope:
    """The p-norm of the velocities, each divided by its one-sided limit.

    Unlike the Randers ellipsoid with the same intercepts, it exceeds no limit in any direction.
    """
    return Envelope.pnorm(limits.forward, limits.backward, limits.lateral, limits.yaw, power)


def within_speed_limit(envelope: Envelope, speed_limit: float) -> Envelope:
    """Every way of walking is slowed by one factor, so that none passes `speed_limit` m/s.

    Cutting only the fastest would make it as cheap to walk backwards or sideways as forwards.
    """
    factor = speed_limit * float(envelope.gauge(_WALKS).min())
    return envelope if factor >= 1 else envelope.scaled([factor, factor, 1.0])

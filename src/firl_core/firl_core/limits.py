"""The operator's speed limits, as an envelope."""

from firl_core.robot import SpeedLimits
from firl_geometry.envelope import Envelope


def limits_envelope(limits: SpeedLimits) -> Envelope:
    """The 2-norm of the velocities, each divided by its one-sided limit.

    Unlike the Randers ellipsoid with the same intercepts, it exceeds no limit in any direction.
    """
    return Envelope.pnorm(limits.forward, limits.backward, limits.lateral, limits.yaw, 2.0)

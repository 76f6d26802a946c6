"""When the robot will really arrive: the gauge's time, plus speeding up, braking and lag."""

import math

import numpy as np

from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel

_ARRIVED = 0.1  # m that are left of the lag's gap when the robot counts as standing at its goal


def arrival_time(
    poses: Array, times: Array, robot: RobotConfig, twist: Array | None = None
) -> float:
    """Seconds to follow (n, 3) poses and stop at the last, starting at `twist` or from rest.

    `times` is the length under the gauge, s. The pace ds/dt is at most 1, which is the envelope's
    boundary, and changes no faster than the robot's accelerations allow. The body trails by its
    lag, and at the end closes that gap exponentially.
    """
    spans = np.diff(times)
    moving = spans > 1e-9
    if not moving.any():
        return 0.0
    spans = spans[moving]
    velocities = se2.twists(poses)[moving] / spans[:, None]
    # Each velocity in units of the time that it takes to reach from rest.
    limits = np.array([robot.acceleration, robot.acceleration, robot.yaw_acceleration])
    ramps = velocities / limits
    ramp_times = np.maximum(np.hypot(ramps[:, 0], ramps[:, 1]), np.abs(ramps[:, 2]))
    pace = 0.0 if twist is None else float(twist / limits @ ramps[0] / (ramps[0] @ ramps[0]))
    trailing = robot.lag * math.hypot(*velocities[-1, :2])
    settling = robot.lag * math.log(max(trailing / _ARRIVED, math.e))
    return _duration(spans, 1 / ramp_times, min(max(pace, 0.0), 1.0)) + settling


@kernel
def _duration(spans: Array, accelerations: Array, first_pace: float) -> float:
    stoppable = np.zeros(len(spans) + 1)
    for i in range(len(spans) - 1, -1, -1):
        stoppable[i] = min(1.0, math.sqrt(stoppable[i + 1] ** 2 + 2 * accelerations[i] * spans[i]))
    total = 0.0
    entry = min(first_pace, stoppable[0])
    for i in range(len(spans)):
        gain = accelerations[i] * spans[i]
        leave = min(stoppable[i + 1], math.sqrt(entry**2 + 2 * gain))
        peak = min(1.0, math.sqrt(gain + (entry**2 + leave**2) / 2))
        cruise = spans[i] - (peak**2 - (entry**2 + leave**2) / 2) / accelerations[i]
        total += (2 * peak - entry - leave) / accelerations[i] + cruise / peak
        entry = leave
    return total

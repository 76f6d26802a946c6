"""The envelopes and goals that the flow is conditioned on, and the symmetries that reduce them.

In units of the faster of the forward and backward speeds and of the yaw rate, mirrored so that
the faster way is ahead and the goal is on the left, four numbers remain of an envelope.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, gauge, gauge_gradient, sphere
from firl_geometry.se2 import twist_between

# The training range. Distances are in turning radii: the top speed over the yaw rate.
BACKWARD = (0.15, 1.0)
LATERAL = (0.07, 1.5)
POWER = (1.5, 8.0)
DISTANCE = (0.004, 80.0)
# How far, as a ratio of times in the worst direction, an envelope may lie from its family member.
MAX_MISFIT = 1.5

CONDITIONS = (
    *("backward", "lateral", "power", "lean", "cos_bearing", "sin_bearing", "log_distance"),
    *("turn", "cos_turn", "sin_turn", "cos_arrival", "sin_arrival", "distance_part", "turn_part"),
    *("arc_vx", "arc_vy", "arc_wz", "log_arc_time"),
)
_PROBES = sphere(48)


class EnvelopeShape(NamedTuple):
    """A p-norm envelope with forward speed and yaw rate 1.

    `lean` is the part of the fore-aft asymmetry that a one-form carries: 0 gives `Envelope.pnorm`,
    and 1 with a power of 2 gives `Envelope.randers`.
    """

    backward: float
    lateral: float
    power: float
    lean: float

    def envelope(self) -> Envelope:
        drift = self.lean * (1 - 1 / self.backward) / 2
        fore = 1 / (1 - drift)
        aft = 1 / (1 / self.backward + drift)
        rows = Envelope.pnorm(fore, aft, self.lateral, 1.0, self.power).rows
        return Envelope(rows, self.power, np.array([drift, 0.0, 0.0]))


@dataclass(frozen=True)
class Member:
    """The family's nearest to an envelope. `units` (3,) turn its twists into the body's."""

    shape: EnvelopeShape
    packed: Array
    units: Array
    seconds: float
    misfit: float


@lru_cache(maxsize=64)
def nearest_member(envelope: Envelope) -> Member:
    """Match the intercepts, and read power and lean off the gauge; then clip to the range."""
    forward, backward, lateral, yaw = envelope.intercepts
    facing = 1.0 if forward >= backward else -1.0
    top = max(forward, backward)
    slow = _clip(min(forward, backward) / top, BACKWARD)
    corners = np.array([(0.0, y * lateral, w * yaw) for y in (-1, 1) for w in (-1, 1)])
    diagonal, slope, _, _ = np.mean([gauge_gradient(envelope.packed, *c) for c in corners], axis=0)
    drift = facing * top * slope
    shape = EnvelopeShape(
        slow,
        _clip(lateral / top, LATERAL),
        _clip(1 / math.log2(max(diagonal, 1.01)), POWER),
        _clip(-2 * drift / max(1 / slow - 1, 1e-6), (0.0, 1.0)),
    )
    member = shape.envelope()
    units = np.array([facing * top / yaw, top / yaw, facing])
    probes = _PROBES * [1.0, shape.lateral, 1.0]
    ratios = envelope.gauge(probes * units) * yaw / member.gauge(probes)
    return Member(shape, member.packed, units, 1 / yaw, max(ratios.max(), 1 / ratios.min()))


def mirror(goal: Array) -> Array:
    """The signs (3,) that put a goal, and the twists of a path to it, on the left."""
    return np.array([1.0, -1.0, -1.0]) if goal[1] < 0 else np.ones(3)


def size(goal: Array) -> float:
    """A goal's plain distance in the member's units. The flow gives times as multiples of it."""
    return math.hypot(*goal)


def conditions(shape: EnvelopeShape, packed: Array, goal: Array) -> list[float]:
    """The network's view of a mirrored goal in the member's units, in the order of `CONDITIONS`.

    `packed` is the member's `Envelope.packed`. `goal` is (x, y, yaw) in the start's frame.
    """
    x, y, turn = goal.tolist()
    distance = math.hypot(x, y)
    bearing = math.atan2(y, x)
    scale = size(goal)
    vx, vy, wz = twist_between(0.0, 0.0, 0.0, x, y, turn)
    arc_time = gauge(packed, vx, vy, wz)
    return [
        *(math.log(shape.backward), math.log(shape.lateral), 1 / shape.power, shape.lean),
        *(math.cos(bearing), math.sin(bearing), math.log(max(distance, DISTANCE[0]))),
        *(turn, math.cos(turn), math.sin(turn), math.cos(bearing - turn), math.sin(bearing - turn)),
        *(distance / scale, turn / scale),
        *(vx / arc_time, vy / (shape.lateral * arc_time), wz / arc_time),
        math.log(arc_time / scale),
    ]


def _clip(value: float, bounds: tuple[float, float]) -> float:
    return float(min(max(value, bounds[0]), bounds[1]))

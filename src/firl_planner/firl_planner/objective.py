"""What one query may do and what it pays: the map's margins and metric, as the solvers read them.

The cost of a twist is the objective's rate times a factor that is 1 with `spare` metres of
margin, and grows with the square of what is missing. That keeps paths off the hard limits, and in
the middle of a beam or of the stairs' heading band.
"""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_planner.config import Objective
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.layers import Packed
from firl_terrain.cost.metric import Site, level_site, rate, sample, site_time
from firl_terrain.cost.stance import inspect

# A robot that starts past a limit must be back within it this far from its start, m.
ESCAPE_RADIUS = 0.6
# Meanwhile the map's noise may make that limit's figure worse by this much, m or rad.
ESCAPE_SLACK = 0.01
# No point of the body moves further between the poses at which a finished path is checked, m.
CHECK_STRIDE = 0.02


class Rules(NamedTuple):
    """The first argument of the solvers' kernels."""

    field: Packed
    balanced: bool
    spare: float
    stiffness: float  # the extra share of cost at a margin of 0
    radius: float  # from the body's centre to its corners
    start_x: float
    start_y: float
    excused: tuple[float, float, float, float]  # near the start: wall, support, slope, heading

    @classmethod
    def of(cls, field: CostField, start: Array, objective: Objective, spare: float) -> "Rules":
        """Each limit that the start breaks is excused near it, as far as it is broken there."""
        x, y, yaw = start.tolist()
        wall, support, slope, heading = (
            excess + ESCAPE_SLACK if excess > 0 else 0.0
            for excess in _excesses(field.packed, x, y, yaw)
        )
        body = field.packed.parameters
        radius = math.hypot(body.half_length, body.half_width)
        excused = wall, support, slope, heading
        return cls(field.packed, objective == "balanced", spare, 2.0, radius, x, y, excused)


class Measure(NamedTuple):
    """Running totals at each pose of a path, and the first pose that cannot be reached."""

    costs: Array
    times: Array
    blocked_at: int | None

    @property
    def cost(self) -> float:
        """Infinite if the path is blocked."""
        return float(self.costs[-1]) if self.blocked_at is None else math.inf


def measure(rules: Rules, poses: Array) -> Measure:
    """Check and price (n, 3) poses, and the constant twists between them."""
    costs, times, blocked_at = _measure(rules, np.ascontiguousarray(poses))
    return Measure(costs, times, None if blocked_at == len(poses) else blocked_at)


def body_lengths(twists: Array, radius: float) -> Array:
    """For (n, 3) twists, about how far a point at this radius from the body's centre moves."""
    return np.asarray(np.linalg.norm(twists * [1.0, 1.0, radius], axis=1))


@kernel
def _excesses(field: Packed, x: float, y: float, yaw: float) -> tuple[float, float, float, float]:
    stance = inspect(field, x, y, yaw)
    return -stance.wall_margin, -stance.support_margin, stance.slope_excess, stance.heading_excess


@inline_kernel
def may_escape(rules: Rules, x: float, y: float) -> bool:
    """Whether the start breaks a limit, and this point is near enough to it to be excused."""
    near = (x - rules.start_x) ** 2 + (y - rules.start_y) ** 2 <= ESCAPE_RADIUS**2
    return near and max(rules.excused) > 0.0


@noalloc_kernel
def is_excused(rules: Rules, x: float, y: float, yaw: float) -> bool:
    """Whether a pose is near the start, and breaks no limit by more than the start does."""
    if (x - rules.start_x) ** 2 + (y - rules.start_y) ** 2 > ESCAPE_RADIUS**2:
        return False
    wall, support, slope, heading = _excesses(rules.field, x, y, yaw)
    most = rules.excused
    return wall <= most[0] and support <= most[1] and slope <= most[2] and heading <= most[3]


@inline_kernel
def site_at(rules: Rules, x: float, y: float, yaw: float) -> Site:
    """The ground at a pose."""
    return sample(rules.field, x, y, yaw)


@inline_kernel
def crowding(rules: Rules, margin: float) -> float:
    """The factor for having less than the spare margin."""
    if margin >= rules.spare:
        return 1.0
    return 1.0 + rules.stiffness * (1.0 - margin / rules.spare) ** 2


@inline_kernel
def price(rules: Rules, site: Site, vx: float, vy: float, wz: float) -> float:
    """The cost of a twist at a site."""
    if rules.balanced:
        return crowding(rules, site.margin) * rate(rules.field, site, vx, vy, wz)
    return crowding(rules, site.margin) * site_time(rules.field, site, vx, vy, wz)


@kernel
def level_prices(rules: Rules, twists: Array) -> Array:
    """The cost of (n, 3) twists on known, level, open ground. Nowhere is it lower."""
    out = np.empty(len(twists))
    for i in range(len(twists)):
        out[i] = price(rules, level_site(), twists[i, 0], twists[i, 1], twists[i, 2])
    return out


@kernel
def _measure(rules: Rules, poses: Array) -> tuple[Array, Array, int]:
    costs, times, blocked_at = np.zeros(len(poses)), np.zeros(len(poses)), len(poses)
    for i in range(1, len(poses)):
        x0, y0, yaw0 = poses[i - 1, 0], poses[i - 1, 1], poses[i - 1, 2]
        vx, vy, wz = se2.twist_between(x0, y0, yaw0, poses[i, 0], poses[i, 1], poses[i, 2])
        parts = int((math.hypot(vx, vy) + rules.radius * abs(wz)) / CHECK_STRIDE) + 1
        costs[i], times[i] = costs[i - 1], times[i - 1]
        for part in range(parts):
            share = (part + 0.5) / parts
            x, y, yaw = se2.advance(x0, y0, yaw0, share * vx, share * vy, share * wz)
            site = site_at(rules, x, y, yaw)
            if site.margin < 0.0 and not is_excused(rules, x, y, yaw):
                blocked_at = min(blocked_at, i)
            costs[i] += price(rules, site, vx, vy, wz) / parts
            times[i] += site_time(rules.field, site, vx, vy, wz) / parts
    return costs, times, blocked_at

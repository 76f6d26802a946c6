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
from firl_terrain.cost.layers import FieldArrays
from firl_terrain.cost.metric import TerrainSample, level_sample, rate, sample, sample_time
from firl_terrain.cost.stance import check_footprint

# A robot that starts past a limit must be back within it this far from its start, m.
ESCAPE_RADIUS = 0.6
# Meanwhile the map's noise may make that limit's figure worse by this much, m or rad.
ESCAPE_SLACK = 0.01
# No point of the body moves further between the poses at which a finished path is checked, m.
CHECK_STRIDE = 0.02
# What `TimedPath` promises about neighbouring poses, m and rad.
MAX_STEP = 0.1
MAX_TURN = 0.2
# Only the balanced cost has terms of its own that keep paths from walls and edges.
_STIFFNESS = {"balanced": 2.0, "time": 4.0}


class PlanningProblem(NamedTuple):
    """The first argument of the solvers' kernels."""

    field: FieldArrays
    balanced: bool
    spare: float
    stiffness: float  # the extra share of cost at a margin of 0
    radius: float  # from the body's centre to its corners
    start_x: float
    start_y: float
    start_violation: tuple[
        float, float, float, float
    ]  # near the start: wall, support, slope, heading

    @classmethod
    def of(
        cls, field: CostField, start: Array, objective: Objective, spare: float
    ) -> "PlanningProblem":
        """Each limit that the start breaks is relaxed near it, as far as it is broken there."""
        x, y, yaw = start.tolist()
        wall, support, slope, heading = (
            excess + ESCAPE_SLACK if excess > 0 else 0.0
            for excess in _excesses(field.packed, x, y, yaw)
        )
        body = field.packed.parameters
        radius = math.hypot(body.half_length, body.half_width)
        start_violation = wall, support, slope, heading
        balanced = objective == "balanced"
        stiffness = _STIFFNESS[objective]
        return cls(field.packed, balanced, spare, stiffness, radius, x, y, start_violation)


class PathMeasure(NamedTuple):
    """Running totals at each pose of a path, and the first pose that cannot be reached."""

    costs: Array
    times: Array
    blocked_at: int | None

    @property
    def cost(self) -> float:
        """Infinite if the path is blocked."""
        return float(self.costs[-1]) if self.blocked_at is None else math.inf


def measure(problem: PlanningProblem, poses: Array) -> PathMeasure:
    """Check and price (n, 3) poses, and the constant twists between them."""
    costs, times, blocked_at = _measure(problem, np.ascontiguousarray(poses), True)
    return PathMeasure(costs, times, None if blocked_at == len(poses) else blocked_at)


def path_cost(problem: PlanningProblem, poses: Array) -> float:
    """As `measure(problem, poses).cost`, but it looks no further than the first block."""
    costs, _, blocked_at = _measure(problem, np.ascontiguousarray(poses), False)
    return float(costs[-1]) if blocked_at == len(poses) else math.inf


def densified(poses: Array) -> Array:
    """The same curve as a finished path has it, and as it is finally checked."""
    dense = se2.densify(poses, MAX_STEP, MAX_TURN)
    dense[1:-1, 2] = se2.wrap(dense[1:-1, 2])
    return dense


def body_lengths(twists: Array, radius: float) -> Array:
    """For (n, 3) twists, about how far a point at this radius from the body's centre moves."""
    return np.asarray(np.linalg.norm(twists * [1.0, 1.0, radius], axis=1))


@kernel
def _excesses(
    field: FieldArrays, x: float, y: float, yaw: float
) -> tuple[float, float, float, float]:
    stance = check_footprint(field, x, y, yaw)
    return -stance.wall_margin, -stance.support_margin, stance.slope_excess, stance.heading_excess


@inline_kernel
def may_escape(problem: PlanningProblem, x: float, y: float) -> bool:
    """Whether the start breaks a limit, and this point is near enough to it to do so too."""
    near = (x - problem.start_x) ** 2 + (y - problem.start_y) ** 2 <= ESCAPE_RADIUS**2
    return near and max(problem.start_violation) > 0.0


@noalloc_kernel
def is_start_violation(problem: PlanningProblem, x: float, y: float, yaw: float) -> bool:
    """Whether a pose is near the start, and breaks no limit by more than the start does."""
    if (x - problem.start_x) ** 2 + (y - problem.start_y) ** 2 > ESCAPE_RADIUS**2:
        return False
    wall, support, slope, heading = _excesses(problem.field, x, y, yaw)
    most = problem.start_violation
    return wall <= most[0] and support <= most[1] and slope <= most[2] and heading <= most[3]


@inline_kernel
def sample_at(problem: PlanningProblem, x: float, y: float, yaw: float) -> TerrainSample:
    """The ground at a pose."""
    return sample(problem.field, x, y, yaw)


@inline_kernel
def clearance_penalty(problem: PlanningProblem, margin: float) -> float:
    """The factor for having less than the spare margin."""
    if margin >= problem.spare:
        return 1.0
    return 1.0 + problem.stiffness * (1.0 - margin / problem.spare) ** 2


@inline_kernel
def motion_cost(
    problem: PlanningProblem, ground: TerrainSample, vx: float, vy: float, wz: float
) -> float:
    """The cost of a twist at a site."""
    if problem.balanced:
        return clearance_penalty(problem, ground.margin) * rate(problem.field, ground, vx, vy, wz)
    return clearance_penalty(problem, ground.margin) * sample_time(
        problem.field, ground, vx, vy, wz
    )


@kernel
def level_prices(problem: PlanningProblem, twists: Array) -> Array:
    """The cost of (n, 3) twists on known, level, open ground. Nowhere is it lower."""
    out = np.empty(len(twists))
    for i in range(len(twists)):
        out[i] = motion_cost(problem, level_sample(), twists[i, 0], twists[i, 1], twists[i, 2])
    return out


@kernel
def _measure(problem: PlanningProblem, poses: Array, whole: bool) -> tuple[Array, Array, int]:
    costs = np.zeros(len(poses))
    times = np.zeros(len(poses))
    blocked_at = len(poses)
    for i in range(1, len(poses)):
        x0, y0, yaw0 = poses[i - 1, 0], poses[i - 1, 1], poses[i - 1, 2]
        vx, vy, wz = se2.twist_between(x0, y0, yaw0, poses[i, 0], poses[i, 1], poses[i, 2])
        parts = int((math.hypot(vx, vy) + problem.radius * abs(wz)) / CHECK_STRIDE) + 1
        costs[i] = costs[i - 1]
        times[i] = times[i - 1]
        for part in range(parts):
            fraction = (part + 0.5) / parts
            x, y, yaw = se2.advance(x0, y0, yaw0, fraction * vx, fraction * vy, fraction * wz)
            ground = sample_at(problem, x, y, yaw)
            if ground.margin < 0.0 and not is_start_violation(problem, x, y, yaw):
                blocked_at = min(blocked_at, i)
                if not whole:
                    return costs, times, blocked_at
            costs[i] += motion_cost(problem, ground, vx, vy, wz) / parts
            times[i] += sample_time(problem.field, ground, vx, vy, wz) / parts
    return costs, times, blocked_at

"""Shortening a path under the map's own metric, by damped Gauss-Newton steps on its knots.

The energy is Σ c_i² / s_i, where c_i is the cost of segment i by the trapezoid rule and s_i was
that cost when the knots were last spread evenly. A map has kinks and jumps, so derivatives are
differences over a centimetre, and each knot takes its own share of a step: the best shares are
found along the chain by dynamic programming. One awkward knot then holds up no other. Knots
that have settled are left alone, so the work goes where the path is still wrong.
"""

import math

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.geodesic import BAND, solve_banded
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_planner.objective import PlanningProblem, motion_cost, sample_at
from firl_terrain.cost.metric import TerrainSample

# Between knots, in metres that a corner of the body moves: coarse, then fine.
SPACINGS = (0.3, 0.15, 0.1)
_KNOTS = (8, 3000)
_MAX_STEPS = 12
# A knot has settled once no step within so many knots promises this share of a segment's cost.
_NEIGHBOURS = 2
_SETTLED = 6e-3
_PROBE = 0.01
_LONGEST_STEP = 1.0  # m that a corner of the body moves
_ALIKE = 0.9  # the cosine between two twists
_FRACTIONS = (0.0, 0.3, 1.0)
# What taking each share does to a knot's damping.
_DAMPING_FACTORS = (20.0, 3.0, 0.3)


def refine(problem: PlanningProblem, poses: Array, spacings: tuple[float, ...] = SPACINGS) -> Array:
    """A cheaper path between the same ends. It is not checked, and may be blocked."""
    poses = np.array(poses, float, order="C")
    for spacing in spacings if len(poses) > 1 else ():
        poses = _spread(poses, spacing, problem.radius)
        _descend(problem, poses)
    return poses


@kernel
def _spread(poses: Array, spacing: float, radius: float) -> Array:
    """Poses along the same curve, evenly apart for a body of this radius."""
    along = np.zeros(len(poses))
    for i in range(1, len(poses)):
        vx, vy, wz = _twist(poses, i - 1, poses, i)
        along[i] = along[i - 1] + math.sqrt(vx * vx + vy * vy + (radius * wz) ** 2) + 1e-12
    count = min(max(int(along[-1] / spacing + 2), _KNOTS[0]), _KNOTS[1])
    knots = np.empty((count, 3))
    i = 0
    for k in range(1, count - 1):
        wanted = along[-1] * k / (count - 1)
        while along[i + 1] < wanted:
            i += 1
        vx, vy, wz = _weighted_twist(poses, i, (wanted - along[i]) / (along[i + 1] - along[i]))
        knots[k, 0], knots[k, 1], knots[k, 2] = se2.advance(
            poses[i, 0], poses[i, 1], poses[i, 2], vx, vy, wz
        )
    for axis in range(3):
        knots[0, axis] = poses[0, axis]
        knots[-1, axis] = poses[-1, axis]
    return knots


@kernel
def _descend(problem: PlanningProblem, knots: Array) -> None:
    """Move the inner knots. Each stretch of unsettled ones takes its own step, with fixed ends."""
    count = len(knots)
    fractions = np.empty(count - 1)
    grounds = [_ground(problem, knots, i) for i in range(count)]
    for i in range(count - 1):
        vx, vy, wz = _twist(knots, i, knots, i + 1)
        fractions[i] = _cost(problem, grounds[i], grounds[i + 1], vx, vy, wz) + 1e-9
    damping = np.full(count, 1e-3)
    due = np.zeros(count, np.int64)  # the last step that each knot takes part in
    for turn in range(_MAX_STEPS):
        last = 0
        while last < count - 1:
            first = last
            last += 1
            while last < count - 1 and due[last] >= turn:
                last += 1
            if last == first + 1:
                continue
            stretch = knots[first : last + 1]
            shares = fractions[first:last]
            gradient, hessian = _linearise(problem, stretch, grounds, first, shares, damping)
            step = np.zeros(len(gradient))
            if not solve_banded(gradient, hessian, hessian, 0.0, step):
                continue
            _shorten(step, problem.radius)
            taken = _take_step(problem, stretch, grounds, first, step, shares)
            for i in range(first + 1, last):
                eased = damping[i] * _DAMPING_FACTORS[taken[i - first]]
                damping[i] = min(max(eased, 1e-5), 100.0)
                promise = 0.0
                for row in range(3 * (i - first), 3 * (i - first + 1)):
                    promise -= gradient[row] * step[row]
                if promise > _SETTLED * fractions[i]:
                    for near in range(max(i - _NEIGHBOURS, 0), min(i + _NEIGHBOURS + 1, count)):
                        due[near] = turn + 1


@inline_kernel
def _shorten(step: Array, radius: float) -> None:
    """Ground is priced only at the knots, so a long leap off dear ground can look like a gain."""
    for row in range(0, len(step), 3):
        size = math.sqrt(step[row] ** 2 + step[row + 1] ** 2 + (radius * step[row + 2]) ** 2)
        for axis in range(3):
            step[row + axis] /= max(size / _LONGEST_STEP, 1.0)


@inline_kernel
def _ground(problem: PlanningProblem, knots: Array, i: int) -> TerrainSample:
    return sample_at(problem, knots[i, 0], knots[i, 1], knots[i, 2])


@inline_kernel
def _twist(a: Array, i: int, b: Array, j: int) -> tuple[float, float, float]:
    return se2.twist_between(a[i, 0], a[i, 1], a[i, 2], b[j, 0], b[j, 1], b[j, 2])


@inline_kernel
def _weighted_twist(knots: Array, i: int, weight: float) -> tuple[float, float, float]:
    vx, vy, wz = _twist(knots, i, knots, i + 1)
    return weight * vx, weight * vy, weight * wz


@noalloc_kernel
def _cost(
    problem: PlanningProblem,
    first: TerrainSample,
    last: TerrainSample,
    vx: float,
    vy: float,
    wz: float,
) -> float:
    return 0.5 * (motion_cost(problem, first, vx, vy, wz) + motion_cost(problem, last, vx, vy, wz))


@kernel
def _linearise(
    problem: PlanningProblem,
    knots: Array,
    grounds: list[TerrainSample],
    offset: int,
    fractions: Array,
    damping: Array,
) -> tuple[Array, Array]:
    """Half the energy's gradient, and a positive model of its Hessian for `solve_banded`.

    `grounds` and `damping` are those of the whole path, in which these knots begin at `offset`.
    """
    gradient = np.zeros(knots.size)
    hessian = np.zeros((knots.size, BAND))
    weights = np.empty(len(fractions))
    jacobian = np.zeros((4, 6))
    probes = np.empty(14)
    for i in range(len(fractions)):
        first = grounds[offset + i]
        last = grounds[offset + i + 1]
        weights[i] = _add_motion(
            problem, knots, i, first, last, fractions[i], jacobian, gradient, hessian
        )
        if i > 0 and not _is_featureless(problem, first):
            _add_ground(
                problem, knots, i, first, weights[i - 1], weights[i], probes, gradient, hessian
            )
    for row in range(knots.size):
        hessian[row, 0] = hessian[row, 0] * (1.0 + 0.1 * damping[offset + row // 3]) + 1e-9
    return gradient, hessian


@inline_kernel
def _is_featureless(problem: PlanningProblem, ground: TerrainSample) -> bool:
    """Whether a small shift of the pose changes no cost."""
    even = ground.scale == 1.0 or not problem.balanced
    return ground.plain and even and ground.margin >= 2.0 * problem.spare


@noalloc_kernel
def _add_motion(
    problem: PlanningProblem,
    knots: Array,
    i: int,
    first: TerrainSample,
    last: TerrainSample,
    fraction: float,
    jacobian: Array,
    gradient: Array,
    hessian: Array,
) -> float:
    """Add what a segment's twist contributes, with the ground held fixed. Returns c_i / s_i.

    The Jacobian's rows are vx, vy, wz and the chord's sideways shift: a string's tension.
    """
    vx, vy, wz = _twist(knots, i, knots, i + 1)
    at_first = motion_cost(problem, first, vx, vy, wz)
    at_last = motion_cost(problem, last, vx, vy, wz)
    cost = 0.5 * (at_first + at_last)
    dearer = first if at_first > at_last else last  # whose metric stands for both
    share = cost / max(at_first, at_last) if cost > 0.0 else 1.0
    cos = math.cos(knots[i, 2] + 0.5 * wz)
    sin = math.sin(knots[i, 2] + 0.5 * wz)
    for end in range(2):
        at = 3 * end
        sign = 2.0 * end - 1.0
        jacobian[0, at] = sign * cos
        jacobian[0, at + 1] = sign * sin
        jacobian[0, at + 2] = vy / 2
        jacobian[1, at] = -sign * sin
        jacobian[1, at + 1] = sign * cos
        jacobian[1, at + 2] = -vx / 2
        jacobian[3, at] = -sign * sin
        jacobian[3, at + 1] = sign * cos
        jacobian[2, at + 2] = sign
    h = 0.04 * math.sqrt(vx * vx + vy * vy + 0.3 * wz * wz) + 1e-9
    tension = 0.0
    for axis in range(4):
        slope = 0.0
        bend = tension
        if axis < 3:
            dx = h * (axis == 0)
            dy = h * (axis == 1)
            dw = h * (axis == 2)
            more = share * motion_cost(problem, dearer, vx + dx, vy + dy, wz + dw)
            less = share * motion_cost(problem, dearer, vx - dx, vy - dy, wz - dw)
            slope = cost * (more - less) / (2.0 * h * fraction)
            bend = max(more * more + less * less - 2.0 * cost * cost, 0.0) / (
                2.0 * h * h * fraction
            )
            bend += 1e-4 * cost * cost / (h * h * fraction)
            tension = bend if axis == 0 else tension
        for r in range(6):
            gradient[3 * i + r] += slope * jacobian[axis, r]
            for c in range(r + 1):
                hessian[3 * i + r, r - c] += bend * jacobian[axis, r] * jacobian[axis, c]
    return cost / fraction


@noalloc_kernel
def _add_ground(
    problem: PlanningProblem,
    knots: Array,
    i: int,
    ground: TerrainSample,
    weight_in: float,
    weight_out: float,
    probes: Array,
    gradient: Array,
    hessian: Array,
) -> None:
    """Add what the ground at an inner knot contributes, with the twists held fixed."""
    ax, ay, aw = _weighted_twist(knots, i - 1, weight_in)
    bx, by, bw = _weighted_twist(knots, i, weight_out)
    sizes = math.sqrt((ax * ax + ay * ay + aw * aw) * (bx * bx + by * by + bw * bw))
    alike = ax * bx + ay * by + aw * bw > _ALIKE * sizes
    values = probes[:7]
    margins = probes[7:]
    for probe in range(7):
        axis = probe // 2
        h = _PROBE if probe % 2 else -_PROBE
        x = knots[i, 0] + h * (axis == 0)
        y = knots[i, 1] + h * (axis == 1)
        there = ground if axis == 3 else sample_at(problem, x, y, knots[i, 2] + h * (axis == 2))
        if alike:  # a metric is 1-homogeneous, so twists that point the same way add up
            values[probe] = 0.5 * motion_cost(problem, there, ax + bx, ay + by, aw + bw)
        else:
            values[probe] = 0.5 * motion_cost(problem, there, ax, ay, aw)
            values[probe] += 0.5 * motion_cost(problem, there, bx, by, bw)
        margins[probe] = there.margin
    # Just outside the spare margin, some of its curvature warns a knot of what lies ahead.
    nearness = min(max(2.0 - ground.margin / problem.spare, 0.0), 1.0) ** 2
    clearance = nearness * 2.0 * problem.stiffness * values[6] / problem.spare**2
    for r in range(3):
        less, more = values[2 * r], values[2 * r + 1]
        gradient[3 * i + r] += (more - less) / (2.0 * _PROBE)
        hessian[3 * i + r, 0] += 0.5 * max(more + less - 2.0 * values[6], 0.0) / _PROBE**2
        for c in range(r + 1):
            rises = (margins[2 * r + 1] - margins[2 * r]) * (margins[2 * c + 1] - margins[2 * c])
            hessian[3 * i + r, r - c] += 0.5 * clearance * rises / (2.0 * _PROBE) ** 2


@kernel
def _take_step(
    problem: PlanningProblem,
    knots: Array,
    grounds: list[TerrainSample],
    offset: int,
    step: Array,
    fractions: Array,
) -> Array:
    """Move each knot and its ground by its best share of the step. Returns the shares' indices."""
    count = len(knots)
    choices = len(_FRACTIONS)
    places = np.empty((count * choices, 3))
    for row in range(len(places)):
        for axis in range(3):
            i = row // choices
            places[row, axis] = knots[i, axis] + _FRACTIONS[row % choices] * step[3 * i + axis]
    sites = [
        _ground(problem, places, row)
        if row % choices and choices < row < len(places) - choices
        else grounds[offset + row // choices]
        for row in range(len(places))
    ]
    energies = np.zeros(len(places))
    before = np.zeros(len(places), np.int64)
    for row in range(choices, len(places)):
        i = row // choices - 1
        energies[row] = math.inf
        # Neighbours take the same share, or the next.
        for other in range(max(row - choices - 1, choices * i), min(row - 1, choices * (i + 1))):
            vx, vy, wz = _twist(places, other, places, row)
            cost = _cost(problem, sites[other], sites[row], vx, vy, wz)
            if energies[other] + cost * cost / fractions[i] <= energies[row]:
                energies[row] = energies[other] + cost * cost / fractions[i]
                before[row] = other
    taken = np.empty(count, np.int64)
    row = len(places) - 1
    for i in range(count - 1, -1, -1):
        knots[i, 0], knots[i, 1], knots[i, 2] = places[row, 0], places[row, 1], places[row, 2]
        grounds[offset + i] = sites[row]
        taken[i] = row % choices
        row = before[row]
    return taken

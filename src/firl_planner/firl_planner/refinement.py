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
from firl_planner.objective import PlanningProblem, body_lengths, motion_cost, sample_at
from firl_terrain.cost.metric import TerrainSample

# Between knots, in metres that a corner of the body moves: coarse, then fine.
SPACINGS = (0.3, 0.15, 0.1)
_KNOTS = (8, 3000)
_MAX_STEPS = 12
# A knot has settled once no step within so many knots promises this share of a segment's cost.
_NEIGHBOURS = 2
_SETTLED = 6e-3
_PROBE = 0.01
_FRACTIONS = (0.0, 0.3, 1.0)
# What taking each share does to a knot's damping.
_DAMPING_FACTORS = (20.0, 3.0, 0.3)


def refine(problem: PlanningProblem, poses: Array, spacings: tuple[float, ...] = SPACINGS) -> Array:
    """A cheaper path between the same ends. It is not checked, and may be blocked."""
    for spacing in spacings:
        poses = spread(poses, spacing, problem.radius)
        _descend(problem, poses)
    return poses


def spread(poses: Array, spacing: float, radius: float) -> Array:
    """Poses along the same curve, evenly apart for a body of this radius."""
    twists = se2.twists(poses)
    lengths = body_lengths(twists, radius) + 1e-12
    along = np.concatenate([[0.0], np.cumsum(lengths)])
    count = int(np.clip(along[-1] / spacing + 2, *_KNOTS))
    wanted = np.linspace(0.0, along[-1], count)[1:-1]
    segment = np.searchsorted(along, wanted) - 1
    parts = twists[segment] * ((wanted - along[segment]) / lengths[segment])[:, None]
    return np.concatenate([poses[:1], se2.compose(poses[segment], se2.exp(parts)), poses[-1:]])


@kernel
def _descend(problem: PlanningProblem, knots: Array) -> None:
    """Move the inner knots. Each stretch of unsettled ones takes its own step, with fixed ends."""
    count = len(knots)
    fractions = np.empty(count - 1)
    ground = _ground(problem, knots, 0)
    for i in range(count - 1):
        before = ground
        ground = _ground(problem, knots, i + 1)
        vx, vy, wz = _twist(knots, i, knots, i + 1)
        fractions[i] = _cost(problem, before, ground, vx, vy, wz) + 1e-9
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
            gradient, hessian = _linearise(problem, stretch, shares, damping[first:])
            step = np.zeros(len(gradient))
            if not solve_banded(gradient, hessian, hessian, 0.0, step):
                continue
            taken = _take_step(problem, stretch, step, shares)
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
def _ground(problem: PlanningProblem, knots: Array, i: int) -> TerrainSample:
    return sample_at(problem, knots[i, 0], knots[i, 1], knots[i, 2])


@inline_kernel
def _twist(a: Array, i: int, b: Array, j: int) -> tuple[float, float, float]:
    return se2.twist_between(a[i, 0], a[i, 1], a[i, 2], b[j, 0], b[j, 1], b[j, 2])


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
    problem: PlanningProblem, knots: Array, fractions: Array, damping: Array
) -> tuple[Array, Array]:
    """Half the energy's gradient, and a positive model of its Hessian for `solve_banded`."""
    gradient = np.zeros(knots.size)
    hessian = np.zeros((knots.size, BAND))
    weights = np.empty(len(fractions))
    jacobian = np.zeros((4, 6))
    probes = np.empty(14)
    last = _ground(problem, knots, 0)
    for i in range(len(fractions)):
        first = last
        last = _ground(problem, knots, i + 1)
        weights[i] = _add_motion(
            problem, knots, i, first, last, fractions[i], jacobian, gradient, hessian
        )
        if i > 0:
            _add_ground(
                problem, knots, i, first, weights[i - 1], weights[i], probes, gradient, hessian
            )
    for row in range(knots.size):
        hessian[row, 0] = hessian[row, 0] * (1.0 + 0.1 * damping[row // 3]) + 1e-9
    return gradient, hessian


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
    cost = _cost(problem, first, last, vx, vy, wz)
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
            more = _cost(problem, first, last, vx + dx, vy + dy, wz + dw)
            less = _cost(problem, first, last, vx - dx, vy - dy, wz - dw)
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
    ax, ay, aw = _twist(knots, i - 1, knots, i)
    bx, by, bw = _twist(knots, i, knots, i + 1)
    values = probes[:7]
    margins = probes[7:]
    for probe in range(7):
        axis = probe // 2
        h = _PROBE if probe % 2 else -_PROBE
        x = knots[i, 0] + h * (axis == 0)
        y = knots[i, 1] + h * (axis == 1)
        there = ground if axis == 3 else sample_at(problem, x, y, knots[i, 2] + h * (axis == 2))
        values[probe] = 0.5 * weight_in * motion_cost(problem, there, ax, ay, aw)
        values[probe] += 0.5 * weight_out * motion_cost(problem, there, bx, by, bw)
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
def _take_step(problem: PlanningProblem, knots: Array, step: Array, fractions: Array) -> Array:
    """Move each knot by its best share of the step. Returns the shares' indices."""
    count = len(knots)
    choices = len(_FRACTIONS)
    places = np.empty((count * choices, 3))
    for row in range(len(places)):
        for axis in range(3):
            i = row // choices
            places[row, axis] = knots[i, axis] + _FRACTIONS[row % choices] * step[3 * i + axis]
    sites = [_ground(problem, places, row) for row in range(len(places))]
    energies = np.zeros(len(places))
    before = np.zeros(len(places), np.int64)
    for row in range(choices, len(places)):
        i = row // choices - 1
        energies[row] = math.inf
        for other in range(choices * i, choices * (i + 1)):
            vx, vy, wz = _twist(places, other, places, row)
            cost = _cost(problem, sites[other], sites[row], vx, vy, wz)
            if energies[other] + cost * cost / fractions[i] <= energies[row]:
                energies[row] = energies[other] + cost * cost / fractions[i]
                before[row] = other
    taken = np.empty(count, np.int64)
    row = len(places) - 1
    for i in range(count - 1, -1, -1):
        knots[i, 0], knots[i, 1], knots[i, 2] = places[row, 0], places[row, 1], places[row, 2]
        taken[i] = row % choices
        row = before[row]
    return taken

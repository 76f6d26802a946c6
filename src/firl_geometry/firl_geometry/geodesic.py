"""Geodesics of an envelope on open ground, by damped Newton steps on a path's energy.

A path is (n + 1, 3) knots, joined by constant twists ξ_i; its yaw is not wrapped, so that it
keeps its winding. The energy Σ F(ξ_i)² / s_i is least for a shortest path on which segment i
takes the share s_i of the time: a geodesic at constant Finsler speed, sampled at fixed times.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import FIRST_ROW, axis_pace, gauge, gauge_gradient
from firl_geometry.jit import kernel
from firl_geometry.se2 import advance, twist_between

MAX_TURN = 3.0
# A knot's three coordinates meet only those of its neighbours: five entries below the diagonal.
BAND = 6
_MAX_STEPS = 80


@kernel
def time_fractions(segments: int) -> Array:
    """Each segment's share of the time: short at the ends, where a path does its turning."""
    fractions = np.empty(segments)
    for i in range(segments):
        fractions[i] = math.sin(0.5 * math.pi / segments) * math.sin(math.pi * (i + 0.5) / segments)
    return fractions


@kernel
def _twist(knots: Array, i: int) -> tuple[float, float, float]:
    return twist_between(
        knots[i, 0], knots[i, 1], knots[i, 2], knots[i + 1, 0], knots[i + 1, 1], knots[i + 1, 2]
    )


@kernel
def _energy_and_time(knots: Array, packed: Array, fractions: Array) -> tuple[float, float]:
    energy = time = 0.0
    for i in range(len(fractions)):
        if not abs(knots[i + 1, 2] - knots[i, 2]) < MAX_TURN:
            return math.inf, math.inf
        vx, vy, wz = _twist(knots, i)
        part = gauge(packed, vx, vy, wz)
        energy += 0.5 * part * part / fractions[i]
        time += part
    return energy, time


@kernel
def path_time(knots: Array, packed: Array) -> float:
    """The length under the gauge; infinite if a segment turns by `MAX_TURN` or more.

    `knots` are poses (n, 3), and `packed` is `Envelope.packed`.
    """
    return _energy_and_time(knots, packed, np.ones(len(knots) - 1))[1]


@kernel
def halved(knots: Array) -> Array:
    """The same curve with twice the segments."""
    out = np.empty((2 * len(knots) - 1, 3))
    for i in range(len(knots)):
        out[2 * i, 0], out[2 * i, 1], out[2 * i, 2] = knots[i, 0], knots[i, 1], knots[i, 2]
    for i in range(len(knots) - 1):
        vx, vy, wz = _twist(knots, i)
        x, y, _ = advance(knots[i, 0], knots[i, 1], knots[i, 2], 0.5 * vx, 0.5 * vy, 0.5 * wz)
        out[2 * i + 1, 0] = x
        out[2 * i + 1, 1] = y
        out[2 * i + 1, 2] = knots[i, 2] + 0.5 * wz
    return out


@kernel
def _twist_derivatives(packed: Array, vx: float, vy: float, wz: float, out: Array) -> None:
    """Of F²/2 by the twist: the Hessian into out[:3], and the gradient into out[3]."""
    time, dx, dy, dw = gauge_gradient(packed, vx, vy, wz)
    slope = (dx, dy, dw)
    power = packed[0]
    norm = max(time - packed[1] * vx - packed[2] * vy - packed[3] * wz, 1e-300)
    # Below p = 2 the true curvature vanishes between kinks; p = 2's factor bounds F from above.
    bend = max(power - 1.0, 1.0) * time / norm
    for a in range(3):
        out[3, a] = time * slope[a]
        for b in range(3):
            radial = (slope[a] - packed[1 + a]) * (slope[b] - packed[1 + b])
            out[a, b] = slope[a] * slope[b] - bend * radial
    for k in range(FIRST_ROW, len(packed), 3):
        along = (packed[k] * vx + packed[k + 1] * vy + packed[k + 2] * wz) / norm
        if along > 0.0:
            weight = bend if power == 2.0 else bend * max(along, 1e-3) ** (power - 2.0)
            for a in range(3):
                for b in range(3):
                    out[a, b] += weight * packed[k + a] * packed[k + b]


@kernel
def _knot_derivatives(
    knots: Array, i: int, packed: Array, local: Array, jacobian: Array, curving: Array
) -> None:
    """By the segment's two knots: the twist's Jacobian (3, 6), and what its curvature adds (6, 6).

    The twist's linear part is arc(w) R(-m) d, with d the chord, m the mean yaw and w the turn.
    """
    vx, vy, wz = _twist(knots, i)
    _twist_derivatives(packed, vx, vy, wz, local)
    if abs(wz) < 1e-3:
        arc = 1.0 + wz * wz / 24.0
        growth = wz / 12.0
        bend = 1.0 / 12.0
    else:
        arc = 0.5 * wz / math.sin(0.5 * wz)
        growth = 1.0 / wz - 0.5 / math.tan(0.5 * wz)  # arc'/arc; `bend` is arc''/arc
        bend = growth * growth + (arc * arc - 1.0) / (wz * wz)
    cos = arc * math.cos(knots[i, 2] + 0.5 * wz)
    sin = arc * math.sin(knots[i, 2] + 0.5 * wz)
    gx, gy = local[3, 0], local[3, 1]
    world_x = cos * gx - sin * gy
    world_y = sin * gx + cos * gy
    dot = gx * vx + gy * vy
    cross = gx * vy - gy * vx
    for end in range(2):
        at = 3 * end
        sign = 2.0 * end - 1.0
        jacobian[0, at] = sign * cos
        jacobian[0, at + 1] = sign * sin
        jacobian[1, at] = -sign * sin
        jacobian[1, at + 1] = sign * cos
        jacobian[0, at + 2] = 0.5 * vy + sign * growth * vx
        jacobian[1, at + 2] = -0.5 * vx + sign * growth * vy
        jacobian[2, at + 2] = sign
        for other in range(2):
            yaw = 3 * other + 2
            turn = 2.0 * other - 1.0
            curving[at, yaw] = curving[yaw, at] = sign * (turn * growth * world_x - 0.5 * world_y)
            curving[at + 1, yaw] = sign * (turn * growth * world_y + 0.5 * world_x)
            curving[yaw, at + 1] = curving[at + 1, yaw]
            mixed = 0.5 * (sign + turn) * growth * cross
            curving[at + 2, yaw] = (sign * turn * bend - 0.25) * dot + mixed


@kernel
def newton_system(knots: Array, packed: Array, fractions: Array) -> tuple[Array, Array, Array]:
    """The energy's gradient and Hessian by every coordinate, and the matrix that damps a step.

    Both matrices are banded: [r, k] is the entry of row r that lies k left of the diagonal.
    Damping charges a step for how it changes the twists, each axis at its own pace.
    """
    size = 3 * len(knots)
    gradient = np.zeros(size)
    hessian = np.zeros((size, BAND))
    damping = np.zeros((size, BAND))
    local = np.empty((4, 3))
    jacobian = np.zeros((3, 6))
    curving = np.zeros((6, 6))
    pace = axis_pace(packed)
    for i in range(len(fractions)):
        _knot_derivatives(knots, i, packed, local, jacobian, curving)
        weight = 1.0 / fractions[i]
        for r in range(6):
            jx = weight * jacobian[0, r]
            jy = weight * jacobian[1, r]
            jw = weight * jacobian[2, r]
            gradient[3 * i + r] += jx * local[3, 0] + jy * local[3, 1] + jw * local[3, 2]
            hx = jx * local[0, 0] + jy * local[0, 1] + jw * local[0, 2]
            hy = jx * local[1, 0] + jy * local[1, 1] + jw * local[1, 2]
            hw = jx * local[2, 0] + jy * local[2, 1] + jw * local[2, 2]
            px = jx * pace[0] ** 2
            py = jy * pace[1] ** 2
            pw = jw * pace[2] ** 2
            for c in range(r + 1):
                cx, cy, cw = jacobian[0, c], jacobian[1, c], jacobian[2, c]
                hessian[3 * i + r, r - c] += hx * cx + hy * cy + hw * cw + weight * curving[r, c]
                damping[3 * i + r, r - c] += px * cx + py * cy + pw * cw
    return gradient, hessian, damping


@kernel
def solve_banded(
    gradient: Array, hessian: Array, damping: Array, amount: float, step: Array
) -> bool:
    """Newton's step for the inner knots, by banded Cholesky. False if the matrix is indefinite.

    The arrays are as `newton_system` gives them, and the matrix is `hessian + amount * damping`.
    """
    stop = len(gradient) - 3
    factor = np.zeros_like(hessian)  # its diagonal holds reciprocals
    for r in range(3, stop):
        first = max(3, r - r % 3 - 3)
        forward = -gradient[r]
        for c in range(first, r + 1):
            total = hessian[r, r - c] + amount * damping[r, r - c]
            for k in range(first, c):
                total -= factor[r, r - k] * factor[c, c - k]
            if c < r:
                factor[r, r - c] = total * factor[c, 0]
                forward -= factor[r, r - c] * step[c]
            elif total > 0.0:
                factor[r, 0] = 1.0 / math.sqrt(total)
            else:
                return False
        step[r] = forward * factor[r, 0]
    for r in range(stop - 1, 2, -1):
        for below in range(r + 1, min(r + BAND, stop)):
            step[r] -= factor[below, below - r] * step[below]
        step[r] *= factor[r, 0]
    return True


@kernel
def refine(seed: Array, packed: Array, tolerance: float) -> tuple[Array, float]:
    """The locally shortest path between the seed's ends, and its time.

    It stops when a step gains less than the part `tolerance` of the energy.
    """
    knots = seed.copy()
    trial = seed.copy()
    fractions = time_fractions(len(seed) - 1)
    step = np.zeros(seed.size)
    amount = 0.01
    energy, time = _energy_and_time(knots, packed, fractions)
    for _ in range(_MAX_STEPS):
        gradient, hessian, damping = newton_system(knots, packed, fractions)
        lower = shorter = math.inf
        while amount < 1e5:
            if solve_banded(gradient, hessian, damping, amount, step):
                for r in range(3, len(step) - 3):
                    trial[r // 3, r % 3] = knots[r // 3, r % 3] + step[r]
                lower, shorter = _energy_and_time(trial, packed, fractions)
                if lower <= energy * (1.0 + 1e-12):
                    break
            amount *= 4.0
        if not lower < energy:
            break
        # A heavily damped step gains little even far from the minimum.
        settled = energy - lower < tolerance * energy / (1.0 + 10.0 * amount)
        knots, trial, energy, time = trial, knots, lower, shorter
        if settled:
            break
        amount = max(amount / 4.0, 1e-5)
    return knots, time

"""Planar poses (x, y, yaw) and body twists (vx, vy, wz).

A twist here is a displacement: the body velocity that does the motion in one second. The array
functions broadcast over leading axes; `advance` and `twist_between` serve other kernels.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel


@kernel
def wrap_angle(angle: float) -> float:
    """One angle, brought into [-π, π)."""
    return angle - math.tau * np.floor(angle / math.tau + 0.5)  # type: ignore[no-any-return]


@kernel
def _chord_over_arc(half_turn: float) -> float:
    return 1.0 if abs(half_turn) < 1e-8 else math.sin(half_turn) / half_turn


@kernel
def advance(
    x: float, y: float, yaw: float, vx: float, vy: float, wz: float
) -> tuple[float, float, float]:
    """The pose after holding a twist for one second. Its yaw is wrapped."""
    chord = _chord_over_arc(0.5 * wz)
    cos = chord * math.cos(yaw + 0.5 * wz)
    sin = chord * math.sin(yaw + 0.5 * wz)
    return x + cos * vx - sin * vy, y + sin * vx + cos * vy, wrap_angle(yaw + wz)


@kernel
def twist_between(
    x0: float, y0: float, yaw0: float, x1: float, y1: float, yaw1: float
) -> tuple[float, float, float]:
    """The twist that joins two poses in one second, turning the short way."""
    wz = wrap_angle(yaw1 - yaw0)
    arc = 1.0 / _chord_over_arc(0.5 * wz)
    cos = arc * math.cos(yaw0 + 0.5 * wz)
    sin = arc * math.sin(yaw0 + 0.5 * wz)
    return cos * (x1 - x0) + sin * (y1 - y0), cos * (y1 - y0) - sin * (x1 - x0), wz


def wrap(angle: ArrayLike) -> Array:
    """Angles, brought into [-π, π)."""
    radians = np.asarray(angle, dtype=float)
    return radians - math.tau * np.floor(radians / math.tau + 0.5)


def compose(a: ArrayLike, b: ArrayLike) -> Array:
    """The pose that is `b` in the frame of `a`."""
    ax, ay, ayaw = _columns(a)
    bx, by, byaw = _columns(b)
    cos = np.cos(ayaw)
    sin = np.sin(ayaw)
    return np.stack([ax + cos * bx - sin * by, ay + sin * bx + cos * by, wrap(ayaw + byaw)], -1)


def between(a: ArrayLike, b: ArrayLike) -> Array:
    """`b` as seen from `a`, so that `compose(a, between(a, b))` is `b`."""
    ax, ay, ayaw = _columns(a)
    bx, by, byaw = _columns(b)
    cos = np.cos(ayaw)
    sin = np.sin(ayaw)
    dx = bx - ax
    dy = by - ay
    return np.stack([cos * dx + sin * dy, cos * dy - sin * dx, wrap(byaw - ayaw)], -1)


def exp(twist: ArrayLike) -> Array:
    """The pose that a twist reaches from the origin."""
    rows = _rows(twist)
    return _exp_rows(rows).reshape(np.shape(twist))


def log(pose: ArrayLike) -> Array:
    """The twist that reaches a pose from the origin, turning the short way."""
    rows = _rows(pose)
    return _twist_rows(np.zeros_like(rows), rows).reshape(np.shape(pose))


def twists(poses: ArrayLike) -> Array:
    """The (n - 1, 3) twists that join the neighbours among (n, 3) poses."""
    rows = _rows(poses)
    return _twist_rows(rows[:-1], rows[1:])


def densify(poses: ArrayLike, max_step: float, max_turn: float) -> Array:
    """The same curve, with neighbours at most `max_step` m and `max_turn` rad apart.

    Every given pose is kept, unchanged.
    """
    knots = _rows(poses)
    steps = twists(knots)
    needed = np.maximum(np.hypot(*steps.T[:2]) / max_step, np.abs(steps[:, 2]) / max_turn)
    return _subdivide(knots, steps, np.maximum(np.ceil(needed - 1e-9), 1).astype(np.int64))


def _columns(values: ArrayLike) -> tuple[Array, Array, Array]:
    array = np.asarray(values, dtype=float)
    return array[..., 0], array[..., 1], array[..., 2]


def _rows(values: ArrayLike) -> Array:
    return np.array(values, dtype=float, order="C").reshape(-1, 3)


@kernel
def _exp_rows(steps: Array) -> Array:
    out = np.empty_like(steps)
    for i in range(len(steps)):
        out[i, 0], out[i, 1], out[i, 2] = advance(
            0.0, 0.0, 0.0, steps[i, 0], steps[i, 1], steps[i, 2]
        )
    return out


@kernel
def _twist_rows(a: Array, b: Array) -> Array:
    out = np.empty_like(a)
    for i in range(len(a)):
        out[i, 0], out[i, 1], out[i, 2] = twist_between(
            a[i, 0], a[i, 1], a[i, 2], b[i, 0], b[i, 1], b[i, 2]
        )
    return out


@kernel
def _subdivide(knots: Array, steps: Array, counts: Array) -> Array:
    out = np.empty((counts.sum() + min(len(knots), 1), 3))
    row = 0
    for i in range(len(knots)):
        x, y, yaw = knots[i, 0], knots[i, 1], knots[i, 2]
        out[row, 0] = x
        out[row, 1] = y
        out[row, 2] = yaw
        row += 1
        for j in range(1, counts[i] if i < len(counts) else 0):
            part = j / counts[i]
            out[row, 0], out[row, 1], out[row, 2] = advance(
                x, y, yaw, part * steps[i, 0], part * steps[i, 1], part * steps[i, 2]
            )
            row += 1
    return out

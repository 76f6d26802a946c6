"""The gradient and Hessian of F²/2 on straight segments, by finite differences.

Velocities are gathered by configuration, since it is a new configuration that costs: an arm's
needs its mass matrix.
"""

import numpy as np

from firl_bodies.metric import Metric
from firl_geometry.arrays import Array

_STEP = 1e-4


def segment_derivatives(
    metric: Metric, knots: Array, sharpness: float, units: Array, limits: Array
) -> tuple[Array, Array]:
    """(segments, 2n) and (segments, 2n, 2n), by each segment's two knots, measured in `units`.

    `knots` are (segments + 1, n), and `units` is (n,). `limits` (2, n) are each axis's least and
    greatest value.
    """
    size = metric.dimension
    chords = np.diff(knots, axis=0)
    middles = knots[:-1] + chords / 2
    axes = np.eye(size)
    left, right = np.triu_indices(size, 1)
    middles = np.clip(middles, limits[0] + _STEP * units, limits[1] - _STEP * units)
    offsets = np.vstack([0 * axes[:1], axes, -axes, axes[left] + axes[right]])
    nudges = _STEP * np.maximum(np.linalg.norm(chords / units, axis=1), 1e-6)[:, None, None]

    def energies(by_place: Array, by_velocity: Array) -> Array:
        places = (middles[:, None] + _STEP * units * by_place).reshape(-1, 1, size)
        velocities = (chords[:, None] + nudges * units * by_velocity).repeat(len(by_place), axis=0)
        times = metric.rounded(places, velocities, sharpness)
        return np.asarray(times.reshape(len(chords), len(by_place), -1) ** 2 / 2)

    here = energies(offsets[:1], offsets)[:, 0]
    beside = energies(axes, offsets[: size + 1])
    further = energies(offsets[size + 1 :], offsets[:1])[..., 0]
    by_v, by_vv = _differences(here, size)
    by_q, by_qq = _differences(np.hstack([here[:, :1], beside[..., 0], further]), size)
    by_qv = beside[..., 1:] - beside[..., :1] - (here[:, 1 : size + 1] - here[:, :1])[:, None]
    by_qv /= _STEP * nudges
    gradient = np.hstack([by_q / _STEP, by_v / nudges[:, 0]])
    hessian = np.block([[by_qq / _STEP**2, by_qv], [by_qv.swapaxes(1, 2), by_vv / nudges**2]])
    from_knots = np.block([[axes / 2, axes / 2], [-axes, axes]])
    return gradient @ from_knots, from_knots.T @ hessian @ from_knots


def _differences(values: Array, size: int) -> tuple[Array, Array]:
    """From the values at the centre, a step ahead and behind on each axis, and on each pair."""
    ahead, behind, pairs = np.split(values[:, 1:] - values[:, :1], [size, 2 * size], axis=1)
    second = np.empty((len(values), size, size))
    left, right = np.triu_indices(size, 1)
    second[:, left, right] = second[:, right, left] = pairs - ahead[:, left] - ahead[:, right]
    second[:, range(size), range(size)] = ahead + behind
    return (ahead - behind) / 2, second

"""Distances along rows of points or poses, of which only x and y count."""

import numpy as np

from firl_geometry.arrays import Array


def legs(points: Array) -> Array:
    """Metres from each of (n, ≥ 2) points to the next."""
    return np.asarray(np.hypot(*np.diff(points[:, :2], axis=0).T))


def distances(points: Array) -> Array:
    """Metres from the first point to each."""
    return np.append(0.0, np.cumsum(legs(points)))


def length(points: Array) -> float:
    """Metres from the first point to the last."""
    return float(legs(points).sum())

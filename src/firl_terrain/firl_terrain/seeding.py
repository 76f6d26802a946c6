"""Which of the ground round the start, where no sensor sees, may be taken to be there."""

import numpy as np

from firl_geometry.arrays import Array

UNDER_BODY = 0.05  # m round the footprint that is seeded on no evidence but the stance
PAST_REACH = 0.15  # m beyond the blind patch in which seen ground still vouches for it
LOOK_TIME = 2.0  # s after the first cloud for which the patch may grow
_SECTORS = 72
_RAY_SLACK = 0.08  # m by which a ray may seem to pass under the ground


def leads_to_ground(window: Array, east: Array, north: Array, plane: Array, step: float) -> Array:
    """The cells with ground seen further out from the body, within a step of the stance's plane.

    Towards an edge nothing is seen, so nothing is assumed. Nor is it where a ray passed lower.
    """
    sector = ((np.arctan2(north, east) / np.pi + 1) * (_SECTORS / 2)).astype(int) % _SECTORS
    radius = np.hypot(east, north)
    seen = (np.abs(window["top"] - plane) <= step) & (window["seeded"] == 0)
    furthest = np.zeros(_SECTORS)
    np.maximum.at(furthest, sector[seen], radius[seen])
    return np.asarray((radius < furthest[sector]) & ~(window["bound"] < plane - _RAY_SLACK))

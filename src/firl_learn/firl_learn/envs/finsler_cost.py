"""The Finsler cost of a step of a body with joints, and the Riemannian baseline's.

Spot's is the terrain's metric, in `firl_terrain.cost.metric`. The weights are the same.
"""

import numpy as np

from firl_geometry.arrays import Array
from firl_learn.envs.base import Geometry
from firl_terrain.config import CostConfig

_WEIGHTS = CostConfig()


def motion_cost(geometry: Geometry, effort: Array, rise: Array, slip: Array) -> Array:
    """Seconds for a motion, given as three lengths that each grow in proportion to it.

    `effort` is the motors' work over the body's weight, `rise` the signed climb against slope
    and wind, and `slip` how far the feet slid. The Riemannian cost is the same there and back.
    """
    energy = _WEIGHTS.energy_weight * effort
    friction = _WEIGHTS.friction_weight * slip
    drift = _WEIGHTS.drift_weight * rise
    if geometry == "finsler":
        return np.asarray(energy + np.maximum(drift, 0) + friction)
    if geometry == "riemannian":
        return np.asarray(np.sqrt(energy**2 + (drift / 2) ** 2 + friction**2))
    return np.zeros_like(energy)

"""What a coarse cell costs. What is stored is free of `risk_alpha`; the search adds that."""

import math
from typing import NamedTuple

import numpy as np

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel
from firl_site.tiles import HAZARD_UNIT, SURFACE
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.hazard import clearance_hazard, slope_hazards, step_hazards
from firl_terrain.cost.layers import (
    GAP,
    GRADE_X,
    GRADE_Y,
    SLOPE,
    STAIRS,
    STEP,
    SUPPORT,
    FieldArrays,
    Parameters,
    Place,
    clamp01,
)
from firl_terrain.cost.stance import CLEAR, STAIRS_LEAD, is_at_wall

_ON_FLIGHT = 0.1  # m from a flight
_ROOMY = 0.8  # m from walls and edges, within which a route pays extra
_TIGHT = 0.3  # m of room, within which it has the speed of narrow ground
_LEVEL = 0.01  # m of height between cells


class Caution(NamedTuple):
    """What `risk_alpha` makes of edges and of failures."""

    wariness: float = 1.0
    failure_price: float = 0.0  # s

    @classmethod
    def of(cls, parameters: Parameters) -> "Caution":
        """The same as in a cost field."""
        return cls(float(parameters.wariness), float(parameters.failure_price))


def priced_surfaces(field: CostField, best: Array, robot: RobotConfig) -> Array:
    """A SURFACE for each coarse cell, with only its prices.

    `best` (..., 2) is the field's row and column at which each has most room; negative if none.
    """
    prices = _prices(field.packed, best.reshape(-1, 2), robot.limits.forward)
    surfaces = np.zeros(len(prices), SURFACE)
    units = {
        "pace": 0.1,
        "wary_pace": 0.1,
        "hazard_up": HAZARD_UNIT,
        "hazard_down": HAZARD_UNIT,
    }
    for (name, unit), values in zip(units.items(), prices.T, strict=True):
        surfaces[name] = np.clip(np.rint(values / unit), 0, 255)
    return surfaces.reshape(best.shape[:-1])


@inline_kernel
def hazard_of(up: int, down: int, rise: float) -> float:
    """Failures in a metre of a surface with these two hazards, that is reached by this rise."""
    share_up = 0.5 if abs(rise) < _LEVEL else (1.0 if rise > 0.0 else 0.0)
    return HAZARD_UNIT * (share_up * up + (1.0 - share_up) * down)


@kernel
def _prices(field: FieldArrays, best: Array, speed: float) -> Array:
    """(n, 4): the field's own limits, weights and hazard, for a body that faces the best way."""
    weights = field.parameters
    out = np.zeros((len(best), 4))
    out[:, 0] = 1.0
    for k in range(len(best)):
        row = best[k, 0]
        column = best[k, 1]
        if row < 0:
            continue
        cell = field.layers[row, column]
        room = np.float64(cell[SUPPORT])
        at_wall = is_at_wall(field, Place(row, column, 0.0, 0.0, 0.0), room)
        drop_margin = CLEAR if at_wall else room - weights.foot_y - weights.foot_margin
        wall_margin = room + field.resolution - weights.half_width if at_wall else CLEAR
        crowding = clamp01(1.0 - room / _ROOMY) ** 2
        bold = weights.stairs_up if cell[STAIRS] < _ON_FLIGHT else speed
        wary = min(bold, weights.narrow_along) if room < _TIGHT else bold
        berth = 1.0 + crowding * (weights.wall_weight if at_wall else weights.edge_weight)
        out[k, 0] = (berth if at_wall else 1.0) * max(speed / bold, 1.0)
        out[k, 1] = berth * max(speed / wary, 1.0) - out[k, 0]
        grade = math.hypot(cell[GRADE_X], cell[GRADE_Y])
        climb, back_down = slope_hazards(weights, np.float64(cell[SLOPE]), grade, 0.0)
        descend, back_up = slope_hazards(weights, np.float64(cell[SLOPE]), -grade, 0.0)
        on_stairs = 1.0 if cell[STAIRS] < STAIRS_LEAD + weights.foot_x / 2 else 0.0
        steps_up, steps_down = step_hazards(weights, np.float64(cell[STEP]), on_stairs)
        any_way = clearance_hazard(weights, drop_margin, wall_margin)
        any_way += weights.hazard_gap * cell[GAP]
        out[k, 2] = any_way + min(climb, back_up) + steps_up
        out[k, 3] = any_way + min(descend, back_down) + steps_down
    return out

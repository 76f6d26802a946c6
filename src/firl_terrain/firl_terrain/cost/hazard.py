"""The hazard: how often a metre of walking fails, by the ground and the way that the body faces.

It is a sum of terms, each with a weight of zero or more that `firl train policy` fits. Along a
path the chance of failure is 1 − exp(−∫ hazard).
"""

from firl_geometry.jit import inline_kernel
from firl_terrain.cost.layers import Parameters, nearness

# The terms begin with a foot this far from a drop, and the body this far from a wall, m.
_EDGE_REACH = 0.4
_BRINK_REACH = 0.2
_WALL_REACH = 0.3


@inline_kernel
def clearance_hazard(weights: Parameters, drop_margin: float, wall_margin: float) -> float:
    """That of drops and walls close by, whichever way the body moves. Margins are a stance's."""
    edge = nearness(drop_margin, _EDGE_REACH) ** 2
    brink = nearness(drop_margin, _BRINK_REACH) ** 2
    wall = nearness(wall_margin, _WALL_REACH) ** 2
    return weights.hazard_edge * edge + weights.hazard_brink * brink + weights.hazard_wall * wall


@inline_kernel
def slope_hazards(
    weights: Parameters, slope: float, grade_ahead: float, grade_left: float
) -> tuple[float, float]:
    """Those of a ramp of `slope` rad, forward and in reverse. The grades give its bearing."""
    squared = grade_ahead * grade_ahead + grade_left * grade_left
    if squared == 0.0:
        return 0.0, 0.0
    sloped = (slope / weights.max_slope) ** 2
    steep = sloped * sloped
    along = steep * grade_ahead * grade_ahead / squared
    both = weights.hazard_slope * sloped + weights.hazard_traverse * max(steep - along, 0.0)
    if grade_ahead > 0.0:
        forward = weights.hazard_climb_forward
        reverse = weights.hazard_descend_reverse
    else:
        forward = weights.hazard_descend_forward
        reverse = weights.hazard_climb_reverse
    return both + along * forward, both + along * reverse


@inline_kernel
def crabbing_hazard(
    weights: Parameters, slope: float, grade_ahead: float, grade_left: float
) -> float:
    """What stepping sideways along a ramp's fall line adds. It is no safer than climbing it."""
    if grade_left == 0.0:
        return 0.0
    across = grade_left * grade_left / (grade_ahead * grade_ahead + grade_left * grade_left)
    return float(weights.hazard_climb_forward * (slope / weights.max_slope) ** 4 * across)


@inline_kernel
def step_hazards(weights: Parameters, step: float, stairs: float) -> tuple[float, float]:
    """Those of steps and flights, forward and in reverse."""
    forward = weights.hazard_step_forward * step + weights.hazard_flight_up * stairs
    reverse = weights.hazard_step_reverse * step + weights.hazard_flight_down * stairs
    return forward, reverse

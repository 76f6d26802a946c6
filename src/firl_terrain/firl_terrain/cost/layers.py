"""The cost field as kernels see it: its layers, its parameters, and how a point is looked up."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel

LAYERS = (
    "support",  # m to ground that carries no foot: past an edge, or at the base of a wall
    "seen",  # m to unknown ground
    "stairs",  # m to a flight, from its first riser to its last; negative on it
    "slope",  # rad, over the length of a stance, apart from steps
    "up_x",  # the direction up that flight
    "up_y",
    "grade_x",  # the gradient of height over the length of a stance, steps included
    "grade_y",
    "risk",  # for display: CVaR of slope and step, where 1 is about the robot's limit
    "gap",  # 0 to 1: how much the ground is broken by gaps
    "height",  # m, with gaps bridged; NaN where unknown
    "wall_x",  # the nearest wall that rises above this cell, in m from the origin
    "wall_y",
    "wall_top",  # its height; NaN if there is none near
    "sunken",  # m to unknown ground that lies more than a step below its rim
    "bound",  # m; unknown ground lies below this, since a ray passed there. NaN if none did
    "step",  # the mean size of the steps under a stance; 1 is the robot's limit everywhere
    "hidden",  # of unknown ground: how much of a climb it must hide
    "kerb",  # 0 to 1: the strength of the narrow limits round a lone step or a pipe
    "blind",  # 1 where no drop is near, but only the ground round the start that cannot be seen
)
SUPPORT, SEEN, STAIRS, SLOPE, UP_X, UP_Y, GRADE_X, GRADE_Y, RISK, GAP, HEIGHT = range(11)
WALL_X, WALL_Y, WALL_TOP, SUNKEN, BOUND, STEP, HIDDEN, KERB = range(11, 19)
# The layers of a site's zones: the seconds that a metre takes at least, the direction of a one-way
# zone, and the drift in m/s.
ZONE_LAYERS = 5
ZONE_PACE, WAY_X, WAY_Y, DRIFT_X, DRIFT_Y = range(ZONE_LAYERS)

# Distances are measured this far and no further, m.
FAR = 1.2
WALL_REACH = 0.65
STAIRS_REACH = 0.65
SUNKEN_REACH = 0.8


class Parameters(NamedTuple):
    """What the kernels need of the robot's and the cost stage's settings."""

    half_length: float
    half_width: float
    foot_x: float
    foot_y: float
    foot_margin: float
    step_height: float
    max_slope: float
    stairs_heading: float
    stairs_up: float
    stairs_down: float
    stairs_lateral: float
    stairs_yaw: float
    narrow_along: float
    narrow_lateral: float
    narrow_yaw: float
    uphill: float
    downhill: float
    across: float
    energy_weight: float
    drift_weight: float
    friction_weight: float
    risk_weight: float
    wall_weight: float
    edge_weight: float
    unknown_weight: float
    sunken_weight: float
    wariness: float  # 0 to 1: how much nearness to an edge counts, beyond its hazard
    failure_price: float  # s that one failure is worth at the present `risk_alpha`
    hazard_level: float  # in every metre, so the chance of failure has it and the metric does not
    hazard_edge: float
    hazard_brink: float
    hazard_wall: float
    hazard_gap: float
    hazard_slope: float
    hazard_traverse: float
    hazard_climb_forward: float
    hazard_climb_reverse: float
    hazard_descend_forward: float
    hazard_descend_reverse: float
    hazard_step_forward: float
    hazard_step_reverse: float
    hazard_flight_up: float
    hazard_flight_down: float
    geometry: float  # an index into `firl_geometry.envelope.GEOMETRIES`


class FieldArrays(NamedTuple):
    """A `CostField` in types that numba takes."""

    layers: Array
    origin_x: float
    origin_y: float
    resolution: float
    envelope: Array
    parameters: Parameters
    zones: Array


class Place(NamedTuple):
    """A point among four cells, and how many metres off the grid it is."""

    row: int
    column: int
    down: float
    right: float
    beyond: float


@inline_kernel
def clamp01(value: float) -> float:
    """`value`, brought into [0, 1]."""
    return min(value, 1.0) if value > 0.0 else 0.0


@inline_kernel
def nearness(distance: float, reach: float) -> float:
    """1 at no distance, falling evenly to 0 at `reach`."""
    return clamp01((reach - distance) * (1.0 / reach))


@inline_kernel
def locate(packed: FieldArrays, x: float, y: float) -> Place:
    """The place of a point, or of the nearest one on the grid."""
    u = (x - packed.origin_x) * (1.0 / packed.resolution)
    v = (y - packed.origin_y) * (1.0 / packed.resolution)
    # Written so that NaN lands on the grid too.
    column = min(u, packed.layers.shape[1] - 1.000001) if u > 0.0 else 0.0
    row = min(v, packed.layers.shape[0] - 1.000001) if v > 0.0 else 0.0
    beyond = 0.0
    if column != u or row != v:
        beyond = packed.resolution * math.sqrt((u - column) ** 2 + (v - row) ** 2)
    return Place(int(row), int(column), row - int(row), column - int(column), beyond)


@inline_kernel
def bilinear(layers: Array, place: Place, layer: int) -> float:
    """One layer, interpolated bilinearly."""
    i = np.uint32(place.row)  # spares numba's test for negative indices
    j = np.uint32(place.column)
    a, b = layers[i, j, layer], layers[i, j + 1, layer]
    c, d = layers[i + 1, j, layer], layers[i + 1, j + 1, layer]
    upper = a + np.float32(place.right) * (b - a)
    lower = c + np.float32(place.right) * (d - c)
    return float(np.float64(upper + np.float32(place.down) * (lower - upper)))


@inline_kernel
def nearest(layers: Array, place: Place, layer: int) -> float:
    """One layer, in the nearest cell."""
    i = np.uint32(place.row + (place.down > 0.5))
    j = np.uint32(place.column + (place.right > 0.5))
    return float(layers[i, j, layer])

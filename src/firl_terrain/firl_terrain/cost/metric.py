"""The Finsler metrics over the terrain. docs/terrain.md gives the formulas.

Each is convex and 1-homogeneous in the body twist (vx, vy, wz), so a displacement gives seconds.
A caller that tries many twists at one pose looks the ground up once:

    ground = sample(packed, x, y, yaw)
    cost = rate(packed, ground, vx, vy, wz)
"""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import GEOMETRIES, gauge
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_geometry.zermelo import drifted_gauge
from firl_terrain.cost.hazard import clearance_hazard, crabbing_hazard, slope_hazards, step_hazards
from firl_terrain.cost.layers import (
    DRIFT_X,
    DRIFT_Y,
    GAP,
    GRADE_X,
    GRADE_Y,
    HIDDEN,
    KERB,
    SEEN,
    SLOPE,
    STEP,
    SUNKEN,
    SUNKEN_REACH,
    WAY_X,
    WAY_Y,
    ZONE_PACE,
    FieldArrays,
    Place,
    bilinear,
    clamp01,
    locate,
    nearest,
    nearness,
)
from firl_terrain.cost.stance import CLEAR, Stance, check_facing, least_margin

FINSLER = GEOMETRIES.index("finsler")
EUCLIDEAN = GEOMETRIES.index("euclidean")

# Effort of a metre sideways or a radian of turn, in metres forward; and the extra for reversing.
LATERAL_EFFORT = 1.5
YAW_EFFORT = 0.4
REVERSE_EFFORT = 0.2
# Feet keep this far from drops where they can, m.
EDGE_COMFORT = 0.6
# The narrow limits begin with a foot this far from a drop, m; or the body one ramp from a wall.
NARROW_FROM = 0.3
# Hard limits come to full strength over this distance, m.
LIMIT_RAMP = 0.15
# A metre against a one-way zone takes this long, s. A plan with much of that is refused.
WRONG_WAY_PACE = 20.0
# A drift may take this share of the envelope to hold. Each further share costs this margin, m.
MOST_DRIFT = 0.95
DRIFT_LEVER = 1.0


class ZoneSample(NamedTuple):
    """A site's rules at one pose, in the body's frame."""

    pace: float  # s that a metre takes at least
    way_ahead: float  # the direction of a one-way zone
    way_left: float
    drift_ahead: float  # m/s
    drift_left: float


_NO_ZONE = ZoneSample(0.0, 0.0, 0.0, 0.0, 0.0)


class TerrainSample(NamedTuple):
    """The ground at one pose, as far as the metrics depend on it."""

    margin: float  # as `stance.margin`
    plain: bool  # level, with no hard limit or hazard: only `scale` varies
    scale: float  # multiplies the balanced cost; 1 on known, safe, open ground
    grade_ahead: float
    grade_left: float
    stairs: float  # 0 to 1: the strength of the stairs' limits
    narrow: float  # 0 to 1: the strength of the limits for narrow supports, gaps and kerbs
    zone: ZoneSample
    hazard_forward: float  # failures in a metre
    hazard_reverse: float
    hazard_crabbing: float  # more, sideways


@noalloc_kernel
def level_sample() -> TerrainSample:
    """Known, level, open ground."""
    return TerrainSample(CLEAR, True, 1.0, 0.0, 0.0, 0.0, 0.0, _NO_ZONE, 0.0, 0.0, 0.0)


@noalloc_kernel
def sample(packed: FieldArrays, x: float, y: float, yaw: float) -> TerrainSample:
    """Look up the ground at a pose."""
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    return sample_under(packed, check_facing(packed, x, y, cos, sin), x, y, cos, sin)


@noalloc_kernel
def sample_under(
    packed: FieldArrays, stance: Stance, x: float, y: float, cos: float, sin: float
) -> TerrainSample:
    """The same, for a body whose stance is known, and whose yaw has this cosine and sine."""
    layers = packed.layers
    weights = packed.parameters
    centre = locate(packed, x, y)
    on_grid = nearness(centre.beyond, LIMIT_RAMP)
    east = on_grid * bilinear(layers, centre, GRADE_X)
    north = on_grid * bilinear(layers, centre, GRADE_Y)
    stairs = clamp01(stance.stairs_depth * (1 / LIMIT_RAMP))
    beside_edge = clamp01((NARROW_FROM - stance.drop_margin) * (1 / LIMIT_RAMP))
    beside_wall = nearness(stance.wall_margin, LIMIT_RAMP)
    gap = on_grid * bilinear(layers, centre, GAP)
    narrow = max(beside_edge, beside_wall, gap, on_grid * bilinear(layers, centre, KERB))
    to_sunken = bilinear(layers, centre, SUNKEN) + centre.beyond
    unknown = nearness(bilinear(layers, centre, SEEN), LIMIT_RAMP)
    # Beside a flight, the side of a higher tread passes for a wall, so there every edge counts.
    by_any_edge = stairs * nearness(stance.support_margin, EDGE_COMFORT) ** 2
    by_edge = max(nearness(stance.drop_margin, EDGE_COMFORT) ** 2, by_any_edge)
    by_sunken = nearness(to_sunken, SUNKEN_REACH) ** 2
    on_sunken = nearness(to_sunken, LIMIT_RAMP)
    scale = (
        1.0
        + weights.risk_weight * bilinear(layers, centre, HIDDEN)
        + weights.wall_weight * nearness(stance.wall_margin, CLEAR) ** 2
        + weights.edge_weight * by_edge * weights.wariness
        + weights.unknown_weight * unknown
        + weights.sunken_weight * by_sunken * max(weights.wariness, on_sunken)
    )
    ahead = cos * east + sin * north
    left = cos * north - sin * east
    any_way = clearance_hazard(weights, stance.drop_margin, stance.wall_margin)
    any_way += weights.hazard_gap * gap
    slope = bilinear(layers, centre, SLOPE)
    of_slope = slope_hazards(weights, slope, ahead, left)
    crabbing = crabbing_hazard(weights, slope, ahead, left)
    of_steps = step_hazards(weights, on_grid * bilinear(layers, centre, STEP), stairs)
    forward = any_way + of_slope[0] + of_steps[0]
    reverse = any_way + of_slope[1] + of_steps[1]
    plain = east == 0.0 and north == 0.0 and stairs + narrow + forward + reverse == 0.0
    margin = least_margin(stance)
    zone = _NO_ZONE
    if len(packed.zones) and centre.beyond == 0.0:
        zone, to_hold = _zone_sample(packed, centre, cos, sin)
        margin = min(margin, DRIFT_LEVER * (MOST_DRIFT - to_hold))
        plain = plain and zone == _NO_ZONE
    return TerrainSample(
        margin, plain, scale, ahead, left, stairs, narrow, zone, forward, reverse, crabbing
    )


@noalloc_kernel
def _zone_sample(
    packed: FieldArrays, centre: Place, cos: float, sin: float
) -> tuple[ZoneSample, float]:
    """And the share of the envelope that holding the drift takes."""
    way_x = nearest(packed.zones, centre, WAY_X)
    way_y = nearest(packed.zones, centre, WAY_Y)
    east = bilinear(packed.zones, centre, DRIFT_X)
    north = bilinear(packed.zones, centre, DRIFT_Y)
    ahead = cos * east + sin * north
    left = cos * north - sin * east
    to_hold = gauge(packed.envelope, -ahead, -left, 0.0) if east != 0.0 or north != 0.0 else 0.0
    held = MOST_DRIFT / max(to_hold, MOST_DRIFT)  # keeps times finite where the margin is not
    pace = bilinear(packed.zones, centre, ZONE_PACE)
    way_ahead = cos * way_x + sin * way_y
    way_left = cos * way_y - sin * way_x
    return ZoneSample(pace, way_ahead, way_left, held * ahead, held * left), to_hold


@inline_kernel
def sample_hazard(
    packed: FieldArrays, ground: TerrainSample, vx: float, vy: float, wz: float
) -> float:
    """The failures to expect of the twist. Stepping aside and turning count as the worse way."""
    worse = max(ground.hazard_forward, ground.hazard_reverse)
    along = ground.hazard_forward if vx > 0.0 else ground.hazard_reverse
    if packed.parameters.geometry != FINSLER:
        along = worse = 0.5 * (ground.hazard_forward + ground.hazard_reverse)
    aside = worse + ground.hazard_crabbing
    return math.sqrt((along * vx) ** 2 + (aside * vy) ** 2 + (worse * YAW_EFFORT * wz) ** 2)


@inline_kernel
def sample_gauge(
    packed: FieldArrays, ground: TerrainSample, vx: float, vy: float, wz: float
) -> float:
    """The twist as a share of the terrain's hard limits; 0 where there are none."""
    if ground.stairs + ground.narrow == 0.0:
        return 0.0
    limits = packed.parameters
    on_stairs = limits.stairs_up if vx > 0.0 else limits.stairs_down
    along = vx * max(ground.stairs / on_stairs, ground.narrow / limits.narrow_along)
    across = vy * max(ground.stairs / limits.stairs_lateral, ground.narrow / limits.narrow_lateral)
    turn = wz * max(ground.stairs / limits.stairs_yaw, ground.narrow / limits.narrow_yaw)
    return math.sqrt(along * along + across * across + turn * turn)


@inline_kernel
def _slope_motion(
    packed: FieldArrays, ground: TerrainSample, vx: float, vy: float
) -> tuple[float, float, float]:
    """Metres climbed, metres descended, and metres along the contour times the grade.

    The baselines get each as its mean over the directions that they cannot tell apart.
    """
    geometry = packed.parameters.geometry
    if geometry == EUCLIDEAN:
        mean = (
            math.sqrt((ground.grade_ahead**2 + ground.grade_left**2) * (vx * vx + vy * vy))
            / math.pi
        )
        return mean, mean, 2.0 * mean
    rise = ground.grade_ahead * vx + ground.grade_left * vy
    contour = abs(ground.grade_ahead * vy - ground.grade_left * vx)
    if geometry == FINSLER:
        return max(rise, 0.0), max(-rise, 0.0), contour
    return 0.5 * abs(rise), 0.5 * abs(rise), contour


@inline_kernel
def sample_time(
    packed: FieldArrays, ground: TerrainSample, vx: float, vy: float, wz: float
) -> float:
    """Seconds that the twist takes."""
    time = gauge(packed.envelope, vx, vy, wz)
    if ground.plain:
        return time
    zone = ground.zone
    if zone.drift_ahead != 0.0 or zone.drift_left != 0.0:
        time = drifted_gauge(packed.envelope, vx, vy, wz, zone.drift_ahead, zone.drift_left)
    model = packed.parameters
    climb, descent, contour = _slope_motion(packed, ground, vx, vy)
    time += model.uphill * climb + model.downhill * descent + model.across * contour
    limit = sample_gauge(packed, ground, vx, vy, wz)
    if model.geometry != FINSLER:
        limit = max(limit, sample_gauge(packed, ground, -vx, vy, wz))
    if zone.pace + abs(zone.way_ahead) + abs(zone.way_left) == 0.0:
        return max(time, limit)
    wrong_way = -WRONG_WAY_PACE * (zone.way_ahead * vx + zone.way_left * vy)
    return max(time, limit, wrong_way, zone.pace * math.sqrt(vx * vx + vy * vy))


@noalloc_kernel
def rate(packed: FieldArrays, ground: TerrainSample, vx: float, vy: float, wz: float) -> float:
    """The balanced cost: scale · (time + w_e·energy + w_d·drift + w_f·friction) + price·hazard."""
    weights = packed.parameters
    lateral = LATERAL_EFFORT
    reverse = max(-vx, 0.0)
    sideways = abs(vy)
    if weights.geometry == EUCLIDEAN:
        speed = math.sqrt(vx * vx + vy * vy)
        lateral = 1.0
        reverse = speed / math.pi
        sideways = 2.0 * speed / math.pi
    elif weights.geometry != FINSLER:
        reverse = 0.5 * abs(vx)
    effort = math.sqrt(vx * vx + (lateral * vy) ** 2 + (YAW_EFFORT * wz) ** 2)
    climb, _, contour = _slope_motion(packed, ground, vx, vy)
    if weights.wariness < 1.0:  # the bold go the short way, though narrow ground slows them
        ground = TerrainSample(
            ground.margin,
            ground.plain,
            ground.scale,
            ground.grade_ahead,
            ground.grade_left,
            ground.stairs,
            ground.narrow * weights.wariness,
            ground.zone,
            ground.hazard_forward,
            ground.hazard_reverse,
            ground.hazard_crabbing,
        )
    return weights.failure_price * sample_hazard(packed, ground, vx, vy, wz) + ground.scale * (
        sample_time(packed, ground, vx, vy, wz)
        + weights.energy_weight * (effort + REVERSE_EFFORT * reverse)
        + weights.drift_weight * climb
        + weights.friction_weight * (sideways + 2.0 * contour)
    )


@noalloc_kernel
def time_rate(
    packed: FieldArrays, x: float, y: float, yaw: float, vx: float, vy: float, wz: float
) -> float:
    """`sample_time` at a pose."""
    return sample_time(packed, sample(packed, x, y, yaw), vx, vy, wz)


@noalloc_kernel
def balanced_rate(
    packed: FieldArrays, x: float, y: float, yaw: float, vx: float, vy: float, wz: float
) -> float:
    """`rate` at a pose."""
    return rate(packed, sample(packed, x, y, yaw), vx, vy, wz)


@noalloc_kernel
def terrain_gauge(
    packed: FieldArrays, x: float, y: float, yaw: float, vx: float, vy: float, wz: float
) -> float:
    """`sample_gauge` at a pose. A velocity is allowed where this is at most 1."""
    return sample_gauge(packed, sample(packed, x, y, yaw), vx, vy, wz)


@kernel
def rate_rows(packed: FieldArrays, poses: Array, twists: Array) -> Array:
    """For (n, 3) poses and twists, (4, n): time, balanced cost, the terrain's gauge and hazard."""
    out = np.empty((4, len(poses)))
    for i in range(len(poses)):
        ground = sample(packed, poses[i, 0], poses[i, 1], poses[i, 2])
        vx, vy, wz = twists[i, 0], twists[i, 1], twists[i, 2]
        out[0, i] = sample_time(packed, ground, vx, vy, wz)
        out[1, i] = rate(packed, ground, vx, vy, wz)
        out[2, i] = sample_gauge(packed, ground, vx, vy, wz)
        out[3, i] = sample_hazard(packed, ground, vx, vy, wz)
    return out

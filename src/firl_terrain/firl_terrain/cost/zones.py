"""A site's zones as arrays, and laid on a cost field. Polygons stay in the site's frame."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firl_core.site import Zone
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.layers import (
    DRIFT_X,
    DRIFT_Y,
    FAR,
    HEIGHT,
    SUPPORT,
    WALL_REACH,
    WALL_TOP,
    WALL_X,
    WALL_Y,
    WAY_X,
    WAY_Y,
    ZONE_LAYERS,
    ZONE_PACE,
    clamp01,
)

KEEP_OUT, SPEED, ONE_WAY, DRIFT = range(4)
_KINDS = {"keep_out": KEEP_OUT, "speed": SPEED, "one_way": ONE_WAY, "drift": DRIFT}
STOREY_BAND = 1.2  # m from a zone's z, within which ground belongs to it
KEEP_OUT_BERTH = 0.18  # m that a planned footprint keeps from a keep-out
MOST_AGAINST = 0.3  # m that a path may go against a one-way zone, to line up
_FADE = 0.2  # m outside a zone, over which its rule ends
_FENCE = 2.0  # m: the height of the wall that a keep-out counts as
RULE = np.dtype(
    [
        ("kind", np.int64),
        ("first", np.int64),  # of its corners
        ("count", np.int64),
        ("z", np.float64),  # NaN on every storey
        ("a", np.float64),  # a limit; or with `b`, a heading's direction or a drift
        ("b", np.float64),
        ("west", np.float64),
        ("south", np.float64),
        ("east", np.float64),
        ("north", np.float64),
    ]
)


class ZoneTable(NamedTuple):
    """A `RULE` for each zone, in their order, and all their (m, 2) corners."""

    rules: Array
    corners: Array

    @classmethod
    def of(cls, zones: Sequence[Zone]) -> "ZoneTable":
        """Pack them."""
        rules = np.zeros(len(zones), RULE)
        first = 0
        for index, zone in enumerate(zones):
            values = zone.velocity or (zone.limit or 0.0, 0.0)
            if zone.heading is not None:
                values = math.cos(zone.heading), math.sin(zone.heading)
            box = *np.min(zone.polygon, axis=0), *np.max(zone.polygon, axis=0)
            z = math.nan if zone.z is None else zone.z
            rules[index] = _KINDS[zone.type], first, len(zone.polygon), z, *values, *box
            first += len(zone.polygon)
        corners = [corner for zone in zones for corner in zone.polygon]
        return cls(rules, np.array(corners, float).reshape(-1, 2))

    def near(self, point: Array, reach: float) -> "ZoneTable":
        """The zones whose bounds come within `reach` of a point's x and y."""
        rules = self.rules
        near = (rules["west"] - reach <= point[0]) & (point[0] <= rules["east"] + reach)
        near &= (rules["south"] - reach <= point[1]) & (point[1] <= rules["north"] + reach)
        return self._replace(rules=rules[near])


NO_ZONES = ZoneTable.of(())


def with_zones(field: CostField, zones: ZoneTable, offset: Array, ground: float) -> CostField:
    """The field with keep-outs as walls, and the other rules in its metric.

    `offset` is the field's frame in the site's (x, y, z, yaw). Unknown cells are taken to be at
    the height `ground`, in the field's frame. A drift that no heading can hold is a keep-out.
    """
    size = field.size
    centre = complex(*(field.origin + size / 2)) * np.exp(1j * offset[3]) + complex(*offset[:2])
    zones = zones.near(np.array([centre.real, centre.imag]), math.hypot(*size) / 2 + FAR)
    if not len(zones.rules):
        return field
    rules = zones.rules
    top_speed = 1 / float(field.envelope.gauge(np.array([[1.0, 0, 0], [-1, 0, 0]])).min())
    overwhelming = (rules["kind"] == DRIFT) & (np.hypot(rules["a"], rules["b"]) >= top_speed)
    rules["kind"][overwhelming] = KEEP_OUT
    layers = np.array(field.layers, np.float32, order="C")
    shape = layers.shape[:2] if (rules["kind"] != KEEP_OUT).any() else (0, 0)
    grid = np.zeros((*shape, ZONE_LAYERS), np.float32)
    _lay(layers, grid, field.origin, field.resolution, zones, np.asarray(offset, float), ground)
    return replace(field, layers=layers, zones=grid)


def metres_against(field: CostField, poses: Array) -> float:
    """The longest stretch of a path of (n, 3) poses that goes against a one-way zone."""
    if not field.zones.size:
        return 0.0
    cells = np.rint((poses[1:, :2] - field.origin) / field.resolution).astype(int)
    columns, rows = np.clip(cells, 0, np.array(field.zones.shape[1::-1]) - 1).T
    ways = field.zones[rows, columns, WAY_X : WAY_Y + 1]
    along = np.append(0.0, np.cumsum((ways * np.diff(poses[:, :2], axis=0)).sum(axis=1)))
    return float((np.maximum.accumulate(along) - along).max())


@inline_kernel
def is_on_storey(zones: ZoneTable, index: int, level: float) -> bool:
    """Whether a zone holds for ground at a height of the site."""
    return not abs(zones.rules[index].z - level) > STOREY_BAND


@noalloc_kernel
def to_boundary(zones: ZoneTable, index: int, x: float, y: float) -> tuple[float, float, float]:
    """Metres from a point to a zone, negative inside, and the step to its nearest side."""
    rule = zones.rules[index]
    least = math.inf
    step_x = step_y = 0.0
    inside = False
    for k in range(rule.count):
        ax = zones.corners[rule.first + k, 0] - x
        ay = zones.corners[rule.first + k, 1] - y
        after = rule.first + (k + 1 if k + 1 < rule.count else 0)
        dx = zones.corners[after, 0] - x - ax
        dy = zones.corners[after, 1] - y - ay
        if (ay > 0.0) != (zones.corners[after, 1] - y > 0.0) and ax - ay * dx / dy > 0.0:
            inside = not inside
        along = clamp01(-(ax * dx + ay * dy) / (dx * dx + dy * dy))
        px = ax + along * dx
        py = ay + along * dy
        if px * px + py * py < least:
            least = px * px + py * py
            step_x = px
            step_y = py
    return -math.sqrt(least) if inside else math.sqrt(least), step_x, step_y


@noalloc_kernel
def footprint_gap(
    zones: ZoneTable, index: int, pose: tuple[float, float, float], length: float, width: float
) -> float:
    """Metres from a zone to the nearest of points 0.1 m apart, all over a body at a site's pose."""
    x, y, yaw = pose
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    rows = math.ceil(length / 0.1)
    columns = math.ceil(width / 0.1)
    least = math.inf
    for row in range(rows + 1):
        ahead = length * (row / rows - 0.5)
        for column in range(columns + 1):
            left = width * (column / columns - 0.5)
            at_x = x + cos * ahead - sin * left
            at_y = y + sin * ahead + cos * left
            least = min(least, to_boundary(zones, index, at_x, at_y)[0])
    return least


@kernel
def _lay(
    layers: Array,
    grid: Array,
    origin: Array,
    resolution: float,
    zones: ZoneTable,
    offset: Array,
    ground: float,
) -> None:
    cos = math.cos(offset[3])
    sin = math.sin(offset[3])
    for index in range(len(zones.rules)):
        rule = zones.rules[index]
        reach = FAR + KEEP_OUT_BERTH if rule.kind == KEEP_OUT else _FADE
        east = (rule.west + rule.east) / 2 - offset[0]
        north = (rule.south + rule.north) / 2 - offset[1]
        u = (cos * east + sin * north - origin[0]) / resolution
        v = (cos * north - sin * east - origin[1]) / resolution
        half_x = ((rule.east - rule.west) / 2 + reach) / resolution
        half_y = ((rule.north - rule.south) / 2 + reach) / resolution
        du = abs(cos) * half_x + abs(sin) * half_y
        dv = abs(sin) * half_x + abs(cos) * half_y
        for row in range(max(int(v - dv), 0), min(int(v + dv) + 2, layers.shape[0])):
            for column in range(max(int(u - du), 0), min(int(u + du) + 2, layers.shape[1])):
                height = layers[row, column, HEIGHT]
                height = ground if math.isnan(height) else height
                if not is_on_storey(zones, index, height + offset[2]):
                    continue
                x = origin[0] + column * resolution
                y = origin[1] + row * resolution
                apart, step_x, step_y = to_boundary(
                    zones, index, offset[0] + cos * x - sin * y, offset[1] + sin * x + cos * y
                )
                if rule.kind == KEEP_OUT:
                    gap = apart - KEEP_OUT_BERTH
                    share = max(gap, 0.0) / max(apart, KEEP_OUT_BERTH)
                    wall_x = column * resolution + share * (cos * step_x + sin * step_y)
                    wall_y = row * resolution + share * (cos * step_y - sin * step_x)
                    _fence(layers, row, column, resolution, gap, wall_x, wall_y, height)
                elif apart < _FADE:
                    strength = clamp01(1.0 - apart / _FADE)
                    along_x = cos * rule.a + sin * rule.b
                    along_y = cos * rule.b - sin * rule.a
                    if rule.kind == SPEED:
                        pace = max(grid[row, column, ZONE_PACE], strength / rule.a)
                        grid[row, column, ZONE_PACE] = pace
                    elif rule.kind == DRIFT:
                        grid[row, column, DRIFT_X] += strength * along_x
                        grid[row, column, DRIFT_Y] += strength * along_y
                    elif apart < 0.0:
                        grid[row, column, WAY_X] = along_x
                        grid[row, column, WAY_Y] = along_y


@inline_kernel
def _fence(
    layers: Array,
    row: int,
    column: int,
    resolution: float,
    gap: float,
    wall_x: float,
    wall_y: float,
    height: float,
) -> None:
    """Give a cell a wall that is `gap` away, unless it has a nearer one."""
    layers[row, column, SUPPORT] = min(layers[row, column, SUPPORT], gap)
    old_x = layers[row, column, WALL_X] - column * resolution
    old_y = layers[row, column, WALL_Y] - row * resolution
    old = WALL_REACH if math.isnan(layers[row, column, WALL_TOP]) else math.hypot(old_x, old_y)
    if gap < old:
        layers[row, column, WALL_X] = wall_x
        layers[row, column, WALL_Y] = wall_y
        layers[row, column, WALL_TOP] = height + _FENCE

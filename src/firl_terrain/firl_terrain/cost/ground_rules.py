"""Which rule holds in each cell of a cost field, for people to look at. No stage reads it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import scipy

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField

VIEW_LAYERS = ("height", "support", "stairs", "slope", "risk")
VIEW_REACH = 7.0  # m from the robot along each axis, which is past the sensors' default range
CELL = np.dtype(
    [
        ("height", np.float32),  # m; of a drop, that of its rim
        ("level", np.float32),  # the height of the ground here or beside it, which names the storey
        ("rule", np.uint8),
        ("risk", np.uint8),  # in hundredths of the robot's limit
    ]
)
_ROOMY = 0.35  # m from every edge; ground with no such cell is the top of an obstacle
_ON_FLIGHT = 0.12  # m from a riser


class Rule(IntEnum):
    """Where cells are merged, the later rule wins."""

    UNSEEN = 0
    WALKABLE = 1
    STAIRS = 2
    STEEP = 3
    FORBIDDEN = 4
    DROP = 5
    WALL = 6


# The name and the colour of each, in the report and in the console.
RULE_KEYS = {
    Rule.WALKABLE: ("walkable", "#bfe0c0"),
    Rule.STAIRS: ("stairs", "#7fb2e5"),
    Rule.STEEP: ("too steep", "#f0b040"),
    Rule.FORBIDDEN: ("forbidden", "#b584d6"),
    Rule.DROP: ("drop, or no return", "#e0483c"),
    Rule.WALL: ("wall or obstacle", "#5d6878"),
}


class GroundView(NamedTuple):
    """The part of a field that a viewer needs: `VIEW_LAYERS`, as (5, ny, nx).

    `origin` is the centre of cell [0, 0], and `feet` the x, y and ground's height of the robot.
    """

    stamp: float
    resolution: float
    origin: Array
    layers: Array
    feet: Array

    @classmethod
    def of(cls, field: CostField, feet: Array, reach: float = VIEW_REACH) -> "GroundView":
        """The square within `reach` of the robot."""
        size = np.array(field.layers.shape[1::-1])
        low = np.clip((feet[:2] - reach - field.origin) // field.resolution, 0, size - 2)
        high = np.clip((feet[:2] + reach - field.origin) // field.resolution + 2, low + 2, size)
        window = slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0]))
        layers = np.stack([field.layer(name)[window] for name in VIEW_LAYERS])
        origin = field.origin + low * field.resolution
        return cls(field.stamp, field.resolution, origin, layers, feet)


class RuleMap(NamedTuple):
    """`cells` is (ny, nx) of `CELL`, and `origin` is the centre of cell [0, 0]."""

    resolution: float
    origin: Array
    cells: Array


def classify(view: GroundView, robot: RobotConfig) -> RuleMap:
    """An edge is a drop from the ground above it, and a wall from the ground below."""
    height, support, stairs, slope, risk = view.layers
    known = np.isfinite(height)
    footing = known & (support > 0)
    on_flight = footing & (stairs < _ON_FLIGHT)
    top = scipy.ndimage.maximum_filter(np.where(known, height, -np.inf), 5)
    bottom = scipy.ndimage.minimum_filter(np.where(known, height, np.inf), 5)
    step = robot.step_height
    floors = _roomy_parts(footing & (top <= bottom + step), support, view) | on_flight
    floor_beside = scipy.ndimage.maximum_filter(np.where(floors, height, -np.inf), 7)
    ground = floors | (footing & (np.abs(height - floor_beside) < step))
    level = _level(height, ground, float(view.feet[2]))
    raised = known & ~ground & (height > level + step)
    edge = (support <= 0) & ~raised
    at_foot = edge & known & (top > bottom + step)
    under_rim = (top < floor_beside + step) & (height < floor_beside - step / 2)
    below_feet = under_rim & (height < view.feet[2] - step) & (top < view.feet[2] + step)
    behind_wall = edge & ~known & (top > level + step)
    rules = {
        Rule.UNSEEN: behind_wall,
        Rule.DROP: (at_foot & below_feet) | (edge & ~known),
        Rule.WALL: raised | at_foot,
        Rule.FORBIDDEN: edge,
        Rule.STAIRS: on_flight,
        Rule.STEEP: known & (slope > robot.max_slope),
        Rule.WALKABLE: known,
    }
    cells = np.empty(height.shape, CELL)
    cells["rule"] = np.select(list(rules.values()), [np.uint8(rule) for rule in rules], 0)
    drop = cells["rule"] == Rule.DROP
    cells["level"] = np.where(drop & known, top, level)
    cells["height"] = np.where(known & ~drop, height, cells["level"])
    cells["risk"] = np.clip(100 * np.nan_to_num(risk), 0, 255)
    return RuleMap(view.resolution, view.origin, cells)


def _roomy_parts(footing: Array, support: Array, view: GroundView) -> Array:
    """The connected parts of `footing` that have room for a body somewhere, or hold the robot."""
    parts, count = scipy.ndimage.label(footing)
    roomy = np.zeros(count + 1, bool)
    broad = scipy.ndimage.minimum_filter(footing, round(_ROOMY / view.resolution))
    roomy[parts[broad & (support >= _ROOMY)]] = True
    under = np.rint((view.feet[1::-1] - view.origin[::-1]) / view.resolution).astype(int)
    roomy[parts[tuple(np.clip(under, 0, np.array(parts.shape) - 1))]] = True
    roomy[0] = False
    return np.asarray(roomy[parts])


def _level(height: Array, ground: Array, otherwise: float) -> Array:
    """The height of the nearest `ground`. Every second row and column is enough for that."""
    coarse = ground[::2, ::2]
    if not coarse.any():
        return np.where(ground, height, np.float32(otherwise))
    nearest = scipy.ndimage.distance_transform_edt(
        ~coarse, return_distances=False, return_indices=True
    )
    beside = height[::2, ::2][tuple(nearest)].repeat(2, axis=0).repeat(2, axis=1)
    return np.where(ground, height, beside[: height.shape[0], : height.shape[1]])

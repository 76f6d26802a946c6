"""Seeded square maps of hills, pillars and walls, whose true shapes are kept for judging paths."""

import math
from dataclasses import dataclass

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField
from firl_terrain.mapping.surface import build_terrain_map

RESOLUTION = 0.05
_OBSTACLE_HEIGHT = 1.0
_SPOT = RobotConfig()


@dataclass(frozen=True)
class RandomMap:
    """An obstacle is a rounded rectangle: x, y, yaw, half length, half width, radius."""

    side: float
    obstacles: Array
    terrain: TerrainMap

    @classmethod
    def draw(
        cls, random: np.random.Generator, side: float, density: float, steepest: float
    ) -> "RandomMap":
        """`density` obstacles per m², half of them walls, on hills of up to `steepest` rad."""
        count = round(density * side**2)
        obstacles = random.uniform(
            [0, 0, 0, 0.2, 0.08, 0.15], [side, side, math.pi, 1.0, 0.25, 0.5], (count, 6)
        )
        obstacles[::2, 3:5] = obstacles[1::2, 5] = 0.0
        return cls.on(side, obstacles, _hills(random, _grid(side), steepest))

    @classmethod
    def on(cls, side: float, obstacles: Array, ground: Array | float = 0.0) -> "RandomMap":
        """Given obstacles, on ground of this height in each cell."""
        points = _grid(side)
        height = np.zeros(points.shape[:2]) + ground
        for obstacle in obstacles:
            column, row = np.searchsorted(points[0, :, 0], obstacle[:2, None] + [-1.2, 1.2])
            window = slice(*row), slice(*column)
            height[window] += _OBSTACLE_HEIGHT * (_distance(obstacle, points[window]) <= 0)
        return cls(
            side, obstacles, build_terrain_map(0.0, RESOLUTION, (0, 0), RobotConfig(), height)
        )

    def query(
        self, random: np.random.Generator, field: CostField, least: float, most: float
    ) -> Array | None:
        """A start and a goal, each with 0.1 m to spare, this far apart. They may not be joined."""
        starts = random.uniform([0.8, 0.8, -math.pi], [self.side - 0.8] * 2 + [math.pi], (5000, 3))
        steps = random.uniform([least, -math.pi, -math.pi], [most, math.pi, math.pi], (5000, 3))
        goals = starts + steps[:, :1] * np.stack(
            [np.cos(steps[:, 1]), np.sin(steps[:, 1]), np.zeros(len(steps))], axis=1
        )
        goals[:, 2] = steps[:, 2]
        pairs = np.stack([starts, goals], axis=1)
        inside = (np.abs(goals[:, :2] - self.side / 2) < self.side / 2 - 0.8).all(axis=1)
        pairs = pairs[inside & (field.margin(pairs) >= 0.1).all(axis=1)]
        return next((pair for pair in pairs if self.clearance(pair, between=False) > 0.1), None)

    def clearance(self, poses: Array, between: bool = True, robot: RobotConfig = _SPOT) -> float:
        """The least distance from the footprint to a true obstacle, which owes nothing to the
        planner's map or margins. Negative in a collision."""
        poses = se2.densify(poses, 0.01, 0.02) if between else poses
        along = np.linspace(-0.5, 0.5, 56)
        across = np.linspace(-0.5, 0.5, 26)
        rim = [(x, y, 0) for x in along for y in across if 0.5 in (abs(x), abs(y))]
        outline = np.array([*rim, (0, 0, 0)]) * [robot.length, robot.width, 0]
        least = math.inf
        for obstacle in self.obstacles:
            near = poses[_distance(obstacle, poses[:, :2]) < robot.length]
            points = se2.compose(near[:, None], outline)[..., :2]
            least = min(least, _distance(obstacle, points).min(initial=math.inf))
        return least


def _grid(side: float) -> Array:
    axis = np.arange(0, side + RESOLUTION / 2, RESOLUTION)
    return np.stack(np.meshgrid(axis, axis), axis=-1)


def _hills(random: np.random.Generator, points: Array, steepest: float) -> Array:
    waves = random.normal(0, 0.7, (2, 5))
    height = np.sin(points @ waves + random.uniform(0, math.tau, 5)).sum(axis=-1)
    return np.asarray(
        height * math.tan(steepest) / np.hypot(*np.gradient(height, RESOLUTION)).max()
    )


def _distance(obstacle: Array, points: Array) -> Array:
    x, y, yaw, half_length, half_width, radius = obstacle
    dx = points[..., 0] - x
    dy = points[..., 1] - y
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    along = np.abs(cos * dx + sin * dy) - half_length
    across = np.abs(cos * dy - sin * dx) - half_width
    outside = np.hypot(np.maximum(along, 0), np.maximum(across, 0))
    return np.asarray(outside + np.minimum(np.maximum(along, across), 0) - radius)

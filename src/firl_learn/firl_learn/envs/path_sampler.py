"""Maps of the training grounds, and paths across them, without the sensors and the planner."""

import math

import numpy as np

from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_learn.envs.terrain_generator import TrainingGround
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

_REACH = 5.0  # m of map round the feature
_HEIGHT_NOISE = 0.005
_EDGE_NOISE = 0.01


def survey(
    ground: TrainingGround, shared: SharedConfig, envelope: Envelope, random: np.random.Generator
) -> CostField:
    """The cost field over the true heights, with noise in them and ragged edges."""
    resolution = TerrainConfig().resolution
    xs = np.arange(-_REACH, ground.length + _REACH, resolution)
    places = np.stack(np.meshgrid(xs, np.arange(-_REACH, _REACH, resolution)), axis=-1)
    heights = ground.world.heights(places + random.normal(0, _EDGE_NOISE, places.shape))
    heights += random.normal(0, _HEIGHT_NOISE, heights.shape)
    sigma = np.full(heights.shape, _HEIGHT_NOISE)
    terrain = build_terrain_map(
        0.0, resolution, places[0, 0], shared.robot, heights, height_sigma=sigma
    )
    return CostMapper(CostConfig(), shared).build(terrain, envelope)


def draw_route(ground: TrainingGround, field: CostField, random: np.random.Generator) -> TimedPath:
    """Along the middle of ramps, stairs, stones and beams, either way; elsewhere, three arcs."""
    lane = ground.kind in ("ramp", "stairs", "stones", "beam")
    poses = se2.densify(_lane(ground, random) if lane else _arcs(ground, field, random), 0.1, 0.2)
    seconds = field.time_rate(poses[:-1], se2.twists(poses))
    return TimedPath(0.0, poses, np.concatenate([[0], np.cumsum(seconds)]))


def _lane(ground: TrainingGround, random: np.random.Generator) -> Array:
    xs = np.array([-1.4, -0.6, ground.length + 0.6, ground.length + 1.2])
    ys = np.array([random.normal(0, 0.15), 0, 0, random.normal(0, 0.15)])
    poses = np.column_stack([xs, ys, np.zeros(4)])
    return poses[::-1] if random.random() < (0.5 if ground.kind == "stairs" else 0.2) else poses


def _arcs(ground: TrainingGround, field: CostField, random: np.random.Generator) -> Array:
    poses = [random.uniform([0, -0.5, -math.pi], [ground.length, 0.5, math.pi])]
    for _ in range(3):
        twist = random.normal([0.5, 0, 0], [0.5, 0.15, 0.5])
        twist *= random.uniform(0.8, 1.8) / field.envelope.gauge(twist)
        poses.append(se2.compose(poses[-1], se2.exp(twist)))
    return np.array(poses)

"""Random courses with one way across, on which the policy and the hazard are learned."""

import math
from functools import partial
from typing import Literal

import numpy as np

from firl_core.path import TimedPath
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.envs.crossings import ENVELOPE, SHARED, Course
from firl_learn.envs.terrain_generator import TrainingGround, draw_ground, pad
from firl_sim.worlds.world import Block, Piece, Ramp, Stairs, World
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

Kind = Literal["flat", "bends", "rough", "slope", "ramp", "stairs", "stones", "beam", "corridor"]
# World n of a training run has the nth of these, over and over.
KINDS: tuple[Kind, ...] = (
    *("beam", "ramp", "stairs", "beam", "ramp", "corridor", "beam", "ramp", "slope", "bends"),
    *("beam", "ramp", "stairs", "beam", "bends", "ramp", "rough", "beam", "ramp", "stairs"),
    *("beam", "stones", "bends"),
)

BEAM_WIDTHS = (0.52, 1.2)  # m
SLOPES = (math.radians(8), math.radians(23))
PIT = -0.8  # m
_HEIGHT_NOISE = 0.005
_EDGE_NOISE = 0.01
_RUN_UP = 1.0  # m before and after a feature


def survey(world: World, low: Array, high: Array, random: np.random.Generator) -> TerrainMap:
    """The true heights between the corners `low` and `high`, with noise and ragged edges."""
    resolution = TerrainConfig().resolution
    xs, ys = map(np.arange, low + resolution * random.random(2), high, [resolution] * 2)
    places = np.stack(np.meshgrid(xs, ys), axis=-1)
    heights = world.heights(places + random.normal(0, _EDGE_NOISE, places.shape))
    heights += random.normal(0, _HEIGHT_NOISE, heights.shape)
    sigma = np.full(heights.shape, _HEIGHT_NOISE)
    return build_terrain_map(
        0.0, resolution, places[0, 0], SHARED.robot, heights, height_sigma=sigma
    )


def draw_course(
    kind: str, random: np.random.Generator, cost: CostConfig, slope: float | None = None
) -> Course:
    """One of `Kind`. `slope` is that of a ramp, in radians; without it, one is drawn."""
    ground = _draw_ground(kind, random, slope)
    reach = 2.5 if kind in _LANES else 4.5
    high = np.array([ground.length + reach, reach])
    terrain = survey(ground.world, np.full(2, -reach), high, random)
    field = CostMapper(cost, SHARED).build(terrain, ENVELOPE)
    return Course(kind, ground.world, field, ground.length, partial(_draw_path, ground, field))


def timed_path(poses: Array, field: CostField) -> TimedPath:
    """Through (n, 3) poses that lie close together."""
    seconds = field.time_rate(poses[:-1], se2.twists(poses))
    return TimedPath(0.0, poses, np.concatenate([[0], np.cumsum(seconds)]))


def beam_width(random: np.random.Generator) -> float:
    """Narrow ones are the more common."""
    least, most = BEAM_WIDTHS
    return least + (most - least) * random.random() ** 2


def _draw_ground(kind: str, random: np.random.Generator, slope: float | None) -> TrainingGround:
    length = random.uniform(2, 3)
    floor = 0.0
    pieces: list[Piece]
    if kind == "beam":
        floor = PIT
        width = beam_width(random)
        pieces = [Block(at=(0, 0), length=length, width=width, top=0), pad(-10, 0), pad(length, 0)]
    elif kind == "stones":
        floor = PIT
        width = 2.0
        gap = random.uniform(0.05, 0.08)
        pitch = gap + random.uniform(0.3, 0.5)
        length = 4 * pitch + gap
        pieces = [
            Block(at=(gap + k * pitch, 0), length=pitch - gap, width=width, top=0) for k in range(4)
        ]
        pieces += [pad(-10, 0), pad(length, 0)]
    elif kind == "corridor":
        length = random.uniform(0.2, 2.5)
        width = random.uniform(0.75, 1.2)
        sides = (-width / 2 - 1, width / 2 + 1)
        pieces = [Block(at=(0, y), length=length, width=2, top=1.5) for y in sides]
    elif kind == "ramp":
        width = random.uniform(1.4, 2.4)
        rise = max(length * math.tan(random.uniform(*SLOPES) if slope is None else slope), 0.01)
        pieces = [Ramp(at=(0, 0), length=length, width=width, rise=rise), pad(length, rise)]
    elif kind == "stairs":
        width = random.uniform(1.0, 2.2)
        steps = int(random.integers(3, 8))
        rise = random.uniform(0.12, 0.2)
        run = random.uniform(0.25, 0.34)
        length = steps * run
        pieces = [Stairs(at=(0, 0), width=width, steps=steps, rise=rise, run=run)]
        pieces.append(pad(length, steps * rise))
    else:
        return draw_ground(kind, random.uniform(0.5, 0.9) if kind == "slope" else 1.0, random)
    world = World(goal=(length, 0, 0), floor=floor, pieces=tuple(pieces))
    return TrainingGround(kind, world, length, width)


# The share of lanes that are walked the other way along x, and of those walked in reverse.
_LANES = {
    "ramp": (0.35, 0.45),
    "stairs": (0.5, 0),
    "stones": (0, 0.2),
    "beam": (0, 0.1),
    "corridor": (0, 0.1),
}


def _draw_path(ground: TrainingGround, field: CostField, random: np.random.Generator) -> TimedPath:
    if ground.kind in _LANES:
        corners = _lane(ground, random)
    elif ground.kind == "bends":
        corners = _bends(random)
    else:
        corners = _arcs(ground, field, random)
    return timed_path(se2.densify(corners, 0.1, 0.2), field)


def _lane(ground: TrainingGround, random: np.random.Generator) -> Array:
    """Along the middle. On stairs the body always faces up."""
    back, reverse = random.random(2) < _LANES[ground.kind]
    yaw = math.pi * (back != reverse and ground.kind != "stairs")
    ends = np.array([[-_RUN_UP, 0, yaw], [ground.length + _RUN_UP, 0, yaw]])
    return ends[::-1] if back else ends


def _bends(random: np.random.Generator) -> Array:
    """Round two corners, as the planner's paths go on level ground."""
    poses = [np.zeros(3)]
    for turn in random.choice([-1, 1], 2) * random.uniform(0.7, 1.7, 2):
        poses.append(se2.compose(poses[-1], [random.uniform(0.5, 1.5), 0, 0]))
        bend = [abs(turn) * random.uniform(0.6, 1.5), 0, turn]
        poses.append(se2.compose(poses[-1], se2.exp(bend)))
    poses.append(se2.compose(poses[-1], [_RUN_UP, 0, 0]))
    return np.asarray(poses - np.mean(poses, axis=0) * [1, 1, 0])


def _arcs(ground: TrainingGround, field: CostField, random: np.random.Generator) -> Array:
    middle = ground.length / 2
    poses = [random.uniform([middle - 1, -0.5, -math.pi], [middle + 1, 0.5, math.pi])]
    for _ in range(3):
        twist = random.normal([0.6, 0, 0], [0.4, 0.1, 0.3])
        twist *= random.uniform(0.8, 1.4) / field.envelope.gauge(twist)
        poses.append(se2.compose(poses[-1], se2.exp(twist)))
    return np.array(poses)

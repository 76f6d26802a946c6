"""Random worlds with a risky way straight on, and a safer one to the side."""

import math
from dataclasses import dataclass

import numpy as np

from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_learn.envs.courses import PIT, SLOPES, beam_width, survey
from firl_sim.worlds.world import Block, Piece, Ramp, World

_RUN_UP = 1.6  # m from the start to the straight way, and from that to the goal
_ROOM = 2.2  # m of map round both ways
_SAFE_WIDTH = 1.8  # m


@dataclass(frozen=True)
class DetourWorld:
    """The straight way runs along y = 0, from x = 0 to `length`. It is the world's first piece."""

    world: World
    length: float
    width: float  # of the straight way, m
    slope: float  # of the same, rad
    low: Array  # the corners of the map
    high: Array
    seed: int

    def survey(self, straight_way: bool = True) -> TerrainMap:
        """Its map, or the one that it would have with a wall in place of the straight way."""
        world = self.world
        if not straight_way:
            wall = Block(at=(0, 0), length=self.length, width=self.width, top=3)
            world = World(goal=world.goal, floor=world.floor, pieces=(wall, *world.pieces[1:]))
        return survey(world, self.low, self.high, np.random.default_rng([self.seed, 3])).sealed()


def draw_detour_world(seed: int) -> DetourWorld:
    """For an even seed, a beam and a bridge. For an odd one, a steep ramp and a gentle one."""
    random = np.random.default_rng([seed, 2])
    length = random.uniform(2, 3.5)
    aside = random.uniform(2.6, 6)
    floor = slope = overhang = 0.0
    pieces: tuple[Piece, ...]
    if seed % 2 == 0:
        floor = PIT
        width = beam_width(random)
        pieces = (
            Block(at=(0, 0), length=length, width=width, top=0),
            Block(at=(0, aside), length=length, width=_SAFE_WIDTH, top=0),
            *(Block(at=(x, 0), length=10, width=30, top=0) for x in (-10, length)),
        )
    else:
        width = random.uniform(1.4, 2.2)
        slope = random.uniform(*SLOPES)
        rise = length * math.tan(slope)
        gentle = length * random.uniform(1.5, 2)
        overhang = (gentle - length) / 2
        pieces = (
            Ramp(at=(0, 0), length=length, width=width, rise=rise),
            Ramp(at=(-overhang, aside), length=gentle, width=_SAFE_WIDTH, rise=rise),
            Block(at=(length, 0), length=10, width=2 * aside - _SAFE_WIDTH, top=rise),
            Block(at=(length + overhang, 0), length=10, width=30, top=rise),
        )
    goal = (length + _RUN_UP, 0.0, 0.0)
    world = World(start=(-_RUN_UP, 0, 0), goal=goal, floor=floor, pieces=pieces)
    beyond = max(overhang, _RUN_UP - 1) + _ROOM
    low = np.array([-beyond, -_ROOM])
    high = np.array([length + beyond, aside + _ROOM])
    return DetourWorld(world, length, width, slope, low, high, seed)

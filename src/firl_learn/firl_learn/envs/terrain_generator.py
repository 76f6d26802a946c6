"""Random worlds to train in. Each lies along +x from the origin, and is crossed along y = 0."""

import math
from dataclasses import dataclass

import numpy as np

from firl_sim.worlds.world import Block, Piece, Ramp, Stairs, World


@dataclass(frozen=True)
class TrainingGround:
    """A world whose feature spans x from 0 to `length`, and `width` across."""

    kind: str
    world: World
    length: float
    width: float


def draw_ground(kind: str, difficulty: float, random: np.random.Generator) -> TrainingGround:
    """At difficulty 1: slopes to 26°, risers to 0.21 m, gaps to 0.15 m, beams from 0.55 m."""
    hard = difficulty * random.uniform(0.6, 1)
    floor = 0.0
    length = 3.0
    width = 3.0
    pieces: list[Piece] = []
    if kind == "rough":
        pieces = [_kerb(hard, random) for _ in range(7)]
    elif kind == "slope":
        length = 6.0
        width = 30.0
        rise = 6.0 * math.tan(math.radians(26) * hard)
        pieces = [Ramp(at=(0, 0), length=length, width=width, rise=rise), pad(length, rise, width)]
    elif kind == "stairs":
        rise = 0.08 + 0.13 * hard
        run = random.uniform(0.25, 0.34)
        length = 6 * run
        pieces = [Stairs(at=(0, 0), width=width, steps=6, rise=rise, run=run)]
        pieces.append(pad(length, 6 * rise))
    elif kind == "stones":
        floor = -0.5
        gap = 0.05 + 0.1 * hard
        length = 3 * (0.4 + gap) + gap
        width = 1.2 + 2 * gap
        places = [(gap + i * (0.4 + gap), j * (0.4 + gap)) for i in range(3) for j in (-1, 0, 1)]
        pieces = [Block(at=at, length=0.4, width=0.4, top=0) for at in places]
    elif kind == "beam":
        floor = -0.8
        width = 0.95 - 0.4 * hard
        pieces = [Block(at=(0, 0), length=length, width=width, top=0)]
    if floor < 0:
        pieces += [pad(-10, 0), pad(length, 0)]
    return TrainingGround(
        kind, World(goal=(length, 0, 0), floor=floor, pieces=tuple(pieces)), length, width
    )


def pad(x: float, top: float, width: float = 8.0) -> Block:
    """A platform that runs on from `x`."""
    return Block(at=(x, 0), length=10, width=width, top=top)


def _kerb(hard: float, random: np.random.Generator) -> Block:
    x, y, length, width = random.uniform([-1, -2, 0.6, 0.6], [4, 2, 2, 2])
    top = 0.02 + 0.18 * hard * random.random()
    return Block(at=(x, y), heading=random.uniform(0, math.pi), length=length, width=width, top=top)

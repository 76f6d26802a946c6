"""Random furnished places, in which the world model is trained and judged."""

import math

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_sim.worlds.world import Block, Ramp, Stairs, World

HALF_SIDE = 5.0  # m of the square that is furnished
_FOOTPRINT = np.array(
    [(x, y, 0) for x in np.linspace(-0.7, 0.7, 15) for y in np.linspace(-0.4, 0.4, 9)]
)
_PIT = -0.8  # m: the floor round a place that is a platform


def furnished(random: np.random.Generator) -> World:
    """Walls, crates, posts, pallets, ramps and stairs. One place in five ends in a drop."""
    grain = random.uniform(0, math.pi) if random.random() < 0.5 else None
    pieces = [_piece(random, grain) for _ in range(random.integers(12, 30))]
    if random.random() >= 0.2:
        return World(goal=(0, 0, 0), pieces=tuple(pieces))
    length, width = random.uniform(1.3 * HALF_SIDE, 2 * HALF_SIDE, 2)
    platform = Block(at=(-length / 2, 0), length=length, width=width, top=0)
    return World(goal=(0, 0, 0), floor=_PIT, pieces=(platform, *pieces))


def is_clear(world: World, poses: Array) -> bool:
    """Whether the body, with 15 cm to spare, stands on bare ground at all of (n, 3) poses."""
    under = se2.compose(np.reshape(poses, (-1, 1, 3)), _FOOTPRINT)[..., :2]
    return bool((np.abs(world.heights(under)) < 0.01).all())


def clear_pose(world: World, random: np.random.Generator) -> Array | None:
    """A random one among the furniture, or None if the place is too full."""
    for _ in range(100):
        pose = random.uniform(-1, 1, 3) * [HALF_SIDE - 2, HALF_SIDE - 2, math.pi]
        if is_clear(world, pose):
            return pose
    return None


def _piece(random: np.random.Generator, grain: float | None) -> Block | Ramp | Stairs:
    """With a `grain`, every piece is square to that heading, as indoors."""
    size = random.uniform
    at = (size(-HALF_SIDE, HALF_SIDE), size(-HALF_SIDE, HALF_SIDE))
    heading = size(0, math.tau) if grain is None else grain + random.integers(4) * math.pi / 2
    kind = random.choice(
        ["wall", "crate", "post", "pallet", "ramp", "stairs"], p=[0.2, 0.35, 0.2, 0.13, 0.05, 0.07]
    )
    if kind == "ramp":
        return Ramp(at=at, heading=heading, width=size(1, 2), length=2, rise=size(0.3, 0.7))
    if kind == "stairs":
        return Stairs(at=at, heading=heading, width=size(1, 1.8), steps=int(random.integers(2, 7)))
    length, width, top = {
        "wall": (size(1.5, 6), size(0.1, 0.3), size(1, 2.5)),
        "crate": (size(0.4, 1.4), size(0.4, 1.0), size(0.3, 1.3)),
        "post": (size(0.15, 0.4), size(0.15, 0.4), size(0.8, 2.5)),
        "pallet": (size(0.8, 1.6), size(0.8, 1.2), size(0.1, 0.2)),
    }[kind]
    return Block(at=at, heading=heading, length=length, width=width, top=top)

"""Trials of a gait alone. Each try has its own load (0 to 5 kg), grip (0.6 to 1) and start."""

import math
from collections.abc import Callable

import numpy as np

from firl_core.robot import SpeedLimits
from firl_geometry.arrays import Array
from firl_sim.mujoco.batched_sim import BatchedSim
from firl_sim.robots.spot import trot
from firl_sim.robots.spot.steering import along_lane
from firl_sim.worlds.world import Block, Ramp, Stairs, World

Gait = Callable[[Array], Array]
_FLAT = World(goal=(0, 0, 0))
_SLOPE_RISE = 3 * math.tan(math.radians(20))
# A piece that begins at x = 0, its length, and the height of the ground behind it.
OBSTACLES = {
    "20° slope": (Ramp(at=(0, 0), length=3, width=3, rise=_SLOPE_RISE), 3.0, _SLOPE_RISE),
    "0.17 m stairs": (Stairs(at=(0, 0), width=1.6, steps=8), 8 * 0.28, 8 * 0.17),
    "open risers": (Stairs(at=(0, 0), width=1.6, steps=8, thickness=0.04), 8 * 0.28, 8 * 0.17),
    "0.1 m pipe": (Block(at=(0, 0), length=0.1, width=3, top=0.1), 0.1, 0.0),
    "0.22 m board on edge": (Block(at=(0, 0), length=0.05, width=3, top=0.22), 0.05, 0.0),
}


def track(gait: Gait, tries: int, seed: int) -> Array:
    """Each try's RMS error in speed and in yaw rate, over whole strides. A fall is infinite.

    A try holds one twist inside the default limits for 1.5 s, and is then measured for 6 strides.
    """
    random = np.random.default_rng(seed)
    limits = SpeedLimits()
    directions = random.normal(size=(tries, 3))
    twists = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    twists *= random.random((tries, 1)) ** (1 / 3) * [1, limits.lateral, limits.yaw]
    twists[:, 0] *= np.where(twists[:, 0] > 0, limits.forward, limits.backward)
    walkers = _walkers(_FLAT, np.zeros((tries, 3)), random)
    _, seen, fell = _walk(gait, walkers, 75 + 6 * trot.CYCLE, lambda _: twists)
    misses = seen[75:].reshape(6, trot.CYCLE, tries, 3).mean(axis=1) - twists
    squares = np.column_stack(
        [(misses[..., :2] ** 2).sum(-1).mean(0), (misses[..., 2] ** 2).mean(0)]
    )
    return np.where(fell[:, None], np.inf, np.sqrt(squares))


def stand(gait: Gait, tries: int, seed: int) -> Array:
    """How far each robot drifts in 10 s on a zero command, from 2 s after a walk has ended."""
    random = np.random.default_rng(seed)
    walkers = _walkers(_FLAT, np.zeros((tries, 3)), random)
    twists = random.uniform(-0.35, 0.35, (tries, 3))
    _walk(gait, walkers, 50, lambda _: twists)
    poses, _, fell = _walk(gait, walkers, 600, lambda _: np.zeros((tries, 3)))
    drift = np.linalg.norm(poses[100:, :, :2] - poses[100, :, :2], axis=-1).max(axis=0)
    return np.where(fell, np.inf, drift)


def cross(gait: Gait, obstacle: str, forward: bool, tries: int, seed: int) -> Array:
    """Whether each robot gets across, facing along x to within 10°, at 0.25 to 0.45 m/s."""
    random = np.random.default_rng(seed)
    piece, length, top = OBSTACLES[obstacle]
    pieces = (piece, Block(at=(length, 0), length=10, width=3, top=top)) if top else (piece,)
    start, end = (-0.8, length + 0.8) if forward else (length + 0.8, -0.8)
    starts = random.uniform(-1, 1, (tries, 3)) * [0.2, 0.2, math.radians(10)] + [start, 0, 0]
    walkers = _walkers(World(goal=(0, 0, 0), pieces=pieces), starts, random)
    speeds = random.uniform(0.25, 0.45, tries) * (1 if forward else -1)
    steps = round(1.3 * abs(end - start) / 0.25 / trot.CONTROL_STEP)
    poses, _, fell = _walk(gait, walkers, steps, lambda at: along_lane(at, speeds, starts[:, 1:]))
    return np.asarray(~fell & ((poses[-1, :, 0] - end) * speeds > 0))


def _walkers(world: World, starts: Array, random: np.random.Generator) -> BatchedSim:
    walkers = BatchedSim(world, len(starts))
    walkers.vary(random.uniform(0, 5, len(starts)), random.uniform(0.6, 1, len(starts)))
    for index, start in enumerate(starts):
        walkers.place(index, start)
    return walkers


def _walk(
    gait: Gait, walkers: BatchedSim, steps: int, steer: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    motions = [walkers.motion()]
    for _ in range(steps):
        walkers.act(gait(walkers.observe(steer(motions[-1][0]))))
        motions.append(walkers.motion())
    poses, twists, fallen = map(np.array, zip(*motions[1:], strict=True))
    return poses, twists, np.asarray(fallen.any(axis=0))

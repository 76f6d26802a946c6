"""What the world model learns from: height images along walks, with their odometry."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_core.io.files import atomic_write
from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_nav.views.cem import STRIDE
from firl_nav.views.image import height_image
from firl_pipeline.sim_config import SensorConfig
from firl_sim.sensing.kinematic_sensors import KinematicSensors
from firl_sim.worlds.random_scenes import HALF_SIDE, clear_pose, furnished, is_clear
from firl_sim.worlds.world import World
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.mapper import TerrainMapper

WALKS_VERSION = 1
WINDOW = 8  # steps in a stretch that is trained on
_CHUNK = 50  # walks between saves
WALK_LENGTH = 24  # images in a simulated walk
_FIRST_LOOK = 5  # sweeps before its first image


@dataclass(frozen=True)
class Walks:
    """Images (n, SIDE, SIDE) and poses (n, 3). `walk` (n,) tells which walk each belongs to."""

    images: Array
    poses: Array
    walk: Array

    @classmethod
    def joined(cls, parts: Iterable["Walks"]) -> "Walks":
        """All in one, with their walks numbered afresh."""
        images, poses, walks = zip(*((part.images, part.poses, part.walk) for part in parts))
        begins = np.concatenate([np.diff(walk, prepend=-1) != 0 for walk in walks])
        return cls(np.concatenate(images), np.concatenate(poses), np.cumsum(begins) - 1)

    def windows(self, steps: int) -> Array:
        """The (m, steps + 1) indices of every stretch of that many steps within one walk."""
        first = np.flatnonzero(self.walk[:-steps] == self.walk[steps:])
        return first[:, None] + np.arange(steps + 1)

    def twists(self, windows: Array) -> Array:
        """The (m, steps, 3) twists that join the poses of each window."""
        poses = self.poses[windows]
        return se2.log(se2.between(poses[:, :-1], poses[:, 1:]))


def simulated_walks(seed: int, count: int, folder: Path, report: Callable[[str], None]) -> Walks:
    """That many walks. They are kept in `folder`, and only those that it lacks are simulated."""
    parts = []
    for first in range(0, count, _CHUNK):
        numbers = range(first, min(first + _CHUNK, count))
        path = folder / f"walks-v{WALKS_VERSION}-seed{seed}-{first}+{len(numbers)}.npz"
        if not path.exists():
            walks = Walks.joined(simulated_walk(seed, number) for number in numbers)
            with atomic_write(path) as scratch:
                np.savez_compressed(scratch, **vars(walks))
            report(f"walks: {numbers.stop} of {count}")
        parts.append(_stored(path))
    return Walks.joined(parts)


def _stored(path: Path) -> Walks:
    try:
        with np.load(path) as arrays:
            return Walks(**arrays)
    except Exception:  # damage surfaces as any error of numpy, zipfile or zlib
        raise InputError(f"walks {path}: cannot be read; delete it") from None


def simulated_walk(seed: int, number: int) -> Walks:
    """A random walk in a place of its own, with sensors of a random kind, range and noise."""
    random = np.random.default_rng([seed, number])
    start = None
    while start is None:
        world = furnished(random)
        start = clear_pose(world, random)
    poses = _wander(world, start, random)
    shared = SharedConfig()
    config = SensorConfig(
        kind="depth" if random.random() < 0.7 else "lidar",
        range=min(random.uniform(2, 6), 4),
        noise=random.uniform(0.5, 2),
    )
    sensors = KinematicSensors(world, int(random.integers(2**31)), config)
    mapper = TerrainMapper(TerrainConfig(size=9), shared)
    cost = CostMapper(CostConfig(), shared)
    envelope = limits_envelope(shared.robot.limits)
    images = []
    for index, pose in enumerate(poses):
        for _ in range(2 if index else _FIRST_LOOK):
            for capture in sensors.sweep(pose):
                mapper.add_cloud(*capture)
        images.append(height_image(cost.build(mapper.snapshot(), envelope), pose))
    return Walks(np.array(images, np.float16), poses, np.zeros(len(poses), int))


def _wander(world: World, start: Array, random: np.random.Generator) -> Array:
    """Each twist keeps some of the last, unless that would run into something."""
    poses = [start]
    twist = np.zeros(3)
    while len(poses) < WALK_LENGTH:
        for attempt in range(20):
            kept = 0.0 if attempt else 0.7
            twist = kept * twist + math.sqrt(1 - kept**2) * random.normal(0, 0.55, 3)
            twist /= max(1.0, math.hypot(*twist[:2]), abs(twist[2]))
            pose = se2.compose(poses[-1], se2.exp(twist * STRIDE))
            if np.abs(pose[:2]).max() < HALF_SIDE - 1 and is_clear(world, pose):
                break
        else:
            pose = poses[-1]
        poses.append(pose)
    return np.array(poses)

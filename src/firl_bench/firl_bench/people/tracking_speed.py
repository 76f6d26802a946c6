"""The CPU time that tracking adds to mapping, for a robot that stands among twenty people."""

import cmath
import math
import time

import numpy as np

from firl_pipeline.config import FirlConfig
from firl_sim.sensing.kinematic_sensors import PERIOD, Capture, KinematicSensors
from firl_sim.worlds.world import Mover, World
from firl_terrain.mapping.mapper import TerrainMapper

_RINGS = ((1.9, 7), (3.3, 13))  # the radius, m, and how many walk round it
_SWEEPS = 100  # ten a second
_WARM_UP = 20  # of those, which are not timed


def report(config: FirlConfig, seed: int) -> str:
    """One sentence. The same clouds are mapped with tracking and without."""
    rings = [_ring(radius, count, turn) for (radius, count), turn in zip(_RINGS, (1, -1))]
    world = World(goal=(0, 0, 0), movers=sum(rings, ()))
    sensors = KinematicSensors(world, seed, config.sim.sensor, config.sim.imperfections)
    sweeps = [sensors.sweep((0, 0, 0)) for _ in range(_SWEEPS)]
    tracking, counts = _map(config, sweeps, track_movers=True)
    plain, _ = _map(config, sweeps, track_movers=False)
    return (
        f"Mapping takes {tracking:.1%} of a core with tracking, and {plain:.1%} without. "
        f"Of {len(world.movers)} people, who hide one another, a median of "
        f"{np.median(counts):.0f} were tracked at a time."
    )


def _ring(radius: float, count: int, turn: int) -> tuple[Mover, ...]:
    corners = [cmath.rect(radius, turn * math.tau * n / (4 * count)) for n in range(4 * count)]
    path = [(corner.real, corner.imag) for corner in corners]
    return tuple(
        Mover(size=(0.3, 0.5, 1.7), path=path[n:] + path[:n], speed=1.0, loop=True)
        for n in range(0, len(path), 4)
    )


def _map(
    config: FirlConfig, sweeps: list[list[Capture]], track_movers: bool
) -> tuple[float, list[int]]:
    """The share of a core, and how many movers each snapshot had."""
    mapper = TerrainMapper(config.terrain.model_copy(update={"track_movers": track_movers}), config)
    counts: list[int] = []
    began = 0.0
    for number, sweep in enumerate(sweeps):
        if number == _WARM_UP:
            began = time.process_time()
            counts.clear()
        for capture in sweep:
            mapper.add_cloud(*capture)
        if number % 2:
            mapper.snapshot()
            counts.append(len(mapper.movers))
    return (time.process_time() - began) / (PERIOD * (len(sweeps) - _WARM_UP)), counts

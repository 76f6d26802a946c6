"""The highest step and the steepest slope that a robot takes, whichever way it faces."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import SimConfig
from firl_sim.envelope_sweep import hold, plane
from firl_sim.robots.described.body import FallsOverError
from firl_sim.simulator import Simulator
from firl_sim.survey.level import Response, full_twist
from firl_sim.worlds.world import Block, World

STEPS = (0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.18, 0.22)  # m
SLOPES = (0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)  # rad
# Ahead, in reverse and sideways at full speed, and ahead at half of it.
_WAYS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0.5, 0, 0))
_RUN_UP = 0.3  # m
_PATIENCE = 3.0  # times the time that level ground would take
_ON_SLOPE = 1.5  # m
_STEERING = 1.5  # 1/s
_GLANCE = 0.1  # s


class Limit(NamedTuple):
    """The greatest size that it crossed both ahead and in reverse, and that it never fell at.

    `failure` says what ended the trials, if anything did.
    """

    taken: float
    survived: float
    failure: str = ""


class _Ending(enum.IntEnum):
    CROSSED = 0
    STALLED = 1
    FELL = 2


def highest_step(config: SimConfig, response: Response, length: float, seed: int) -> Limit:
    """Up onto a platform and down again. `length` is the footprint's."""

    def attempt(height: float, twist: Array) -> _Ending:
        near = length / 2 + _RUN_UP
        platform = Block(at=(near, 0), length=length, width=20, top=height)
        world = World(goal=(0, 0, 0), pieces=(platform,))
        return _walk(config, world, twist, 2 * near + length, seed)

    return _limit(STEPS, response, attempt)


def steepest_slope(config: SimConfig, response: Response, seed: int) -> Limit:
    """Up it and down it."""

    def attempt(slope: float, twist: Array) -> _Ending:
        worlds = (plane(slope, uphill) for uphill in (0.0, math.pi))
        return max(_walk(config, world, twist, _ON_SLOPE, seed) for world in worlds)

    return _limit(SLOPES, response, attempt)


def _limit(
    sizes: Sequence[float], response: Response, attempt: Callable[[float, Array], _Ending]
) -> Limit:
    """Try each size in turn, until it falls or stalls.

    Sideways it may stall. So it may at half speed at the least size, which no map could show it.
    """
    taken = 0.0
    for size in sizes:
        stall = ""
        for way in _WAYS:
            twist = full_twist(response.limits, np.array(way, float))
            ending = attempt(size, twist)
            if ending is _Ending.FELL:
                return Limit(taken, taken, f"it fell under the command {twist.round(2).tolist()}")
            if ending is _Ending.STALLED and (way[0] != 0 if taken else abs(way[0]) == 1):
                stall = f"it stalled under the command {twist.round(2).tolist()}"
        if stall:
            return Limit(taken, size, stall)
        taken = size
    return Limit(taken, taken)


def _walk(config: SimConfig, world: World, twist: Array, distance: float, seed: int) -> _Ending:
    """This far along x in good time, and then a stop."""
    heading = -math.atan2(twist[1], twist[0])
    try:
        simulator = Simulator(config, world.model_copy(update={"start": (0, 0, heading)}), seed)
    except FallsOverError:
        return _Ending.FELL
    deadline = simulator.time + 1 + _PATIENCE * distance / math.hypot(twist[0], twist[1])
    while simulator.state.pose[0] < distance and simulator.time < deadline and not simulator.fell:
        turn = _STEERING * se2.wrap(heading - simulator.state.pose[2])
        hold(simulator, twist + [0, 0, turn], _GLANCE)
    crossed = simulator.state.pose[0] >= distance
    hold(simulator, np.zeros(3), 1.0)
    return _Ending.FELL if simulator.fell else _Ending.CROSSED if crossed else _Ending.STALLED

"""The envelope stage on the walking Spot: a loss of speed, its return, and false alarms.

The stage gets commands and odometry only. Without the cost field it has less to go on than it does
in the stack.
"""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.robot import RobotConfig, SharedConfig, SpeedLimits
from firl_core.state import Command
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import SimConfig
from firl_planner.envelope.estimator import EnvelopeConfig, EnvelopeEstimator
from firl_sim.envelope_sweep import hold, plane
from firl_sim.robots.spot.gait import TOP_SPEEDS
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.simulator import Simulator
from firl_sim.worlds.world import Block, Stairs, World

LINES = 15
PROBE = 1.15
SLOWED = 0.6
UPDATE_PERIOD = 0.5
WITHIN = 0.1
FORWARD = np.array([1.0, 0, 0])
LEFT = np.array([0, 1.0, 0])
DIRECTIONS = {
    "forward": FORWARD,
    "backward": -FORWARD,
    "lateral": LEFT,
    "yaw": np.array([0, 0, 1.0]),
    "an arc": np.array([1.0, 0, 0.6]),
}


class OnlineWalk:
    """A robot that is told to go as fast as the estimate and its probing allow."""

    def __init__(self, world: World, limits: SpeedLimits, seed: int) -> None:
        self.simulator = Simulator(SimConfig(), world, seed)
        self.update_times: list[float] = []
        self._limits = limits_envelope(limits)
        shared = SharedConfig(robot=RobotConfig(limits=limits))
        self._estimator = EnvelopeEstimator(EnvelopeConfig(), shared)
        self._envelope = self._estimator.update(self.simulator.time)

    def go(self, direction: Array, seconds: float) -> Array:
        """The estimated top speed along `direction`, in its units, after each update."""
        speeds = []
        for _ in range(round(seconds / UPDATE_PERIOD)):
            load = max(self._envelope.gauge(direction) / PROBE, self._limits.gauge(direction))
            for _ in range(round(UPDATE_PERIOD / CONTROL_STEP)):
                self._estimator.add_command(Command(self.simulator.time, direction / load))
                self.simulator.command(direction / load)
                self.simulator.step()
                self._estimator.add_state(self.simulator.state)
            began = time.process_time()
            self._envelope = self._estimator.update(self.simulator.time)
            self.update_times.append(time.process_time() - began)
            speeds.append(1 / self._envelope.gauge(direction))
        return np.array(speeds)


def report(seeds: Sequence[int]) -> Iterator[str]:
    """The worst of the seeds in every cell."""
    yield "| Walking | Real speed: before, slowed | Within 10% after, s | Error at 10 s | Worst from 10 to 30 s | Back within 10% after, s | Falls |"  # noqa: E501
    yield "|---|---|---|---|---|---|---|"
    spent: list[float] = []
    for name, direction in DIRECTIONS.items():
        runs = np.array([drop_and_recovery(direction, seed, spent) for seed in seeds])
        full, slow = runs[:, :2].mean(axis=0)
        found, at_ten, later, back = runs[:, 2:6].max(axis=0)
        yield (
            f"| {name} | {full:.2f}, {slow:.2f} | {found:.1f} | {at_ten:.1%} | {later:.1%} "
            f"| {back:.1f} | {runs[:, 6].sum():.0f} |"
        )
    yield "\n| Share of that on open ground | Distance walked | Least estimate | Falls |"
    yield "|---|---|---|---|"
    for name, (world, direction, seconds) in _hindrances().items():
        runs = np.array([hindered(world, direction, seconds, seed) for seed in seeds])
        walked, estimate, _ = runs.min(axis=0)
        yield f"| {name} | {walked:.2f} | {estimate:.2f} | {runs[:, 2].sum():.0f} |"
    median, slowest = 1000 * np.quantile(spent, [0.5, 0.99])
    yield f"\nAn update takes {median:.2f} ms (median), {slowest:.2f} ms at the 99th percentile."


def drop_and_recovery(direction: Array, seed: int, spent: list[float]) -> list[float]:
    """Walk for 6 s, 30 s with the controller's top speed cut by 40%, and 25 s with it restored."""
    full, slow = (_real_speed(direction, scale, seed) for scale in (1.0, SLOWED))
    walk = OnlineWalk(
        plane(0.0), SpeedLimits(**dict(zip(SpeedLimits.model_fields, TOP_SPEEDS))), seed
    )
    walk.go(direction, 6.0)
    walk.simulator.speed_scale = SLOWED
    slowed = np.abs(walk.go(direction, 30.0) / slow - 1)
    walk.simulator.speed_scale = 1.0
    restored = np.abs(walk.go(direction, 25.0) / full - 1)
    spent += walk.update_times
    later = slowed[round(10 / UPDATE_PERIOD) - 1 :]
    fell = walk.simulator.fell
    return [full, slow, _settling(slowed), later[0], later.max(), _settling(restored), fell]


def hindered(world: World, direction: Array, seconds: float, seed: int) -> list[float]:
    """Distance and least estimate, as shares of those on open ground; and whether it fell."""
    walk = OnlineWalk(world, SpeedLimits(), seed)
    free = OnlineWalk(plane(0.0), SpeedLimits(), seed)
    fraction = walk.go(direction, seconds).min() / free.go(direction, seconds).min()
    walked, possible = (w.simulator.state.pose @ direction for w in (walk, free))
    return [walked / possible, fraction, walk.simulator.fell]


def _real_speed(direction: Array, scale: float, seed: int) -> float:
    simulator = Simulator(SimConfig(speed_scale=scale), plane(0.0), seed)
    hold(simulator, 2 * direction, 2.0)
    twist = hold(simulator, 2 * direction, 4.0)[:, 4:].mean(axis=0)
    return float(twist @ direction / (direction @ direction))


def _settling(errors: Array) -> float:
    """The time after which the errors stay within bounds; infinite if the last one is not."""
    outside = np.flatnonzero(errors > WITHIN)
    updates = outside[-1] + 2 if len(outside) else 1
    return UPDATE_PERIOD * updates if updates <= len(errors) else math.inf


def _hindrances() -> dict[str, tuple[World, Array, float]]:
    def wall(x: float, y: float, heading: float) -> World:
        block = Block(at=(x, y), heading=heading, width=60, length=1, top=1.5)
        return World(goal=(0, 0, 0), pieces=(block,))

    stairs = World(goal=(0, 0, 0), pieces=(Stairs(at=(2, 0), width=20, steps=60),))
    return {
        "pressing on a wall ahead, 20 s": (wall(2, 0, 0), FORWARD, 22),
        "a wall at 30° to the body": (wall(2, 0, 0.52), FORWARD, 22),
        "a wall at the side": (wall(0, 1, math.pi / 2), LEFT, 22),
        "up a 20° slope": (plane(0.35), FORWARD, 15),
        "up stairs": (stairs, FORWARD, 15),
    }

"""Driving a simulated robot through the commands of a sweep, on a level or sloping plane."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from firl_core.limits import limits_envelope
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import FirlError
from firl_pipeline.robots.description import SPOT
from firl_pipeline.sim_config import SimConfig
from firl_planner.envelope.identify.log import MotionLog
from firl_planner.envelope.identify.schedule import sweep_commands
from firl_sim.robots.described.schema import load_robot
from firl_sim.robots.spot.gait import TOP_SPEEDS
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.simulator import Simulator
from firl_sim.worlds.world import Ramp, World

HOLD = 2.5  # s
OVERDRIVE = 1.6  # full commands ask for this much of the controller's top speeds
MAX_FALLS = 10
_HALF_SIDE = 60.0


def plane(slope: float, uphill: float = 0.0) -> World:
    """Ground through the origin that rises at `slope` towards the bearing `uphill`."""
    if slope == 0:
        return World(goal=(0, 0, 0))
    drop = _HALF_SIDE * math.tan(slope)
    ramp = Ramp(
        at=(-_HALF_SIDE * math.cos(uphill), -_HALF_SIDE * math.sin(uphill)),
        heading=uphill,
        width=2 * _HALF_SIDE,
        length=2 * _HALF_SIDE,
        base=-drop,
        rise=2 * drop,
    )
    return World(goal=(0, 0, 0), floor=-abs(drop) - 1, pieces=(ramp,))


def hold(simulator: Simulator, twist: Array, seconds: float, keep_heading: bool = False) -> Array:
    """Rows of (time, command, measured twist). A fall ends them early."""
    rows = []
    for _ in range(round(seconds / CONTROL_STEP)):
        command = twist + [0, 0, _turn_back(simulator) if keep_heading else 0.0]
        rows.append([simulator.time, *command, *simulator.state.twist])
        simulator.command(command)
        simulator.step()
        if simulator.fell:
            break
    return np.array(rows)


def sweep(
    config: SimConfig,
    slope: float,
    directions: int,
    seed: int,
    show: Callable[[float, str], None] = lambda done, note: None,
    kind: type[Simulator] = Simulator,
) -> tuple[MotionLog, int]:
    """The log of a sweep, and the number of falls. On a slope the robot keeps facing up it.

    A command that fells the robot is left out of the log, and a new robot takes the next one.
    """
    tops = Envelope.pnorm(*TOP_SPEEDS, 2.0)
    if config.robot != SPOT:
        tops = limits_envelope(load_robot(config.robot, config.robot_files).gait.commands)
    reach = tops.scaled(OVERDRIVE)
    commands = sweep_commands(reach, directions, seed, turning=slope == 0)
    world = plane(slope)
    parts = []
    falls = 0
    simulator = None
    with ExitStack() as robots:
        for index, twist in enumerate(commands):
            if simulator is None or simulator.fell:
                robots.close()
                simulator = robots.enter_context(closing(kind(config, world, seed + falls)))
            rows = _try(simulator, twist, slope)
            if simulator.fell:
                falls += 1
            else:
                parts.append(rows)
            if falls > MAX_FALLS or (falls == len(commands)):
                raise FirlError(
                    f"the robot fell {falls} times; try a gentler slope or a lighter payload"
                )
            show((index + 1) / len(commands), f"{falls} falls")
    table = np.concatenate(parts)
    stamps = np.concatenate([[0.0], np.cumsum(_steps(table[:, 0]))])
    return MotionLog(stamps, table[:, 4:], table[:, 1:4]), falls


def _try(simulator: Simulator, twist: Array, slope: float) -> Array:
    """Hold one command, and on a slope then turn back to face up it."""
    rows = hold(simulator, twist, HOLD, keep_heading=slope != 0 and twist[2] == 0)
    while slope and abs(simulator.state.pose[2]) > 0.2 and _within(rows, 4 * HOLD, simulator):
        rows = np.concatenate([rows, hold(simulator, np.zeros(3), 0.5, keep_heading=True)])
    return rows


def _within(rows: Array, seconds: float, simulator: Simulator) -> bool:
    return not simulator.fell and len(rows) * CONTROL_STEP < seconds


def _steps(times: Array) -> Array:
    """A new robot's clock starts again; the log shows a pause there."""
    steps = np.diff(times)
    return np.where(np.isclose(steps, CONTROL_STEP), CONTROL_STEP, HOLD)


def _turn_back(simulator: Simulator) -> float:
    return float(np.clip(-2 * se2.wrap(simulator.state.pose[2]), -0.8, 0.8))

"""`firl bench long-walk`: what the stack's memory and its replanning cost after 2 km."""

import argparse
import math
import resource
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from firl_geometry import se2
from firl_pipeline.config import FirlConfig, load_config
from firl_sim.sim_run import SimRun, Trajectory
from firl_sim.worlds.world import World
from firl_tools.options.run import config_arguments
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown

STOREYS = 3
_STEPS = 17  # of a flight, which has the default rise and run
_STOREY = 0.17 * (_STEPS + 1)  # m
_FLIGHT_END = -1 - 0.28 * _STEPS  # its x
_LANES = (0.0, 6.0, 12.0, 18.0, 24.0, 30.0)  # their y
_FLIGHTS = (35.0, -5.0)  # their y
_STRETCH = 21.0  # m between goals
_STRETCHES = 5  # in a lane
_COMPARED = 10  # goals at each end of the walk

_Place = tuple[float, float, float, float]  # x, y, yaw and the ground's height


class Leg(NamedTuple):
    """The walk to one goal."""

    outcome: str
    message: str
    metres: float
    planning: float  # s of CPU that the executive took, for each simulated second
    peak_mb: float  # of the whole process, so far


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--seed", type=int, default=0, help="of the sensors' and odometry's errors")
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table of the first and last goals, and then each goal that failed."""
    places = list(goals())
    legs = []
    with progress_bar("long walk", len(places)) as show:
        for leg in walk(load_config(args.config, args.set), places, args.seed):
            legs.append(leg)
            show(len(legs), "")
    ends = {"first": legs[:_COMPARED], "last": legs[-_COMPARED:], "all": legs}
    rows = [[name, *cells(part)] for name, part in ends.items()]
    print(markdown(["Goals", "Reached", "Metres", "Planning, ms a second", "Peak, MB"], rows))
    for number, leg in enumerate(legs, 1):
        if leg.outcome != "reached":
            print(f"goal {number}: {leg.outcome}: {leg.message}")
    return 0


def hall() -> World:
    """Three storeys of 119 × 36 m on columns, with a flight outside each long side."""
    length = _STRETCHES * _STRETCH
    stacked = {"repeat": {"times": STOREYS - 1, "up": _STOREY}}
    deck = {"type": "block", "top": _STOREY, "bottom": _STOREY - 0.25} | stacked
    pieces: list[dict[str, Any]] = [deck | {"at": (-9, 15), "length": length + 14, "width": 36}]
    for y in _FLIGHTS:
        flight = {"at": (-1, y), "heading": math.pi, "width": 1.4, "steps": _STEPS}
        pieces += [
            {"type": "stairs", "thickness": 0.3, "rails": True} | flight | stacked,
            deck | {"at": (-9, y), "length": _FLIGHT_END + 9, "width": 4},
            deck | {"at": (-1, y), "length": 5, "width": 4},
        ]
    column = {"type": "block", "length": 0.4, "width": 0.4, "top": STOREYS * _STOREY}
    pieces += [
        column | {"at": (x, y + aside)}
        for x in np.arange(5.0, length, 10.5).tolist()
        for y in _LANES
        for aside in (-0.3, 2.5)
    ]
    return World.model_validate({"goal": (_STRETCH, 0, 0), "start_z": 0, "pieces": pieces})


def goals() -> Iterator[_Place]:
    """Up and down every lane of a storey, and then by the nearer flight to the next."""
    for storey in range(STOREYS):
        z = storey * _STOREY
        lanes = _LANES[:: -1 if storey % 2 else 1]
        if storey:
            yield 1.0, _FLIGHTS[storey - 1], math.pi, z - _STOREY
            yield -7.0, lanes[0], 0.0, z
        for number, y in enumerate(lanes):
            stops = _STRETCH * np.arange(_STRETCHES + 1)
            for x in stops[::-1] if number % 2 else stops[not number :]:
                yield float(x), y, math.pi * (number % 2), z


def walk(config: FirlConfig, places: list[_Place], seed: int) -> Iterator[Leg]:
    """Each goal is given where its true place then seems to be, as an operator would click it."""
    trial = SimRun(config, hall(), seed)
    simulator = trial.simulator
    executive = trial.stack.executive
    spent: list[float] = []
    executive.tick = _timed(executive.tick, spent)  # type: ignore[method-assign, assignment]
    for *pose, z in places:
        trial.aim(se2.compose(simulator.odometry.pose, se2.between(simulator.state.pose, pose)), z)
        trial.trace = Trajectory()
        spent.clear()
        began = simulator.time
        summary = trial.run()
        yield Leg(
            summary.outcome,
            summary.message,
            trial.trace.walked,
            sum(spent) / (simulator.time - began),
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        )
        if simulator.fell:
            return


def cells(legs: list[Leg]) -> list[str]:
    """A row. Planning is the median over the goals, and its range."""
    reached = sum(leg.outcome == "reached" for leg in legs)
    low, middle, high = 1e3 * np.quantile([leg.planning for leg in legs], (0, 0.5, 1))
    return [
        f"{reached} of {len(legs)}",
        f"{sum(leg.metres for leg in legs):.0f}",
        f"{middle:.0f} ({low:.0f} to {high:.0f})",
        f"{legs[-1].peak_mb:.0f}",
    ]


def _timed(tick: Callable[[float], object], spent: list[float]) -> Callable[[float], None]:
    def timed(now: float) -> None:
        began = time.process_time()
        tick(now)
        spent.append(time.process_time() - began)

    return timed

"""How slope and payload change the simulated Spot's envelope, and the slope model that fits it."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import nnls

from firl_geometry.arrays import Array
from firl_pipeline.sim_config import SimConfig
from firl_planner.envelope.identify.fit import fit_envelope
from firl_sim.envelope_sweep import hold, plane, sweep
from firl_sim.robots.spot.gait import TOP_SPEEDS
from firl_sim.simulator import Simulator
from firl_terrain.config import SlopeModel

LINES = 22
SLOPES_DEG = (10, 15, 20)
PAYLOADS_KG = (0, 7, 14)
MOTIONS = {
    "forward": np.array([TOP_SPEEDS[0], 0, 0]),
    "backward": np.array([-TOP_SPEEDS[1], 0, 0]),
    "lateral": np.array([0, TOP_SPEEDS[2], 0]),
}
# The angle from the direction of travel to the uphill direction.
WAYS = {"uphill": 0.0, "downhill": math.pi, "across": math.pi / 2}
FRACTIONS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)


def report(seeds: Sequence[int]) -> Iterator[str]:
    """Top speeds on slopes with the fitted model, then fits to sweeps under load."""
    yield from _slopes(seeds)
    yield "\n| Payload, kg | Forward | Backward | Lateral | Yaw | Falls |"
    yield "|---|---|---|---|---|---|"
    for payload in PAYLOADS_KG:
        runs = [sweep(SimConfig(payload_kg=payload), 0.0, 30, seed) for seed in seeds]
        speeds = np.array([fit_envelope(log, "pnorm").envelope.intercepts for log, _ in runs])
        cells = " | ".join(f"{s.mean():.2f} ± {s.std():.2f}" for s in speeds.T)
        yield f"| {payload} | {cells} | {sum(falls for _, falls in runs)} |"


def _slopes(seeds: Sequence[int]) -> Iterator[str]:
    yield f"| Speed, m/s | Level | {' | '.join(f'{degrees}°' for degrees in SLOPES_DEG)} |"
    yield "|---" * (2 + len(SLOPES_DEG)) + "|"
    slopes = np.radians(SLOPES_DEG)
    level = {name: top_speed(twist, 0.0, 0.0, seeds)[0] for name, twist in MOTIONS.items()}
    found = {}
    for way, name in itertools.product(WAYS, MOTIONS):
        runs = [top_speed(MOTIONS[name], slope, WAYS[way], seeds) for slope in slopes]
        found[way, name] = np.array([speed for speed, _ in runs])
        cells = " | ".join(f"{speed:.2f}{'*' if fell else ''}" for speed, fell in runs)
        yield f"| {name}, {way} | {level[name]:.2f} | {cells} |"
    yield "\n\\* The robot fell at a faster command.\n"
    yield "| `slope.` | Measured, s/m | Default, s/m | Error in speed, %: mean (worst) |"
    yield "|---|---|---|---|"
    for way in WAYS:
        speeds = np.array([found[way, name] for name in MOTIONS])
        delay, errors = fit_delay(np.array(list(level.values())), np.tan(slopes), speeds)
        default = getattr(SlopeModel(), way)
        yield f"| {way} | {delay:.2f} | {default:.2f} | {errors.mean():.0f} ({errors.max():.0f}) |"


def top_speed(twist: Array, slope: float, way: float, seeds: Sequence[int]) -> tuple[float, bool]:
    """The speed at the greatest share of `twist` that fells no robot, and whether one fell."""
    world = plane(slope, math.atan2(twist[1], twist[0]) + way)
    for fraction in FRACTIONS:
        speeds = []
        for seed in seeds:
            simulator = Simulator(SimConfig(), world, seed)
            hold(simulator, fraction * twist, 2.0, keep_heading=True)
            rows = hold(simulator, fraction * twist, 3.0, keep_heading=True)
            if simulator.fell:
                break
            speeds.append(rows[:, 4:].mean(axis=0) @ twist / np.linalg.norm(twist))
        else:
            return max(0.0, float(np.mean(speeds))), fraction < 1
    return 0.0, True


def fit_delay(level: Array, grades: Array, speeds: Array) -> tuple[float, Array]:
    """k in 1 / speed = 1 / level + k · grade, by relative error, and those errors in percent."""
    needed = 1 - speeds / level[:, None]
    (delay,), _ = nnls((speeds * grades).reshape(-1, 1), needed.ravel())
    return float(delay), 100 * np.abs(speeds * (1 / level[:, None] + delay * grades) - 1)

"""Each robot in level offices and warehouses, and the CVaR policy on a gait that it never met."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from firl_bench.robots.walks import config_for, harm, walk
from firl_bench.trial_log import Result, TrialLog
from firl_pipeline.config import FirlConfig
from firl_sim.worlds.buildings import one_storey
from firl_sim.worlds.buildings.draft import Draft
from firl_sim.worlds.buildings.passability import Disc, shortest_way
from firl_sim.worlds.world import World
from firl_tools.options.seeds import mean_and_spread
from firl_tools.tables import markdown

FAMILIES = (one_storey.office, one_storey.warehouse)
# As wide as the RAI Spot with room to turn, as tall as the H1-2, and over no step.
ANY_ROBOT = Disc(radius=0.46, step=0.02, headroom=1.95)
TIME_LIMIT = 200.0  # s
_COLUMNS = ("Reached", "Falls", "Contacts", "Time, s", "From the goal, m")


def level_building(seed: int) -> World:
    """The families take turns. It has a way that every built-in robot fits."""
    random = np.random.default_rng([seed, 4])
    while True:
        draft = Draft(random, sealed=False)
        world = draft.world(*FAMILIES[seed % len(FAMILIES)](draft))
        if math.isfinite(shortest_way(world, ANY_ROBOT)):
            return world


def buildings(log: TrialLog, seeds: Sequence[int], settings: list[str], robots: list[str]) -> str:
    """A row for each robot, and then each walk that failed."""
    return _table("Robot", seeds, {robot: _run(log, seeds, robot, settings) for robot in robots})


def controllers(log: TrialLog, seeds: Sequence[int], settings: list[str]) -> str:
    """The RAI Spot in the same buildings, under each controller."""
    changes = {"follower": [], "cvar": ["policy.controller=cvar"]}
    runs = {name: _run(log, seeds, "spot_rai", settings + own) for name, own in changes.items()}
    extra = [
        policy["time_s"] - follower["time_s"]
        for follower, policy in zip(runs["follower"], runs["cvar"], strict=True)
        if follower["outcome"] == policy["outcome"] == "reached"
    ]
    paired = f"In the {len(extra)} that both reach, cvar adds {mean_and_spread(extra, 1)} s."
    return f"{_table('Controller', seeds, runs)}\n\n{paired}"


def _run(log: TrialLog, seeds: Sequence[int], robot: str, settings: list[str]) -> list[Result]:
    case = " ".join([robot, "buildings", *settings])
    return log.run(case, seeds, partial(_walk, config_for(robot, settings)))


def _walk(config: FirlConfig, seed: int) -> Result:
    return walk(config, level_building(seed), seed, TIME_LIMIT)


def _table(heading: str, seeds: Sequence[int], runs: dict[str, list[Result]]) -> str:
    rows = []
    failures = []
    for name, results in runs.items():
        arrived = [result for result in results if result["outcome"] == "reached"]
        times = mean_and_spread([result["time_s"] for result in arrived], 1)
        errors = mean_and_spread([result["final_error_m"] for result in arrived], 2)
        rows.append([name, f"{len(arrived)} of {len(results)}", *harm(results), times, errors])
        failures += [
            f"{name}, seed {seed}: {result['outcome']}: {result['message']}"
            for seed, result in zip(seeds, results, strict=True)
            if result not in arrived
        ]
    return "\n".join([markdown([heading, *_COLUMNS], rows), *failures])

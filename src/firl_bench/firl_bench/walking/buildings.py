"""`firl bench buildings`: the whole stack, with no prior map, in generated buildings."""

import argparse
import math
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from firl_bench.trial_log import Result, TrialLog, case_name, log_arguments
from firl_core.io.files import atomic_write
from firl_core.outcome import Outcome
from firl_pipeline.config import FirlConfig, load_config
from firl_sim.sim_run import SimRun
from firl_sim.worlds.buildings.generator import FAMILIES, family_of, generate
from firl_sim.worlds.mesh import save_site
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import mean_and_spread, seed_arguments, seeds_of
from firl_tools.tables import markdown

TIME_LIMIT = 400.0  # s
# A time limit that runs out is no refusal, and nor is a robot that is stuck.
REFUSALS = (Outcome.NO_PATH, Outcome.GOAL_BLOCKED, Outcome.NO_PROGRESS)
IN_VIEW = 1.25  # the longest way that counts as in view, over the straight line to the goal
COLUMNS = ("Reached", "Refused, of those with no way", "Falls", "Contacts", "False arrivals")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    seed_arguments(parser, 300)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--worlds", type=Path, metavar="DIR", help="write each world there too")
    parser.add_argument(
        "--true-map", type=int, default=0, metavar="N", help="walk the first N on an exact site too"
    )
    log_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table by family, and then each walk that went wrong."""
    config = load_config(args.config, args.set)
    seeds = [seed for seed in seeds_of(args) if family_of(seed) in args.families]
    name = case_name("buildings", config)
    log = TrialLog(args.log)
    results = log.run(name, seeds, partial(walk, config, args.worlds))
    groups = {family: [r for r in results if r["family"] == family] for family in args.families}
    rows = [[label, *cells(group)] for label, group in (groups | {"all": results}).items() if group]
    print(markdown(["Family", *COLUMNS, "Time, s", "Distance over the shortest, median"], rows))
    for seed, result in zip(seeds, results):
        if not is_right(result):
            print(f"seed {seed}, {result['family']}: {result['outcome']}: {result['message']}")
    pairs = list(zip(seeds, results))[: args.true_map]
    if arrived := {seed: r["time_s"] for seed, r in pairs if r["outcome"] == Outcome.REACHED}:
        known = log.run(f"{name} on the true map", list(arrived), partial(walk_on_site, config))
        print(f"\n{compared(list(arrived.values()), known)}")
    return 0


def walk(config: FirlConfig, folder: Path | None, seed: int) -> Result:
    """One building. Its seed is the simulator's too."""
    building = generate(seed)
    if folder is not None:
        values = building.world.model_dump(mode="json", exclude_none=True)
        with atomic_write(folder / f"{building.family}_{seed}.yaml") as scratch:
            scratch.write_text(yaml.safe_dump(values, default_flow_style=None, sort_keys=False))
    trial = SimRun(config, building.world, seed)
    summary = trial.run(time_limit=TIME_LIMIT)
    return summary.model_dump(include={"outcome", "message", "fell", "collided", "time_s"}) | {
        "family": building.family,
        "way_m": building.way_length if building.passable else None,
        "walked_m": trial.trace.walked,
    }


def walk_on_site(config: FirlConfig, seed: int) -> Result:
    """The same walk, on a site that is built from the building's own boxes."""
    building = generate(seed)
    world = building.world
    with tempfile.TemporaryDirectory() as folder:
        save_site(world, config, Path(folder))
        site = config.site.model_copy(update={"folder": folder})
        trial = SimRun(config.model_copy(update={"site": site}), world, seed)
        summary = trial.run(time_limit=TIME_LIMIT)
    in_view = building.way_length <= IN_VIEW * math.dist(world.start[:2], world.goal[:2])
    return summary.model_dump(include={"outcome", "message", "time_s"}) | {"in_view": in_view}


def compared(times: list[float], known: list[Result]) -> str:
    """A table of the `times` with no map over those of the same walks on the true map."""
    rows = []
    for label, kinds in (("way in view", {True}), ("all", {True, False})):
        pairs = [(time, r) for time, r in zip(times, known, strict=True) if r["in_view"] in kinds]
        ratios = [time / r["time_s"] for time, r in pairs if r["outcome"] == Outcome.REACHED]
        if ratios:
            low, middle, high = np.quantile(ratios, (0.25, 0.5, 0.75))
            cell = f"{middle:.2f} ({low:.2f} to {high:.2f})"
            rows.append([label, f"{len(ratios)} of {len(pairs)}", cell])
    header = ["Buildings", "Reached on the true map", "Time over that, median and quartiles"]
    return markdown(header, rows)


def is_right(result: Result) -> bool:
    """It arrived, or refused where there is no way."""
    return result["outcome"] in (REFUSALS if result["way_m"] is None else (Outcome.REACHED,))


def cells(results: list[Result]) -> list[str]:
    """A row's `COLUMNS`, and the time and distance of the walks that arrived."""
    passable = [result for result in results if result["way_m"] is not None]
    sealed = [result for result in results if result["way_m"] is None]
    arrived = list(filter(is_right, passable))
    false = sum(r["outcome"] == "missed" for r in results)
    false += sum(r["outcome"] == Outcome.REACHED for r in sealed)
    detours = [result["walked_m"] / result["way_m"] for result in arrived]
    return [
        _tally(passable),
        _tally(sealed),
        *(str(sum(result[harm] for result in results)) for harm in ("fell", "collided")),
        str(false),
        mean_and_spread([result["time_s"] for result in arrived], 0),
        f"{np.median(detours):.2f}" if detours else "none",
    ]


def _tally(results: list[Result]) -> str:
    wrong = Counter(result["outcome"] for result in results if not is_right(result))
    others = "".join(f", {count} {outcome}" for outcome, count in wrong.items())
    return f"{len(results) - wrong.total()} of {len(results)}{others}"

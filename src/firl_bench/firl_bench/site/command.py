"""`firl bench site`."""

import argparse
import math
from collections import Counter
from functools import partial
from pathlib import Path

from firl_bench.site import docking, keep_outs, patrol, real_data, wrong_place
from firl_bench.trial_log import Result, TrialLog, log_arguments
from firl_core.outcome import Outcome
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.tables import markdown

_TRIES_PER_SEED = 10  # at a keep-out


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("--part", choices=_PARTS, nargs="+", help="default: all, or without --data those that walk")
    seed_arguments(parser, 10)
    add("--metres", type=float, default=1000.0, help="of each patrol; default: %(default)g")
    add("--case", choices=docking.CASES, nargs="+", help="of docking; default: all")
    add("--data", type=Path, metavar="DIR", help="with sites/ and scan_pair/; see docs/sites.md")
    log_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print Markdown tables. The realism is `harsh` unless it is set."""
    config = load_config(args.config, args.set, {"sim.realism": "harsh"})
    parts = args.part or [part for part in _PARTS if args.data or part not in _NEED_DATA]
    if not args.data and set(parts) & set(_NEED_DATA):
        raise InputError(f"the parts {' and '.join(_NEED_DATA)} need --data")
    if not 0 < args.metres <= 100_000:
        raise InputError("--metres must be over 0, and at most 100000")
    for part in parts:
        _PARTS[part](args, config)
    return 0


def _name(args: argparse.Namespace, title: str) -> str:
    return " ".join([title, *args.set, *([str(args.config)] if args.config else [])])


def _patrols(args: argparse.Namespace, config: FirlConfig) -> None:
    seeds = seeds_of(args)
    trial = partial(patrol.patrol, config, args.metres)
    results = TrialLog(args.log).run(_name(args, f"patrol of {args.metres:g} m"), seeds, trial)
    rows = [[str(seed), *patrol.cells([result])] for seed, result in zip(seeds, results)]
    print(markdown(["Seed", *patrol.COLUMNS], [*rows, ["all", *patrol.cells(results)]]))
    for seed, result in zip(seeds, results):
        for leg in result["legs"]:
            if leg["outcome"] != Outcome.REACHED:
                print(f"seed {seed}: {leg['outcome']}: {leg['message']}")


def _wrong_places(args: argparse.Namespace, config: FirlConfig) -> None:
    rows = []
    for title, trial in (
        (f"carried {wrong_place.CARRIED:g} m", wrong_place.carried),
        ("told another storey", partial(wrong_place.told_storey, False, False)),
        ("told its own storey", partial(wrong_place.told_storey, True, False)),
        ("told another of like storeys", partial(wrong_place.told_storey, False, True)),
        ("told its own of like storeys", partial(wrong_place.told_storey, True, True)),
    ):
        results = TrialLog(args.log).run(_name(args, title), seeds_of(args), partial(trial, config))
        claims = sum(result["outcome"] == "missed" for result in results)
        longest = max(result["time_s"] for result in results)
        rows.append([title, str(len(results)), _outcomes(results), str(claims), f"{longest:.0f}"])
    print(markdown(["Case", "Trials", "Outcomes", "Wrong places claimed", "Longest, s"], rows))


def _dockings(args: argparse.Namespace, config: FirlConfig) -> None:
    rows = []
    for title in args.case or docking.CASES:
        trial = partial(docking.CASES[title], config)
        results = TrialLog(args.log).run(_name(args, f"docking, {title}"), seeds_of(args), trial)
        errors = [result["error_m"] for result in results if result["outcome"] == "reached"]
        touched = sum(result["touched"] for result in results)
        worst = f"{max(errors):.2f}" if errors else ""
        rows.append([title, str(len(results)), _outcomes(results), str(touched), worst])
    print(markdown(["Case", "Trials", "Outcomes", "Contacts", "Worst arrival, m"], rows))


def _keep_outs(args: argparse.Namespace, config: FirlConfig) -> None:
    seeds = range(args.first_seed, args.first_seed + _TRIES_PER_SEED * len(seeds_of(args)))
    trial = partial(keep_outs.try_keep_out, config)
    results = TrialLog(args.log).run(_name(args, "keep-out"), seeds, trial)
    rows = []
    for kind in keep_outs.KINDS:
        tries = [result for result in results if result["kind"] == kind]
        gaps = [result["gap_m"] for result in tries]
        entered = sum(gap <= 0 for gap in gaps)
        rows.append([kind, str(len(tries)), _outcomes(tries), str(entered), f"{min(gaps):.2f}"])
    print(markdown(["Try", "Trials", "Outcomes", "Entered", "Least gap, m"], rows))


def _real(args: argparse.Namespace, config: FirlConfig) -> None:
    print(real_data.graph_nav(config, args.data))
    distance, angle = real_data.scan_pair_error(args.data)
    print(
        f"The scan pair: {1000 * distance:.0f} mm and {math.degrees(angle):.2f}° from the reference"
    )


def _garage(args: argparse.Namespace, config: FirlConfig) -> None:
    rows = [real_data.garage(config, args.data, area) for area in (1, 10)]
    print(markdown(list(real_data.GARAGE_COLUMNS), rows))


def _outcomes(results: list[Result]) -> str:
    counts = Counter(result["outcome"] for result in results)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())


_PARTS = {
    "garage": _garage,  # first, since it reports the process's peak memory
    "real": _real,
    "patrol": _patrols,
    "wrong-place": _wrong_places,
    "docking": _dockings,
    "keep-outs": _keep_outs,
}
_NEED_DATA = ("garage", "real")

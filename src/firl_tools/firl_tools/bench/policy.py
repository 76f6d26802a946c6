"""`firl bench policy`: the CVaR policy beside the plain follower, in the same shoved crossings."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.cvar import cvar
from firl_learn.policy_task import SpotConfig, follow
from firl_learn.task import Controller, Episode, first_episodes
from firl_policy.policy import load_policy
from firl_tools.bench.seeds import seed_arguments, seeds_of
from firl_tools.progress import progress_bar

_COLUMNS = "Controller | Crossings | Failed, % | Time of the rest, s | Mean cost | CVaR 0.1 of cost"


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--model", type=Path, help="default: the shipped policy")
    seed_arguments(parser, 4)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table, with bootstrapped 95% intervals."""
    model, seeds = load_policy(args.model), seeds_of(args)
    controllers: dict[str, tuple[Controller, float]] = {
        "follower": (follow, 1.0),
        **{f"policy, `risk_alpha` {alpha:g}": (model, alpha) for alpha in (1.0, 0.3, 0.03)},
    }
    print(f"| {_COLUMNS} |\n{'|---' * 6}|")
    for name, (act, alpha) in controllers.items():
        episodes: list[Episode] = []
        task = SpotConfig(risk_alpha=alpha, draw_alpha=False)
        with progress_bar(name, len(seeds)) as show:
            for done, seed in enumerate(seeds, 1):
                episodes += first_episodes(task.build(seed), act)
                show(done, "")
        rows = np.array([(not each.arrived, each.time, each.cost) for each in episodes])
        cells = (
            _interval(100 * rows[:, 0], np.mean),
            _interval(rows[rows[:, 0] == 0, 1], np.mean),
            _interval(rows[:, 2], np.mean),
            _interval(rows[:, 2], lambda costs: cvar(costs, 0.1)),
        )
        print(f"| {name} | {len(rows)} | {' | '.join(cells)} |", flush=True)
    return 0


def _interval(values: Array, statistic: Callable[[Array], Array]) -> str:
    draws = np.random.default_rng(0).choice(values, (500, len(values)))
    low, high = np.percentile([statistic(draw) for draw in draws], [2.5, 97.5])
    return f"{statistic(values):.1f} ({low:.1f} to {high:.1f})"

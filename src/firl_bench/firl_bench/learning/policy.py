"""`firl bench policy`: the CVaR policy beside the plain follower, in the same shoved crossings."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from firl_core.config import parse_overrides, validate
from firl_geometry.arrays import Array
from firl_geometry.cvar import cvar
from firl_learn.envs.base import Controller, first_episodes
from firl_learn.envs.path_following import PathFollowingEnv, SpotConfig, follow
from firl_policy.control.policy import load_policy
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown, row

_RESAMPLES = 1000
# Each is a function of (..., crossings, 4): failed, fell, time and cost.
_FIGURES: dict[str, Callable[[Array], Array]] = {
    "Failed, %": lambda rows: 100 * rows[..., 0].mean(-1),
    "Fell or strayed, %": lambda rows: 100 * rows[..., 1].mean(-1),
    "Time of the rest, s": lambda rows: np.average(rows[..., 2], -1, 1 - rows[..., 0] + 1e-12),
    "Mean cost": lambda rows: rows[..., 3].mean(-1),
    "CVaR 0.1 of cost": lambda rows: cvar(rows[..., 3], 0.1),
}


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--model", type=Path, help="default: the shipped policy")
    parser.add_argument("--alphas", type=float, nargs="+", default=[1.0, 0.3, 0.05])
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="such as veer=0"
    )
    seed_arguments(parser, 8)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Brackets hold the change from the follower, as a 95% interval."""
    model = load_policy(args.model)
    seeds = seeds_of(args)
    settings = parse_overrides(args.set) | {"draw_alpha": False}
    tasks = [validate(SpotConfig, settings | {"risk_alpha": a}, "options") for a in args.alphas]
    print(markdown(["Controller", *_FIGURES]))
    plain = _crossings("follower", tasks[0], follow, seeds)
    print(row(["follower", *(f"{figure(plain):.1f}" for figure in _FIGURES.values())]), flush=True)
    for task in tasks:
        name = f"policy, `risk_alpha` {task.risk_alpha:g}"
        rows = _crossings(name, task, model, seeds)
        print(row([name, *(_beside(plain, rows, each) for each in _FIGURES.values())]), flush=True)
    print(f"\n{len(plain)} crossings each")
    return 0


def _crossings(name: str, task: SpotConfig, act: Controller, seeds: range) -> Array:
    rows = []
    with progress_bar(name, len(seeds)) as show:
        for done, seed in enumerate(seeds, 1):
            episodes = sorted(
                first_episodes(PathFollowingEnv(task, seed, True), act), key=lambda e: e.copy
            )
            rows += [(not e.arrived, e.fell, e.time, e.cost + e.shortfall) for e in episodes]
            show(done, "")
    return np.array(rows)


def _beside(plain: Array, rows: Array, figure: Callable[[Array], Array]) -> str:
    """Crossings are resampled in pairs, since both controllers met the same ones."""
    draws = np.random.default_rng(0).integers(len(rows), size=(_RESAMPLES, len(rows)))
    low, high = np.percentile(figure(rows[draws]) - figure(plain[draws]), [2.5, 97.5])
    return f"{figure(rows):.1f} ({low:+.1f} to {high:+.1f})"

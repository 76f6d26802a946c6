"""`firl bench risk`: each nested-CVaR critic and advantage, beside exact value iteration."""

import argparse
from itertools import product

import numpy as np

from firl_learn.envs.toy_mdp import learn, solve
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown

_ALPHAS = (1.0, 0.25, 0.1)
_FORMS = list(product(("action_quantile", "quantile"), ("tail", "plain")))


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    seed_arguments(parser, 5)


def run(args: argparse.Namespace) -> int:
    """Print how many seeds found the best routes, and their median error in the start's value."""
    seeds = seeds_of(args)
    exact = [solve(alpha) for alpha in _ALPHAS]
    routes = [", ".join(np.where(safe, "safe", "risky")) + f" ({v[0]:.2f})" for safe, v in exact]
    rows = [["value iteration", *routes]]
    with progress_bar("forks", len(_FORMS) * len(_ALPHAS)) as show:
        for number, (critic, advantage) in enumerate(_FORMS):
            rows.append([f"`{critic}`, `{advantage}`"])
            for alpha, (best, values) in zip(_ALPHAS, exact, strict=True):
                runs = [learn(alpha, seed, critic=critic, advantage=advantage) for seed in seeds]
                right = sum((safe == best).all() for safe, _ in runs)
                error = np.median([abs(learned[0] / values[0] - 1) for _, learned in runs])
                rows[-1].append(f"{right} of {len(seeds)} ({error:.1%})")
                show(number * len(_ALPHAS) + len(rows[-1]) - 1, rows[-1][0])
    print(markdown(["Critic, advantage", *(f"α = {alpha:g}" for alpha in _ALPHAS)], rows))
    return 0

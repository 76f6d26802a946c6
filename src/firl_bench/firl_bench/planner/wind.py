"""The head-wind channel: the goal-conditioned flow and both baselines against a fine grid."""

import argparse
import itertools
import math

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from firl_geometry.arrays import Array
from firl_learn.flow import wind_channel
from firl_learn.flow.wind_channel import ChannelFlow, segment_times

BETAS = (0.5, 0.9, 0.95)
GOALS = np.array([(2.5, 0.0), (2.5, 1.6)])
STARTS = np.array(list(itertools.product(np.linspace(-3.3, -1.4, 7), np.linspace(-1.6, 1.6, 7))))
REACH_RADIUS = 0.35


def grid_times(beta: float, spacing: float = 0.02, reach: int = 5) -> Array:
    """Dijkstra's time (goals, starts), with moves of up to `reach` cells in every direction."""
    xs = np.arange(-4.3, 3.6, spacing)
    ys = np.arange(-2.6, 2.8, spacing)
    nodes = np.arange(len(xs) * len(ys), dtype=np.int32).reshape(len(xs), len(ys))
    costs = []
    sources = []
    targets = []
    for dx, dy in itertools.product(range(-reach, reach + 1), repeat=2):
        if math.gcd(dx, dy) != 1:
            continue
        rows = slice(max(-dy, 0), len(ys) - max(dy, 0))
        leaving = nodes[max(-dx, 0) : len(xs) - max(dx, 0), rows]
        moves = [np.array([(0, y), (dx * spacing, y + dy * spacing)]) for y in ys[rows]]
        costs.append(np.tile([segment_times(move, beta, 4)[0] for move in moves], len(leaving)))
        sources.append(leaving.ravel())
        targets.append(leaving.ravel() + dx * len(ys) + dy)
    backwards = csr_matrix((np.hstack(costs), (np.hstack(targets), np.hstack(sources))))
    goals = [nodes[np.abs(xs - x).argmin(), np.abs(ys - y).argmin()] for x, y in GOALS]
    fields = dijkstra(backwards, indices=goals).reshape(-1, *nodes.shape)
    return np.array([RegularGridInterpolator((xs, ys), field)(STARTS) for field in fields])


def run(args: argparse.Namespace) -> None:
    flow = ChannelFlow()
    print("| β | paths | mean time s | over the grid, mean | worst | reach | worst miss m |")
    print("|---|---|---|---|---|---|---|")
    for beta in BETAS:
        optimum = grid_times(beta).ravel()
        queries = [(start, goal) for goal in GOALS for start in STARTS]
        proposed, misses = zip(*(flow.propose(start, goal, beta) for start, goal in queries))
        methods = {
            "flow": proposed,
            "flow + refinement": [wind_channel.refine(path, (beta,))[0] for path in proposed],
            "symmetric": [wind_channel.shortest(*query, (beta, -beta))[0] for query in queries],
            "Euclidean": [np.linspace(*query, 21) for query in queries],
        }
        for name, paths in methods.items():
            times = np.array([segment_times(path, beta).sum() for path in paths])
            ratios = times / optimum
            reach = f"{np.mean(np.array(misses) <= REACH_RADIUS):.0%} | {max(misses):.2f}"
            print(
                f"| {beta} | {name} | {times.mean():.2f} | {ratios.mean():.4f} "
                f"| {ratios.max():.3f} | {reach if name == 'flow' else '|'} |"
            )

"""`firl bench gait`: the trained gait beside the trot that it corrects."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from firl_geometry.errors import InputError
from firl_sim.robots.spot import trials
from firl_sim.robots.spot.gait import load_gait
from firl_tools.progress import progress_bar


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--model", type=Path, help="default: the shipped gait")
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table."""
    if not 1 <= args.tries <= 10_000 or args.seed < 0:
        raise InputError("--tries must be from 1 to 10000, and --seed not negative")
    gaits = (load_gait(args.model), lambda rows: np.zeros((len(rows), 12), np.float32))
    rows = []
    with progress_bar("gait trials", 3 + 2 * len(trials.OBSTACLES)) as show:
        for pair in zip(*(_trials(gait, args.tries, args.seed) for gait in gaits), strict=True):
            rows.append(f"| {pair[0][0]} | {pair[0][1]} | {pair[1][1]} |")
            show(len(rows), pair[0][0])
    print("| Trial | Trained gait | Trot alone |", "|---|---|---|", *rows, sep="\n")
    return 0


def _trials(gait: trials.Gait, tries: int, seed: int) -> Iterator[tuple[str, str]]:
    speed, yaw = trials.track(gait, tries, seed).T
    yield "speed error, m/s: mean (worst)", f"{speed.mean():.3f} ({speed.max():.3f})"
    yield "yaw rate error, rad/s", f"{yaw.mean():.3f} ({yaw.max():.3f})"
    drift = 1000 * trials.stand(gait, tries, seed)
    yield "drift in 10 s of standing, mm", f"{drift.mean():.1f} ({drift.max():.1f})"
    for obstacle in trials.OBSTACLES:
        for way, forward in (("forward", True), ("back in reverse", False)):
            crossed = trials.cross(gait, obstacle, forward, tries, seed)
            yield f"{obstacle}, {way}", f"{crossed.sum()} of {tries}"

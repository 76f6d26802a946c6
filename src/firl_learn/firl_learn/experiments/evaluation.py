"""One evaluation for every method: mean actions, on episodes that no training run has seen."""

import math
from collections.abc import Sequence

import numpy as np

from firl_geometry.cvar import cvar
from firl_geometry.errors import FirlError
from firl_learn.envs.base import Controller, Episode, Show, TaskConfig, first_episodes
from firl_learn.experiments.results import MAX_SEED, MAX_STEPS, NOMINAL, Score

EPISODES = 100
MAX_EPISODES = 100_000
TAIL = 0.1


def evaluate(
    task: TaskConfig,
    act: Controller,
    seed: int,
    episodes: int = EPISODES,
    varied: str = NOMINAL,
    show: Show = lambda *_: None,
) -> list[Score]:
    """A score for each ground. The same `seed` gives every controller the same episodes."""
    held_out = (MAX_SEED + seed) * MAX_STEPS  # past the seeds of every training run's tasks
    grounds: dict[str, list[Episode]] = {}
    for done in range(0, episodes, task.TRIAL_SIZE):
        trial = task.trial(held_out + done, min(task.TRIAL_SIZE, episodes - done))
        for episode in sorted(first_episodes(trial, act), key=lambda each: each.copy):
            grounds.setdefault(episode.ground, []).append(episode)
        show(min(done + task.TRIAL_SIZE, episodes), "")
    value = None if varied == NOMINAL else getattr(task, varied)
    return [score(each, varied, value) for each in grounds.values()]


def score(episodes: Sequence[Episode], varied: str = NOMINAL, value: float | None = None) -> Score:
    """An episode's cost includes its shortfall, so that neither falling nor standing is cheap."""
    arrived, fell = np.array([(each.arrived, each.fell) for each in episodes]).T
    rows = [
        (each.time, each.distance, each.energy, each.cost + each.shortfall) for each in episodes
    ]
    times, distances, energies, costs = np.array(rows).T
    if not np.isfinite(costs).all():
        raise FirlError(f"{episodes[0].ground}: the cost of an episode is not finite")
    measures = {
        "success": arrived.mean(),
        "falls": fell.mean(),
        "energy": energies.sum() / distances.sum() if distances.sum() > 0 else math.nan,
        "time": times[arrived].mean() if arrived.any() else math.nan,
        "cost": costs.mean(),
        "tail": cvar(costs, TAIL),
        "tail_without_falls": math.nan if fell.all() else cvar(costs[~fell], TAIL),
    }
    rounded = {name: None if np.isnan(m) else float(f"{m:.5g}") for name, m in measures.items()}
    where = {"varied": varied, "value": value, "ground": episodes[0].ground}
    return Score.model_validate(where | {"episodes": len(episodes)} | rounded)

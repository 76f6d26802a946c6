"""How well a predictor predicts and plans, on walks that it was not trained on."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from firl_core.limits import limits_envelope
from firl_core.robot import SpeedLimits
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.world_model.dataset import Walks
from firl_learn.world_model.predictor import Predictor
from firl_nav.views.cem import RANGE, TURN, SearchConfig, search
from firl_nav.views.cem_planner import poses_along
from firl_nav.views.config import ViewsConfig
from firl_pipeline.run.summary import VIEW_WITHIN

_ENVELOPE = limits_envelope(SpeedLimits())
_COST_WEIGHT = ViewsConfig().cost_weight


class PredictorScore(NamedTuple):
    """At one horizon. `error` is 1 for a predictor that changes nothing; `miss` is a median, m."""

    error: float
    success: float
    miss: float


def score(
    predictor: Predictor, features: Tensor, walks: Walks, horizon: int, plans: int
) -> PredictorScore:
    """Errors are Euclidean, between features, so that they compare across geometries.

    A plan is made once, from the two images alone, for pairs that the search can reach and that
    standing still would not solve.
    """
    windows = walks.windows(horizon)
    random = np.random.default_rng(horizon)
    first, last = features[windows[:, 0]], features[windows[:, -1]]
    predicted = predictor.rollout(first, torch.tensor(walks.twists(windows)).float())[:, -1]
    error = (predicted - last).norm(dim=1).mean() / (first - last).norm(dim=1).mean()
    truths = se2.between(walks.poses[windows[:, 0]], walks.poses[windows[:, -1]])
    asked = _within(truths, RANGE, TURN) & ~_within(truths, *VIEW_WITHIN)
    chosen = random.permutation(np.flatnonzero(asked))[:plans]
    config = SearchConfig(horizon=horizon)
    ends = [_plan(predictor, first[i], last[i], config, random) for i in chosen]
    misses = se2.between(truths[chosen], ends)
    success = _within(misses, *VIEW_WITHIN).mean()
    miss = np.median(np.hypot(*misses.T[:2]))
    return PredictorScore(float(error), float(success), float(miss))


def _within(poses: Array, distance: float, turn: float) -> Array:
    return np.asarray((np.hypot(*poses.T[:2]) <= distance) & (np.abs(poses[:, 2]) <= turn))


def _plan(
    predictor: Predictor,
    start: Tensor,
    goal: Tensor,
    config: SearchConfig,
    random: np.random.Generator,
) -> Array:
    def energy(twists: Array) -> Array:
        ends = predictor.rollout(start.expand(len(twists), -1), torch.tensor(twists).float())[:, -1]
        left = predictor.energy(ends, goal) / predictor.energy(start, goal)
        return np.asarray(left.numpy() + _COST_WEIGHT * _ENVELOPE.gauge(twists).sum(axis=1))

    return np.asarray(poses_along(np.zeros(3), search(energy, config, random).twists[None])[0, -1])

"""The arithmetic of `firl bench policy`, and one of its trials."""

import numpy as np
import pytest

pytest.importorskip("torch")

from firl_bench.learning.detour_worlds import draw_detour_world
from firl_bench.learning.policy_scores import Thresholds, fifths, interval
from firl_bench.learning.policy_trials import Contender, Trials
from firl_learn.envs.crossings import Disturbances
from firl_terrain.config import CostConfig


def test_an_interval_counts_worlds_and_not_crossings():
    failed = np.array([1.0, 0, 0, 0])
    assert interval(lambda weights: failed @ weights, 4, 2) == "0.25 (0.00 to 0.75)"


def test_the_best_thresholds_spend_their_time_where_it_saves_most():
    widths = np.array([draw_detour_world(seed).width for seed in (0, 2)])
    straight = {"failed": np.where(widths == widths.min(), 0.4, 0.1), "time": np.full(2, 10.0)}
    rules = Thresholds.of(straight, {"failed": np.zeros(2), "time": np.full(2, 20.0)}, (0, 2))
    least = [rules.least_failed(np.full(2, 0.5), time) for time in (9, 15, 20)]
    assert least == pytest.approx([0.25, 0.05, 0])


def test_fifths_are_of_one_size_and_in_order():
    predicted = np.arange(10.0)[::-1].reshape(2, 5)
    assert [predicted[fifth].mean() for fifth in fifths(predicted)] == [0.5, 2.5, 4.5, 6.5, 8.5]


def test_the_detour_is_longer_and_predicted_to_be_safer():
    trials = Trials(Disturbances(shove=0, patches=0), CostConfig(), 1)
    straight, detour = (trials.run(Contender("", way), 1) for way in ("straight", "detour"))
    assert (straight["detour"], detour["detour"], detour["failed"]) == (0, 1, 0)
    assert detour["time"] > straight["time"] and detour["predicted"] < straight["predicted"]

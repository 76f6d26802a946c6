import math

import numpy as np
import pytest

from firl_geometry.errors import InputError
from firl_learn.flow.wind_channel import WIDTH, ChannelFlow, segment_times, shortest


def test_the_core_is_slow_upwind_fast_downwind_and_impassable_in_a_gale():
    there_and_back = np.array([(0, 0), (1, 0), (0, 0)])
    assert segment_times(there_and_back, 0.9) == pytest.approx([10, 1 / 1.9])
    assert segment_times(there_and_back, 1.1).tolist() == [math.inf, math.inf]


def test_a_geodesic_obeys_zermelos_navigation_law():
    """The wind does not depend on x, so cos ψ / (1 + W cos ψ) is constant for the heading ψ."""
    knots, _ = shortest(np.array([-3.0, 0.3]), np.array([2.5, 0.0]), (0.9,))
    wind = -0.9 * np.exp(-(((knots[1:, 1] + knots[:-1, 1]) / 2 / WIDTH) ** 2))
    cos = np.diff(knots[:, 0]) / segment_times(knots, 0.9) - wind
    assert cos / (1 + wind * cos) == pytest.approx(np.median(cos / (1 + wind * cos)), rel=0.03)


def test_the_way_back_rides_the_wind_that_the_way_there_avoids():
    west = np.array([-3.0, 0.5])
    east = np.array([2.5, 0.5])
    there, slow = shortest(west, east, (0.9,))
    back, fast = shortest(east, west, (0.9,))
    assert there[10, 1] > 1.2 and abs(back[10, 1]) < 0.2 and slow > 2 * fast


@pytest.mark.parametrize("beta", [0.5, 0.9, 0.95])
def test_the_flow_reaches_the_goal_in_nearly_the_least_time(beta):
    flow = ChannelFlow()
    for start in np.array([(-3.2, 0.0), (-1.5, -1.0), (-2.4, 1.5)]):
        for goal in np.array([(2.5, 0.0), (2.5, 1.6)]):
            path, miss = flow.propose(start, goal, beta)
            assert miss < 0.35 and path[-1] == pytest.approx(goal)
            assert segment_times(path, beta).sum() < 1.02 * shortest(start, goal, (beta,))[1]


def test_the_flow_refuses_a_wind_that_it_was_not_trained_on():
    with pytest.raises(InputError, match="beta"):
        ChannelFlow().propose(np.array([-2.0, 0.0]), np.array([2.5, 0.0]), 1.2)

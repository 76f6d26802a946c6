import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from firl_geometry.cvar import cvar, gaussian_cvar
from firl_geometry.errors import InputError

costs = st.lists(st.floats(-100, 100), min_size=7, max_size=7).map(np.array)


@pytest.mark.parametrize(
    ("alpha", "expected"), [(1, 2.5), (0.5, 3.5), (0.3, (0.25 * 4 + 0.05 * 3) / 0.3), (0.01, 4)]
)
def test_the_edge_sample_counts_in_part(alpha, expected):
    assert cvar([3, 1, 4, 2], alpha) == pytest.approx(expected)


def test_weights_and_batches():
    gamble_and_sure_thing = cvar([(1, 6), (2, 2)], 0.2, weights=[9, 1])
    assert gamble_and_sure_thing == pytest.approx([3.5, 2])
    assert cvar([1, math.inf], 0.5, weights=[1, 0]) == 1
    assert cvar([1, math.inf], 0.5) == math.inf
    assert math.isnan(cvar([1, math.nan], 0.5))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(costs, costs, st.floats(0.01, 1))
def test_cvar_is_coherent_and_solves_its_variational_form(x, y, alpha):
    assert cvar(x + y, alpha) <= cvar(x, alpha) + cvar(y, alpha) + 1e-9
    assert cvar(3 * x + 2, alpha) == pytest.approx(3 * cvar(x, alpha) + 2, abs=1e-9)
    assert x.mean() - 1e-9 <= cvar(x, alpha) <= cvar(x, alpha / 2) + 1e-9
    least = min(edge + np.maximum(x - edge, 0).mean() / alpha for edge in x)
    assert cvar(x, alpha) == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize("alpha", [1, 0.5, 0.1, 0.01])
def test_the_gaussian_form_matches_its_quantiles(alpha):
    quantiles = norm.ppf((np.arange(100_000) + 0.5) / 100_000, loc=2, scale=3)
    assert gaussian_cvar(2, 3, alpha) == pytest.approx(cvar(quantiles, alpha), abs=1e-3)


@pytest.mark.parametrize(
    "arguments", [([1], 0), ([1], 1.1), ([1], math.nan), ([], 0.5), ([1, 2], 0.5, [2, -1])]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        cvar(*arguments)

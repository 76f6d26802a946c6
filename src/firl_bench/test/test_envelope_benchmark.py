import numpy as np
import pytest

from firl_bench.envelope import online as envelope_online
from firl_bench.envelope.fits import polished_time
from firl_bench.envelope.slopes import fit_delay
from firl_geometry import se2
from firl_planner.envelope.identify.synthetic import PAPER_TRUTH


def test_the_online_estimate_follows_the_walking_spot():
    run = envelope_online.drop_and_recovery(envelope_online.FORWARD, seed=0, spent=[])
    full, slow, found_after, _, _, back_after, fell = run
    assert slow / full == pytest.approx(0.6, abs=0.05)
    assert max(found_after, back_after) <= 10
    assert not fell


def test_the_slope_model_is_recovered_from_its_own_speeds():
    level = np.array([1.2, 0.5])
    grades = np.array([0.1, 0.3])
    delay, errors = fit_delay(level, grades, 1 / (1 / level[:, None] + 0.7 * grades))
    assert delay == pytest.approx(0.7)
    assert errors.max() < 1e-9


def test_polishing_straightens_a_crooked_path():
    along = np.linspace(0, 1, 17)
    path = np.column_stack([2.4 * along, 0.4 * np.sin(np.pi * along), 0 * along])
    assert PAPER_TRUTH.gauge(se2.twists(path)).sum() > 2.5
    assert polished_time(path, PAPER_TRUTH) == pytest.approx(2.0, rel=0.002)

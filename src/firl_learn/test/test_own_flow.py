import numpy as np
import pytest

pytest.importorskip("torch")

from firl_bodies import envelopes
from firl_bodies.flow import Flow, Queries
from firl_bodies.solver import shortest
from firl_bodies.space import Space
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_learn.flow.own_metric import SMALL, train_flow

STARTS = [[2, 0.2], [3, 0.6]]
GOALS = [[-3, 0.2], [-2, 0.6]]
TINY = SMALL.model_copy(update={"paths": 30, "steps": 200, "batch": 32, "width": 48, "depth": 1})


def boat(strength):
    return envelopes.ellipsoid([1, 1], lambda q: np.exp(-(q[..., 1:] ** 2)) * [strength, 0])


def test_a_flow_learns_a_users_geodesics(tmp_path):
    queries = Queries(boat(0.8), STARTS, GOALS)
    ends = ([2.5, 0.4], [-2.5, 0.4])
    train_flow(queries, tmp_path, TINY, seeds=1)
    flow = Flow(queries, tmp_path / "flow.onnx")
    least = shortest(queries.metric, *ends).time
    assert 5 * queries.metric.gauge(ends[0], [-1, 0]) > 1.8 * least
    assert flow.propose(*ends)[0].time < 1.05 * least
    assert flow.plan(*ends).time == pytest.approx(least, rel=1e-3)
    with pytest.raises(InputError, match="knows start_0 from 2 to 3"):
        flow.plan([0, 0.4], ends[1])
    with pytest.raises(InputError, match="other boxes"):
        Flow(Queries(queries.metric, GOALS, GOALS), tmp_path / "flow.onnx")
    with pytest.raises(InputError, match="checkpoint"):
        train_flow(Queries(boat(0.5), STARTS, GOALS), tmp_path, TINY, seeds=1)


def test_a_sample_keeps_its_winding():
    metric = envelopes.legged(Envelope.randers(1, 1, 1, 1))
    box = [[-3] * 3, [3] * 3]
    queries = Queries(metric, box, box, Space(angles=(2,)))
    goal = np.array([1, 0, -3.0])
    path = shortest(metric, [0, 0, 3], goal, queries.space)
    knots = queries.decode(queries.encode(path, goal) + 0.01, path.knots[0], goal)
    np.testing.assert_allclose(knots[-1], [1, 0, 2 * np.pi - 3])


def test_queries_that_are_all_blocked_are_refused(tmp_path):
    with pytest.raises(InputError, match="in a row had no path"):
        train_flow(Queries(boat(0.8), STARTS, GOALS, Space(-1, 1)), tmp_path, TINY)

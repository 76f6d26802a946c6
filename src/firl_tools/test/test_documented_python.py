"""The Python that release 0.1.0 documented, as it was written there."""

import inspect
from pkgutil import resolve_name

import numpy as np
import pytest

NAMES = {
    "firl_bodies.arm": "Arm.ur5e Arm.reach Workpiece",
    "firl_bodies.ends": "OutOfReachError",
    "firl_bodies.envelopes": (
        "box ellipsoid from_function from_gauge from_samples half_spaces legged"
    ),
    "firl_bodies.execution": "execute",
    "firl_bodies.flow": "Flow.plan Flow.propose Queries",
    "firl_bodies.metric": (
        "EnvelopeError Metric.on_axes Metric.symmetrised Metric.through Metric.tilted"
    ),
    "firl_bodies.mobile": "MobileManipulator",
    "firl_bodies.path": "Path.time_under Path.trajectory",
    "firl_bodies.space": "Space Target",
    "firl_geometry.cvar": "cvar gaussian_cvar",
    "firl_geometry.envelope": "Envelope.baseline Envelope.pnorm Envelope.randers",
    "firl_geometry.errors": "InputError",
    "firl_geometry.se2": (
        "advance between compose densify exp log twist_between twists wrap wrap_angle"
    ),
    "firl_geometry.zermelo": "Zermelo drifted_gauge",
    "firl_learn.flow.own_metric": "SMALL train_flow",
    "firl_pipeline.stack": "Stack",
    "firl_planner.failures": "NoPathError StartBlockedError",
    "firl_planner.free_space": "FreeSpacePlanner.plan FreeSpacePlanner.propose",
    "firl_policy.guard_node": "main",
}
NEEDS = {"firl_learn.flow.own_metric": "torch", "firl_policy.guard_node": "rclpy"}


@pytest.mark.parametrize("module", NAMES)
def test_every_name_is_where_it_was(module):
    pytest.importorskip(NEEDS.get(module, "numpy"))
    for name in NAMES[module].split():
        assert resolve_name(f"{module}:{name}") is not None


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        ("firl_bodies.solver:shortest", "metric start goal space seeds guesses"),
        ("firl_bodies.space:Space", "lower upper angles clearance margin resolution"),
        ("firl_bodies.flow:Queries", "starts goals space"),
        ("firl_bodies.arm:Arm", "speeds accelerations tool"),
        ("firl_bodies.path:Path.trajectory", "accelerations stop"),
        ("firl_geometry.envelope:Envelope", "rows power drift"),
        ("firl_geometry.se2:densify", "poses max_step max_turn"),
    ],
)
def test_every_keyword_is_still_taken(function, parameters):
    assert set(parameters.split()) <= set(inspect.signature(resolve_name(function)).parameters)


def test_the_boat_of_the_manual():
    from firl_bodies.envelopes import box, ellipsoid
    from firl_bodies.solver import shortest
    from firl_bodies.space import Space

    boat = ellipsoid([1, 1], drift=lambda q: np.exp(-(q[..., 1:] ** 2)) * [0.8, 0]) & box([1.5, 1])
    river = Space(lower=[-5, -2], upper=[5, 2], clearance=lambda q: np.hypot(*q.T) - 0.5)
    path = shortest(boat, [4, 0], [-4, 0], river)
    q, v, _ = path.trajectory(accelerations=0.5).at([0.0, 1.0, 2.0])
    assert 8 < path.time < 8 / 0.2  # slower than in still water, and quicker than up the middle
    assert boat.gauge([0, 1], [1, 0]) == pytest.approx(1 / (1 + 0.8 / np.e))
    np.testing.assert_allclose([q[0], v[0]], [[4, 0], [0, 0]], atol=1e-6)


def test_the_envelope_and_the_planner_of_the_manual():
    from firl_geometry.envelope import Envelope
    from firl_planner.free_space import FreeSpacePlanner

    spot = Envelope.randers(forward=1.2, backward=0.5, lateral=0.4, yaw=1.2)
    np.testing.assert_allclose(spot.gauge([(3, 0, 0), (-3, 0, 0)]), [2.5, 6])
    path = FreeSpacePlanner().plan((0, 0, 0), (-4, 1, 0), spot)
    np.testing.assert_allclose(path.poses[-1, :2], (-4, 1), atol=1e-6)
    assert path.time_s < spot.gauge((-4, 1, 0)) and "flow" in path.solver

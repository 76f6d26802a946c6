"""`risk_alpha` picks the route, in the planner and in the coarse search alike."""

import math

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry.errors import InputError
from firl_planner.config import PlannerConfig
from firl_planner.planner import Planner
from firl_site.memory import SiteMemory
from firl_site.route import Router
from firl_site.storey import Storey
from firl_terrain.cost.hazard_model import load_hazard_model

START = np.array([-3.0, -1.5, 0.0])
GOAL = np.array([3.0, -1.5, 0.0])


def beam(x, y):
    return np.where((abs(x) < 1.5) & (abs(y + 1.5) > 0.3), -0.8, 0.0)


def beam_and_bridge(x, y):
    return np.where(abs(y - 1.5) < 0.8, 0.0, beam(x, y))


@pytest.fixture(scope="module")
def fields(field_of):
    return {a: field_of(beam_and_bridge, shared=SharedConfig(risk_alpha=a)) for a in (1, 0.05)}


@pytest.fixture(scope="module")
def planner():
    return Planner(PlannerConfig(), SharedConfig())


def test_the_bold_take_the_beam_and_the_cautious_the_bridge(fields, planner):
    bold, cautious = (planner.plan(START, GOAL, field) for field in fields.values())
    assert bold.poses[:, 1].max() < -1.3 and cautious.poses[:, 1].max() > 1
    assert 0.03 < bold.failure_chance < 0.25
    assert cautious.failure_chance < bold.failure_chance / 5
    assert fields[0.05].failure_chance(bold.poses) == pytest.approx(bold.failure_chance)


def test_a_beam_that_is_the_only_way_is_taken_at_any_alpha(field_of, planner):
    field = field_of(beam, shared=SharedConfig(risk_alpha=0.01))
    assert abs(planner.plan(START, GOAL, field).poses[:, 1] + 1.5).max() < 0.15


def test_remembered_ground_is_priced_at_the_alpha_of_the_moment(fields):
    memory = SiteMemory(SharedConfig().robot)
    state = BodyState(0.0, np.array([*START[:2], 0.52]), np.array([0.0, 0, 0, 1]), np.zeros(3))
    asides = []
    for alpha in (1, 0.05, 1):
        memory.observe(state, fields[alpha])
        router = Router(memory, 25.0)
        places = router.route(START, GOAL, Storey(0.0, 0.4)).places
        asides.append(bool(places[:, 1].max() > 0))
    assert asides == [False, True, False] and memory.sightings == 1
    fine = fields[1].hazards(np.linspace(START, GOAL, 61)).sum()
    assert router.hazard_along(places) == pytest.approx(fine, rel=0.5)


def test_the_hazard_of_a_slope_depends_on_the_way_and_the_heading(field_of):
    field = field_of(lambda x, y: 0.38 * x)
    up, up_in_reverse, down = (
        field.failure_chance(np.linspace((-end, 0, yaw), (end, 0, yaw), 21))
        for end, yaw in ((1, 0), (1, math.pi), (-1, math.pi))
    )
    assert up > up_in_reverse > down > 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [("weights: {edge: -1}", "weights.edge"), ("version: 9\nweights: {}", "version")],
)
def test_a_hazard_file_that_would_break_the_metric_is_refused(tmp_path, text, cause):
    (tmp_path / "hazard.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_hazard_model(str(tmp_path / "hazard.yaml"))

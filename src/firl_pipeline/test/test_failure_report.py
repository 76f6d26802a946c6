"""The rules of the ground, their memory over storeys, and the report of a failure."""

import math
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest

from firl_core.movers import Mover
from firl_core.site import Fix, FixState, Zone
from firl_core.state import BodyState
from firl_pipeline.config import FirlConfig
from firl_pipeline.report.narrative import session_story
from firl_pipeline.report.page import write_report
from firl_pipeline.run.atlas import Atlas, storey_ranges
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.run.stop import TrueGround, worst_mishap
from firl_pipeline.run.summary import Truth
from firl_pipeline.run.trace import Trace
from firl_planner.failures import NoPathError
from firl_planner.planner import Planner
from firl_terrain.cost.ground_rules import GroundView, Rule, classify

CONFIG = FirlConfig()
FEET = np.zeros(3)


def yard(x, y):
    """A wall to the east, stairs to the west, a pit to the north, and a steep bank to the south."""
    stairs = 0.17 * np.clip(np.ceil((-x - 1.5) / 0.3), 0, 5) * (np.abs(y) < 0.8)
    wall = 1.8 * ((x > 2) & (x < 2.2))
    pit = -1.0 * ((y > 2) & (np.abs(x) < 1.2))
    bank = 0.7 * np.clip(-y - 2, 0, 2) * (np.abs(x) < 1.2)
    return stairs + wall + pit + bank


def rules_of(field, feet=FEET):
    return classify(GroundView.of(field, feet), CONFIG.robot)


def rules_near(rule_map, x, y, reach=0.1):
    rows, columns = np.indices(rule_map.cells.shape) * rule_map.resolution
    near = np.hypot(rule_map.origin[0] + columns - x, rule_map.origin[1] + rows - y) <= reach
    return set(rule_map.cells["rule"][near].tolist())


@pytest.fixture(scope="module")
def yard_rules(field_of):
    return rules_of(field_of(yard))


def test_each_kind_of_ground_has_its_rule(yard_rules):
    assert rules_near(yard_rules, 0, 0) == {Rule.WALKABLE}
    assert rules_near(yard_rules, 2.1, 0) == {Rule.WALL}
    assert rules_near(yard_rules, -2.1, 0) == {Rule.STAIRS}
    assert rules_near(yard_rules, 0, -3) == {Rule.STEEP}
    assert rules_near(yard_rules, 0, 2.05) - {Rule.WALKABLE} == {Rule.DROP}


def test_from_below_the_same_edge_is_a_wall(field_of):
    from_the_pit = rules_of(field_of(yard), np.array([0.0, 3.0, -1.0]))
    assert rules_near(from_the_pit, 0, 2.05) - {Rule.WALKABLE} == {Rule.WALL}


def test_from_above_a_wall_stays_a_wall(field_of):
    from_a_deck = rules_of(field_of(yard), np.array([-3.5, 0.0, 2.5]))
    assert rules_near(from_a_deck, 2.1, 0, 0.3) == {Rule.WALKABLE, Rule.WALL}


def test_the_atlas_keeps_storeys_apart_and_places_a_turned_frame(yard_rules):
    atlas = Atlas()
    atlas.paste(yard_rules)
    atlas.paste(yard_rules, pose=np.array([1.0, 0.0, math.pi / 2]), rise=3.0)
    assert atlas.storeys() == [0.0, 3.0]
    lower, upper = (atlas.plan(*levels) for levels in storey_ranges(atlas.storeys()))
    assert rules_near(lower, 2.1, 0) == rules_near(upper, 1, 2.1) == {Rule.WALL}
    assert rules_near(upper, 2.1, 0) == {Rule.WALKABLE}


def test_an_obstacle_that_has_gone_leaves_the_atlas_and_the_same_map_changes_nothing(field_of):
    atlas = Atlas()
    post = field_of(lambda x, y: 1.8 * (np.hypot(x - 1.5, y) < 0.06))
    atlas.paste(rules_of(post), FEET)
    assert Rule.WALL in rules_near(atlas.plan(-1, 1), 1.5, 0)
    versions = dict(atlas.versions)
    atlas.paste(rules_of(post), FEET)
    assert atlas.versions == versions
    atlas.paste(rules_of(field_of(lambda x, y: 0)), FEET)
    assert rules_near(atlas.plan(-9, 9), 1.5, 0, 0.4) == {Rule.WALKABLE}


def start_log(field):
    run_log = RunLog(CONFIG.robot)
    run_log.field = field
    run_log.state = BodyState(0.0, np.array([0, 0, 0.52]), np.array([0, 0, 0, 1.0]), np.zeros(3))
    run_log.add_row(0.0, np.zeros(3))
    return run_log


def truth_of(**known):
    return Truth(np.zeros(3), 0.0, np.zeros(4), **known)


def report_of(run_log, folder):
    write_report(folder, session_story(run_log, "a run", ""), run_log, CONFIG)
    return unescape((folder / "report.html").read_text())


def test_the_report_marks_the_place_the_heading_and_the_rule(field_of, tmp_path):
    field = field_of(lambda x, y: 0.4 * (y > 1.5))
    goal = np.array([0.0, 3.0, 0.0])
    with pytest.raises(NoPathError) as caught:
        Planner(CONFIG.planner, CONFIG).plan(np.zeros(3), goal, field)
    run_log = start_log(field)
    run_log.fix = Fix(0.0, FixState.LOCALISED, "", np.array([10.0, 0.0, 3.0, 0.0]))
    strip = (8, 1.5), (12, 1.5), (12, 2), (8, 2)
    run_log.zones = tuple(Zone(name=f"at {z}", type="keep_out", polygon=strip, z=z) for z in (0, 3))
    run_log.add_goal(0.0, goal)
    run_log.end_goal("no_path", str(caught.value), caught.value.obstruction)
    run_log.add_true_ground(lambda: TrueGround(0.1, np.zeros(2), np.zeros((9, 9))))
    page = report_of(run_log, tmp_path)
    y, heading = re.search(r"blocking place</th><td>x .*?, y (.*?), heading (.*?)°", page).groups()
    assert float(y) == pytest.approx(1.5, abs=0.15)
    assert int(heading) == pytest.approx(90, abs=25)
    assert "The feet climb no higher than robot.step_height" in page
    assert page.count('class="line blocked"') == 3  # on the rules, the heights and the true world
    assert page.count('class="line mapped" d="M') == 1  # the step from the side
    assert "Zones there</th><td>at 3 (keep out). " in page
    assert "no_path: no path" not in page
    assert Trace.load(tmp_path)["z", "tilt"].tolist() == [[0.52, 0.0]]


def test_a_contact_stays_the_cause_whatever_follows(field_of, tmp_path):
    run_log = start_log(field_of(lambda x, y: 0))
    run_log.add_goal(0.0, np.ones(3))
    assert "Why it stopped" not in report_of(run_log, tmp_path)
    run_log.add_mishaps(truth_of(collided=True))
    run_log.end_goal("stalled", "the robot has got nowhere")
    assert "What happened</th><td>the robot touched" in report_of(run_log, tmp_path)


def test_a_goal_with_a_contact_on_the_way_is_not_reached_and_the_next_may_be(field_of):
    run_log = start_log(field_of(lambda x, y: 0))
    for began in (0.0, 1.0):
        run_log.add_goal(began, np.ones(3))
        run_log.add_mishaps(truth_of(collided=True))
        run_log.end_goal("reached", "")
    assert [goal.outcome for goal in run_log.goals] == ["collided", "reached"]


@pytest.mark.parametrize(
    ("known", "words"),
    [
        ({"collided": True, "least_gap": 0.4}, "the robot touched an obstacle"),
        ({"collided": True, "least_gap": 0}, "the robot ran into a mover"),
        ({"collided": True, "fell": True}, "the robot touched an obstacle and fell"),
        (
            {"fell": True, "struck": True, "least_gap": 0},
            "a mover walked into the robot, which fell",
        ),
    ],
)
def test_a_mishap_names_what_was_touched(known, words):
    assert worst_mishap(truth_of(**known))[1] == words


def test_the_report_shows_the_mover_that_pushed_the_robot(field_of, tmp_path):
    cart = Mover(1, 0.0, 1.0, 0.0, 0.0, 0.0, 0.8, 0.6, 1.2, -1.5, 0.0, 0.1)
    run_log = start_log(replace(field_of(lambda x, y: 0), movers=(cart,)))
    run_log.state = replace(run_log.state, stamp=0.1, twist=np.array([-1.5, 0, 0]))
    run_log.add_row(0.1, np.zeros(3))
    run_log.add_mishaps(truth_of(fell=True, struck=True, least_gap=0))
    page = report_of(run_log, tmp_path)
    assert "one 1.0 m away at 1.5 m/s" in page and 'class="line tracked"' in page
    assert "though told to go 0.0 m/s: it was pushed" in page

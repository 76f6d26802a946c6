"""Views on maps with no noise. The walking robot's returns are tested with the pipeline."""

import json
import math
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.robot import RobotConfig, SharedConfig, SpeedLimits
from firl_core.site import Fix, FixState
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.errors import InputError
from firl_nav.behavior import Inputs
from firl_nav.behaviors.return_to_view import ReturnOnSite
from firl_nav.executive import Executive
from firl_nav.failures import AmbiguousError, FeaturelessError, NoMatchError, OtherEncoderError
from firl_nav.status import State
from firl_nav.views import cem
from firl_nav.views.cem_planner import STEP_TIME, Steering, poses_along, span, timed_path, towards
from firl_nav.views.config import ViewsConfig
from firl_nav.views.image import HIDDEN, HIGHEST, LOWEST, centres, height_image
from firl_nav.views.manager import ViewManager
from firl_nav.views.matching import Outline, match, match_past_additions
from firl_nav.views.store import SitePose, ViewStore
from firl_planner.config import PlannerConfig
from firl_planner.failures import PlanningError
from firl_planner.timing import arrival_time
from firl_policy.control.tracking import pose_at
from firl_policy.safety.guard import GuardConfig
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

SHARED = SharedConfig()
HOME = np.zeros(3)
PERIOD = 0.2
# Boxes: x from, x to, y from, y to, and the top.
WALL = (2, 2.2, -6, 6, 2)
POST = (0.6, 0.9, -1.9, -1.6, 2)
CRATE = (-0.4, 0.8, 1.7, 2.4, 0.8)
DOCK = (WALL, POST, CRATE, (1.3, 2, -0.3, 0.3, 0.3))
YARD = ((-2.5, -2, -1, 2, 1), (1.5, 2.5, 1, 2, 1), (-1, 1, -2.6, -2.4, 1))


@cache
def field_of(*boxes):
    x, y = np.meshgrid(*[np.arange(-6, 6, 0.05) + 0.025] * 2)
    height = np.zeros_like(x)
    for x0, x1, y0, y1, top in boxes:
        height[(x > x0) & (x < x1) & (y > y0) & (y < y1)] = top
    terrain = build_terrain_map(0.0, 0.05, (x[0, 0], y[0, 0]), SHARED.robot, height)
    return CostMapper(CostConfig(), SHARED).build(terrain, limits_envelope(SHARED.robot.limits))


def standing(pose, now=0.0):
    turn = np.array([0, 0, math.sin(pose[2] / 2), math.cos(pose[2] / 2)])
    return BodyState(now, np.array([*pose[:2], 0.52]), turn, np.zeros(3))


@cache
def memory(method="world_model"):
    return ViewManager(ViewsConfig(method=method), PlannerConfig(), SHARED)


@pytest.fixture(scope="module")
def dock():
    return memory().look(seen(HOME, field_of(*DOCK)))


def seen(pose, field):
    return Inputs(0.0, standing(pose), field, TransformBuffer())


def returning(view, method="world_model", **settings):
    views = ViewsConfig(method=method)
    executive = Executive(
        PlannerConfig(**settings), views, GuardConfig(), SHARED, TransformBuffer()
    )
    executive.views.model = memory().model
    executive.submit(0.0, executive.views.return_to(view))
    return executive


def update(executive, now, state, field):
    executive.state = state
    executive.field = field
    executive.tick(now)
    return executive.status


def glide(view, field, start, method="world_model", speed=1.0):
    """Moves a body along each path, and gives the ending and every pose."""
    executive = returning(view, method)
    poses = [np.array(start, float)]
    now = 0.0
    while executive.status.running:
        path = update(executive, now, standing(poses[-1], now), replace(field, stamp=now)).path
        if path is not None and speed:
            poses.append(path.poses[min(np.searchsorted(path.times, PERIOD), len(path.poses) - 1)])
        now += PERIOD
    assert executive.status.path is None
    return executive.status, np.array(poses)


def test_the_image_turns_with_the_robot_and_shows_only_what_is_in_sight():
    field = field_of(WALL, (2.6, 3, -1, 1, 1), (-6, -1.5, -6, 6, -2))
    image = height_image(field, np.array([0, 0, math.pi / 2]))

    def at(x, y):
        return image.flat[np.linalg.norm(centres() - [x, y], axis=-1).argmin()]

    assert (at(1, 0), at(0, -2.05), at(0, 2)) == (0, HIGHEST, pytest.approx(LOWEST))
    assert at(0, -2.4) == at(0, -2.8) == at(3, 3) == HIDDEN
    assert (height_image(field, np.array([50.0, 0, 0])) == HIDDEN).all()


@pytest.mark.parametrize("pose", [(-1.2, 0.5, 0.7), (0.1, -0.6, -0.6), (-0.03, 0.02, 0.01)])
def test_a_match_finds_the_pose(dock, pose):
    here = Outline(height_image(field_of(*DOCK), np.array(pose)))
    found = match(here, Outline(np.array(dock.image))).sound()
    assert span(se2.compose(pose, found.pose)) < 0.05


def test_the_search_finds_a_narrow_valley_beside_a_wide_one():
    narrow = np.array([1.2, -0.6, 0.5])
    wide = np.array([-0.8, 0.4, 0.0])

    def energy(twists):
        assert cem.stride_fraction(twists).max() <= 1 + 1e-9
        ends = poses_along(HOME, twists)[:, -1]
        return np.minimum(2 * span(ends - narrow), 0.4 + 0.5 * span(ends - wide))

    for seed in range(5):
        found = cem.search(energy, cem.SearchConfig(), np.random.default_rng(seed))
        assert span(poses_along(HOME, found.twists[None])[0, -1] - narrow) < 0.08
        assert found.energy == pytest.approx(energy(found.twists[None])[0])


def test_of_two_views_equally_near_the_finsler_cost_picks_the_one_ahead():
    ahead = towards(np.array([1.0, 0, 0]))
    behind = towards(np.array([-1.0, 0, 0]))
    for forward, backward in ((1.0, 0.5), (0.5, 1.0)):
        limits = SpeedLimits(forward=forward, backward=backward)
        field = replace(field_of(), envelope=limits_envelope(limits))
        config = ViewsConfig(cost_weight=0.2)
        steering = Steering(config, SharedConfig(robot=RobotConfig(limits=limits)))
        end = steering.plan(HOME, field, lambda t: np.minimum(ahead(t), behind(t)))[-1]
        assert end[0] == pytest.approx(np.sign(forward - backward), abs=0.1)


def test_a_plan_to_stand_still_takes_no_time():
    path = timed_path(0.0, np.zeros((7, 3)), field_of())
    assert arrival_time(path.poses, path.times, SHARED.robot, np.zeros(3)) == 0
    assert pose_at(path.poses, path.times, path.times[-1] / 2) == (0, 0, 0)


def test_a_plan_stays_inside_the_operators_limits():
    limits = SpeedLimits(forward=0.2, backward=0.1, lateral=0.1, yaw=0.1)
    steering = Steering(ViewsConfig(), SharedConfig(robot=RobotConfig(limits=limits)))
    knots = steering.plan(HOME, field_of(), towards(np.array([1.5, 0.5, 0.7])))
    assert limits_envelope(limits).gauge(se2.twists(knots)).max() == pytest.approx(STEP_TIME)


@pytest.mark.parametrize("method", ["world_model", "scan_matching"])
def test_it_returns_without_the_stored_pose(dock, method):
    misplaced = dock.model_copy(update={"pose": (9.0, 9.0, 2.0), "odometry_run": "yesterday"})
    ending, poses = glide(misplaced, field_of(*DOCK), (-1.2, 0.6, -0.7), method)
    assert ending.outcome == "reached"
    assert span(poses[-1]) < 0.15


@pytest.mark.parametrize(
    ("boxes", "code", "words"),
    [
        ((), "featureless", "featureless"),
        (YARD, "no_match", "does not match"),
        ((WALL,), "no_match", "match"),
    ],
)
def test_elsewhere_it_stays_where_it_is_and_says_why(dock, boxes, code, words):
    ending, poses = glide(dock, field_of(*boxes), HOME)
    assert (ending.outcome, len(poses)) == (code, 1)
    assert words in ending.message


def test_a_twin_is_refused_until_drift_could_explain_it_or_the_odometry_restarts():
    views = ViewManager(ViewsConfig(method="scan_matching"), PlannerConfig(), SHARED)
    field = field_of(*DOCK)
    views.odometer.add_state(standing(HOME))
    twin = views.look(seen(HOME, field)).model_copy(update={"pose": (0.0, 4.0, 0.0)})

    def sets_off():
        start = np.array([-1.0, 0, 0])
        return views.return_to(twin).update(seen(start, field)).path is not None

    def walk(metres):
        for step in range(2 * metres):
            views.odometer.add_state(standing(np.array([0.5 * (step % 2), 0, 0])))

    assert not sets_off()
    walk(90)
    assert not sets_off()
    walk(20)
    assert sets_off()
    twin = twin.model_copy(update={"odometer_m": views.odometer.distance})
    assert not sets_off()
    views.odometer.add_state(standing(np.array([30.0, 0, 0])))
    assert sets_off()


def test_a_robot_that_is_held_has_not_arrived(dock):
    ending, _ = glide(dock, field_of(*DOCK), (-0.5, 0, 0), speed=0)
    assert ending.outcome == "stalled"
    assert float(re.findall(r"([\d.]+) m", ending.message)[0]) == pytest.approx(0.5, abs=0.05)


def test_a_post_where_the_view_was_is_not_walked_into(dock):
    field = field_of(*DOCK, (0.2, 0.3, -0.05, 0.05, 1))
    ending, poses = glide(dock, field, (-1.2, 0, 0))
    assert ending.outcome != "reached"
    assert field.margin(poses).min() > -0.02


def test_stale_data_withdraws_the_path_and_then_ends_the_return(dock):
    executive = returning(dock)
    field = field_of(*DOCK)
    state = standing(np.array([-1.0, 0, 0]))
    assert update(executive, 0.0, state, field).state is State.ACTIVE
    assert update(executive, 1.0, state, field).state is State.WAITING
    assert update(executive, 3.0, state, field).outcome == "stale_data"


def test_a_return_follows_the_users_planner_settings(dock):
    field = field_of(*DOCK)
    state = standing(np.array([-1.0, 0, 0]))
    assert update(returning(dock, max_state_age=1.5), 1.0, state, field).state is State.ACTIVE
    assert update(returning(dock, max_field_age=0.1), 0.2, state, field).state is State.WAITING
    swaying = replace(standing(HOME), twist=np.array([0.2, 0, 0]))
    for rest_speed, outcome in ((0.12, None), (0.3, "reached")):
        executive = returning(dock, "scan_matching", rest_speed=rest_speed)
        assert update(executive, 0.0, swaying, field).outcome == outcome


def bays(pitch):
    places = pitch * np.arange(-4, 5)
    docks = [(1.4, 2, y - 0.25, y + 0.25, 0.3) for y in places]
    return (WALL, *docks, *((1.1, 2, y - 0.08, y + 0.08, 1.2) for y in places + pitch / 2))


@pytest.mark.parametrize(
    ("boxes", "error"),
    [
        ((), FeaturelessError),
        ((WALL, (-2.2, -2, -6, 6, 2)), AmbiguousError),
        (bays(1.8), AmbiguousError),
    ],
)
def test_a_view_that_fixes_no_pose_is_not_saved(boxes, error):
    with pytest.raises(error):
        memory().look(seen(HOME, field_of(*boxes)))


@pytest.mark.parametrize("method", ["world_model", "scan_matching"])
def test_between_two_like_bays_it_takes_neither(dock, method):
    field = field_of(*bays(1.8))
    image = height_image(field, HOME)
    view = dock.model_copy(update={"image": image, "features": memory().model.encode(image)})
    ending, poses = glide(view, field, (0, 1.48, 0), method)
    assert (ending.outcome, len(poses)) == ("ambiguous", 1)


NEW_CRATES = ((-1.9, -1.1, -1.2, -0.4, 0.8), (-1.8, -1.2, 0.8, 1.4, 0.8))


def test_what_was_added_is_looked_past_but_what_is_missing_is_not():
    bare, crated = (Outline(height_image(field_of(*DOCK, *new), HOME)) for new in ((), NEW_CRATES))
    found = match_past_additions(crated, bare).sound()
    found.require_whole()
    assert span(found.pose) < 0.05
    for refused in (match(crated, bare), match_past_additions(bare, crated)):
        with pytest.raises(NoMatchError):
            refused.sound()


def dock_on_site(view, field, start, z=0.0, doubt="", uncertainty=0.07):
    """The site has the view 0.2 m off, and its frame is turned from the odometry's."""
    fix = Fix(
        0.0, FixState.LOCALISED, offset=np.array([5.0, 1.0, 3.0, 2.0]), uncertainty=uncertainty
    )
    saved = SitePose(name="plant", pose=se2.compose([5, 1, 2], [0, 0.2, 0]).tolist(), z=3 + z)
    behavior = ReturnOnSite(view, saved, ViewsConfig(), PlannerConfig(), SHARED)
    pose = np.array(start, float)
    for now in np.arange(0, 30, 0.5):
        data = standing(pose, now), replace(field, stamp=now), TransformBuffer()
        try:
            step = behavior.update(Inputs(now, *data, fix, doubt=doubt))
        except PlanningError as error:
            return error.code, pose
        if step.done:
            return "reached", pose
        pose = pose if step.path is None else step.path.poses[-1]
    raise AssertionError("it never ended")


def test_on_a_site_it_passes_over_a_twin_for_its_own_bay(dock):
    field = field_of(*bays(1.8))
    view = dock.model_copy(update={"image": height_image(field, HOME)})
    outcome, pose = dock_on_site(view, field, (-0.2, 1.48, 0))
    assert outcome == "reached" and span(pose) < 0.1
    outcome, pose = dock_on_site(view, field, (0, 3.6, 0))
    assert outcome == "no_match" and pose[1] == 3.6


@pytest.mark.parametrize(
    ("boxes", "case", "expected"),
    [
        ((*DOCK, *NEW_CRATES), {}, "reached"),
        (YARD, {}, "no_match"),
        ((WALL,), {}, "no_match"),
        (DOCK, {"uncertainty": 0.005}, "no_match"),
        (DOCK, {"z": 2.8}, "no_match"),
        (DOCK, {"doubt": "it may be the storey above"}, "ambiguous"),
    ],
)
def test_the_site_alone_never_says_that_it_has_docked(dock, boxes, case, expected):
    assert dock_on_site(dock, field_of(*boxes), (0.1, -0.5, 0.2), **case)[0] == expected


def test_no_arrival_is_claimed_after_sixteen_metres_with_no_wall():
    def inputs(uncertainty):
        fix = Fix(0.0, FixState.LOCALISED, offset=np.zeros(4), uncertainty=uncertainty)
        return Inputs(0.0, None, None, TransformBuffer(), fix)

    inputs(0.16).require_sure()
    with pytest.raises(PlanningError, match=r"only within 0\.18 m"):
        inputs(0.18).require_sure()


def test_a_view_of_another_encoder_is_refused(dock):
    for change in ({"encoder": "0123"}, {"features": dock.features[:5]}):
        with pytest.raises(OtherEncoderError, match="another encoder"):
            memory().return_to(dock.model_copy(update=change))


def test_nothing_is_saved_or_returned_to_while_views_are_off(dock):
    off = ViewManager(ViewsConfig(enabled=False), PlannerConfig(), SHARED)
    with pytest.raises(InputError, match="views are off"):
        off.look(seen(HOME, field_of(*DOCK)))
    with pytest.raises(InputError, match="views are off"):
        off.return_to(dock)


def test_a_view_is_kept_under_its_name_and_replaced_only_on_request(dock, tmp_path):
    store = ViewStore(str(tmp_path / "new"))
    moved = dock.model_copy(update={"pose": (1, 2, 3)})
    store.save("Tür 2", dock)
    with pytest.raises(InputError, match="already"):
        store.save("tür 2", moved)
    assert store.load(" TU\u0308R 2 ") == dock
    store.save("tür 2", moved, replace=True)
    assert store.load("Tür 2").pose == (1, 2, 3)
    with pytest.raises(InputError, match=r"no view 'gate'.*it has: tür 2"):
        store.load("gate")


@pytest.mark.parametrize("name", ["", "../dock", "a/b", ".dock", "a\nb", "x" * 51])
def test_a_name_cannot_leave_the_folder(dock, tmp_path, name):
    with pytest.raises(InputError, match="name"):
        ViewStore(str(tmp_path / "views")).save(name, dock)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda values: json.dumps(values)[:500], "not JSON"),
        (lambda values: "[1]", "keys and values"),
        (lambda values: json.dumps(values | {"version": 3}), "format version 3"),
        (lambda values: json.dumps(values | {"image": values["image"][1:]}), "image"),
        (lambda values: json.dumps(values | {"features": [math.nan]}), "features"),
    ],
)
def test_a_damaged_view_is_refused(dock, tmp_path, damage, words):
    (tmp_path / "dock.json").write_text(damage(dock.model_dump()))
    with pytest.raises(InputError, match=words):
        ViewStore(str(tmp_path)).load("dock")

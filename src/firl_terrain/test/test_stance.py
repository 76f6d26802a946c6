"""Where the body may stand, on ground that is fully known."""

import math

import numpy as np
import pytest
from scipy import ndimage

from firl_geometry import se2
from firl_terrain import grids
from firl_terrain.cost import stance

HEADINGS = np.linspace(-math.pi, math.pi, 24, endpoint=False)


def turning(x, y):
    return [(x, y, yaw) for yaw in HEADINGS]


def crossing(yaw=0.0):
    return np.linspace((-2, 0, yaw), (2, 0, yaw), 81)


def test_the_wall_margin_is_the_distance_from_the_rectangle(field_of):
    field = field_of(lambda x, y: 1.0 * (x > 0))
    poses = np.array(turning(-0.62, 0.3))
    reach = 0.55 * abs(np.cos(poses[:, 2])) + 0.25 * abs(np.sin(poses[:, 2]))
    np.testing.assert_allclose(field.stances(poses).wall_margin, 0.62 - reach, atol=0.015)
    assert field.why((-0.5, 0, 0))[0] == stance.OBSTACLE


@pytest.mark.parametrize("corridor", [False, True])
def test_a_pole_anywhere_under_the_body_is_found(field_of, corridor):
    def ground(x, y):
        return 1.0 * ((np.hypot(x - 0.025, y - 0.025) < 0.02) | (corridor & (abs(y) > 0.4)))

    offsets = np.random.default_rng(0).uniform((-0.55, -0.25, -4), (0.55, 0.25, 4), (3000, 3))
    offsets[:, 2] *= not corridor
    poses = se2.compose((0.025, 0.025, 0), se2.compose(offsets * (0, 0, 1), offsets * (1, 1, 0)))
    assert (field_of(ground).margin(poses) < 0).all()


@pytest.mark.parametrize("yaw", [0, 0.7, math.pi / 2])
@pytest.mark.parametrize(("height", "walkable"), [(0.1, True), (0.19, True), (0.26, False)])
def test_a_lone_step_is_walkable_at_any_heading_unless_too_high(field_of, height, walkable, yaw):
    field = field_of(lambda x, y: height * (x > 0))
    assert (field.margin(crossing(yaw)) >= 0).all() == walkable


def test_the_body_may_overhang_a_drop_but_the_feet_may_not(field_of):
    field = field_of(lambda x, y: -0.4 * (x > 0))
    assert field.margin((-0.4, 0, 0)) == pytest.approx(0.05, abs=1e-3)
    assert [field.why((x, 0, 0))[0] for x in (-0.33, -0.2, -0.1)] == [stance.DROP] * 3
    assert (field.margin(np.linspace((-0.34, 0, 0), (0.54, 0, 0), 50)) < 0).all()


@pytest.mark.parametrize("angle", [0, 0.4, math.pi / 4])
@pytest.mark.parametrize("depth", [0.3, 2.0])
def test_a_beam_is_walkable_only_down_its_centre(field_of, angle, depth):
    field = field_of(lambda x, y: -depth * (abs(y * math.cos(angle) - x * math.sin(angle)) > 0.3))
    centre = se2.compose((0, 0, angle), crossing())
    assert (field.margin(centre) > 0.03).all()
    for offset in ((0, 0.15, 0), (0, 0, 0.7)):
        assert (field.margin(se2.compose(centre, offset)) < 0).all()


@pytest.mark.parametrize("bottom", [-1.0, math.nan])
@pytest.mark.parametrize(("width", "bridged"), [(0.12, True), (0.3, False)])
def test_only_narrow_gaps_carry_the_robot(field_of, bottom, width, bridged):
    field = field_of(lambda x, y: np.where((x > 0) & (x < width), bottom, 0))
    assert (
        np.minimum(field.margin(crossing()), field.seen_margin(crossing())) > 0
    ).all() == bridged


@pytest.mark.parametrize("degrees", [12, 20, 23, 28, 35, 45, 55])
def test_ramps_are_never_stairs_and_are_refused_when_steep(field_of, degrees):
    grade = math.tan(math.radians(degrees))
    field = field_of(lambda x, y: grade * np.maximum(0.8 * x + 0.6 * y, 0), noise=0.005)
    reasons = {field.why(pose)[0] for x in (1, 2, 3) for pose in turning(x, 1)}
    assert reasons == {stance.ALLOWED if degrees < 25 else stance.STEEP}


@pytest.mark.parametrize("resolution", [0.03, 0.04, 0.05])
@pytest.mark.parametrize("angle", [0, 0.4, 2.3])
def test_on_stairs_the_heading_is_up_the_flight(field_of, staircase, angle, resolution):
    cos = math.cos(angle)
    sin = math.sin(angle)
    field = field_of(
        lambda x, y: staircase(cos * x + sin * y, cos * y - sin * x), resolution=resolution
    )
    flight = se2.compose((0, 0, angle), np.linspace((-0.35, 0, 0), (1.75, 0, 0), 43))
    for askew, reason in ((0.2, stance.ALLOWED), (0.33, stance.STAIRS_HEADING)):
        for sign in (1, -1):
            assert {field.why(pose)[0] for pose in flight + (0, 0, sign * askew)} == {reason}
    assert (field.margin(flight + (0, 0, math.pi)) < 0).all()
    assert (field.margin(se2.compose(flight[15:30], (0, 0.56, 0))) < 0).all()


def test_there_is_room_to_turn_on_a_landing_and_beside_a_flight(field_of, staircase):
    field = field_of(staircase)
    for x, y in ((2.15, 0), (2.65, 0), (1.0, 1.7), (-0.75, 0)):
        assert (field.margin(turning(x, y)) > 0).all()
    assert field.margin((1.0, 1.3, math.pi)) > 0


def test_unknown_ground_is_allowed_and_the_seen_margin_tells_of_it(field_of):
    field = field_of(lambda x, y: np.where(x > 0, np.nan, 0))
    poses = [(-1, 0, 0), (-0.2, 0, 0), (2, 0, 0), (-3.5, 0, 0), (-9, 0, 0), (1e12, 0, 0)]
    assert (field.margin(poses) > 0).all()
    np.testing.assert_allclose(field.seen_margin(poses), [0.7, 0, 0, 0.2, 0, 0], atol=1e-5)
    assert np.isnan(field.height_at([(-1, 0), (1, 0), (-9, 0)])).tolist() == [False, True, True]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_pose_that_is_not_finite_is_refused(field_of, bad):
    field = field_of(lambda x, y: 0)
    assert (field.margin(np.diag([bad] * 3)) < 0).all()
    assert not field.seen_margin(np.diag([bad] * 3)).any()


def test_grid_filters_agree_with_scipy():
    values = np.random.default_rng(0).normal(size=(37, 53)).astype(np.float32)
    sums = 49 * ndimage.uniform_filter(values, 7, mode="constant")
    np.testing.assert_allclose(grids.box_sum(values, 3), sums, atol=1e-4)
    np.testing.assert_array_equal(grids.box_min(values, 2), ndimage.minimum_filter(values, 5))
    distances = np.minimum(ndimage.distance_transform_edt(values < 2.5), 9)
    np.testing.assert_allclose(grids.distance(values >= 2.5, 9), distances, rtol=1e-6)


@pytest.mark.parametrize(("narrow_within", "bridged"), [(0.35, False), (2.5, True)])
def test_a_gap_is_not_crossed_where_blur_alone_has_narrowed_it(field_of, narrow_within, bridged):
    def ground(x, y):
        return np.where((x > 0) & (x < np.where(abs(y) < narrow_within, 0.1, 0.2)), np.nan, 0)

    assert (field_of(ground, sealed=True).margin(crossing()) > 0).all() == bridged


def test_a_far_face_that_is_two_cells_thick_is_no_tread_in_a_gap(field_of):
    def ground(x, y):
        return np.select([x < 0, x < 0.1, x < 0.15, x < 0.2], [0, np.nan, -0.13, -0.2], 0)

    assert (field_of(ground, sealed=True).margin(crossing()) < 0).any()

"""The memory and its routes, fed with made-up fields from a robot that is carried about."""

import math
from dataclasses import replace

import numpy as np
import pytest

from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_site import tiles
from firl_site.memory import SiteMemory
from firl_site.route import Router
from firl_site.sighting import coarsen
from firl_site.storey import Storey, choose_storey
from firl_terrain.cost.layers import HEIGHT, WALL_TOP

ANY = Storey(0.0, math.inf)


def show(memory, field, x=0.0, y=0.0, ground=0.0, at=(0.0, 0.0)):
    """A field moved to x, y and the height `ground`, with the robot `at` a place in it."""
    layers = field.layers.copy()
    layers[..., [HEIGHT, WALL_TOP]] += ground
    stamp = float(memory.sightings)
    moved = replace(field, stamp=stamp, origin=field.origin + [x, y], layers=layers)
    position = np.array([x + at[0], y + at[1], ground + field.height_at(at) + 0.52])
    memory.observe(BodyState(stamp, position, np.array([0.0, 0, 0, 1]), np.zeros(3)), moved)


def route(memory, start, goal, storey=ANY):
    return Router(memory, 25.0).route(np.array(start, float), np.array(goal, float), storey)


@pytest.fixture
def memory():
    return SiteMemory(RobotConfig())


@pytest.fixture(scope="module")
def floor(field_of):
    return field_of(lambda x, y: 0 * x, sealed=False)


@pytest.fixture(scope="module")
def wall(field_of):
    return field_of(lambda x, y: 2.0 * (abs(x - 1) < 0.05), sealed=False)


def test_a_sites_levels_do_not_wander_from_visit_to_visit(memory, floor):
    show(memory, floor)
    on_site = SiteMemory(RobotConfig(), memory.tiles)
    for ground in (0.2, 0.4, 0.6):
        show(on_site, floor, ground=ground)
    assert on_site.storeys(np.zeros(2)) == pytest.approx([0.2])
    on_site.reopen_surveyed()
    assert on_site.storeys(np.zeros(2)) == pytest.approx([0.0])


def test_a_wall_is_gone_round_long_after_it_was_seen(memory, wall, floor):
    for y in range(-20, 21, 5):
        show(memory, wall, y=y)
    for x in range(-10, -100, -5):
        show(memory, floor, x=x, y=20)
    found = route(memory, (-95, 20, 0), (10, 0))
    assert found.complete
    assert found.places[np.abs(found.places[:, 0] - 1) < 0.2, 1].min() > 23.9


@pytest.mark.parametrize("angle", [0.0, 0.4, math.pi / 4, 2.0])
@pytest.mark.parametrize(("door", "passes"), [(0.8, True), (0.4, False), (0.0, False)])
def test_a_thin_wall_holds_at_any_angle_and_a_door_does_not(memory, field_of, angle, door, passes):
    def partition(x, y):
        return 2.0 * ((abs(x - 1) < 0.04) & (abs(y) >= door / 2))

    show(memory, field_of(partition, angle))
    goal = 2.5 * math.cos(angle), 2.5 * math.sin(angle)
    assert (route(memory, (0, 0, 0), goal) is not None) == passes


def test_levels_hold_while_the_odometry_sinks(memory, floor):
    for x in range(0, 200, 2):
        show(memory, floor, x=x, ground=-0.02 * x)
    assert memory.height_drift == pytest.approx(-0.02 * 198, abs=0.01)
    assert memory.storeys(np.array([198.0, 0])) == pytest.approx([0], abs=0.01)


def test_five_storeys_are_kept_apart(memory, wall, floor):
    for storey in range(5):
        show(memory, wall if storey == 2 else floor, ground=3.0 * storey)
    assert memory.storeys(np.zeros(2)) == pytest.approx([0, 3, 6, 9, 12], abs=0.01)
    lengths = [route(memory, (0, 0, z), (3, 0), Storey(z, 0.5)).length for z in (3, 6, 9)]
    assert lengths[0] == lengths[2] == pytest.approx(3, abs=0.21) and lengths[1] > 8


@pytest.mark.parametrize(
    ("height", "insist", "seen", "level", "definite"),
    [
        (2.6, True, (0, 3), 3, True),
        (3.0, True, (0,), 3, True),
        (9.0, False, (0, 3), 3, True),
        (0.0, False, (0, 3), 0, True),
        (3.0, False, (0,), 3, False),
        (3.0, False, (), 3, False),
    ],
)
def test_a_height_picks_its_storey(memory, floor, height, insist, seen, level, definite):
    for ground in seen:
        show(memory, floor, ground=ground)
    storey = choose_storey(memory, np.zeros(2), height, insist, walked=0.0)
    assert storey.level == pytest.approx(level, abs=0.01)
    assert storey.holds(3 - level) != definite


def test_another_storey_is_looked_for_up_a_flight_and_not_under_the_goal(memory, field_of):
    def room(x, y):
        flight = (abs(y - 2) < 0.6) & (x > 1)
        return np.where(flight & (x > 2.7), np.nan, flight * 0.17 * np.ceil((x - 1) / 0.28))

    show(memory, field_of(room, sealed=False))
    found = route(memory, (0, 0, 0), (-2, -2), Storey(3.0, 0.7))
    assert not found.complete and found.places[-1, 2] > 0.8
    assert np.abs(np.diff(found.places[:, 2])).max() < 0.35


def test_a_flight_whose_foot_seems_shut_is_looked_at_once_from_close_by(memory, field_of):
    def room(x, y):
        flight = (abs(y) < 0.6) & (x > 1)
        treads = np.where(flight & (x < 2.2), 0.17 * np.ceil((x - 1) / 0.28), 0.85 * (x > 1))
        return np.where(flight & (x < 1.3), 0.7, treads)

    show(memory, field_of(room))
    router = Router(memory, 25.0)
    upstairs = np.array([-2.0, -2]), Storey(3.0, 0.7)
    place = np.array([-2.0, 0, 0])
    lookout = router.route(place, *upstairs).places[-1]
    assert 0.5 < lookout[0] < 1 and abs(lookout[1]) < 2
    for y in np.arange(-3, 3, 0.4):
        router.route(np.array([0.6, y, 0]), *upstairs)
    assert router.route(place, *upstairs) is None


def test_a_shut_room_has_no_way_to_another_storey(memory, field_of):
    show(memory, field_of(lambda x, y: 0 * x))
    assert route(memory, (0, 0, 0), (1, 1), Storey(3.0, 0.7)) is None


def test_a_deck_does_not_end_where_the_floor_shows_under_its_unseen_part(memory, field_of):
    show(memory, field_of(lambda x, y: -2.5 * (np.hypot(x, y) > 3), sealed=False))
    assert route(memory, (0, 0, 0), (10, 0), Storey(0.0, 0.7)).complete


def test_what_shut_the_way_before_this_goal_is_looked_at_again(memory, field_of, floor):
    cage = field_of(lambda x, y: 2.0 * (abs(np.hypot(x - 2, y) - 1.2) < 0.05), sealed=False)
    router = Router(memory, 25.0)
    show(memory, cage)
    for _ in range(2):
        show(memory, floor, x=-30)
    assert router.route(np.array([-30.0, 0, 0]), np.array([2.0, 0]), ANY) is None
    assert route(memory, (-30, 0, 0), (2, 0)).complete


def test_a_search_grows_with_its_route_and_not_with_what_is_known(memory, floor):
    show(memory, floor)
    at_first = route(memory, (-3, 0, 0), (3, 1)).nodes
    for x, y in np.ndindex(12, 12):
        show(memory, floor, x=8.0 * x, y=8.0 * y)
    assert route(memory, (-3, 0, 0), (3, 1)).nodes <= 1.1 * at_first
    assert route(memory, (0, 0, 0), (60, 10)).nodes < 100 * 60 / tiles.CELL


def test_300_m_square_fits_and_past_the_limit_the_oldest_ground_goes(monkeypatch, floor):
    assert (math.ceil(300 / 6.4) + 1) ** 2 <= tiles.MAX_TILES
    assert tiles.Tiles.empty().surfaces.nbytes < 240e6
    monkeypatch.setattr(tiles, "MAX_TILES", 12)
    memory = SiteMemory(RobotConfig())
    places = 5e6 + 20 * np.arange(8)
    for x in places:
        show(memory, floor, x=x)
    known = [len(memory.storeys(np.array([x, 0]))) for x in places]
    assert known[:4] == [0] * 4 and known[-2:] == [1, 1]


@pytest.mark.parametrize(("gap", "fits"), [(0.4, False), (0.6, True)])
def test_a_route_needs_room_for_the_feet_of_a_robot_that_is_no_wider(field_of, gap, fits):
    robot = RobotConfig(width=0.3, stance_width=0.22)
    field = field_of(lambda x, y: 1.0 * ((abs(x) < 1) & (abs(y) > gap / 2)), sealed=False)
    coarse = coarsen(field, np.zeros(2), 0.0, (30, 30), robot)
    middle = round(4 / tiles.CELL)
    assert (coarse.height[middle] < 0.5).any() == fits

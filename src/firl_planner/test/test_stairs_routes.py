"""Routes over stairs as they are built, on maps that formulas describe."""

import math

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_planner.config import PlannerConfig
from firl_planner.failures import NoPathError
from firl_planner.obstruction import Barrier
from firl_planner.planner import Planner

PI = math.pi
RUN = 0.28
FEET = np.array([(x, y, 0) for x in (-0.3, 0.3) for y in (-0.165, 0.165)])


@pytest.fixture(scope="module")
def planner():
    return Planner(PlannerConfig(), SharedConfig())


def steps(along, count=5, run=RUN):
    """How many risers lie before a point, of a flight whose first is at 0."""
    return np.clip(np.floor(along / run) + 1, 0, count)


def turned(angle, *poses):
    return se2.compose([0, 0, angle], poses)


def l_stair(x, y):
    """Up along x to a landing of 1.2 × 1.2 m round the origin, then up along y, between walls."""
    inside = ((abs(y) < 0.6) & (x < 0.6)) | ((abs(x) < 0.6) & (y > 0))
    return np.where(inside, 0.17 * (steps(x + 0.6 + 4 * RUN) + steps(y - 0.6)), 4.0)


def u_stair(x, y, depth=1.2):
    """Up along x at y < 0 to a landing that begins at x = 0, and on up along -x at y > 0."""
    inside = (abs(y) < 1.25) & (x < depth) & ((abs(y) > 0.05) | (x > 0))
    return np.where(inside, 0.17 * np.where(y < 0, steps(x + 4 * RUN), 5 + steps(-x)), 4.0)


def l_flights(x, y):
    return [((x > -0.6 - 4 * RUN) & (x < -0.6), 0), ((y > 0.6) & (y < 0.6 + 4 * RUN), PI / 2)]


def u_flights(x, y):
    between = (x > -4 * RUN) & (x < 0)
    return [(between & (y < 0), 0), (between & (y > 0), PI)]


@pytest.mark.parametrize("direction", [1, -1], ids=["up", "down"])
@pytest.mark.parametrize("angle", [0, 0.5, 2.1])
@pytest.mark.parametrize(
    ("ground", "flights", "ends"),
    [
        (l_stair, l_flights, [(-2.8, 0, 0), (0, 2.8, PI / 2)]),
        (u_stair, u_flights, [(-2.3, -0.65, 0), (-2.3, 0.65, PI)]),
    ],
    ids=["L", "U"],
)
def test_the_body_turns_on_a_landing_and_never_with_a_foot_on_a_flight(
    planner, field_of, ground, flights, ends, angle, direction
):
    plan = planner.plan(*turned(angle, *ends[::direction]), field_of(ground, angle))
    poses = turned(-angle, *se2.densify(plan.poses, 0.01, 0.02))
    feet = se2.compose(poses[:, None], FEET)
    for on_flight, up in flights(feet[..., 0], feet[..., 1]):
        assert np.abs(se2.wrap(poses[on_flight.any(axis=1), 2] - up)).max() <= math.radians(15)


def test_a_landing_with_no_room_to_turn_is_named(planner, field_of):
    field = field_of(lambda x, y: u_stair(x, y, depth=0.85))
    with pytest.raises(NoPathError) as caught:
        planner.plan((-2.3, -0.65, 0), (-2.3, 0.65, PI), field)
    obstruction = caught.value.obstruction
    assert obstruction.barrier is Barrier.STAIRS_HEADING
    assert -0.4 < obstruction.position[0] < 0.85


@pytest.mark.parametrize("angle", [0, 0.6])
@pytest.mark.parametrize(("rise", "run"), [(0.1, 0.38), (0.19, 0.24), (0.22, 0.3)])
def test_a_flight_of_0_8_m_between_rails_is_climbed_facing_up(planner, field_of, rise, run, angle):
    def ground(x, y):
        rails = (abs(y) > 0.4) & (x > -1) & (x < -1 + 6 * run)
        return (rise - 1e-4) * steps(x + 1, 6, run) + rails

    field = field_of(ground, angle)
    plan = planner.plan(*turned(angle, (-2.5, 1, -1), (2.5, 0, 0)), field)
    poses = turned(-angle, *plan.poses)
    assert np.abs(poses[abs(poses[:, 0] + 0.3) < 0.8, 1]).max() < 0.1
    backward = turned(angle, *np.linspace((-1.2, 0, PI), (5 * run - 0.8, 0, PI), 60))
    assert (field.margin(backward) < 0).all()


@pytest.mark.parametrize("goal", [(3.0, 0, 0), (2.0, 2.5, 1.0)])
@pytest.mark.parametrize("angle", [0, 0.9])
def test_a_flight_in_view_is_taken_though_its_top_is_not(planner, field_of, angle, goal):
    def seen_from_below(x, y):
        """The floor, a flight, and the face of the platform that it leads to."""
        flight = (abs(y) < 0.45) & (x > -1) & (x < 0.6)
        face = (abs(x - 0.65) < 0.05) & (abs(y) > 0.45) & (abs(y) < 1.6)
        floor = (x < 0.6) | (abs(y) > 1.6 + x) & (x < 1.5)
        return np.select([flight, face, floor], [0.19 * steps(x + 1, 9), 1.4, 0.0], np.nan)

    field = field_of(seen_from_below, angle, half_side=5.0, sealed=False)
    plan = planner.plan(*turned(angle, (-3, 0, 0), goal), field)
    x, y, _ = turned(-angle, *plan.poses).T
    assert np.abs(y[(x > -1) & (x < 0.4)]).max() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_a_pile_of_loose_blocks_is_not_a_flight(field_of, seed):
    def ground(x, y):
        random = np.random.default_rng(seed)
        height = np.zeros_like(x)
        for east, north, yaw, length, width, top in random.uniform(
            (-3, -3, 0, 0.15, 0.15, 0.03), (3, 3, PI, 0.4, 0.4, 0.3), (400, 6)
        ):
            along = math.cos(yaw) * (x - east) + math.sin(yaw) * (y - north)
            across = math.cos(yaw) * (y - north) - math.sin(yaw) * (x - east)
            block = (abs(along) < length / 2) & (abs(across) < width / 2)
            height = np.maximum(height, top * block)
        return height

    # Of 36 m². A few blocks may happen to lie as two short risers do.
    assert (field_of(ground).layer("stairs") <= 0).sum() * 0.05**2 < 0.1

"""The terrain and cost stages, on the noisy simulated cameras."""

import math

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_geometry import se2
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_sim.sensing.kinematic_sensors import KinematicSensors, route
from firl_sim.worlds.world import World, load_world
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost import stance
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.mapper import TerrainMapper

PI = math.pi
AHEAD = (1, 0, 0)


def world(*pieces, floor=0.0):
    return World(goal=(0, 0, 0), floor=floor, pieces=pieces)


def block(x, length, width, top, bottom=None):
    return {
        "type": "block",
        "at": (x, 0),
        "length": length,
        "width": width,
        "top": top,
        "bottom": bottom,
    }


def line(x0, x1, y=0.0, yaw=0.0):
    return route([(x0, y, yaw), (x1, y, yaw)])


class Walk:
    def __init__(self, place, seed=7):
        self.sensors = KinematicSensors(place, seed)
        self.mapper = TerrainMapper(TerrainConfig(), SharedConfig())

    def along(self, poses):
        for pose in poses:
            for capture in self.sensors.sweep(pose):
                self.mapper.add_cloud(*capture)
        self.map = self.mapper.snapshot()
        envelope = Envelope.randers(1, 0.5, 0.4, 1)
        return CostMapper(CostConfig(), SharedConfig()).build(self.map, envelope)


COURSE = [(0, 0, 0), (1.3, 1.2, 0.3), (3.2, 1.2, -0.3), (4.4, 0, 0), (12.5, 0, 0), (12.5, 0, PI)]
ROUTES = {
    "ramp, up": (load_world("ramp"), line(0, 5.6)),
    "ramp, down": (load_world("ramp"), line(5.6, 0, yaw=PI)),
    "stairs, up": (load_world("stairs"), line(0, 4.8)),
    "stairs, down": (load_world("stairs"), line(5.4, 0.5)),
    "beam": (load_world("beam"), line(0, 6)),
    "stones": (load_world("stepping_stones"), line(0, 5.2)),
    "course": (load_world("course"), route([*COURSE, (16, 0, PI)])),
    "kerb, askew": (world(block(2, 2, 6, 0.18)), line(0, 5, yaw=0.8)),
    "overhang": (world(block(2, 2, 3, 1.1, 0.9), block(1, 10, 8, 2.3, 2.2)), line(0, 5)),
    "cross-slope": (
        world(
            {
                "type": "ramp",
                "at": (1, -3),
                "heading": PI / 2,
                "length": 6,
                "width": 12,
                "rise": 1.28,
            }
        ),
        route([(0, 0, 0), (3, 0, 0), (3, 0, 3)]),
    ),
}


@pytest.mark.parametrize("name", ROUTES)
def test_the_next_metre_of_a_good_route_is_always_allowed_and_the_next_step_seen(name):
    place, poses = ROUTES[name]
    walk = Walk(place)
    walk.along([poses[0]] * 3)
    for k in range(0, len(poses), 3):
        field = walk.along(poses[k : k + 3])
        assert field.margin(poses[k : k + 20]).min() > 0, poses[k]
        assert field.seen_margin(poses[k : k + 8]).min() > 0.1, poses[k]


@pytest.mark.parametrize("name", ["stairs, up", "overhang"])
def test_legs_and_overhangs_leave_no_mark(name):
    place, poses = ROUTES[name]
    walk = Walk(place)
    field = walk.along(poses)
    points = np.stack(np.meshgrid(np.arange(0, 5, 0.05), np.arange(-0.55, 0.6, 0.05)), axis=-1)
    below = 0.8 if name == "overhang" else 2.0
    highest = place.heights(points + (0.08, 0), below)
    assert (field.height_at(points) < highest + 0.04).all()


@pytest.mark.parametrize("angle", [0, 0.4, 2.3])
@pytest.mark.parametrize(("start", "stop", "near"), [(0, 1.2, 2.0), (5.5, 4.3, 3.4)])
def test_a_flight_is_known_before_it_is_reached_from_below_or_above(angle, start, stop, near):
    def at(x):
        return {"at": (x * math.cos(angle), x * math.sin(angle)), "heading": angle}

    flight = {"type": "stairs", "width": 1.4, "steps": 6} | at(2)
    walk = Walk(world(flight, block(0, 3, 2.6, 1.02) | at(3.68)))
    field = walk.along(se2.compose((0, 0, angle), line(start, stop)))
    assert field.margin(se2.compose((0, 0, angle), line(0, 5))).min() > 0
    field = walk.along(se2.compose((0, 0, angle), line(stop, (stop + near) / 2)))
    pose = se2.compose((0, 0, angle), (near, 0, 0))
    assert field.seen_margin(pose) > 0.1
    for askew in (-0.35, 0.35):
        assert field.stances(pose + (0, 0, askew)).heading_excess == pytest.approx(0.088, abs=0.05)


def test_the_open_sides_of_a_flight_are_drops():
    field = Walk(load_world("stairs")).along(line(5.4, 2.6))
    for y in (-0.56, 0.56):
        assert (field.margin(line(2.4, 3.2, y)) < 0).all()


def test_an_edge_is_costly_from_afar_and_a_drop_before_the_feet_reach_it():
    walk = Walk(world(block(-2, 4.5, 6, 0), floor=-0.6))
    over = line(2, 3.2)
    field = walk.along(line(0, 0.6))
    assert field.margin(over).min() > 0
    assert field.balanced_rate((2.9, 0, 0), AHEAD) > 5 * field.balanced_rate((1, 0, 0), AHEAD)
    field = walk.along(line(0.6, 1.7))
    assert field.why((2.3, 0, 0))[0] == stance.DROP
    assert field.margin((2.05, 0, 0)) > 0


def test_ground_that_stays_unseen_is_a_drop_until_it_is_seen():
    walk = Walk(world(block(-2, 4.5, 6, 0), floor=-20))
    over = (2.4, 0, 0)
    field = walk.along(line(0, 1.9))
    assert field.margin(over) > 0 and field.seen_margin(over) == 0
    assert walk.along([(1.9, 0, 0)] * 25).why(over)[0] == stance.DROP
    walk.sensors.change_world(world())
    field = walk.along(line(1.9, 1.5))
    assert field.margin(over) > 0 and field.seen_margin(over) > 0


@pytest.mark.parametrize(
    "obstacle",
    [block(2.5, 0.5, 0.5, 0.28), block(2.5, 0.03, 0.03, 1), block(2.5, 0.2, 3, 2)]
    + [block(2.5, 1, 2, 0.7, 0.66), block(2.5, 0.1, 3, 0.9, 0.7)],
    ids=["box", "pole", "wall", "table", "bar"],
)
def test_an_obstacle_stays_while_it_is_there_and_goes_when_it_has_moved(obstacle):
    walk = Walk(world(obstacle))
    walk.along(line(0, 0.5))
    for poses in np.array_split([*line(0.5, 1.8), *[(1.8, 0, 0)] * 25], 13):
        assert walk.along(poses).why((2.1, 0, 0))[0] == stance.OBSTACLE
    walk.sensors.change_world(world())
    sweeps = 50 if obstacle["bottom"] else 20
    assert walk.along([(1.0, 0, 0)] * sweeps).margin(line(1, 4)).min() > 0


def test_rays_that_graze_a_wall_do_not_wear_it_away():
    walk = Walk(world(block(2, 4, 2.0, 1.5)))
    walk.along(line(0, 4, y=-2.2))
    field = walk.along([*route([(4, -2.2, 0), (0, -1.15, 0)]), *[(0, -1.15, 0)] * 60])
    assert (field.height_at([(x, -1.0) for x in np.arange(2.5, 5.5, 0.05)]) > 0.3).all()


@pytest.mark.parametrize("order", [1, -1], ids=["upwards", "downwards"])
def test_a_wall_keeps_its_height_whichever_way_an_images_rows_run(order):
    mapper = TerrainMapper(TerrainConfig(size=6), SharedConfig())
    body = np.eye(4)
    body[2, 3] = 0.52
    rows = [(1.0, y, z - 0.52) for z in np.arange(0, 0.5, 0.01)[::order] for y in (-0.01, 0, 0.01)]
    for stamp in range(20):
        mapper.add_cloud(Cloud(0.2 * stamp, "camera", np.float32(rows)), body, body)
    assert np.nanmax(mapper.snapshot().height) == pytest.approx(0.49, abs=0.04)


def test_the_blind_patch_is_seeded_from_the_stance_once():
    walk = Walk(load_world("ramp"))
    nothing = Cloud(0.0, "camera", np.zeros((0, 3), np.float32))
    for x in (3.0, 5.5):
        walk.mapper.add_cloud(nothing, *walk.sensors.sweep((x, 0, 0))[0][1:])
    field = walk.along([])
    points = np.array([(2.5, 0.2), (3.5, -0.2)])
    np.testing.assert_allclose(
        field.height_at(points), load_world("ramp").heights(points), atol=0.04
    )
    assert field.seen_margin([(3, 0, 0), (5.5, 0, 0)]).astype(bool).tolist() == [True, False]
    walk.mapper.reset()
    assert not walk.mapper.snapshot().known.any()


def test_no_ground_is_assumed_past_an_edge_beside_the_start():
    field = Walk(world(block(-1.2, 1.9, 2, 0), floor=-30)).along([(0, 0, 0)] * 10)
    assert np.isnan(field.height_at([(x, 0) for x in (0.78, 0.9, 1.0)])).all()
    assert field.seen_margin([(0, 0, 0), (-0.3, 0, 0), (-0.2, 0.3, 0)]).min() > 0.1


def test_the_map_rolls_and_keeps_ten_metres_behind():
    walk = Walk(world(block(-90, 0.5, 0.5, 0.4), block(-80, 0.5, 0.5, 0.4)))
    field = walk.along(route([(-92, 1.2, 0), (-70, 1.2, 0)], speed=2))
    np.testing.assert_allclose(field.height_at([(-89.8, 0), (-79.8, 0)]), [np.nan, 0.4], atol=0.03)
    assert walk.map.height.shape[0] < 200
    assert walk.map.stamp == pytest.approx(11.1, abs=0.15)


def test_invalid_points_are_ignored_and_an_invalid_pose_is_refused():
    walk = Walk(world())
    walk.along([(0, 0, 0)])
    before = walk.map
    cloud, *poses = walk.sensors.sweep((0, 0, 0))[0]
    junk = np.array([[np.nan, 0, 0], [np.inf, 1, 1], [0, 0, 0], [1e30, 0, -1]], np.float32)
    walk.mapper.add_cloud(Cloud(cloud.stamp, cloud.frame, junk), *poses)
    with pytest.raises(InputError, match="not finite"):
        walk.mapper.add_cloud(cloud, poses[0] * np.nan, poses[1])
    np.testing.assert_array_equal(walk.mapper.snapshot().height, before.height)

"""The terrain and cost stages, on the noisy simulated cameras."""

import math
from dataclasses import replace

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_geometry import se2
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import HARSH, IDEAL, SensorConfig
from firl_sim.sensing.kinematic_sensors import KinematicSensors, route
from firl_sim.worlds.world import World, load_world
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost import stance
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.mapper import TerrainMapper

PI = math.pi
AHEAD = (1, 0, 0)
LOOKS = [tilt for tilt in [(0, 0.4), (0, -0.4), (0.3, 0), (-0.3, 0)] for _ in range(2)]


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
    def __init__(self, place, seed=7, looks=True, sizes=IDEAL, kind="spot", **terrain):
        self.sensors = KinematicSensors(place, seed, SensorConfig(kind=kind), sizes)
        self.mapper = TerrainMapper(TerrainConfig(**terrain), SharedConfig())
        self.tilts = [(0, 0), *LOOKS] if looks else []

    def along(self, poses):
        views = [(poses[0], tilt) for tilt in self.tilts] + [(pose, (0, 0)) for pose in poses]
        self.tilts = []
        for k, view in enumerate(views):
            if k % 5 == 4:
                self.mapper.snapshot()
            for capture in self.sensors.sweep(*view):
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
        if k > 20:  # past the slivers that no posture shows round the start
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


def test_the_open_sides_of_a_flight_take_no_foot():
    field = Walk(load_world("stairs")).along(line(5.4, 2.6))
    for y in (-0.56, 0.56):
        over = line(2.4, 3.2, y)
        assert (field.seen_margin(over) < 0.03).all()  # the guard stops at 0.1
        # A low side proves less, since steep stairs would hide in the same shadow.
        assert np.mean(field.margin(over) < 0) > 0.6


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
    # It looks askew, since a slit dead ahead lies between the front cameras.
    sweeps = 50 if obstacle["bottom"] else 20
    assert walk.along([(1.0, 0, -0.2)] * sweeps).margin(line(1, 4)).min() > 0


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


def test_only_the_stance_is_known_without_seeing_it():
    walk = Walk(load_world("ramp"), looks=False)
    nothing = Cloud(0.0, "camera", np.zeros((0, 3), np.float32))
    for x in (3.0, 5.5):
        walk.mapper.add_cloud(nothing, *walk.sensors.sweep((x, 0, 0))[0][1:])
    field = walk.along([])
    feet = np.array([(2.7, 0.15), (3.3, -0.15)])
    np.testing.assert_allclose(field.height_at(feet), load_world("ramp").heights(feet), atol=0.05)
    assert np.isnan(field.height_at([(3.55, 0), (2.45, 0), (3, 0.4), (5.5, 0)])).all()
    walk.mapper.reset()
    assert not walk.mapper.snapshot().known.any()


def test_blind_ground_takes_no_foot_until_the_robot_has_looked():
    steps = [(0.2, 0, 0), (-0.2, 0, 0)]
    blind = Walk(world(), looks=False).along([(0, 0, 0)] * 5)
    assert blind.margin((0, 0, 0)) > 0 and (blind.margin([*steps, (0, 0.2, 0)]) < 0).all()
    assert Walk(world()).along([(0, 0, 0)]).margin(steps).min() > 0


@pytest.mark.parametrize("kind", ["spot", "depth"])
def test_blind_reach_does_not_cover_a_hatch_that_a_sensor_looks_into(kind):
    hatch = world(block(-2, 2.62, 4, 0, -0.04), block(1.1, 3, 4, 0, -0.04), floor=-30)
    field = Walk(hatch, looks=False, kind=kind, blind_reach=0.5).along([(0, 0, 0)] * 10)
    assert np.isnan(field.height_at([(x, 0) for x in (0.78, 0.9, 1.0)])).all()
    assert field.seen_margin([(0, 0, 0), (-0.3, 0, 0)]).min() > 0.1


@pytest.mark.parametrize("jointed", [True, False], ids=["joint states", "none"])
def test_a_post_at_the_nose_is_seen_and_the_legs_are_not(jointed):
    walk = Walk(world(block(0.62, 0.06, 0.06, 0.8)), looks=False, kind="depth")
    captures = walk.sensors.sweep((0, 0, 0))
    for k in range(5):
        for cloud, sensor, body, legs in captures:
            later = replace(cloud, stamp=cloud.stamp + k / 10)
            walk.mapper.add_cloud(later, sensor, body, legs if jointed else legs[:0])
    field = walk.along([])
    assert field.why((0.1, 0, 0))[0] == stance.OBSTACLE
    rows, columns = np.nonzero(walk.map.height > 0.15)
    assert np.abs(np.c_[columns, rows] * 0.05 + walk.map.origin - (0.65, 0)).max() < 0.11


@pytest.mark.parametrize("start", [1.985, 2.01])
@pytest.mark.parametrize(("gap", "crossed"), [(0.12, True), (0.2, False), (0.23, False)])
def test_a_gap_is_measured_finer_than_a_cell(start, gap, crossed):
    place = world(block(-2, 2 + start, 3, 0), block(start + gap, 3, 3, 0), floor=-1)
    field = Walk(place).along([*line(0, 1.5), *[(1.5, 0, 0)] * 10])
    for y in (-0.1, 0, 0.1):
        over = line(1.5, 2.5, y)
        assert (min(field.margin(over).min(), field.seen_margin(over).min() - 0.1) > 0) == crossed


def test_false_returns_build_nothing():
    walk = Walk(world(), sizes=HARSH)
    for _ in range(5):
        field = walk.along([(0, 0, 0)] * 12)
        assert np.isnan(field.layer("wall_top")).all()
        assert np.nanmax(np.abs(walk.map.height)) < 0.07
        assert walk.map.void.sum() < 80  # the slivers that no posture shows


def test_odometry_that_sinks_leaves_the_floor_level_and_under_the_feet():
    walk = Walk(world(), looks=False)
    for k, pose in enumerate([*line(0, 3), *line(3, 0), *[(0, 0, 0)] * 20]):
        sunk = np.eye(4)
        sunk[2, 3] = -0.003 * k
        for cloud, sensor, body, legs in walk.sensors.sweep(pose):
            walk.mapper.add_cloud(cloud, sunk @ sensor, sunk @ body, legs)
    heights = walk.along([]).height_at(line(-1, 5))
    np.testing.assert_allclose(heights, sunk[2, 3], atol=0.02)


def test_ground_seen_long_ago_must_be_seen_again():
    walk = Walk(world())
    walk.along(route([(0, 0, 0), (9, 0, 0)], speed=2))
    walk.sensors.change_world(world(block(2, 12, 9, 0), floor=-30))
    for poses in np.array_split(route([(9, 0, 0), (2.6, 0, 0)], speed=2), 16):
        field = walk.along(poses)
    assert field.seen_margin((2.2, 0, 0)) == 0


@pytest.mark.parametrize("height", [0.1, 0.2])
def test_low_grass_is_walked_through(height):
    grass = {"type": "grass", "at": (1.5, 0), "length": 8, "width": 8, "height": height}
    field = Walk(world(grass)).along(line(0, 4))
    assert field.margin(line(1, 5)).min() > 0.3
    assert field.balanced_rate(line(2.5, 4.5), AHEAD).mean() < 1.5


def test_a_deck_does_not_hide_the_floor_under_it():
    walk = Walk(world(block(2, 4, 4, 1.1, 0.95)))
    assert np.abs(walk.along(line(0, 4)).height_at(line(2, 5))).max() < 0.03


def test_the_map_rolls_and_keeps_ten_metres_behind():
    walk = Walk(world(block(-90, 0.5, 0.5, 0.4), block(-80, 0.5, 0.5, 0.4)))
    field = walk.along(route([(-92, 1.2, 0), (-70, 1.2, 0)], speed=2))
    np.testing.assert_allclose(field.height_at([(-89.8, 0), (-79.8, 0)]), [np.nan, 0.4], atol=0.03)
    assert walk.map.height.shape[0] < 200
    assert walk.map.stamp == pytest.approx(12.0, abs=0.15)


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

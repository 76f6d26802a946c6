"""The SDK's messages, real and made up."""

import math

import numpy as np
import pytest

pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
from bosdyn.api.graph_nav.map_pb2 import WaypointSnapshot
from bosdyn.api.local_grid_pb2 import LocalGrid

from firl_core import spot
from firl_core.messages import rotation_matrix
from firl_core.robot import SharedConfig
from firl_core.state import Transform
from firl_core.transforms import TransformBuffer
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_sim.sensing.devices import SPOT_CAMERAS
from firl_sim.spot_mock import encoding
from firl_sim.spot_mock.robot import ALTITUDE, MockRobot
from firl_sim.worlds.world import Block, Stairs, World, load_world
from firl_spot.sdk import decoding, local_grids
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.cloud_queue import GRID_FRAME, CloudQueue
from firl_terrain.mapping.mapper import TerrainMapper

SHARED = SharedConfig(robot={"odom_frame": "vision"})
VALUES = np.array([[1, 1, 1, 2], [2, 0, 0, 0], [7, 7, 7, 7]])


def mapped(body, cloud):
    transforms = TransformBuffer()
    mapper = TerrainMapper(TerrainConfig(blind_reach=0), SHARED)
    transforms.add(Transform(0, "vision", "body", body.position, body.orientation), static=True)
    transforms.add(Transform(0, "vision", GRID_FRAME, np.zeros(3), np.eye(4)[3]), static=True)
    intake = CloudQueue(mapper, transforms, SHARED.robot)
    for _ in range(3):
        intake.add(0.0, cloud)
        intake.drain(0.0)
    assert intake.fused == 3
    return mapper.snapshot()


def height_at(terrain, xy):
    column, row = np.rint((np.asarray(xy) - terrain.origin) / terrain.resolution).astype(int)
    return terrain.height[row, column]


@pytest.fixture(scope="module")
def snapshots(shared):
    paths = sorted((shared / "data/spot_snapshots").glob("*.pb"))
    return [WaypointSnapshot.FromString(path.read_bytes()) for path in paths]


def test_real_stance_feet_lie_on_the_decoded_grid_and_on_the_map_made_from_it(snapshots):
    on_grid = []
    on_map = []
    for snapshot in snapshots:
        grids = {grid.local_grid_type_name: grid for grid in snapshot.robot_local_grids}
        cloud = local_grids.decode_grids(grids, 0.0, 0.0)[-1]
        body, height = decoding.decode_state(snapshot.robot_state, 0.0)
        assert body.valid and 0.45 < height < 0.58
        assert 0.4 * 128**2 < len(cloud.points) < 128**2
        terrain = mapped(body, cloud)
        for foot in snapshot.robot_state.foot_state:
            if foot.contact == foot.CONTACT_MADE:
                at = foot.foot_position_rt_body
                at = rotation_matrix(body.orientation) @ [at.x, at.y, at.z] + body.position
                apart = np.linalg.norm(cloud.points[:, :2] - at[:2], axis=1)
                assert apart.min() < 0.03
                on_grid.append(abs(cloud.points[apart.argmin(), 2] - at[2]))
                on_map.append(abs(height_at(terrain, at[:2]) - at[2]))
    print(f"{len(on_grid)} feet: {np.median(on_grid):.4f} m, {np.median(on_map):.4f} m")
    assert len(on_grid) >= 8
    assert max(np.median(on_grid), np.median(on_map)) <= 0.03


def test_a_real_robot_that_walks_ahead_has_its_velocity_along_x(snapshots):
    vx, vy, _ = decoding.decode_state(snapshots[0].robot_state, 0.0)[0].twist
    assert vx > 0.6 and abs(math.atan2(vy, vx)) < 0.15


@pytest.mark.parametrize("run_length", [False, True])
@pytest.mark.parametrize("cell_format", local_grids.CELL_TYPES)
def test_every_format_decodes_with_x_fastest(cell_format, run_length):
    grid = encoding.encode_cells(VALUES, cell_format, run_length)
    grid.cell_value_offset = 5  # it counts only with a scale
    assert np.array_equal(local_grids.decode_cells(grid), VALUES)
    grid.unknown_cells = bytes([0, 1] + [0] * 10)
    grid.cell_value_scale = 0.5
    expected = VALUES / 2 + 5
    expected[0, 1] = np.nan
    assert np.array_equal(local_grids.decode_cells(grid), expected, equal_nan=True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda grid: grid.rle_counts.append(10**9),
        lambda grid: setattr(grid, "data", grid.data[:-1]),
        lambda grid: setattr(grid, "encoding", LocalGrid.ENCODING_RAW),
        lambda grid: setattr(grid, "cell_format", 0),
        lambda grid: setattr(grid.extent, "num_cells_x", 10**9),
        lambda grid: setattr(grid.extent, "cell_size", math.nan),
    ],
)
def test_a_damaged_grid_is_refused(damage):
    damage(grid := encoding.encode_cells(VALUES, LocalGrid.CELL_FORMAT_INT16, True))
    with pytest.raises(InputError, match="grid"):
        local_grids.decode_cells(grid)


def standing(world, **sim):
    robot = MockRobot(world, sim=SimConfig(**{"realism": "ideal"} | sim))
    robot.standing = True
    while not robot.settled:
        robot._note_pose()
    return robot


def test_invalid_cells_stay_unknown_and_a_grid_clears_nothing():
    platform = Block(at=(-3, 0), length=4.2, width=6, top=0)
    post = Block(at=(-0.1, 0.8), length=0.2, width=0.2, top=0.4)
    robot = standing(World(goal=(0, 0, 0), floor=-2, pieces=(platform, post)))
    grids = encoding.local_grids(robot)
    cloud = local_grids.decode_grids(grids, robot.faults.skew, ALTITUDE)[-1]
    terrain = mapped(robot.odometry()[0], cloud)
    assert height_at(terrain, (1.1, 0)) == pytest.approx(ALTITUDE, abs=0.01)
    assert height_at(terrain, (0, 0.9)) == pytest.approx(ALTITUDE + 0.4, abs=0.01)
    assert cloud.points[:, 0].max() < 1.21  # past the edge the grid pretends that the floor goes on
    assert np.isnan(terrain.bound).all()


def mock_clouds(robot):
    clouds = local_grids.decode_grids(encoding.local_grids(robot), robot.faults.skew, ALTITUDE)
    assert len({cloud.stamp for cloud in clouds}) == 1
    return [cloud.points - [0, 0, ALTITUDE] for cloud in clouds]


def between(points, near, far):
    return points[(points[:, 0] > near) & (points[:, 0] < far) & (np.abs(points[:, 1]) < 0.3)]


@pytest.mark.parametrize("depth", [0.06, 0.45], ids=["rail", "seat"])
def test_an_added_overhang_is_floor_in_the_terrain_and_is_sent_as_an_obstacle(depth):
    robot = standing(load_world("flat"))
    assert [len(points) for points in mock_clouds(robot)] == [0, 0, 128**2]
    overhang = Block(at=(1.0, 0), length=depth, width=1, top=0.48, bottom=0.43)
    robot.boxes = np.vstack([robot.boxes, *overhang.boxes(0.0)])
    obstacles, no_step, heights = mock_clouds(robot)
    under = between(heights, 1.0, 1.0 + depth)
    assert len(under) >= 40 and np.abs(under[:, 2]).max() < 0.01
    assert len(between(obstacles, 1.0, 1.0 + depth)) == len(under)
    assert len(between(obstacles, -2, 2)) == len(under) and not len(no_step)


def test_the_no_step_bands_of_a_flight_and_a_doorway_are_not_sent():
    jambs = [Block(at=(-1.2, y), length=0.2, width=1, top=2) for y in (-0.9, 0.9)]
    flight = Stairs(at=(0.7, 0), width=1.2, steps=6)
    robot = standing(World(goal=(0, 0, 0), pieces=(flight, *jambs)))
    assert (robot.local_map()[1].no_step < 0).sum() > 1500
    obstacles, no_step, _ = mock_clouds(robot)
    assert len(obstacles) and not len(between(obstacles, -2, 2)) and not len(no_step)


def test_level_ground_that_spot_bars_is_sent_though_its_grid_lies_two_cells_off():
    robot = standing(load_world("flat"))
    grids = encoding.local_grids(robot)
    corner = robot.local_map()[1].corner
    x, y = np.meshgrid(*(corner[:, None] + (np.arange(128) + 0.5) * 0.03))
    millimetres = 1e3 * (np.hypot(x + 0.06 - 1.0, y - 0.5) - 0.4)
    forbidden = grids["no_step"]
    forbidden.encoding = LocalGrid.ENCODING_RAW
    forbidden.data = millimetres.astype("<i2").tobytes()
    forbidden.cell_value_offset = 0
    edges = forbidden.transforms_snapshot.child_to_parent_edge_map
    edges[forbidden.frame_name_local_grid_data].parent_tform_child.position.x += 0.06
    points = local_grids.decode_grids(grids, 0.0, ALTITUDE)[1].points
    assert points.mean(axis=0) == pytest.approx([1.0, 0.5, ALTITUDE], abs=0.01)
    del grids["no_step"]
    assert not len(local_grids.decode_grids(grids, 0.0, ALTITUDE)[1].points)
    del grids["obstacle_distance"]
    with pytest.raises(InputError, match="no obstacle_distance grid"):
        local_grids.decode_grids(grids, 0.0, ALTITUDE)


def test_real_joint_angles_put_the_feet_where_the_robot_says(snapshots):
    for state in (snapshot.robot_state for snapshot in snapshots):
        joints = decoding.decode_joints(state, 5.0)
        assert joints.names == spot.JOINT_NAMES
        assert joints.stamp == decoding.decode_state(state, 5.0)[0].stamp
        told = [foot.foot_position_rt_body for foot in state.foot_state]
        feet = spot.leg_capsules(joints.angles)[1::2, 3:6]
        assert feet == pytest.approx(np.array([[at.x, at.y, at.z] for at in told]), abs=0.04)


def test_the_mock_has_the_simulators_cameras_and_errors_and_its_grid_drifts_with_it():
    world = World(goal=(0, 0, 0), pieces=(Block(at=(3.0, 0), length=0.2, width=4, top=2),))
    robot = standing(world, errors={"drift": 0.2, "sink": 0.2, "delay": 0.08, "stray": 0.2})
    for _ in range(150):
        robot.simulator.command([0.5, 0, 0])
        robot.simulator.step()
    robot._note_pose()
    body, ground = robot.odometry()
    assert ground - ALTITUDE < -0.2
    obstacles, _, heights = mock_clouds(robot)
    assert np.median(heights[:, 2]) == pytest.approx(ground - ALTITUDE, abs=0.03)
    assert obstacles[:, 0].min() == pytest.approx(robot.to_odometry([3, 0, 0])[0], abs=0.04)
    cloud, mount = decoding.decode_image(encoding.depth_response(robot, "left"), 1000.0, 4)
    assert mount.translation == pytest.approx(SPOT_CAMERAS["left"][0])
    assert cloud.stamp - body.stamp == pytest.approx(0.08, abs=1e-3)
    on_body = cloud.points @ rotation_matrix(mount.rotation).T + mount.translation
    assert np.mean(on_body[:, 2] < -0.8) > 0.02  # strays, far under the floor


def test_depth_lands_on_the_floor_and_blank_images_are_no_ground():
    robot = standing(load_world("flat"))
    body, _ = robot.odometry()
    for camera in ("frontleft", "frontright", "left", "right", "back"):
        cloud, mount = decoding.decode_image(encoding.depth_response(robot, camera), 0.0, 4)
        on_body = cloud.points @ rotation_matrix(mount.rotation).T + mount.translation
        heights = (on_body @ rotation_matrix(body.orientation).T + body.position)[:, 2]
        assert np.median(np.abs(heights - ALTITUDE)) < 0.01
    for robot.faults.depth_fill in (0, 65535):
        assert not len(
            decoding.decode_image(encoding.depth_response(robot, "back"), 0, 1)[0].points
        )

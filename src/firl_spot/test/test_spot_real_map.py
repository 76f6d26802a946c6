"""A real Spot's grids and clouds, from a walk through an office, in FiRL's map."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
from bosdyn.api.graph_nav.map_pb2 import WaypointSnapshot

from firl_core.limits import limits_envelope
from firl_core.messages import rotation_matrix
from firl_core.robot import SharedConfig
from firl_core.state import Cloud, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_spot.config import GROUNDS
from firl_spot.sdk import decoding, local_grids
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.cloud_queue import CloudQueue
from firl_terrain.mapping.mapper import TerrainMapper

SHARED = SharedConfig(robot={"odom_frame": "vision"})
LOW = 0.15  # m over the floor


class Scene:
    """The robot stands where one snapshot was taken, and is given its data again and again."""

    def __init__(self, snapshot):
        self.snapshot = snapshot
        self.body, height = decoding.decode_state(snapshot.robot_state, 0.0)
        self.floor = self.body.position[2] - height
        grids = {grid.local_grid_type_name: grid for grid in snapshot.robot_local_grids}
        self.grids = local_grids.decode_grids(grids, 0.0, self.floor)
        transforms = TransformBuffer()
        body = Transform(0, "vision", "body", self.body.position, self.body.orientation)
        transforms.add(body, static=True)
        for frame in local_grids.FRAMES:
            transforms.add(Transform(0, "vision", frame, np.zeros(3), np.eye(4)[3]), static=True)
        self.mapper = TerrainMapper(TerrainConfig(size=6), SHARED)
        self.intake = CloudQueue(self.mapper, transforms, SHARED.robot)
        self.time = 0.0

    @property
    def returns(self):
        """The snapshot's own cloud, which is sparse and mostly edges."""
        cloud = self.snapshot.point_cloud
        source = cloud.source
        at, turn = decoding.pose_in(source.transforms_snapshot, "vision", source.frame_name_sensor)
        points = np.frombuffer(cloud.data, "<f4").reshape(-1, 3) @ rotation_matrix(turn).T + at
        return Cloud(0.0, "vision", points.astype(np.float32))

    def fuse(self, clouds, times):
        for _ in range(times):
            self.time += 0.2
            for cloud in clouds:
                if len(cloud.points):
                    self.intake.add(self.time, replace(cloud, stamp=self.time))
            self.intake.drain(self.time)
        assert not self.intake.dropped
        return self.mapper.snapshot()

    def holds(self, terrain, points):
        """Whether the map reaches up to each point, in a cell that was seen and not filled in."""
        cells = cells_at(terrain, points)
        seen = (terrain.centroid_x[cells] != 0) | (terrain.centroid_y[cells] != 0)
        return seen & (terrain.height[cells] > points[:, 2] - 0.05)

    def is_open(self, terrain, points):
        """Whether the map has floor there, which is joined to the robot's."""
        regions, _ = ndimage.label(terrain.height < self.floor + LOW)
        own = regions[cells_at(terrain, self.body.position[None])]
        assert own
        return regions[cells_at(terrain, points)] == own


def cells_at(terrain, points):
    columns, rows = np.rint((points[:, :2] - terrain.origin) / terrain.resolution).astype(int).T
    return rows, columns


@pytest.fixture(scope="module")
def snapshots(shared):
    paths = sorted(shared.glob("data/sites/spot_sdk_blueprint/*/waypoint_snapshots/*"))
    return [WaypointSnapshot.FromString(path.read_bytes()) for path in paths]


def test_what_the_cameras_mapped_outlasts_the_terrain_grid(snapshots):
    mapped = vanished = 0
    for scene in map(Scene, snapshots):
        returns = scene.returns
        near = returns.points[np.abs(returns.points - scene.body.position).max(axis=1) < 1.9]
        near = near[np.abs(near[:, 2] - scene.floor - 0.5) < 0.2]
        before = scene.holds(scene.fuse([returns], 4), near)
        after = scene.is_open(scene.fuse(scene.grids, 7), near)
        mapped += before.sum()
        vanished += (before & after).sum()
    print(f"{vanished} of {mapped} returns lie in cells that became open floor")
    assert mapped > 5000 and vanished == 0


def test_spots_obstacles_are_mapped_and_the_route_that_it_walked_stays_open(snapshots):
    costs = CostMapper(CostConfig(refuse=GROUNDS), SHARED)
    limits = limits_envelope(SHARED.robot.limits)
    marked = missed = 0
    for scene in map(Scene, snapshots):
        terrain = scene.fuse(scene.grids, 4)
        field = costs.build(terrain, limits)
        obstacles = scene.grids[0].points
        floor = obstacles[scene.is_open(terrain, obstacles)]
        marked += len(obstacles)
        missed += len(floor)
        for yaw in np.arange(0, np.pi, np.pi / 8):
            assert (field.margin(floor * [1, 1, 0] + [0, 0, yaw]) < 0).all()
        # Spot passes closer to walls than FiRL's clearance allows.
        aside = se2.compose(scene.body.pose, [[0, -0.05, 0], [0, 0, 0], [0, 0.05, 0]])
        assert field.margin(aside).max() >= 0
    print(f"{missed} of {marked} of Spot's obstacle cells are open floor in the map")
    assert marked > 20_000 and missed < 0.005 * marked

"""Clouds wait here for the transforms at their stamps, and then go into the map."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.state import Cloud
from firl_core.transforms import TransformBuffer, TransformError, TransformPendingError
from firl_geometry.arrays import Array
from firl_terrain.mapping.legs import LegHistory
from firl_terrain.mapping.mapper import TerrainMapper
from firl_terrain.mapping.patches import NO_STEP, OBSTACLE
from firl_terrain.mapping.sweeps import SweepBuffer

MAP_PERIOD = 0.2  # s between the snapshots that are passed on
MAX_WAITING = 100
MAX_WAIT = 0.5  # s
# Clouds in these frames are cells of the robot's own map, and not returns: its heights, its
# obstacles to the body, and the ground on which it allows no foot.
GRID_FRAME = "terrain_grid"
OBSTACLE_FRAME = "obstacle_grid"
NO_STEP_FRAME = "no_step_grid"
GRID_MARKS = {GRID_FRAME: 0, OBSTACLE_FRAME: OBSTACLE, NO_STEP_FRAME: NO_STEP}
_KEPT_ON_SITE = 12.0  # m
_WORLD_FRAMES = ("odom", "vision", "map", "world")
_IDENTITY = np.eye(4)
_FURTHEST_MOUNT = 2.5  # m from the body; a frame beyond that is no sensor's


class CloudQueue:
    """No transform, no update: `problem` then says why the latest cloud was dropped."""

    def __init__(self, mapper: TerrainMapper, transforms: TransformBuffer, robot: RobotConfig):
        self._mapper = mapper
        self._transforms = transforms
        self._robot = robot
        self.legs = LegHistory()
        self.sweeps: SweepBuffer | None = None
        self._waiting: deque[tuple[float, Cloud]] = deque()
        self.reset()

    def reset(self) -> None:
        """Forget the waiting clouds, and the counts."""
        self._waiting.clear()
        self.legs.clear()
        if self.sweeps is not None:
            self.sweeps.reset()
        self.fused = 0
        self.dropped = 0
        self.problem = ""

    def serve_site(self, kept_for: float = _KEPT_ON_SITE) -> SweepBuffer:
        """From now on, gather sweeps too, and keep ground only for these metres of walking.

        Older ground has drifted, and would be taken for a change in the site.
        """
        self._mapper.kept_for = kept_for
        self.sweeps = SweepBuffer(self._robot)
        return self.sweeps

    def add(self, now: float, cloud: Cloud) -> None:
        """Queue a cloud until the next `drain`."""
        self._waiting.append((now, cloud))
        if len(self._waiting) > MAX_WAITING:
            self._drop(self._waiting.popleft()[1], f"more than {MAX_WAITING} clouds are waiting")

    def drain(self, now: float) -> None:
        """Fuse every cloud whose transforms have arrived."""
        for _ in range(len(self._waiting)):
            arrived, cloud = self._waiting.popleft()
            try:
                self._fuse(cloud)
            except TransformError as error:
                if isinstance(error, TransformPendingError) and now - arrived < MAX_WAIT:
                    self._waiting.append((arrived, cloud))
                else:
                    self._drop(cloud, str(error))

    def _fuse(self, cloud: Cloud) -> None:
        odom = self._robot.odom_frame
        body = self._robot.body_frame
        odom_from_sensor = self._transforms.lookup(odom, cloud.frame, cloud.stamp)
        odom_from_body = self._transforms.lookup(odom, body, cloud.stamp)
        self.fused += 1
        if cloud.frame in GRID_MARKS:
            self._mapper.add_grid(cloud, odom_from_sensor, odom_from_body, GRID_MARKS[cloud.frame])
            return
        if self.sweeps is not None:
            self.sweeps.add(cloud, odom_from_sensor, odom_from_body)
        if _is_in_world(cloud.frame, odom_from_sensor, odom_from_body):
            cloud, odom_from_sensor = self._seen_from_body(cloud, odom_from_sensor, odom_from_body)
        legs = self.legs.capsules(cloud.stamp)
        self._mapper.add_cloud(cloud, odom_from_sensor, odom_from_body, legs)

    def _seen_from_body(
        self, cloud: Cloud, odom_from_frame: Array, odom_from_body: Array
    ) -> tuple[Cloud, Array]:
        """The sensor is unknown, so it is taken to sit on top: rays from there clear the least."""
        odom_from_sensor = odom_from_frame.copy()
        top = [0.0, 0.0, self._robot.height - self._robot.body_height, 1.0]
        odom_from_sensor[:, 3] = odom_from_body @ top
        sensor = np.linalg.solve(odom_from_frame, odom_from_sensor[:, 3])[:3]
        return replace(cloud, points=(cloud.points - sensor).astype(np.float32)), odom_from_sensor

    def _drop(self, cloud: Cloud, cause: str) -> None:
        self.dropped += 1
        self.problem = f"dropped a cloud from '{cloud.frame}': {cause}"


def _is_in_world(frame: str, odom_from_frame: Array, odom_from_body: Array) -> bool:
    """Whether a cloud's origin is not its sensor, as with Spot's lidar and registered scans."""
    far = math.dist(odom_from_frame[:3, 3], odom_from_body[:3, 3]) > _FURTHEST_MOUNT
    if far or frame.rpartition("/")[2] in _WORLD_FRAMES:
        return True
    return _coincide(odom_from_frame, _IDENTITY) and not _coincide(odom_from_frame, odom_from_body)


def _coincide(pose: Array, other: Array) -> bool:
    return bool(np.abs(pose - other).max() < 1e-4)

"""Noisy range sensors on the body, by ray casting. They see the robot's own legs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.state import Cloud, Transform
from firl_geometry.arrays import Array
from firl_sim.config import SensorConfig
from firl_sim.rays import CENTRE, EXTENT, cast
from firl_sim.relief import cast_relief
from firl_sim.world import World

LOWEST, HIGHEST = math.radians(-85), math.radians(20)
NEAREST = 0.05  # m


@dataclass(frozen=True)
class Mount:
    """A level sensor on the body, and its share of the rays."""

    frame: str
    position: tuple[float, float, float]
    yaw: float
    half_view: float
    share: float


_MOUNTS = {
    "depth": (
        Mount("depth_front", (0.45, 0, 0.03), 0, 1.1, 0.32),
        Mount("depth_back", (-0.45, 0, 0.03), math.pi, 1.1, 0.28),
        Mount("depth_left", (0, 0.13, 0.03), math.pi / 2, 1.0, 0.2),
        Mount("depth_right", (0, -0.13, 0.03), -math.pi / 2, 1.0, 0.2),
    ),
    "lidar": (
        Mount("lidar_front", (0.47, 0, 0.1), 0, 2.4, 0.5),
        Mount("lidar_back", (-0.47, 0, 0.1), math.pi, 2.4, 0.5),
    ),
}


class RangeSensors:
    """Each sweep draws fresh rays, thinned near the body as a driver's voxel filter would."""

    def __init__(self, config: SensorConfig, world: World, seed: int, body_frame: str = "body"):
        self._config, (self._boxes, self._relief) = config, world.ground
        self._random = np.random.default_rng(seed)
        self._mounts = _MOUNTS[config.kind]
        self._turns = [Rotation.from_euler("z", mount.yaw) for mount in self._mounts]
        self.transforms = [
            Transform(0.0, body_frame, mount.frame, np.array(mount.position), turn.as_quat())
            for mount, turn in zip(self._mounts, self._turns, strict=True)
        ]

    def capture(
        self,
        stamp: float,
        position: Array,
        orientation: Array,
        joints: Array = spot.STANDING_JOINTS,
    ) -> list[Cloud]:
        """One cloud from each sensor, for the body at this true pose."""
        world_from_body = Rotation.from_quat(orientation).as_matrix()
        legs = spot.leg_capsules(np.ascontiguousarray(joints))
        for end in (slice(0, 3), slice(3, 6)):
            legs[:, end] = legs[:, end] @ world_from_body.T + position
        gap = np.abs(self._boxes[:, CENTRE : CENTRE + 2] - position[:2]) - self._boxes[:, EXTENT:]
        near = self._boxes[gap.max(axis=1) < self._config.range + 0.5]
        clouds = []
        for mount, turn in zip(self._mounts, self._turns, strict=True):
            rays = self._draw_rays(mount)
            origin = position + world_from_body @ mount.position
            turned = rays @ (world_from_body @ turn.as_matrix()).T
            ranges = cast(near, legs, origin, turned)
            if self._relief.heights.size:
                cast_relief(self._relief, origin, turned, self._config.range, ranges)
            clouds.append(Cloud(stamp, mount.frame, self._returns(rays, ranges)))
        return clouds

    def _draw_rays(self, mount: Mount) -> Array:
        """Two thirds are spread evenly over distance on level ground, the rest over elevation."""
        count = round(self._config.rays * mount.share)
        across, up = self._random.random((2, count), dtype=np.float32)
        elevation = LOWEST + (HIGHEST - LOWEST) * up
        level = slice(2 * count // 3)
        elevation[level] = -np.arctan2(spot.STAND_HEIGHT, 0.1 + up[level] * self._config.range)
        azimuth, flat = mount.half_view * (2 * across - 1), np.cos(elevation)
        return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], axis=1)

    def _returns(self, rays: Array, ranges: Array) -> Array:
        kept = (ranges > NEAREST) & (ranges < self._config.range)
        kept &= self._random.random(len(ranges)) >= self._config.dropout
        ranges = ranges[kept]
        sigma = 0.003 + 0.002 * ranges**2 if self._config.kind == "depth" else 0.01
        ranges += self._config.noise * sigma * self._random.standard_normal(len(ranges))
        return np.asarray(rays[kept] * ranges[:, None], dtype=np.float32)

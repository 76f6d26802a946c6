"""Gazebo's depth cameras and GPU lidars, at the mounts that MuJoCo's rays leave from."""

import math
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_sim.config import SensorConfig
from firl_sim.links import text
from firl_sim.sensors import HIGHEST, LOWEST, NEAREST, Mount, RangeSensors
from firl_sim.simulator import SENSOR_STEPS
from firl_sim.trot import CONTROL_STEP
from firl_sim.world import World

PIXEL = 0.012  # rad, in the middle of an image
BEAM = 0.012  # rad between a lidar's beams


class _Device(Protocol):
    """A point in the mount's frame is a reading times its one of `rays` (rows, columns, 3)."""

    rays: Array

    def sdf(self, reach: float) -> str:
        """The <sensor> element."""

    def cells(self, directions: Array) -> tuple[Array, Array]:
        """The fractional row and column that each direction (n, 3) falls on."""


class _Camera:
    """A pinhole, pitched down to the middle of the field of view."""

    def __init__(self, mount: Mount) -> None:
        self._mount, self._pitch = mount, -(HIGHEST + LOWEST) / 2
        self._turn = Rotation.from_euler("y", self._pitch).as_matrix()
        half_up = math.tan((HIGHEST - LOWEST) / 2)
        half_across = math.tan(mount.half_view) / math.cos(self._pitch)
        self._half = np.array([round(half_up / PIXEL), round(half_across / PIXEL)])
        up, left = np.meshgrid(*(n - 0.5 - np.arange(2 * n) for n in self._half), indexing="ij")
        self.rays = np.stack([np.ones_like(up), PIXEL * left, PIXEL * up], -1) @ self._turn.T

    def sdf(self, reach: float) -> str:
        rows, columns = 2 * self._half
        camera = f"""<camera>
          <horizontal_fov>{2 * math.atan(PIXEL * columns / 2)}</horizontal_fov>
          <image><width>{columns}</width><height>{rows}</height><format>R_FLOAT32</format></image>
          <clip><near>{NEAREST / 4}</near><far>{reach}</far></clip>
        </camera>"""
        return _sensor("depth_camera", self._mount, self._pitch, camera)

    def cells(self, directions: Array) -> tuple[Array, Array]:
        ahead, left, up = (directions @ self._turn).T
        scale = 1 / (PIXEL * np.maximum(ahead, 1e-6))
        return self._half[0] - 0.5 - up * scale, self._half[1] - 0.5 - left * scale


class _Lidar:
    """A grid of azimuths and elevations."""

    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self._ups = LOWEST + BEAM * np.arange((HIGHEST - LOWEST) / BEAM)
        self._lefts = BEAM * np.arange(2 * mount.half_view / BEAM) - mount.half_view
        up, left = np.meshgrid(self._ups, self._lefts, indexing="ij")
        self.rays = np.stack([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)], -1)

    def sdf(self, reach: float) -> str:
        fans = "".join(
            f"<{name}><samples>{len(angles)}</samples><min_angle>{angles[0]}</min_angle>"
            f"<max_angle>{angles[-1]}</max_angle></{name}>"
            for name, angles in (("horizontal", self._lefts), ("vertical", self._ups))
        )
        span = f"<range><min>{NEAREST}</min><max>{reach}</max></range>"
        return _sensor("gpu_lidar", self._mount, 0.0, f"<lidar><scan>{fans}</scan>{span}</lidar>")

    def cells(self, directions: Array) -> tuple[Array, Array]:
        x, y, z = directions.T
        return (np.arcsin(z) - self._ups[0]) / BEAM, (np.arctan2(y, x) - self._lefts[0]) / BEAM


def _sensor(kind: str, mount: Mount, pitch: float, details: str) -> str:
    return f"""
      <sensor name="{mount.frame}" type="{kind}">
        <pose>{text([*mount.position, 0, pitch, mount.yaw])}</pose>
        <topic>/{mount.frame}</topic>
        <update_rate>{text(1 / (SENSOR_STEPS * CONTROL_STEP))}</update_rate>
        {details}
      </sensor>"""


class RenderedSensors(RangeSensors):
    """Each sweep keeps the readings nearest to freshly drawn rays, and adds the same noise."""

    def __init__(self, config: SensorConfig, world: World, seed: int, body_frame: str) -> None:
        super().__init__(config, world, seed, body_frame)
        kind = _Lidar if config.kind == "lidar" else _Camera
        self._devices: list[_Device] = [kind(mount) for mount in self._mounts]

    @property
    def sdf(self) -> str:
        """Their elements of the body's link. Each publishes on its frame's name."""
        return "".join(device.sdf(self._config.range) for device in self._devices)

    def read(self, stamp: float, sweep: list[bytes]) -> list[Cloud]:
        """One cloud from each sensor's float32 readings."""
        clouds = []
        for mount, device, data in zip(self._mounts, self._devices, sweep, strict=True):
            height, width = device.rays.shape[:2]
            rows, columns = np.rint(device.cells(self._draw_rays(mount))).astype(int)
            seen = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
            cells = np.unique(rows[seen] * width + columns[seen])
            rays = device.rays.reshape(-1, 3)[cells]
            lengths = np.linalg.norm(rays, axis=1)
            ranges = np.frombuffer(data, np.float32)[cells] * lengths
            clouds.append(Cloud(stamp, mount.frame, self._returns(rays / lengths[:, None], ranges)))
        return clouds

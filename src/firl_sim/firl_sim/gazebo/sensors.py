"""Gazebo's depth cameras and GPU lidars, at the mounts that MuJoCo's rays leave from."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import Imperfections, SensorConfig
from firl_sim.links import text
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sensing import devices
from firl_sim.sensing.devices import Device, Fan
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.simulator import SENSOR_STEPS
from firl_sim.worlds.world import World

PIXEL = 0.012  # rad, in the middle of an idealised camera's image
BEAM = 0.012  # rad between a lidar's beams


class _Renderer(Protocol):
    """A point in the device's frame is a reading times its one of `rays` (rows, columns, 3)."""

    kind: str
    rays: Array
    turn: Array  # the device's frame from that of Gazebo's sensor, which looks along x

    @property
    def sdf(self) -> str:
        """What the <sensor> element says of its kind."""

    def cells(self, directions: Array) -> tuple[Array, Array]:
        """The fractional row and column that each direction (n, 3) falls on."""


class _Camera:
    """A pinhole of `half` its rows and columns, whose middle pixel spans `pixel` rad."""

    kind = "depth_camera"

    def __init__(self, device: Device, turn: Rotation, half: tuple[int, int], pixel: float) -> None:
        self._device = device
        self._half = half
        self._pixel = pixel
        self.turn = turn.as_matrix()
        up, left = np.meshgrid(*(n - 0.5 - np.arange(2 * n) for n in half), indexing="ij")
        self.rays = np.stack([np.ones_like(up), pixel * left, pixel * up], -1) @ self.turn.T

    @property
    def sdf(self) -> str:
        rows, columns = self.rays.shape[:2]
        return f"""<camera>
          <horizontal_fov>{2 * math.atan(self._pixel * columns / 2)}</horizontal_fov>
          <image><width>{columns}</width><height>{rows}</height><format>R_FLOAT32</format></image>
          <clip><near>{self._device.nearest / 4}</near><far>{self._device.reach}</far></clip>
        </camera>"""

    def cells(self, directions: Array) -> tuple[Array, Array]:
        ahead, left, up = (directions @ self.turn).T
        scale = 1 / (self._pixel * np.maximum(ahead, 1e-6))
        return self._half[0] - 0.5 - up * scale, self._half[1] - 0.5 - left * scale


class _Lidar:
    """A grid of azimuths and elevations."""

    kind = "gpu_lidar"

    def __init__(self, device: Fan) -> None:
        self._device = device
        self._ups = np.arange(*device.elevations, BEAM)
        self._lefts = np.arange(-device.half_view, device.half_view, BEAM)
        self.turn = np.eye(3)
        self.rays = devices.fan_rays(*np.meshgrid(self._lefts, self._ups))

    @property
    def sdf(self) -> str:
        fans = "".join(
            f"<{name}><samples>{len(angles)}</samples><min_angle>{angles[0]}</min_angle>"
            f"<max_angle>{angles[-1]}</max_angle></{name}>"
            for name, angles in (("horizontal", self._lefts), ("vertical", self._ups))
        )
        span = f"<range><min>{self._device.nearest}</min><max>{self._device.reach}</max></range>"
        return f"<lidar><scan>{fans}</scan>{span}</lidar>"

    def cells(self, directions: Array) -> tuple[Array, Array]:
        x, y, z = directions.T
        return (np.arcsin(z) - self._ups[0]) / BEAM, (np.arctan2(y, x) - self._lefts[0]) / BEAM


def _renderer(device: Device) -> _Renderer:
    if not isinstance(device, Fan):
        half = (devices.ROWS // 2, devices.COLUMNS // 2)
        return _Camera(device, devices.LINK_FROM_OPTICAL.inv(), half, 1 / devices.FOCAL_LENGTH)
    if device.is_lidar:
        return _Lidar(device)
    lowest, highest = device.elevations
    pitch = -(highest + lowest) / 2
    half_up = math.tan((highest - lowest) / 2)
    half_across = math.tan(device.half_view) / math.cos(pitch)
    half = (round(half_up / PIXEL), round(half_across / PIXEL))
    return _Camera(device, Rotation.from_euler("y", pitch), half, PIXEL)


class RenderedSensors(RangeSensors):
    """Each sweep keeps the readings nearest to the sensors' rays, and adds the same errors."""

    def __init__(
        self, config: SensorConfig, world: World, seed: int, body_frame: str, sizes: Imperfections
    ) -> None:
        super().__init__(config, world, seed, body_frame, sizes)
        self._renderers = {device: _renderer(device) for device in self.devices}
        self._readings: dict[Device, bytes] = {}

    @property
    def lidar(self) -> bool:
        """Whether they publish scans, and not images."""
        return isinstance(self._renderers[self.devices[0]], _Lidar)

    @property
    def sdf(self) -> str:
        """Their elements of the body's link. Each publishes on its frame's name."""
        return "".join(self._element(device) for device in self.devices)

    def read(self, stamp: float, snapshot: Snapshot, readings: list[bytes]) -> list[Cloud]:
        """One cloud from each sensor's float32 readings, which were rendered at `snapshot`."""
        self._readings = dict(zip(self.devices, readings, strict=True))
        return self.sweep(stamp, snapshot)

    def _element(self, device: Device) -> str:
        renderer = self._renderers[device]
        turn = Rotation.from_matrix(self._true_turns[device] @ renderer.turn)
        return f"""
      <sensor name="{device.frame}" type="{renderer.kind}">
        <pose rotation_format="quat_xyzw">{text(device.position)} {text(turn.as_quat())}</pose>
        <topic>/{device.frame}</topic>
        <update_rate>{text(1 / (SENSOR_STEPS * CONTROL_STEP))}</update_rate>
        {renderer.sdf}
      </sensor>"""

    def _cells(self, device: Device, rays: Array) -> Array:
        """The reading nearest to each ray, as a flat index; -1 outside the image."""
        renderer = self._renderers[device]
        height, width = renderer.rays.shape[:2]
        rows, columns = np.rint(renderer.cells(rays)).astype(int)
        seen = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.where(seen, rows * width + columns, -1)

    def _rays(self, device: Device) -> Array:
        cells = np.unique(self._cells(device, super()._rays(device)))
        rays = self._renderers[device].rays.reshape(-1, 3)[cells[cells >= 0]]
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))

    def _solids(
        self, device: Device, snapshot: Snapshot, origin: Array
    ) -> Callable[[Array, Array], Array]:
        readings = np.frombuffer(self._readings[device], np.float32)
        scales = self._renderers[device].rays.reshape(-1, 3)

        def solids(rays: Array, _: Array) -> Array:
            cells = self._cells(device, rays)
            ranges = readings[cells] * np.linalg.norm(scales[cells], axis=1)
            return np.where(cells >= 0, np.maximum(ranges, 0), np.inf)

        return solids

"""The range sensors that a simulated robot can carry: where each sits, and which rays it has."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import SensorConfig

Point = tuple[float, float, float]

# Spot's depth cameras: the place in the body frame, m, and the roll, pitch and yaw of the line of
# sight, degrees. They are one robot's calibration, rounded, from the transforms in the GraphNav
# map `blueprint_example.walk` of boston-dynamics/spot-sdk. The front pair lie on their sides and
# look across each other.
SPOT_CAMERAS: dict[str, tuple[Point, Point]] = {
    "frontleft": ((0.415, 0.036, 0.023), (76.6, 20.6, -34.0)),
    "frontright": ((0.417, -0.037, 0.023), (103.3, 20.8, 33.9)),
    "left": ((-0.164, 0.112, 0.038), (0.0, 15.5, 90.1)),
    "right": ((-0.166, -0.107, 0.037), (-179.7, 15.4, -90.4)),
    "back": ((-0.418, -0.036, 0.009), (0.0, 15.2, 179.9)),
}
# As Spot's image service lists its depth sources: 90° by 59°.
COLUMNS = 424
ROWS = 240
FOCAL_LENGTH = 213.0  # pixels
PRINCIPAL_POINT = (211.5, 119.5)
LINK_FROM_OPTICAL = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])

# Steps of the R2 sequence, whose points spread evenly over a square however many are taken.
_EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


class Device(ABC):
    """One sensor. `turn` is the body from its frame, and `reach` its longest range, m."""

    nearest = 0.1  # m
    sees_torso = False  # one that sits in the body's skin does not

    def __init__(self, frame: str, position: Point, turn: Rotation, reach: float) -> None:
        self.frame = frame
        self.position = np.array(position, dtype=float)
        self.turn = turn
        self.reach = reach

    @abstractmethod
    def rays(self, random: np.random.Generator) -> Array:
        """The unit rays (n, 3) of the next sweep, in its frame."""

    def noise(self, ranges: Array) -> Array | float:
        """The standard deviation of each range, m. Stereo depth's grows with the square."""
        return 0.003 + 0.002 * ranges**2


def pixel_rays(stride: int = 1) -> Array:
    """Unit rays (rows, columns, 3) through every `stride`th pixel, in a camera's optical frame."""
    pixels = np.stack(np.meshgrid(np.arange(0, COLUMNS, stride), np.arange(0, ROWS, stride)), -1)
    rays = np.insert((pixels - PRINCIPAL_POINT) / FOCAL_LENGTH, 2, 1.0, axis=2)
    return np.asarray(rays / np.linalg.norm(rays, axis=2, keepdims=True))


class SpotCamera(Device):
    """One of `SPOT_CAMERAS`, in its optical frame. Every sweep has the same `count` pixels.

    They are spread over the whole image, and lie closer where level ground is seen at a slant,
    as those do that a voxel filter keeps.
    """

    _LEAST_WEIGHT = 0.15  # against that of ground at `_FULL_RANGE`
    _FULL_RANGE = 2.2  # m
    _LEAST_DIP = math.radians(8)  # under which level ground is out of range

    def __init__(self, name: str, count: int, reach: float) -> None:
        position, angles = SPOT_CAMERAS[name]
        turn = Rotation.from_euler("xyz", angles, degrees=True) * LINK_FROM_OPTICAL
        super().__init__(name, position, turn, reach)
        rays = pixel_rays().reshape(-1, 3)
        dither = np.indices((ROWS, COLUMNS)).reshape(2, -1).T @ _EVEN_STEPS % 1
        self._rays = rays[np.sort(np.argsort(dither / self._weights(rays))[:count])]

    def rays(self, random: np.random.Generator) -> Array:
        """Its fixed pixels."""
        return self._rays

    def _weights(self, rays: Array) -> Array:
        """A pixel's patch of level ground grows with the cube of its range."""
        dip = -rays @ self.turn.as_matrix()[2]
        ranges = (spot.STAND_HEIGHT + self.position[2]) / np.maximum(dip, 1e-6)
        patch = np.minimum(ranges / self._FULL_RANGE, 1) ** 3 * (dip > math.sin(self._LEAST_DIP))
        return np.asarray(np.maximum(patch, self._LEAST_WEIGHT) * rays[:, 2] ** 3)


class Fan(Device):
    """A sensor whose rays span azimuths within `half_view` and a band of `elevations`, rad."""

    half_view: float
    elevations: tuple[float, float]
    is_lidar: bool


def fan_rays(azimuth: Array, elevation: Array) -> Array:
    """Unit rays (..., 3), with x ahead and z up.

    `azimuth`, to the left, and `elevation`, upwards, have the same shape, rad.
    """
    flat = np.cos(elevation)
    return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], axis=-1)


class Mid360(Fan):
    """The field, blind range and precision that Livox gives. Its pattern never repeats."""

    half_view = math.pi
    elevations = (math.radians(-7), math.radians(52))
    is_lidar = True
    sees_torso = True

    def __init__(self, mount: tuple[float, ...], count: int, reach: float) -> None:
        x, y, z, *angles = mount
        super().__init__("mid360", (x, y, z), Rotation.from_euler("xyz", angles), reach)
        self._pattern = (np.arange(count)[:, None] * _EVEN_STEPS % 1).astype(np.float32)

    def rays(self, random: np.random.Generator) -> Array:
        """An even pattern, shifted anew."""
        across, up = ((self._pattern + random.random(2, dtype=np.float32)) % 1).T
        lowest, highest = self.elevations
        return fan_rays(math.pi * (2 * across - 1), lowest + (highest - lowest) * up)

    def noise(self, ranges: Array) -> float:
        """The same at any range."""
        return 0.02


class IdealisedFan(Fan):
    """A level sensor that sees almost straight down, and draws fresh rays for each sweep."""

    elevations = (math.radians(-85), math.radians(20))
    nearest = 0.05

    def __init__(
        self, frame: str, count: int, reach: float, mount: Point | None, body_height: float
    ) -> None:
        position, yaw, self.half_view, fraction = _IDEALISED[frame]
        self._height = body_height
        if mount is not None:
            position = mount[0] * round(math.cos(yaw)), mount[1] * round(math.sin(yaw)), mount[2]
            self._height += mount[2]
        super().__init__(frame, position, Rotation.from_euler("z", yaw), reach)
        self.is_lidar = frame not in _FRAMES["depth"]
        self._count = round(count * fraction)

    def rays(self, random: np.random.Generator) -> Array:
        """Two thirds are spread evenly over distance on level ground, the rest over elevation."""
        across, up = random.random((2, self._count), dtype=np.float32)
        lowest, highest = self.elevations
        elevation = lowest + (highest - lowest) * up
        level = slice(2 * self._count // 3)
        elevation[level] = -np.arctan2(self._height, 0.1 + up[level] * self.reach)
        return fan_rays(self.half_view * (2 * across - 1), elevation)

    def noise(self, ranges: Array) -> Array | float:
        """A lidar's is the same at any range."""
        return 0.01 if self.is_lidar else super().noise(ranges)


# The place, the yaw, half the width of the view, and the share of the rays.
_IDEALISED: dict[str, tuple[Point, float, float, float]] = {
    "depth_front": ((0.45, 0, 0.03), 0, 1.1, 0.32),
    "depth_back": ((-0.45, 0, 0.03), math.pi, 1.1, 0.28),
    "depth_left": ((0, 0.13, 0.03), math.pi / 2, 1.0, 0.2),
    "depth_right": ((0, -0.13, 0.03), -math.pi / 2, 1.0, 0.2),
    "lidar_front": ((0.47, 0, 0.1), 0, 2.4, 0.5),
    "lidar_back": ((-0.47, 0, 0.1), math.pi, 2.4, 0.5),
    "dome_front": ((0.55, 0, 0.0), 0, 1.75, 0.31),
    "dome_back": ((-0.55, 0, 0.0), math.pi, 1.75, 0.25),
    "dome_left": ((0, 0.25, 0.0), math.pi / 2, 1.75, 0.22),
    "dome_right": ((0, -0.25, 0.0), -math.pi / 2, 1.75, 0.22),
}
_FRAMES = {
    "depth": ("depth_front", "depth_back", "depth_left", "depth_right"),
    "lidar": ("lidar_front", "lidar_back"),
    "domes": ("dome_front", "dome_back", "dome_left", "dome_right"),
}


def build_devices(config: SensorConfig, body_height: float = spot.STAND_HEIGHT) -> list[Device]:
    """The sensors of the configured kind, on a body that stands this high."""
    if config.kind == "mid360":
        return [Mid360(config.mid360_mount, config.rays or 20_000, config.range or 40.0)]
    reach = config.range or 4.0
    if config.kind == "spot":
        count = (config.rays or 25_000) // len(SPOT_CAMERAS)
        return [SpotCamera(name, count, reach) for name in SPOT_CAMERAS]
    count = config.rays or 10_000
    frames = _FRAMES[config.kind]
    return [IdealisedFan(frame, count, reach, config.mount, body_height) for frame in frames]

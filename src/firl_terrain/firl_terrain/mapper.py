"""The terrain stage: a rolling elevation map round the robot."""

import math

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_terrain import fusion, seeding
from firl_terrain.config import TerrainConfig
from firl_terrain.surface import describe

# The map moves once the robot is this far from its centre, m.
RECENTRE = 1.0
# How far a foot reaches below the nominal ground, m.
FOOT_DROP = 0.2
# A longer pause between clouds is not time spent looking, s.
LONGEST_LOOK = 0.25
# A sensor surely sees within this share of the highest elevation at which it has had a return.
WELL_IN_SIGHT = 0.7


class TerrainMapper:
    """Fuses clouds from any number of sensors. Cell centres are multiples of the resolution."""

    def __init__(self, config: TerrainConfig, shared: SharedConfig) -> None:
        self._config, self._robot = config, shared.robot
        robot, reach = shared.robot, config.leg_reach
        bottom, top = -robot.body_height - FOOT_DROP, robot.height - robot.body_height + reach
        self._own = np.array([robot.length / 2 + reach, robot.width / 2 + reach, bottom, top])
        self._side = round(config.size / config.resolution)
        self.reset()

    def reset(self) -> None:
        """Forget everything. The next cloud seeds the ground under the robot again."""
        self._cells = _blank_cells(self._side)
        self._corner = np.zeros(2, int)  # the world's column and row of cell [0, 0]
        self._touched = np.zeros((2, 2), int)  # low and high column and row of all returns
        self._stamp = self._watched = 0.0
        self._clouds = 0
        self._start: tuple[float, Array] = 0.0, np.eye(4)  # the first cloud's stamp and body pose
        self._elevations: dict[str, float] = {}  # that highest elevation, by frame

    def add_cloud(
        self, cloud: Cloud, odom_from_sensor: Array, odom_from_body: Array, rays: bool = True
    ) -> None:
        """Fuse one cloud, given both 4 × 4 poses at its stamp.

        Without `rays` its points are heights from another map: they hold no legs, and say nothing
        of the space between them and the robot.
        """
        if not math.isfinite(cloud.stamp + odom_from_sensor.sum() + odom_from_body.sum()):
            raise InputError(f"the stamp or pose of a cloud from '{cloud.frame}' is not finite")
        self._follow(odom_from_body[:2, 3])
        map_from_sensor, map_from_body = (
            self._on_map(m) for m in (odom_from_sensor, odom_from_body)
        )
        if self._clouds == 0:
            self._stamp = self._watched = cloud.stamp
            self._start = cloud.stamp, np.array(odom_from_body, float)
            self._seed(seeding.UNDER_BODY, bridged=False)
        self._clouds += 1
        self._stamp = max(self._stamp, cloud.stamp)
        bodies = np.linalg.inv(np.stack([map_from_body, _levelled(map_from_body)]))
        points, own = fusion.split_points(
            np.require(cloud.points, np.float32, ["C", "A", "W"]).reshape(-1, 3),
            map_from_sensor,
            bodies @ map_from_sensor,
            self._own * rays,
            self._config.max_range,
        )
        self._fuse(cloud.frame, points, own, map_from_sensor, map_from_body, rays)
        if len(points):
            self._touch(
                points[:, 0].min(), points[:, 1].min(), points[:, 0].max(), points[:, 1].max()
            )
            if self._stamp - self._start[0] < seeding.LOOK_TIME:
                self._seed(self._config.blind_reach, bridged=True)
            self._watch(map_from_body)

    def snapshot(self) -> TerrainMap:
        """The map so far, cropped to what has been looked at."""
        low, high = np.clip(self._touched - self._corner, 0, self._side - 1)
        height, *others = fusion.measured_layers(self._cells, low, high, self._config.void_after)
        measured = dict(zip(("height_sigma", "span", "bound", "void"), others, strict=True))
        resolution = self._config.resolution
        origin = (self._corner + low) * resolution
        return describe(self._stamp, resolution, origin, self._robot, height, **measured)

    def _on_map(self, odom_from_frame: Array) -> Array:
        map_from_frame = np.array(odom_from_frame, float, order="C")
        map_from_frame[:2, 3] -= self._corner * self._config.resolution
        return map_from_frame

    def _fuse(
        self,
        frame: str,
        points: Array,
        own: Array,
        map_from_sensor: Array,
        map_from_body: Array,
        rays: bool,
    ) -> None:
        config, robot = self._config, self._robot
        x, y, z = map_from_sensor[:3, 3].tolist()
        tilt, elevation = (
            math.acos(np.clip(map_from_body[2, 2], 0, 1)),
            self._elevations.get(frame, 0.0),
        )
        sensing = fusion.Sensing(
            cloud=self._clouds & 0xFFFF,
            resolution=config.resolution,
            x=x,
            y=y,
            z=z,
            ground=float(map_from_body[2, 3] - robot.body_height),
            sight=math.tan(WELL_IN_SIGHT * elevation - tilt),
            noise=config.noise,
            noise_per_metre=config.noise_per_metre,
            headroom=robot.height,
            step_height=robot.step_height,
            forget_after=config.forget_after,
        )
        if rays:
            fusion.trace_rays(self._cells, points, sensing)
        fusion.confirm_obstacles(self._cells, own, sensing)
        steepest = fusion.add_returns(self._cells, points, sensing)
        self._elevations[frame] = max(elevation, math.atan(steepest) - tilt)

    def _follow(self, position: Array) -> None:
        """Move the map with the robot, keeping the cells that stay inside."""
        corner = np.rint(position / self._config.resolution).astype(int) - self._side // 2
        shift = corner - self._corner
        if self._clouds and np.abs(shift).max() * self._config.resolution < RECENTRE:
            return
        moved = _blank_cells(self._side)
        columns, rows = (slice(max(s, 0), max(self._side + min(s, 0), 0)) for s in shift)
        new_columns, new_rows = (slice(max(-s, 0), max(self._side - max(s, 0), 0)) for s in shift)
        _raw(moved)[new_rows, new_columns] = _raw(self._cells)[rows, columns]
        self._cells, self._corner = moved, corner
        if np.abs(shift).max() >= self._side or not self._clouds:
            self._touched[:] = corner + self._side // 2

    def _touch(self, *box: float) -> None:
        """Grow the crop round x min, y min, x max, y max."""
        low, high = np.rint(np.reshape(box, (2, 2)) / self._config.resolution) + self._corner
        self._touched[0] = np.minimum(self._touched[0], low - 1)
        self._touched[1] = np.maximum(self._touched[1], high + 1)

    def _near(self, map_from_body: Array, reach: float) -> tuple[Array, Array, Array, Array]:
        """A window of cells, their x and y from the body, and their distance from the footprint."""
        size, (x, y) = self._config.resolution, map_from_body[:2, 3]
        half_length, half_width = self._robot.length / 2, self._robot.width / 2
        radius = math.hypot(half_length, half_width) + reach
        self._touch(x - radius, y - radius, x + radius, y + radius)
        columns, rows = (
            slice(max(round((c - radius) / size), 0), round((c + radius) / size) + 1)
            for c in (x, y)
        )
        index = np.arange(self._side)
        east, north = index[None, columns] * size - x, index[rows, None] * size - y
        cos, sin = _levelled(map_from_body)[:2, 0]
        along = np.maximum(np.abs(cos * east + sin * north) - half_length, 0)
        across = np.maximum(np.abs(cos * north - sin * east) - half_width, 0)
        return self._cells[rows, columns], east, north, np.hypot(along, across)

    def _seed(self, reach: float, bridged: bool) -> None:
        """Take ground that no sensor could see at the start to be the plane of that stance."""
        map_from_body = self._on_map(self._start[1])
        up, place = map_from_body[:3, 2], map_from_body[:2, 3] / self._config.resolution
        if up[2] < math.cos(math.pi / 4) or not ((place > 0) & (place < self._side)).all():
            return  # a robot that has fallen over stands on nothing; or the map has moved on
        window, east, north, apart = self._near(map_from_body, reach + seeding.PAST_REACH)
        below = (self._robot.body_height + up[0] * east + up[1] * north) / up[2]
        plane, blind = map_from_body[2, 3] - below, (apart <= reach) & np.isnan(window["top"])
        if bridged and blind.any():
            blind &= seeding.leads_to_ground(window, east, north, plane, self._robot.step_height)
        window["top"][blind] = window["floor"][blind] = plane[blind]
        window["variance"][blind], window["seeded"][blind] = fusion.SEED_SIGMA**2, 1

    def _watch(self, map_from_body: Array) -> None:
        """Charge the time spent looking to the cells beside the robot that are still unseen."""
        looked = self._stamp - self._watched
        if looked >= LONGEST_LOOK / 3:
            window, _, _, apart = self._near(map_from_body, self._config.void_reach)
            near = apart <= self._config.void_reach
            window["unseen"][near & np.isnan(window["top"])] += min(looked, LONGEST_LOOK)
            self._watched = self._stamp


def _raw(cells: Array) -> Array:
    """Cells as plain bytes, which numpy copies whole instead of field by field."""
    return cells.view(f"V{cells.itemsize}")


def _blank_cells(side: int) -> Array:
    return np.tile(_raw(fusion.BLANK), (side, side)).view(fusion.CELL)


def _levelled(pose: Array) -> Array:
    """The same position and heading, with no roll or pitch."""
    yaw = math.atan2(pose[1, 0], pose[0, 0])
    cos, sin, (x, y, z) = math.cos(yaw), math.sin(yaw), pose[:3, 3]
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])

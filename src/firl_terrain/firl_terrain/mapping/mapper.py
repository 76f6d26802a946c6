"""The terrain stage: a rolling map of the surfaces round the robot."""

import math
from collections import defaultdict

import numpy as np

from firl_core.movers import Mover
from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping import fusion, visibility
from firl_terrain.mapping.ageing import forget_before
from firl_terrain.mapping.alignment import SensorTilt, height_misfit
from firl_terrain.mapping.footing import Footing
from firl_terrain.mapping.legs import NO_LEGS, own_box, own_returns, soles
from firl_terrain.mapping.odometer import Odometer
from firl_terrain.mapping.patches import NO_STEP, PatchGrid
from firl_terrain.mapping.range_image import SensorView
from firl_terrain.mapping.seams import forget_seams
from firl_terrain.mapping.sheet import Walker, charge_unseen, flood_sheet, lift_faces
from firl_terrain.mapping.surface import build_terrain_map
from firl_terrain.mapping.upright import UprightCheck
from firl_terrain.mapping.vegetation import flatten_vegetation
from firl_terrain.tracking.tracker import MoverTracker
from firl_terrain.tracking.trails import erase_trails

# The map moves once the robot is this far from its centre, m.
RECENTRE = 1.0
# A snapshot has this much unknown ground all round, on which a hidden climb can be priced, m.
UNKNOWN_RIM = 0.6
# A longer pause between snapshots is not time spent looking, s.
LONGEST_LOOK = 0.5
# While the body turns, returns are used only where a late stamp moves them by less than this, m.
SMEAR = 0.08
STAMP_LAG = 0.04  # s
# Unseen ground that falls by more than this grade is never hoped to be a ramp.
STEEPEST_UNSEEN_RAMP = 0.25

# A robot that steps this high steps over the seams of drift, and must keep its old treads, m.
CLIMBS_STAIRS = 0.15
# The legs of a standing robot reach this far out of its footprint, m.
KNEE_REACH = 0.035
_SMEARED_REACH = 0.8  # m; so near, a late stamp does little, and the knees may meet what is there


class TerrainMapper:
    """Fuses clouds from any number of sensors. Cell centres are multiples of the resolution.

    The map keeps heights of its own, which do not drift. A snapshot has the odometry's, as they
    are where the robot now stands.
    """

    def __init__(self, config: TerrainConfig, shared: SharedConfig) -> None:
        self._config = config
        self._robot = robot = shared.robot
        self._walker = Walker(config.resolution, robot.height, robot.step_height, config.void_after)
        self._side = round(config.size / config.resolution)
        self._radius = math.hypot(robot.length, robot.width) / 2
        self.kept_for = math.inf  # m walked, after which what was not seen again is forgotten
        self.reset()

    def reset(self) -> None:
        """Forget everything. The next cloud finds the ground under the robot again."""
        self._grid = PatchGrid(self._side, np.zeros(2, int))
        self._extent = np.zeros((2, 2), int)  # low and high column and row of all that is known
        self._footing: Footing | None = None
        self._odometer = Odometer()
        self._upright = UprightCheck(self._robot)
        self._views: defaultdict[str, SensorView] = defaultdict(SensorView)
        self._tilts: defaultdict[str, SensorTilt] = defaultdict(SensorTilt)
        self._tracker = MoverTracker(self._robot, self._config.max_range)
        self.movers: tuple[Mover, ...] = ()  # as of the last `track` or snapshot
        self._map_from_body = np.eye(4)
        self._clearance = self._robot.body_height  # of the body frame over the ground
        self._began = self._stamp = self._watched = 0.0
        self.height_drift = 0.0  # the odometry's height less the map's, m

    def add_cloud(
        self, cloud: Cloud, odom_from_sensor: Array, odom_from_body: Array, legs: Array = NO_LEGS
    ) -> None:
        """Fuse range returns, given both 4 × 4 poses at their stamp, and `LegHistory.capsules`."""
        self._advance(cloud, odom_from_sensor, odom_from_body, legs)
        grid = self._grid
        turn = odom_from_body[:3, :3].T
        view = self._views[cloud.frame]
        image = view.take(_points(cloud), turn @ odom_from_sensor[:3, :3])
        if not len(image.rays):
            return
        sensor = turn @ (odom_from_sensor[:3, 3] - odom_from_body[:3, 3])
        reach = min(self._config.leg_reach, KNEE_REACH if self._odometer.at_rest else math.inf)
        box = own_box(self._robot, turn[:, 2], self._clearance, reach, len(legs) > 0)
        own = own_returns(image.rays, sensor, legs, box)
        sensing = self._sensing(cloud.stamp)
        pose = self._map_from_body.copy()
        pose[:3, 3] = turn.T @ sensor
        if not len(legs):  # Spot's own odometry is aligned with gravity
            self._upright.require(cloud.stamp, image.rays, pose)
        pose[:3, 3] += self._map_from_body[:3, 3]
        # Within the box only the lower of the floor's returns are kept, which would sink the map.
        aside = image.rays if len(legs) else image.rays[~_is_within(image.rays, sensor, box)]
        pose, risen = self._tilts[cloud.frame].align(
            grid.cells, grid.patches, aside, pose, sensing, self._ground
        )
        # A late stamp would tilt these returns, and raise or sink treads that are seen only now.
        smeared = self._odometer.tilts_in_place
        self.height_drift += 0.0 if smeared else risen
        if self._config.track_movers:
            poses = self._off_grid(pose), self._off_grid(self._map_from_body)
            own = self._tracker.add(cloud, image, own, poses, view.reach, self._odometer.turn_rate)
        if smeared:
            own = own | (image.rays[:, 3] > _SMEARED_REACH)
        grid.reserve(len(image.rays))
        place = np.rint(pose[:2, 3] / sensing.resolution).astype(int)
        seen = np.array([place, place])
        tables = grid.cells, grid.patches, image
        grid.free -= fusion.add_returns(*tables, own, pose, sensing, seen)
        self._cover(seen)
        if smeared:
            return
        visibility.trace_shadows(*tables, own, pose, sensing, self._ground, view.clouds)
        window = self._clearing_window(place, seen)
        grid.free += visibility.clear_seen_through(
            *tables, pose, sensing, window, view.reach, self._config.forget_after, view.clouds
        )

    def add_grid(
        self, cloud: Cloud, odom_from_frame: Array, odom_from_body: Array, mark: int = 0
    ) -> None:
        """Fuse cells of the robot's own map: its heights, or those with a mark of `patches`."""
        self._advance(cloud, odom_from_frame, odom_from_body, NO_LEGS)
        grid = self._grid
        pose = self._on_map(odom_from_frame)
        with np.errstate(invalid="ignore"):
            points = _points(cloud) @ pose[:3, :3].T + pose[:3, 3]
        sensing = self._sensing(cloud.stamp)
        if mark != NO_STEP:
            points = points[~self._tracker.covers(cloud.stamp, points + self._corner)]
        if mark:
            fusion.add_marks(grid.cells, points, mark, sensing, self._extent)
            return
        risen = height_misfit(grid.cells, grid.patches, points, sensing)
        points[:, 2] -= risen
        if not self._views:
            self.height_drift += risen
        grid.reserve(len(points))
        eye = self._map_from_body[2, 3]
        grid.free -= fusion.add_heights(
            grid.cells, grid.patches, points, eye, sensing, self._extent
        )

    @property
    def stamp(self) -> float:
        """Of the newest cloud."""
        return self._stamp

    def track(self) -> tuple[Mover, ...]:
        """What moves, by every cloud so far. This costs far less than a snapshot."""
        self.movers = self._tracker.movers(self.height_drift)
        return self.movers

    def snapshot(self) -> TerrainMap:
        """The robot's own storey, cropped to what has been looked at."""
        size = self._config.resolution
        x, y = self._map_from_body[:2, 3].tolist()
        ring = self._radius + 0.3, self._radius + 0.8
        grid = self._grid
        sensing = self._sensing(self._stamp)
        grid.free += visibility.forget_stale_ground(
            grid.cells, grid.patches, (x, y, self._ground), ring, sensing
        )
        if self._robot.step_height < CLIMBS_STAIRS:
            grid.free += forget_seams(grid.cells, grid.patches, (x, y, self._ground), sensing)
        if math.isfinite(self.kept_for):
            grid.free += forget_before(grid.cells, grid.patches, sensing.walked - self.kept_for)
        self.track()
        trails = self._tracker.take_trails()
        grid.free += erase_trails(grid.cells, grid.patches, grid.corner, size, trails)
        rim = round(UNKNOWN_RIM / size)
        # Never whole rows: to numba those are another type, for which it would compile mid-walk.
        low, high = np.clip(self._extent + [[-rim], [rim]], 0, self._side - 2)
        cells = grid.cells[low[1] : high[1] + 1, low[0] : high[0] + 1]
        origin = (grid.corner + low) * size
        under = self._cells_round(0.0, low, cells.shape)
        layers = flood_sheet(cells, grid.patches, under, self._ground, self._walker)
        grass = flatten_vegetation(layers["height"], layers.pop("depth"), self._walker)
        layers["span"][grass] = layers["lift"][grass] = 0.0
        lift_faces(layers["height"], layers.pop("lift"), layers["span"])
        layers["assumed"] = np.zeros(cells.shape, np.float32)
        if self._footing is not None:
            if sensing.walked >= visibility.STALE_AFTER:
                self._footing.forget_beyond(ring[0], self._corner[:2] + (x, y))
            self._footing.add_to(layers, origin, sensing.time)
            self._measure_clearance(layers["height"][tuple(under.T)])
            near = self._cells_round(self._config.void_reach, low, cells.shape)
            looked = min(self._stamp - self._watched, LONGEST_LOOK)
            charge_unseen(cells, layers["height"], layers["level"], near, looked)
            self._watched = self._stamp
        del layers["level"]
        layers["height"] += self.height_drift
        layers["bound"] += self.height_drift
        return build_terrain_map(self._stamp, size, origin, self._robot, **layers)

    @property
    def _ground(self) -> float:
        """The height of the ground under the robot, on the map."""
        return float(self._map_from_body[2, 3] - self._clearance)

    def _measure_clearance(self, heights: Array) -> None:
        """From the heights under the body, so that it follows a robot that sits down or stands."""
        clearances = self._map_from_body[2, 3] - heights
        possible = (clearances > -0.1) & (clearances < self._robot.body_height + 0.25)
        if possible.sum() > 0.3 * len(heights):
            self._clearance = float(np.median(clearances[possible]))

    def _advance(
        self, cloud: Cloud, odom_from_frame: Array, odom_from_body: Array, legs: Array
    ) -> None:
        """Follow the robot to where it was at a cloud's stamp."""
        if not math.isfinite(cloud.stamp + odom_from_frame.sum() + odom_from_body.sum()):
            raise InputError(f"the stamp or pose of a cloud from '{cloud.frame}' is not finite")
        position = odom_from_body[:2, 3]
        self._roll(position)
        if self._footing is None:
            self._began = self._stamp = self._watched = cloud.stamp
            self._footing = Footing(self._config, self._robot, odom_from_body, soles(legs))
            self._clearance = float(odom_from_body[2, 3] - self._footing.level)
        self._stamp = max(self._stamp, cloud.stamp)
        self._odometer.update(cloud.stamp, odom_from_body)
        self._footing.follow_creep(cloud.stamp - self._began, position)
        self._map_from_body = self._on_map(odom_from_body)

    def _roll(self, position: Array) -> None:
        size = self._config.resolution
        place = np.rint(position / size).astype(int)
        shift = place - self._side // 2 - self._grid.corner
        furthest = max(map(abs, shift.tolist()))
        if self._footing is None or furthest * size >= RECENTRE:
            self._grid.move_to(self._grid.corner + shift)
            self._extent -= shift
            if self._footing is None or furthest >= self._side:
                self._extent[:] = self._side // 2
            reach = math.ceil((self._radius + self._config.void_reach + RECENTRE) / size)
            self._cover(self._side // 2 + np.array([[-reach], [reach]]))

    def _on_map(self, odom_from_frame: Array) -> Array:
        map_from_frame = np.array(odom_from_frame, float, order="C")
        map_from_frame[:2, 3] -= self._grid.corner * self._config.resolution
        map_from_frame[2, 3] -= self.height_drift
        return map_from_frame

    @property
    def _corner(self) -> Array:
        """The (x, y, 0) of cell [0, 0] in the odometry frame."""
        column, row = self._grid.corner.tolist()
        return np.array([column, row, 0.0]) * self._config.resolution

    def _off_grid(self, map_from_frame: Array) -> Array:
        """The same pose with the odometry's x and y, which do not change as the map rolls."""
        pose = map_from_frame.copy()
        pose[:3, 3] += self._corner
        return pose

    def _sensing(self, stamp: float) -> fusion.Sensing:
        config = self._config
        return fusion.Sensing(
            time=stamp - self._began,
            walked=self._odometer.walked,
            resolution=config.resolution,
            max_range=min(config.max_range, SMEAR / (STAMP_LAG * self._odometer.turn_rate + 1e-9)),
            noise=config.noise,
            noise_per_metre=config.noise_per_metre,
            step_height=self._robot.step_height,
            ramp_grade=min(math.tan(self._robot.max_slope), STEEPEST_UNSEEN_RAMP),
            at_rest=self._odometer.at_rest,
        )

    def _cover(self, box: Array) -> None:
        np.minimum(self._extent[0], box[0], out=self._extent[0])
        np.maximum(self._extent[1], box[1], out=self._extent[1])

    def _clearing_window(self, sensor: Array, seen: Array) -> Array:
        """The cells that had returns or lie near the sensor, as far as patches are tested."""
        near = round(1.5 / self._config.resolution)
        far = round(visibility.CLEARING_RANGE / self._config.resolution)
        axes = list(zip(sensor.tolist(), *seen.tolist(), strict=True))
        low = [max(min(first, at - near), at - far, 0) for at, first, _ in axes]
        high = [min(max(last, at + near), at + far, self._side - 1) for at, _, last in axes]
        return np.array([low, high])

    def _cells_round(self, reach: float, low: Array, shape: tuple[int, ...]) -> Array:
        """Rows and columns (n, 2), counted from `low`, within `reach` of the footprint."""
        size = self._config.resolution
        pose = self._map_from_body
        centre = pose[:2, 3] / size - low
        span = math.ceil((self._radius + reach) / size)
        columns, rows = (
            np.arange(max(round(at) - span, 0), min(round(at) + span + 1, count))
            for at, count in zip(centre, shape[::-1])
        )
        east = (columns[None, :] - centre[0]) * size
        north = (rows[:, None] - centre[1]) * size
        yaw = math.atan2(pose[1, 0], pose[0, 0])
        along = np.abs(math.cos(yaw) * east + math.sin(yaw) * north) - self._robot.length / 2
        across = np.abs(math.cos(yaw) * north - math.sin(yaw) * east) - self._robot.width / 2
        i, j = np.nonzero(np.hypot(np.maximum(along, 0), np.maximum(across, 0)) <= reach)
        return np.column_stack([rows[i], columns[j]])


def _is_within(rays: Array, sensor: Array, box: Array) -> Array:
    """Whether each ray ends in an `own_box`, at any height."""
    return own_returns(rays, sensor, NO_LEGS, np.append(box[:5], [-math.inf, math.inf]))


def _points(cloud: Cloud) -> Array:
    return np.require(cloud.points, np.float32, ["C", "A", "W"]).reshape(-1, 3)

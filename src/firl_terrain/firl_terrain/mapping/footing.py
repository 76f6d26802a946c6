"""The ground under the robot when the map begins, which is all that is known without seeing it."""

import math

import numpy as np
from scipy import ndimage

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_terrain.config import TerrainConfig

# The feet stand on the ground within this of their nominal places, m.
FOOT_ROOM = 0.15
SIGMA = 0.03  # of its height, m
_LOOK_TIME = 1.0  # s for which what is seen may correct that height
_SEEN_REACH = 1.5  # m from the body
_CREEP = 0.004  # m/s; an odometry that moves more slowly than this stands still
_SPECK = 6  # cells in a patch that the first few clouds may miss by chance
_SECTORS = 72
_RAY_SLACK = 0.08  # m by which a ray may seem to pass under the ground


class Footing:
    """A plane under the first pose. Positions are in the odometry's x and y, and the map's z."""

    def __init__(
        self, config: TerrainConfig, robot: RobotConfig, map_from_body: Array, feet: Array
    ) -> None:
        """`feet` (n, 3) are the soles in the body's frame. With none, the body gives the plane."""
        self._config = config
        self._robot = robot
        self._centre = map_from_body[:2, 3].copy()
        self._yaw = math.atan2(map_from_body[1, 0], map_from_body[0, 0])
        self._body_z = float(map_from_body[2, 3])
        self._rest = 0.0, self._centre.copy()
        if not len(feet):
            feet = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]]) - [0, 0, robot.body_height]
        soles = feet @ map_from_body[:3, :3].T
        axes = np.column_stack([soles[:, :2], np.ones(len(soles))])
        plane = np.linalg.lstsq(axes, soles[:, 2], rcond=None)[0]
        self._grade = plane[:2]
        self.level = self._body_z + float(plane[2])
        self._nominal = self.level
        # A robot that has fallen over stands on nothing.
        self._holds = map_from_body[2, 2] > math.cos(math.pi / 4)

    def follow_creep(self, time: float, position: Array) -> None:
        """Stay under a robot that stands where it began, while its odometry creeps."""
        since, before = self._rest
        if time - since >= 1.0:
            moved = position - before
            at_home = math.dist(position, self._centre) < FOOT_ROOM
            if at_home and math.hypot(*moved) < _CREEP * (time - since):
                self._centre += moved
            self._rest = time, position.copy()

    def forget_beyond(self, reach: float, position: Array) -> None:
        """Drift has made it stale. A robot that is still within `reach` has not seen it yet."""
        self._holds &= math.dist(position, self._centre) <= reach

    def add_to(self, layers: dict[str, Array], origin: Array, time: float) -> None:
        """Put the stance into a sheet, and bar the blind ground round it until that is seen.

        `origin` is the centre of the sheet's cell [0, 0], and `time` the map's age.
        """
        if not self._holds:
            return
        config = self._config
        robot = self._robot
        window, east, north = self._window(layers["height"].shape, origin)
        height, bound, void = (layers[name][window] for name in ("height", "bound", "void"))
        if not height.size:
            return
        slope = self._grade[0] * east + self._grade[1] * north
        if time < _LOOK_TIME:
            self._take_height(height - slope)
        plane = self.level + slope
        along = np.abs(math.cos(self._yaw) * east + math.sin(self._yaw) * north)
        across = np.abs(math.cos(self._yaw) * north - math.sin(self._yaw) * east)
        apart = np.hypot(
            np.maximum(along - robot.length / 2, 0), np.maximum(across - robot.width / 2, 0)
        )
        known = along <= robot.stance_length / 2 + FOOT_ROOM
        known &= across <= robot.stance_width / 2 + FOOT_ROOM
        if config.blind_reach:
            level = np.abs(height - plane) <= robot.step_height
            known |= (apart <= config.blind_reach) & _leads_to_ground(level, east, north, apart)
        known &= np.isnan(height) & ~(bound < plane - _RAY_SLACK)
        here = np.abs(layers["level"][window] - plane) < 1.0
        blind = here & (apart <= config.void_reach) & np.isnan(height)
        barred = blind
        if time < _LOOK_TIME:
            barred = blind & ~(_specks(np.isnan(height) & ~known) & np.isnan(bound))
        void[barred] = 1.0
        known &= here
        height[known] = plane[known]
        layers["height_sigma"][window][known] = SIGMA
        layers["assumed"][window][known | (blind & np.isnan(bound))] = 1.0

    def _window(
        self, shape: tuple[int, ...], origin: Array
    ) -> tuple[tuple[slice, slice], Array, Array]:
        """The cells round the start, and their x and y from it."""
        size = self._config.resolution
        reach = _SEEN_REACH + self._config.blind_reach
        low = np.clip(np.floor((self._centre - reach - origin) / size), 0, shape[::-1]).astype(int)
        high = np.clip(np.ceil((self._centre + reach - origin) / size), 0, shape[::-1]).astype(int)
        east, north = (
            origin[k] + size * np.arange(low[k], high[k]) - self._centre[k] for k in (0, 1)
        )
        window = slice(low[1], high[1]), slice(low[0], high[0])
        return window, east[None, :], north[:, None]

    def _take_height(self, heights: Array) -> None:
        """Where most of what is seen lies on a higher plane, the robot sits, or its frame is low.

        A lower one may be the floor beside a narrow support, so it is taken only within a step.
        """
        seen = heights[np.isfinite(heights)]
        highest = self._body_z + 0.1
        possible = seen[(seen > self._nominal - self._robot.step_height) & (seen < highest)]
        self.level = self._nominal
        if len(possible) < 50 or np.mean(np.abs(possible - self._nominal) < 2 * SIGMA) > 0.15:
            return
        middle = float(np.median(possible))
        if np.mean(np.abs(seen - middle) < SIGMA) > 0.6:
            self.level = middle


def _specks(unknown: Array) -> Array:
    patches, _ = ndimage.label(unknown)
    return np.asarray(unknown & (np.bincount(patches.ravel())[patches] <= _SPECK))


def _leads_to_ground(level: Array, east: Array, north: Array, apart: Array) -> Array:
    """Blind cells with `level` ground seen beyond them.

    A cell is not blind if ground is seen nearer to the body, to either side of it: a sensor then
    looks at it, and gets nothing.
    """
    sector = ((np.arctan2(north, east) / np.pi + 1) * (_SECTORS / 2)).astype(int) % _SECTORS
    nearest = np.full(_SECTORS, np.inf)
    np.minimum.at(nearest, sector[level], apart[level])
    beside = np.min([np.roll(nearest, k) for k in range(-6, 7)], axis=0)
    return np.asarray(np.isfinite(nearest[sector]) & (apart <= beside[sector] + 0.1))

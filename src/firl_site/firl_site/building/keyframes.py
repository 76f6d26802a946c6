"""What a walk saw, a metre at a time, in the frame of its odometry."""

from typing import NamedTuple

import numpy as np

from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_site.localisation.site_cloud import Patch

REACH = 4.5  # m of the map round the body that a keyframe keeps


class Keyframe(NamedTuple):
    """`body` is a position, and `ground` the height under it. `walked` is metres since the start.

    `height` and `span` are (ny, nx) layers of a map whose cell [0, 0] is centred on `origin`.
    `track` (n, 3) has the x, y and ground's height of places nearby that the body passed over.
    `velocity` is the body's mean x and y, in m/s, while it saw the `returns`.
    """

    body: Array
    ground: float
    walked: float
    origin: Array
    resolution: float
    height: Array
    span: Array
    returns: Patch
    track: Array
    velocity: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(
        cls,
        body: Array,
        ground: float,
        walked: float,
        terrain: TerrainMap,
        returns: Patch,
        track: Array,
    ) -> "Keyframe":
        """Keeps the map's near part."""
        size = terrain.resolution
        ends = (body[:2] - terrain.origin + [[-REACH], [REACH]]) / size
        low, high = np.rint(ends).astype(int).clip(0)
        window = np.s_[low[1] : high[1] + 1, low[0] : high[0] + 1]
        layers = terrain.height[window].copy(), terrain.span[window].astype(np.float16)
        return cls(body, ground, walked, terrain.origin + low * size, size, *layers, returns, track)

    def lowered(self, by: float) -> "Keyframe":
        """With every height less `by`."""
        down = np.array([0.0, 0.0, by])
        return self._replace(
            body=self.body - down,
            ground=self.ground - by,
            track=self.track - down,
            height=self.height - np.float32(by),
            returns=self.returns._replace(points=self.returns.points - down),
        )

    def surface_at(self, points: Array) -> tuple[Array, Array]:
        """The height and the span at (n, 2) points; the height is NaN where it is unknown."""
        cells = np.rint((points[:, :2] - self.origin) / self.resolution).astype(int)
        inside = ((cells >= 0) & (cells < self.height.shape[::-1])).all(axis=1)
        columns, rows = (cells * inside[:, None]).T
        return np.where(inside, self.height[rows, columns], np.nan), self.span[rows, columns]

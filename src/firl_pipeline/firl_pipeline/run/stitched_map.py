"""The heights of all the ground that a rolling map has passed over, in bounded memory."""

import numpy as np

from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array

MAX_SIDE = 1500  # cells; past this they double in size


class StitchedMap:
    """`height` is (ny, nx), and empty until a map is pasted. Newer heights cover older ones."""

    def __init__(self) -> None:
        self.height: Array = np.empty((0, 0), np.float32)
        self.resolution = 0.0
        self._corner = np.zeros(2, int)  # the world's column and row of cell [0, 0]

    @property
    def origin(self) -> Array:
        """The centre of cell [0, 0]."""
        return self._corner * self.resolution

    def paste(self, terrain: TerrainMap) -> None:
        """Take a map whose cell centres are multiples of its resolution."""
        self.resolution = self.resolution or terrain.resolution
        corner = np.rint(terrain.origin / terrain.resolution).astype(int)
        low, patch = _thinned(corner, terrain.height, round(self.resolution / terrain.resolution))
        if not self.height.size:
            self._corner, self.height = low, patch.copy()
            return
        before = np.maximum(self._corner - low, 0)
        after = np.maximum(low + patch.shape[::-1] - self._corner - self.height.shape[::-1], 0)
        if (before + self.height.shape[::-1] + after).max() > MAX_SIDE:
            self._corner, self.height = _thinned(self._corner, self.height, 2)
            self.resolution *= 2
            self.paste(terrain)
            return
        if before.any() or after.any():
            margins = np.column_stack([before, after])[::-1]
            self.height = np.pad(self.height, margins, constant_values=np.nan)
            self._corner = self._corner - before
        column, row = low - self._corner
        window = self.height[row : row + patch.shape[0], column : column + patch.shape[1]]
        np.copyto(window, patch, where=np.isfinite(patch))


def _thinned(corner: Array, height: Array, stride: int) -> tuple[Array, Array]:
    """The cells whose indices in the world are multiples of `stride`."""
    skip = -corner % stride
    return (corner + skip) // stride, height[skip[1] :: stride, skip[0] :: stride]

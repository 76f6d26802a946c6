"""What a real sensor makes of true ranges: noise, lost returns, and false ones."""

import math
from collections.abc import Callable

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_pipeline.sim_config import Imperfections, SensorConfig
from firl_sim.sensing.devices import FOCAL_LENGTH, Device

_EDGE_JUMP = 0.03  # m; with `_EDGE_FRACTION` of the range, more than slanting ground gives
_EDGE_FRACTION = 0.06
_REFLECTED = (1.2, 3.0)  # times the true range


class RangeErrors:
    """It draws from `random`, so a seed repeats them."""

    def __init__(
        self, config: SensorConfig, sizes: Imperfections, random: np.random.Generator
    ) -> None:
        self._config = config
        self._sizes = sizes
        self._random = random

    def measure(
        self, device: Device, rays: Array, up: Array, look: Callable[[Array], Array]
    ) -> Array:
        """The range that `device` reports for each ray: infinite if too far, and NaN if lost.

        `rays` (n, 3) are unit vectors and `up` is the vertical, both in the device's frame.
        `look` gives the true ranges of any such rays.
        """
        ranges = look(rays)
        self._blur_edges(ranges, rays, look)
        self._falsify(ranges, rays, up, device)
        ranges[ranges >= device.reach] = np.inf
        lost = self._random.random(len(ranges)) < self._config.dropout
        ranges[lost | (ranges <= device.nearest)] = np.nan
        kept = np.flatnonzero(np.isfinite(ranges))
        returns = ranges.take(kept)
        sigma = self._config.noise * device.noise(returns)
        ranges[kept] = returns + sigma * self._random.standard_normal(len(returns))
        return ranges

    def _blur_edges(self, ranges: Array, rays: Array, look: Callable[[Array], Array]) -> None:
        """A flying pixel lies anywhere between its own surface and that of a pixel beside it."""
        picked = self._pick(self._sizes.flying, np.isfinite(ranges))
        if not len(picked):
            return
        x, y, z = self._random.standard_normal(3)
        own = ranges.take(picked)
        jump = look(_beside(rays, picked, x, y, z)) - own
        edge = np.flatnonzero(
            np.isfinite(jump) & (np.abs(jump) > _EDGE_JUMP + _EDGE_FRACTION * own)
        )
        ranges[picked[edge]] += jump[edge] * self._random.random(len(edge))

    def _falsify(self, ranges: Array, rays: Array, up: Array, device: Device) -> None:
        returned = ranges < device.reach
        reflected = self._pick(self._sizes.reflections, returned & (rays @ up < 0))
        ranges[reflected] *= self._random.uniform(*_REFLECTED, len(reflected))
        stray = self._pick(self._sizes.stray, returned)
        ranges[stray] = self._random.uniform(device.nearest, device.reach, len(stray))
        dust = self._pick(self._sizes.dust, ~(ranges <= device.nearest))
        ranges[dust] = self._random.uniform(device.nearest, np.fmin(ranges[dust], device.reach))

    def _pick(self, fraction: float, among: Array) -> Array:
        """Indices, of which each that `among` marks is taken with this chance."""
        if not fraction:
            return np.empty(0, int)
        return (among & (self._random.random(len(among), np.float32) < fraction)).nonzero()[0]


@kernel
def _beside(rays: Array, picked: Array, x: float, y: float, z: float) -> Array:
    """The `picked` unit rays, each turned by one pixel about the axis (x, y, z)."""
    turned = np.empty((len(picked), 3))
    for n in range(len(picked)):
        a, b, c = rays[picked[n], 0], rays[picked[n], 1], rays[picked[n], 2]
        aside = b * z - c * y, c * x - a * z, a * y - b * x
        scale = 1 / (FOCAL_LENGTH * math.sqrt(aside[0] ** 2 + aside[1] ** 2 + aside[2] ** 2))
        ray = a + scale * aside[0], b + scale * aside[1], c + scale * aside[2]
        shrink = 1 / math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
        for axis in range(3):
            turned[n, axis] = shrink * ray[axis]
    return turned

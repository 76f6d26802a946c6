"""The figures of `firl bench policy`, each with an interval from resampling whole worlds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from firl_bench.learning.detour_worlds import draw_detour_world
from firl_geometry.arrays import Array
from firl_learn.envs.courses import BEAM_WIDTHS, SLOPES

Scores = dict[str, Array]  # for each figure of a trial, its value in each world
_RESAMPLES = 2000
_THRESHOLDS = 15  # that are tried, of width and of slope


def interval(figure: Callable[[Array], float | Array], worlds: int, digits: int) -> str:
    """A figure and its 95% interval. `figure` is given the weight of each world."""
    counts = np.random.default_rng(0).multinomial(worlds, np.full(worlds, 1 / worlds), _RESAMPLES)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = figure(np.full(worlds, 1 / worlds))
        found = np.nan_to_num([figure(each / worlds) for each in counts], nan=np.inf, posinf=np.inf)
    if not np.isfinite(value):
        return "none"
    low, high = np.percentile(found, [2.5, 97.5], method="nearest")
    return f"{value:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


@dataclass(frozen=True)
class Thresholds:
    """The follower that detours below a width and above a slope. Both are (rules, worlds)."""

    failed: Array
    time: Array

    @classmethod
    def of(cls, straight: Scores, detour: Scores, seeds: Sequence[int]) -> "Thresholds":
        """Each rule takes, in each world, the crossings of one way or the other."""
        drawn = [draw_detour_world(seed) for seed in seeds]
        widths, slopes = np.array([(each.width, each.slope) for each in drawn]).T
        narrow = widths < np.linspace(*BEAM_WIDTHS, _THRESHOLDS)[:, None, None]
        steep = slopes > np.linspace(*SLOPES, _THRESHOLDS)[:, None]
        aside = (narrow | steep).reshape(-1, len(drawn))
        return cls(*(np.where(aside, detour[name], straight[name]) for name in ("failed", "time")))

    def least_failed(self, weights: Array, time: float) -> float:
        """Of the rules that take no longer, or else of the quickest. It is chosen in hindsight."""
        times = self.time @ weights
        return float((self.failed @ weights)[times <= max(time, times.min())].min())


def fifths(predicted: Array) -> list[Array]:
    """Masks that part the predictions into five groups of one size, from the lowest up."""
    ranks = predicted.argsort(axis=None, kind="stable").argsort().reshape(predicted.shape)
    return [5 * ranks // predicted.size == fifth for fifth in range(min(5, predicted.size))]

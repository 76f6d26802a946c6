"""Which storey a goal means."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_site.memory import SiteMemory

# A goal's height may be this far from its ground, m. What the map has not taken out of the
# odometry's drift adds this much per metre walked, up to half of a low storey.
_TOLERANCE = 0.7
_PER_METRE = 0.005
_MOST = 1.2
ON_SURFACE = 0.45  # m from a surface that has been seen


class Storey(NamedTuple):
    """Ground within `tolerance` of `level`. If that is infinite, any ground will do."""

    level: float
    tolerance: float

    def holds(self, level: float) -> bool:
        """Whether ground at this level belongs to it."""
        return abs(level - self.level) <= self.tolerance


def choose_storey(
    memory: SiteMemory, point: Array, level: float, insist: bool, walked: float
) -> Storey:
    """The storey at a point that a `level` picks, which was given `walked` metres ago.

    It is the nearest that is known there. A level that is far from them all is kept if one
    `insist`s, and otherwise picks only among several.
    """
    tolerance = min(_TOLERANCE + _PER_METRE * walked, _MOST)
    known = memory.storeys(point)
    if len(known):
        nearest = float(known[np.argmin(np.abs(known - level))])
        if abs(nearest - level) <= tolerance or (len(known) > 1 and not insist):
            return Storey(nearest, ON_SURFACE)
    return Storey(level, tolerance if insist else math.inf)

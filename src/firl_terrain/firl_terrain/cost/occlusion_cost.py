"""What unknown ground must hide: between known places of different height, a climb or a descent.

Without this, a goal at the top of a flight would seem cheaper to reach round the back of it.
"""

import numpy as np
from scipy import ndimage

from firl_geometry.arrays import Array
from firl_terrain.cost.features import Features
from firl_terrain.grids import cells

_BLOCK = 0.2  # m: the side of the coarse cells that it is worked out on
# At the default weights, a hidden metre of height then costs two or three times one by
# stairs that are in view, since there may be no way up at all.
_RISK_PER_GRADE = 60.0
_HARMLESS_GRADE = 0.05


def hidden_climb(features: Features, resolution: float) -> Array:
    """A risk for each unknown cell, from the grade that the nearest known cells imply."""
    stride = cells(_BLOCK, resolution)
    rows, columns = features.ground.shape
    coarse = features.walkable[::stride, ::stride]
    missing = np.isnan(coarse)
    if missing.all() or min(coarse.shape) < 2:
        return np.zeros((rows, columns), np.float32)
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    implied = ndimage.uniform_filter(coarse[tuple(nearest)], 3)
    grade = np.hypot(*np.gradient(implied, stride * resolution))
    unknown = np.isnan(features.ground)
    surely = ndimage.uniform_filter(unknown[::stride, ::stride].astype(np.float32), 3) ** 2
    risk = _RISK_PER_GRADE * surely * np.maximum(grade - _HARMLESS_GRADE, 0)
    fine = risk.astype(np.float32).repeat(stride, axis=0).repeat(stride, axis=1)[:rows, :columns]
    return np.asarray(ndimage.uniform_filter(fine, stride) * unknown)

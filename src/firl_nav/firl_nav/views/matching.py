"""Plain scan matching of two height images, by their edges.

It vouches for the world model, which always has a best guess and cannot tell when that is wrong.
An edge agrees if it falls on one in the other image, and conflicts if it falls on open ground.
Where the other image sees nothing, it counts for nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_nav.failures import AmbiguousError, FeaturelessError, NoMatchError
from firl_nav.views.cem import RANGE, TURN
from firl_nav.views.image import CELL, HIDDEN, HIGHEST, LOWEST, REACH, SIDE, centres

_LEAST_RISE = 0.07  # m between neighbouring pixels, for an edge
_ZOOM = 4  # cells of the look-up tables in a pixel's side
_BLUR = 0.1  # m over which agreement fades
_CONFLICT = (0.15, 0.3)  # m from the nearest edge at which a conflict begins, and is whole
_COARSE = np.array([0.15, 0.15, math.radians(5)])
_RIVAL_APART = (0.5, math.radians(20))  # a pose that differs by less is no rival
_RIVAL_SUPPORT = 0.6  # with this share of the best agreement, a pose is a rival in any case
_OFF_LATTICE = 0.8  # the share of a pose's agreement that its nearest coarse pose may have
LEAST_LEAD = 4.0
_LEAST_EDGES = 30  # in one image; a crate that shows two sides has about as many
_CHANCE = 60.0  # agreement that unrelated places often reach with no conflict
_CHANGED = 0.12  # conflicts that are put down to moved things, per agreement beyond that
_WHOLE = 0.6  # the share of all edges that must agree, when both images are from one pose


class Outline:
    """An image's edges as (n, 2) points, and what an edge of another would count at each place."""

    def __init__(self, image: Array) -> None:
        heights = np.where(image == HIDDEN, np.nan, image)
        places = centres()
        along = places[:, 1:][np.abs(np.diff(heights, axis=1)) > _LEAST_RISE] - [CELL / 2, 0]
        across = places[1:][np.abs(np.diff(heights, axis=0)) > _LEAST_RISE] - [0, CELL / 2]
        self.points = np.concatenate([along, across])
        # The tables' cells are centred on multiples of their side, where the edges lie.
        free = np.ones((_ZOOM * SIDE, _ZOOM * SIDE), bool)
        columns, rows = np.rint((self.points + REACH) * _ZOOM / CELL).astype(int).T
        free[rows, columns] = False
        apart = ndimage.distance_transform_edt(free, CELL / _ZOOM) + REACH * free.all()
        # Where heights are clipped there may be edges that another image shows.
        is_open = ndimage.binary_erosion((image > LOWEST + 0.005) & (image < HIGHEST - 0.005))
        conflict = np.interp(apart, _CONFLICT, (0, 1)) * is_open.repeat(_ZOOM, 0).repeat(_ZOOM, 1)
        agreement = np.exp(-((apart / _BLUR) ** 2) / 2)
        self.tables = np.stack([agreement, conflict], axis=-1).astype(np.float32)

    def require_features(self, where: str) -> None:
        """Refuse an image with too few edges to fix a pose."""
        if len(self.points) < _LEAST_EDGES:
            raise FeaturelessError(f"the ground {where} is featureless: too few edges within 3 m")


class Match(NamedTuple):
    """`pose` is the second image's, seen from the first. The others are counts of edges.

    `lead` is how many more conflicts the best rival pose has. Along a bare wall it is 0.
    """

    pose: Array
    agreement: float
    conflict: float
    lead: float

    def sound(self) -> "Match":
        """Itself, if it can be trusted."""
        if not _passes(self.agreement, self.conflict):
            raise NoMatchError("what is in sight does not match the view")
        if self.lead < LEAST_LEAD:
            raise AmbiguousError("what is in sight matches the view at more than one pose")
        return self

    def require_whole(self, here: Outline, there: Outline) -> None:
        """At the view itself, no edge can be put down to being out of the other image's sight."""
        if self.agreement < _WHOLE * (len(here.points) + len(there.points)):
            raise NoMatchError("only part of the view is to be seen here")


def _lattice(reach: Array) -> Array:
    axes = (np.arange(-count, count + 1) for count in np.rint(reach))
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


_EVERYWHERE = _lattice(np.array([RANGE, RANGE, TURN]) / _COARSE) * _COARSE
_EVERYWHERE = _EVERYWHERE[np.hypot(*_EVERYWHERE.T[:2]) < RANGE + _COARSE[0]]
_NEIGHBOURS = _lattice(np.full(3, 2))


def match(here: Outline, there: Outline, near: Array | None = None) -> Match:
    """The best pose in range; or with `near`, the best that is no rival of that one.

    The further of two like places has less in common with `here`, only because it is further. So
    any pose that would pass on its own is a rival, however much better the best one is.
    """
    agreements, conflicts = _tally(here, there, _EVERYWHERE)
    scores = agreements - conflicts
    if near is not None:
        scores[_apart(near)] = -math.inf
    pose = _EVERYWHERE[np.argmax(scores)]
    for fraction in (1 / 2, 1 / 6, 1 / 18):
        poses = pose + fraction * _COARSE * _NEIGHBOURS
        found = _tally(here, there, poses)
        best = np.argmax(found[0] - found[1])
        pose = poses[best]
        agreement, conflict = found[:, best].tolist()
    passes = _passes(agreements / _OFF_LATTICE, conflicts)
    rivals = _apart(pose) & (passes | (agreements >= _RIVAL_SUPPORT * agreement))
    return Match(pose, agreement, conflict, conflicts[rivals].min(initial=math.inf) - conflict)


def _passes(agreement: Array | float, conflict: Array | float) -> Array:
    return np.asarray(conflict <= _CHANGED * (agreement - _CHANCE))


def _apart(pose: Array) -> Array:
    x, y, yaw = (_EVERYWHERE - pose).T
    return np.asarray((np.hypot(x, y) > _RIVAL_APART[0]) | (np.abs(yaw) > _RIVAL_APART[1]))


def _tally(here: Outline, there: Outline, poses: Array) -> Array:
    """Agreements and conflicts (2, n) for each pose, of both images' edges."""
    forth = _counts(there.points, here.tables, poses)
    return forth + _counts(here.points, there.tables, se2.between(poses, np.zeros(3)))


@kernel
def _counts(points: Array, tables: Array, poses: Array) -> Array:
    counts = np.zeros((2, len(poses)))
    side = len(tables)
    scale = _ZOOM / CELL
    for k in range(len(poses)):
        cos = scale * math.cos(poses[k, 2])
        sin = scale * math.sin(poses[k, 2])
        x = scale * (poses[k, 0] + REACH) + 0.5
        y = scale * (poses[k, 1] + REACH) + 0.5
        agreement = conflict = 0.0
        for i in range(len(points)):
            column = x + cos * points[i, 0] - sin * points[i, 1]
            row = y + sin * points[i, 0] + cos * points[i, 1]
            if 0 <= column < side and 0 <= row < side:
                agreement += tables[int(row), int(column), 0]
                conflict += tables[int(row), int(column), 1]
        counts[0, k] = agreement
        counts[1, k] = conflict
    return counts

"""Plain scan matching of two height images, by their edges.

It vouches for the world model, which always has a best guess and cannot tell when that is wrong.
An edge agrees if it falls on one in the other image, and conflicts if it falls on open ground.
Where the other image sees nothing, it counts for nothing.

Any place can pass for a barer one if what was added is left out. So that is done only where
something else says that the view is here. What is missing still counts.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from firl_core.site import yaw_matrix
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
_MOST_ADDED = 80  # edges; more are not a crate or two
_FAINT = 0.2  # m; where tilted sensors meet, the map has false steps of up to this
_BLIND_RING = 1.1  # m, within which unseen ground is drawn as a drop if it joins one
_SHADOW = 0.05  # rad to each side of an edge
_NEARBY = (0.8, math.radians(30))  # m and rad: as far as rivals count on a site


class Outline:
    """An image's edges as (n, 2) points, and what an edge of another would count at each place.

    `tops` are the heights beside the edges. `faint` marks those that the map may have made up.
    """

    def __init__(self, image: Array) -> None:
        heights = np.where(image == HIDDEN, np.nan, image)
        places = centres()
        along = np.abs(np.diff(heights, axis=1)) > _LEAST_RISE
        across = np.abs(np.diff(heights, axis=0)) > _LEAST_RISE
        self.points = np.concatenate(
            [places[:, 1:][along] - [CELL / 2, 0], places[1:][across] - [0, CELL / 2]]
        )
        seen = image != HIDDEN
        highest = ndimage.maximum_filter(np.where(seen, image, LOWEST), 3)
        lowest = ndimage.minimum_filter(np.where(seen, image, HIGHEST), 3)
        self.tops = _beside(highest, along, across)
        self.faint = self.tops + _beside(-lowest, along, across) < _FAINT
        self.faint |= (self.tops < _FAINT) & (np.hypot(*self.points.T) < _BLIND_RING)
        self._heights = heights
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

    def without(self, dropped: Array) -> "Outline":
        """The same, but the edges of this mask are not looked for in another image."""
        rest = copy.copy(self)
        rest.points = self.points[~dropped]
        rest.tops = self.tops[~dropped]
        rest.faint = self.faint[~dropped]
        return rest

    def at(self, points: Array) -> tuple[Array, Array, Array]:
        """At each of (n, 2) points: whether an edge agrees, or conflicts, and the height."""
        cells = np.rint((points + REACH) * _ZOOM / CELL).astype(int)
        columns, rows = cells.clip(0, _ZOOM * SIDE - 1).T
        agreement, conflict = self.tables[rows, columns].T
        return agreement > 0.5, conflict > 0, self._heights[rows // _ZOOM, columns // _ZOOM]


def _beside(values: Array, along: Array, across: Array) -> Array:
    """The greater of the two pixels' values, for each edge of the two masks."""
    return np.append(
        np.maximum(values[:, 1:], values[:, :-1])[along],
        np.maximum(values[1:], values[:-1])[across],
    )


class Match(NamedTuple):
    """`pose` is the second image's, seen from the first. The others are counts of edges.

    `lead` is how many more conflicts the best rival pose has. Along a bare wall it is 0.
    `edges` are all that were compared.
    """

    pose: Array
    agreement: float
    conflict: float
    lead: float
    edges: int

    def sound(self) -> "Match":
        """Itself, if it can be trusted."""
        if not _passes(self.agreement, self.conflict):
            raise NoMatchError("what is in sight does not match the view")
        if self.lead < LEAST_LEAD:
            raise AmbiguousError("what is in sight matches the view at more than one pose")
        return self

    def require_whole(self) -> None:
        """At the view itself, no edge can be put down to being out of the other image's sight."""
        if self.agreement < _WHOLE * self.edges:
            raise NoMatchError("only part of the view is to be seen here")


def _lattice(reach: Array) -> Array:
    axes = (np.arange(-count, count + 1) for count in np.rint(reach))
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


def _poses_within(reach: float, turn: float) -> Array:
    poses = _lattice(np.array([reach, reach, turn]) / _COARSE) * _COARSE
    return np.asarray(poses[np.hypot(*poses.T[:2]) < reach + _COARSE[0]])


EVERYWHERE = _poses_within(RANGE, TURN)
NEARBY = _poses_within(*_NEARBY)
_NEIGHBOURS = _lattice(np.full(3, 2))


def match(
    here: Outline, there: Outline, near: Array | None = None, coarse: Array = EVERYWHERE
) -> Match:
    """The best pose by the (n, 3) `coarse` ones; or with `near`, the best that is no rival of it.

    The further of two like places has less in common with `here`, only because it is further. So
    any pose that would pass on its own is a rival, however much better the best one is.
    """
    agreements, conflicts = _tally(here, there, coarse)
    scores = agreements - conflicts
    if near is not None:
        scores[_apart(coarse, near)] = -math.inf
    pose = coarse[np.argmax(scores)]
    for fraction in (1 / 2, 1 / 6, 1 / 18):
        poses = pose + fraction * _COARSE * _NEIGHBOURS
        found = _tally(here, there, poses)
        best = np.argmax(found[0] - found[1])
        pose = poses[best]
        agreement, conflict = found[:, best].tolist()
    passes = _passes(agreements / _OFF_LATTICE, conflicts)
    rivals = _apart(coarse, pose) & (passes | (agreements >= _RIVAL_SUPPORT * agreement))
    lead = conflicts[rivals].min(initial=math.inf) - conflict
    return Match(pose, agreement, conflict, lead, len(here.points) + len(there.points))


def match_past_additions(
    here: Outline, there: Outline, near: Array | None = None, coarse: Array = EVERYWHERE
) -> Match:
    """As `match`, less what now stands on the open ground of `there`, and what that hides.

    A faint edge that only one image has is left out too.
    """
    found = match(here, there, near, coarse)
    agrees, conflicts, ground = there.at(_moved(se2.between(found.pose, np.zeros(3)), here.points))
    added = conflicts & ~here.faint & (here.tops > ground + _FAINT)
    if added.sum() > _MOST_ADDED:
        return found
    saved = _moved(found.pose, there.points)
    remains, missing, _ = here.at(saved)
    behind = (saved @ [1, 1j])[:, None] / (here.points[added] @ [1, 1j])  # as complex numbers
    hidden = ~missing & ((np.abs(behind) > 1) & (np.abs(np.angle(behind)) < _SHADOW)).any(axis=1)
    here = here.without(added | (here.faint & ~agrees))
    there = there.without((hidden | there.faint) & ~remains)
    return match(here, there, found.pose, coarse)


def _moved(pose: Array, points: Array) -> Array:
    return np.asarray(points @ yaw_matrix(pose[2]).T + pose[:2])


def _passes(agreement: Array | float, conflict: Array | float) -> Array:
    return np.asarray(conflict <= _CHANGED * (agreement - _CHANCE))


def _apart(poses: Array, pose: Array) -> Array:
    x, y, yaw = (poses - pose).T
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

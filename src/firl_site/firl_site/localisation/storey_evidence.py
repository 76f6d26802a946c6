"""Whether the robot stands on the storey that it was told, or at the same spot of another.

Storeys share most of their walls, so only what tells two apart is counted, over the whole walk: the
squares in which the robot sees what just one of them has, or sees through it.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_site.localisation.matching import (
    AGREES,
    BAND,
    CELL,
    KNOWN_GROUND,
    WIDE,
    Match,
    Reference,
    Scan,
    in_band,
    match,
)
from firl_site.localisation.site_cloud import SiteCloud, cube_keys

OTHER_STOREY = 0.9  # m
_PRIOR = np.diag(np.array([0.6, 0.6, 0.5, 0.3]) ** -2)
_COMPARED = np.array([-KNOWN_GROUND, BAND[1] + KNOWN_GROUND])  # m over the ground
_PER_SWEEP = 2  # rivals, which take turns
_ON_FACE = 0.07  # m; moved furniture often stands near another storey's, but seldom just so
_HELD = 0.35  # of a square's points
_ALIKE = 0.7  # the cosine between two normals
_GONE_WORTH = 0.25  # of a square that is seen through: furniture is taken away every day
# Squares: that make a rival worth a doubt; that stop the robot; and by which a rival is ruled out.
_SOME = 5.0
_MUCH = 12.0
_PROOF = 30.0
_CLEARLY = 2.0  # times the other side's evidence
_PROBATION = 30.0  # m walked, after which a tie goes to the storey that the robot was told


class _Fitted(NamedTuple):
    """One storey's part of the site, and a sweep's match in it."""

    reference: Reference
    found: Match


@dataclass
class _Tally:
    """The squares that speak for one of two storeys.

    Over many sweeps, noise puts some points of any thing on a face nearby. So a square counts only
    if a good share of its points are on this storey's faces.
    """

    points: Counter[int] = field(default_factory=Counter)
    on_face: Counter[int] = field(default_factory=Counter)
    seen: set[int] = field(default_factory=set)  # with a point that the other one cannot explain
    gone: set[int] = field(default_factory=set)  # from the other one

    @property
    def weight(self) -> float:
        held = sum(self.on_face[key] > _HELD * self.points[key] for key in self.seen)
        return held + _GONE_WORTH * len(self.gone)

    def add(self, scan: Scan, this: _Fitted, other: _Fitted) -> None:
        if not len(this.reference.points):
            return
        upright = in_band(scan, scan.ground)
        walls = scan.points[upright] @ this.found.rotation.T + this.found.pose[:3]
        facing = scan.normals[upright] @ this.found.rotation.T
        nearest, apart = this.reference.nearest(walls)
        normals = this.reference.normals[nearest]
        off_face = np.abs(((walls - this.reference.points[nearest]) * normals).sum(axis=1))
        alike = np.abs((normals * facing).sum(axis=1)) > _ALIKE
        theirs = scan.points[upright] @ other.found.rotation.T + other.found.pose[:3]
        rise = other.found.pose[2] - this.found.pose[2]
        only = (apart < AGREES) & (off_face < _ON_FACE) & alike
        squares = cube_keys(walls[:, :2] / CELL)
        self.points.update(squares.tolist())
        self.on_face.update(squares[only].tolist())
        for placed in (theirs, walls + [0, 0, rise]):  # either match may be a little off
            only[only] = _is_bare(other, scan, placed[only])
        self.seen.update(squares[only].tolist())
        low = this.found.pose[2] + scan.ground + 2 * BAND[0]
        gone = np.insert(other.found.missing + other.found.pose[:2], 2, low, axis=1)
        self.gone.update(cube_keys(gone[_is_bare(this, scan, gone), :2] / CELL).tolist())


@dataclass
class _Rival:
    """The robot may be `rise` metres higher than it believes."""

    rise: float
    pro: _Tally = field(default_factory=_Tally)
    contra: _Tally = field(default_factory=_Tally)


class StoreyEvidence:
    """Made when the robot is told that it stands on ground of this height."""

    def __init__(self, cloud: SiteCloud, storeys: Sequence[float], ground: float) -> None:
        self._cloud = cloud
        own = min(storeys, key=lambda level: abs(level - ground), default=ground)
        rises = sorted((level - own for level in storeys), key=abs)
        self._rivals = deque(_Rival(rise) for rise in rises if abs(rise) > OTHER_STOREY)
        self.walked = 0.0

    @property
    def likelier(self) -> float | None:
        """The rise to a storey that what was seen clearly fits better."""
        return self._leader(_MUCH, _CLEARLY)

    @property
    def possible(self) -> float | None:
        """The rise to a storey that something speaks for, and not clearly more against."""
        return self._leader(_SOME, 1 / _CLEARLY if self.walked < _PROBATION else _CLEARLY)

    def settle(self) -> None:
        """Doubt the storey no more."""
        self._rivals.clear()

    def forget(self) -> None:
        """The sweeps so far were matched in the wrong place."""
        self._rivals = deque(_Rival(rival.rise) for rival in self._rivals)

    def weigh(self, scan: Scan, reference: Reference, found: Match) -> None:
        """Take a sweep, with its match in the part of the site where the robot believes it is."""
        own = _Fitted(reference, found)
        due = [rival for rival in self._rivals if self._has_ground(scan, found, rival)]
        for rival in due[:_PER_SWEEP]:
            pose = found.pose + [0, 0, rival.rise, 0]
            low, high = pose[2] + scan.ground + _COMPARED
            there = Reference(self._cloud.within(pose, scan.reach + 0.5, (low, high)))
            other = _Fitted(there, match(scan, there, pose, _PRIOR, WIDE[2:]))
            rival.pro.add(scan, other, own)
            rival.contra.add(scan, own, other)
            self._rivals.remove(rival)
            if rival.contra.weight < _PROOF + _CLEARLY * rival.pro.weight:
                self._rivals.append(rival)

    def _has_ground(self, scan: Scan, found: Match, rival: _Rival) -> bool:
        ground = found.pose[2] + scan.ground + rival.rise
        heights = ground - KNOWN_GROUND, ground + KNOWN_GROUND
        return bool(len(self._cloud.within(found.pose, KNOWN_GROUND, heights).points))

    def _leader(self, least: float, ratio: float) -> float | None:
        ahead = [r for r in self._rivals if r.pro.weight >= max(least, ratio * r.contra.weight)]
        return max(ahead, key=lambda r: r.pro.weight - r.contra.weight).rise if ahead else None


def _is_bare(storey: _Fitted, scan: Scan, points: Array) -> Array:
    """Whether the storey has nothing at each of (n, 3) points, and was surveyed there."""
    under = points * [1, 1, 0] + [0, 0, storey.found.pose[2] + scan.ground]
    surveyed = storey.reference.nearest(under)[1] < KNOWN_GROUND
    return np.asarray(surveyed & (storey.reference.nearest(points)[1] > AGREES))

"""Whether the robot stands on the storey that it was told, or at the same spot of another.

Storeys share most of their walls, so only what tells two apart is counted, over the whole walk: the
squares in which the robot sees a wall, a thing or steps that just one of them has, or sees through
it. Each other storey is a rival until that evidence has ruled it out.
"""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_site.localisation.matching import (
    AGREES,
    BAND,
    CELL,
    KNOWN_GROUND,
    UPRIGHT,
    WIDE,
    Match,
    Reference,
    Scan,
    in_band,
    match,
)
from firl_site.localisation.site_cloud import cube_keys
from firl_site.localisation.storeys import Storeys

_PRIOR = np.diag(np.array([0.6, 0.6, 0.5, 0.3]) ** -2)
_COMPARED = np.array([-KNOWN_GROUND, BAND[1] + KNOWN_GROUND])  # m over the ground
_PER_SWEEP = 2  # rivals, which take turns
_ON_FACE = 0.07  # m; moved furniture often stands near another storey's, but seldom just so
_HELD = 0.35  # of a square's points
_ALIKE = 0.7  # the cosine between two normals
_GONE_WORTH = 0.25  # of a square that is seen through: furniture is taken away every day
_STEPS_RANGE = 3.5  # m, within which the ground's height is compared
_FEWEST_ON_STEPS = 3  # points in a square
_STEPS_DECIDE = 4  # squares, whatever the furniture says
# Squares: that make any storey a rival; by which a rival is outweighed; that stop the robot; and
# after which a rival is forgotten.
_SOME = 5.0
_ENOUGH = 10.0
_MUCH = 12.0
_PROOF = 30.0
_CLEARLY = 2.0  # times the other side's evidence


class _Fitted(NamedTuple):
    """One storey's part of the site, and a sweep's match in it."""

    storeys: Storeys
    reference: Reference
    found: Match

    def placed(self, points: Array) -> Array:
        return np.asarray(points @ self.found.rotation.T + self.found.pose[:3])

    def under(self, scan: Scan, points: Array) -> Array:
        return np.asarray(points * [1, 1, 0] + [0, 0, self.found.pose[2] + scan.ground])

    def is_bare(self, scan: Scan, points: Array) -> Array:
        """Whether the storey has open floor under each of (n, 3) points, and nothing at it."""
        clear = self.reference.nearest(points)[1] > AGREES
        return np.asarray(self.storeys.is_open(self.under(scan, points)) & clear)


@dataclass
class _Tally:
    """The squares that speak for one of two storeys.

    Over many sweeps, noise puts some points of any thing on a face nearby. So a square counts only
    if a good share of its points are on this storey's faces.
    """

    points: Counter[int] = field(default_factory=Counter)
    on_face: Counter[int] = field(default_factory=Counter)
    seen: set[int] = field(default_factory=set)  # with a point that the other one cannot explain
    barring: set[int] = field(default_factory=set)  # those of them across the other one's stairs
    gone: set[int] = field(default_factory=set)  # from the other one
    steps: Counter[int] = field(default_factory=Counter)  # points on ground that the other lacks

    @property
    def weight(self) -> float:
        return self._held(self.seen - self.barring) + self.on_steps + _GONE_WORTH * len(self.gone)

    @property
    def on_steps(self) -> int:
        """Steps, or the rail that stands in their place."""
        steps = sum(count >= _FEWEST_ON_STEPS for count in self.steps.values())
        return steps + self._held(self.barring)

    def wins_by_steps(self, other: "_Tally") -> bool:
        return self.on_steps >= _STEPS_DECIDE + _CLEARLY * other.on_steps

    def add_walls(self, scan: Scan, this: _Fitted, other: _Fitted) -> None:
        if not len(this.reference.points):
            return
        upright = in_band(scan, scan.ground)
        walls = this.placed(scan.points[upright])
        facing = scan.normals[upright] @ this.found.rotation.T
        nearest, apart = this.reference.nearest(walls)
        normals = this.reference.normals[nearest]
        off_face = np.abs(((walls - this.reference.points[nearest]) * normals).sum(axis=1))
        alike = np.abs((normals * facing).sum(axis=1)) > _ALIKE
        rise = other.found.pose[2] - this.found.pose[2]
        only = (apart < AGREES) & (off_face < _ON_FACE) & alike
        squares = _squares(walls)
        self.points.update(squares.tolist())
        self.on_face.update(squares[only].tolist())
        for placed in (other.placed(scan.points[upright]), walls + [0, 0, rise]):
            only[only] = other.is_bare(scan, placed[only])  # either match may be a little off
        self.seen.update(squares[only].tolist())
        under = other.under(scan, walls[only])
        self.barring.update(squares[only][other.storeys.is_by_stairs(under)].tolist())
        low = this.found.pose[2] + scan.ground + 2 * BAND[0]
        gone = np.insert(other.found.missing + other.found.pose[:2], 2, low, axis=1)
        self.gone.update(_squares(gone[this.is_bare(scan, gone)]).tolist())

    def add_steps(self, storeys: Storeys, ground: Array, rise: float) -> None:
        self.steps.update(_squares(ground[storeys.only_here(ground, rise)]).tolist())

    def _held(self, squares: set[int]) -> int:
        return sum(self.on_face[key] > _HELD * self.points[key] for key in squares)


@dataclass
class _Rival:
    """The robot may be `rise` metres higher than it believes.

    One that is `likely` counts until it is outweighed, and any other once something speaks for it.
    """

    rise: float
    likely: bool
    pro: _Tally = field(default_factory=_Tally)
    contra: _Tally = field(default_factory=_Tally)

    @property
    def leads(self) -> bool:
        by_weight = self.pro.weight >= max(_MUCH, _CLEARLY * self.contra.weight)
        return by_weight or self.pro.wins_by_steps(self.contra)

    def trails_by(self, squares: float) -> bool:
        by_weight = self.contra.weight >= squares + _CLEARLY * self.pro.weight
        return self.contra.wins_by_steps(self.pro) or (by_weight and not self.leads)


class StoreyEvidence:
    """Made when the robot takes a new pose, with the x, y and z of the ground there."""

    def __init__(self, storeys: Storeys, place: Array | None = None) -> None:
        self._storeys = storeys
        self._rivals: deque[_Rival] = deque()
        if place is not None:
            for rise in storeys.rises(place[2]):
                self._rivals.append(_Rival(rise, storeys.is_surveyed(place + [0, 0, rise])))

    @property
    def likelier(self) -> float | None:
        """The rise to a storey that what was seen clearly fits better."""
        ahead = [rival for rival in self._rivals if rival.leads]
        return max(ahead, key=lambda r: r.pro.weight - r.contra.weight).rise if ahead else None

    @property
    def possible(self) -> list[float]:
        """The rises to the storeys that nothing has ruled out, the least first."""
        rivals = (rival for rival in self._rivals if rival.likely or rival.pro.weight >= _SOME)
        return sorted((rival.rise for rival in rivals if not rival.trails_by(_ENOUGH)), key=abs)

    def trust(self) -> None:
        """The storey is vouched for. Only what is yet to be seen can speak against it."""
        rivals = (rival for rival in self._rivals if rival.pro.weight < _SOME)
        self._rivals = deque(_Rival(rival.rise, False) for rival in rivals)

    def weigh(self, scan: Scan, reference: Reference, found: Match) -> None:
        """Take a sweep, with its match in the part of the site where the robot believes it is."""
        if not self._rivals:
            return
        storeys = self._storeys
        own = _Fitted(storeys, reference, found)
        level = np.abs(scan.normals[:, 2]) >= UPRIGHT
        ground = own.placed(scan.points[level & (np.hypot(*scan.points[:, :2].T) < _STEPS_RANGE)])
        for rival in self._rivals:
            rival.contra.add_steps(storeys, ground, rival.rise)
            rival.pro.add_steps(storeys, ground + [0, 0, rival.rise], -rival.rise)
        under = found.pose[:3] + [0, 0, scan.ground]
        due = [rival for rival in self._rivals if storeys.is_surveyed(under + [0, 0, rival.rise])]
        for rival in due[:_PER_SWEEP]:
            pose = found.pose + [0, 0, rival.rise, 0]
            low, high = pose[2] + scan.ground + _COMPARED
            there = Reference(storeys.survey.cloud.within(pose, scan.reach + 0.5, (low, high)))
            other = _Fitted(storeys, there, match(scan, there, pose, _PRIOR, WIDE[2:]))
            rival.pro.add_walls(scan, other, own)
            rival.contra.add_walls(scan, own, other)
            self._rivals.remove(rival)
            self._rivals.append(rival)
        self._rivals = deque(rival for rival in self._rivals if not rival.trails_by(_PROOF))


def _squares(points: Array) -> Array:
    return cube_keys(points[:, :2] / CELL)

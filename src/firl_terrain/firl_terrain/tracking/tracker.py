"""The tracker: clouds in; movers, and the returns that must stay out of the map, out."""

import cmath
import itertools
import math
from collections import defaultdict

import numpy as np

from firl_core.movers import Mover
from firl_core.robot import RobotConfig
from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_terrain.mapping.range_image import RangeImage
from firl_terrain.tracking.blobs import Standing, join
from firl_terrain.tracking.sightlines import Sightlines, no_sightings
from firl_terrain.tracking.track import Blob, Track
from firl_terrain.tracking.uprights import UPRIGHT, UprightGrid, in_boxes

PERIOD = 0.1  # s between the lists of movers that the guard is given
MAX_TRACKS = 100
_FURTHEST = 8.0  # m
_SWEEP = 0.07  # s; clouds that are stamped within this of the first are one sweep
_HISTORY = 2.5  # s
_LEAST_RETURNS = 12  # of a blob, and of the part of it that has appeared
_LARGEST_RADIUS = 0.9  # m, of a blob that has not appeared
_DEPTH = 0.15  # m from the faces that are seen to a person's centre
_THICKNESS = 0.45  # m that the outline is taken to reach back, at least
_OWN_REACH = 0.25  # m from the footprint, within which a new blob may be the robot's leg
_BERTH = 0.2  # m round a mover, within which returns stay out of the map
_HANDOVER = 0.4  # s for which one that has stopped is still given, while the map takes it in
# Seconds overdue, after which a track ends: any, a mover's, and a mover's beside the robot.
_LOST_AFTER = (0.15, 0.45, 1.1)
_BESIDE = 1.5  # m from the body's centre
_STRAIGHT_ON = 0.5  # rad between a velocity and the line to the robot
_URGENT = 2.5  # m from it, within which there is no time to wait for a second sweep


class MoverTracker:
    """Places are in the odometry frame, and heights on any scale that does not drift."""

    def __init__(self, robot: RobotConfig, reach: float) -> None:
        self._robot = robot
        self._grid = UprightGrid(min(reach, _FURTHEST))
        self._standing = Standing()
        self._sightlines: defaultdict[str, Sightlines] = defaultdict(Sightlines)
        self._tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._stamps: list[float] = []  # of the clouds in the open sweep
        self._stamp = -math.inf  # of the last sweep
        self._body = np.eye(4)
        self._moving: list[Mover] = []
        self._trails: list[Array] = []

    def add(
        self,
        cloud: Cloud,
        image: RangeImage,
        own: Array,
        poses: tuple[Array, Array],
        reach: float,
        turn_rate: float,
    ) -> Array:
        """Take a cloud. Returns which of the image's rays are `own`, or end on a mover.

        `poses` are the 4 × 4 ones of the rays and of the body. `reach` is the sensor's range.
        """
        world_from_rays, world_from_body = poses
        if self._stamps and abs(cloud.stamp - self._stamps[0]) > _SWEEP:
            self._end_sweep()
        if not self._stamps:
            self._body = world_from_body
            self._grid.begin(world_from_body[:3, 3])
        self._stamps.append(cloud.stamp)
        self._sightlines[cloud.frame].add(cloud.stamp, image, world_from_rays, reach, turn_rate)
        return self._grid.add(image.rays, own, world_from_rays, self._boxes(cloud.stamp))

    def covers(self, stamp: float, points: Array) -> Array:
        """Which of (n, 3) points lie on a mover."""
        return in_boxes(self._boxes(stamp), points)

    def _boxes(self, stamp: float) -> Array:
        """Where the movers are by now, with a berth, in the form that `UprightGrid.add` takes."""
        rows = [
            (
                mover.x + mover.vx * (stamp - mover.stamp),
                mover.y + mover.vy * (stamp - mover.stamp),
                math.cos(mover.heading),
                math.sin(mover.heading),
                mover.length / 2 + _BERTH,
                mover.width / 2 + _BERTH,
                mover.z - _BERTH,
                mover.z + mover.height + 2 * _BERTH,
            )
            for mover in self._moving
        ]
        return np.array(rows).reshape(-1, 8)

    def movers(self, rise: float) -> tuple[Mover, ...]:
        """All that moves, by every cloud so far. `rise` is added to the heights."""
        if self._stamps:
            self._end_sweep()
        return tuple(track.mover(rise) for track in self._tracks if self._is_given(track))

    def take_trails(self) -> Array:
        """The uprights of movers, since the last call. The map may have taken them in."""
        trails = np.concatenate([np.empty(0, UPRIGHT), *self._trails])
        self._trails.clear()
        return trails

    def _is_given(self, track: Track) -> bool:
        near = abs(track.place - complex(*self._body[:2, 3])) < _URGENT
        return track.still_for(self._stamp) < _HANDOVER or (near and track.is_suspect(self._stamp))

    def _end_sweep(self) -> None:
        began = min(self._stamps)
        stamp = sum(self._stamps) / len(self._stamps)
        self._stamp = max(self._stamp, stamp)
        self._stamps.clear()
        uprights = self._grid.take()
        blobs = self._blobs(uprights, began)
        self._follow(blobs, stamp)
        for track in self._tracks:
            followed = track.stamp == stamp and len(track.past) > 1
            if followed and self._has_moved(track, began):
                track.add_evidence()
        moving = [track for track in self._tracks if track.is_moving(stamp)]
        self._moving = [track.mover() for track in moving]
        for track in moving:
            self._trails += track.unerased
            track.unerased.clear()
        if moving:
            claimed = np.concatenate([track.blob.places for track in moving])
            uprights = uprights[~np.isin(uprights["x"], claimed.real)]
        self._standing.note(uprights, stamp)

    def _look_up(self, uprights: Array, since: float, until: float) -> Array:
        sightings = no_sightings(len(uprights))
        for sightlines in self._sightlines.values():
            sightlines.look_up(uprights, since, until, sightings)
        return sightings

    def _blobs(self, uprights: Array, began: float) -> list[Blob]:
        """Of the uprights that are new in their place, whether it was seen empty or not seen."""
        if not len(uprights):
            return []
        sightings = self._look_up(uprights, began - _HISTORY, began)
        appeared = (sightings["empty"] > 0) & (sightings["last_empty"] < sightings["first_filled"])
        new = ~self._standing.holds(uprights, began) | (appeared & (sightings["empty"] > 1))
        uprights = uprights[new]
        labels = join(uprights)
        returns = np.bincount(labels, uprights["returns"])
        arrivals = np.bincount(labels, uprights["returns"] * appeared[new])
        body = complex(*self._body[:2, 3])
        blobs = []
        for label in np.flatnonzero(returns >= _LEAST_RETURNS):
            members = uprights[labels == label]
            places = members["x"] + 1j * members["y"]
            weights = np.sqrt(members["returns"])
            face = complex(places @ weights / weights.sum())
            radius = float(np.abs(places - face).max())
            centre = _centre(places, face, body)
            arrived = bool(arrivals[label] >= max(_LEAST_RETURNS, 0.2 * returns[label]))
            if arrived or radius < _LARGEST_RADIUS:
                blobs.append(Blob(members, places, centre, radius, arrived, arrivals[label]))
        return blobs

    def _follow(self, blobs: list[Blob], stamp: float) -> None:
        """Movers choose first, and among them the nearest pair does."""
        tracks = [track for track in self._tracks if not self._is_lost(track, stamp)]
        places = np.array([track.predict(stamp) for track in tracks], complex)
        apart = np.abs(places[:, None] - np.array([blob.centre for blob in blobs], complex))
        gates = np.array([track.gate(stamp) for track in tracks])
        pairs = zip(*(index.tolist() for index in np.nonzero(apart < gates[:, None])))
        followed: set[int] = set()
        left = dict(enumerate(blobs))
        for i, j in sorted(pairs, key=lambda p: (not tracks[p[0]].is_moving(stamp), apart[p])):
            if i not in followed and j in left:
                followed.add(i)
                tracks[i].update(stamp, left.pop(j))
        born = [self._begin(stamp, blob) for blob in left.values()]
        self._tracks = [*tracks, *filter(None, born)][:MAX_TRACKS]

    def _begin(self, stamp: float, blob: Blob) -> Track | None:
        track = Track(next(self._numbers), stamp, blob)
        for other in self._tracks:
            if other.is_moving(stamp) and len(other.past) > 1:
                earlier = other.past[-2][1]
                if abs(blob.centre - earlier.centre) < earlier.radius > 2 * _BERTH:
                    track.inherit(other)
                    return track
        body = self._body
        offset = (blob.centre - complex(*body[:2, 3])) / complex(*body[:2, 0])
        along = abs(offset.real) - self._robot.length / 2
        across = abs(offset.imag) - self._robot.width / 2
        return track if max(along, across) > _OWN_REACH else None

    def _is_lost(self, track: Track, stamp: float) -> bool:
        moving = track.is_moving(track.stamp) or track.is_suspect(track.stamp)
        beside = moving and abs(track.predict(stamp) - complex(*self._body[:2, 3])) < _BESIDE
        period = max(sightlines.period for sightlines in self._sightlines.values())
        return stamp - track.stamp > period + _LOST_AFTER[moving + beside]

    def _has_moved(self, track: Track, began: float) -> bool:
        if track.blob.appeared or not track.travels:
            return track.blob.appeared
        return self._has_left_a_place(track, began) or self._has_come_nearer(track, began)

    def _has_come_nearer(self, track: Track, began: float) -> bool:
        """Someone who comes straight on may stay at the seam between two sensors' views."""
        towards = complex(*self._body[:2, 3]) - track.place
        if abs(cmath.phase(track.velocity * towards.conjugate())) > _STRAIGHT_ON:
            return False
        uprights = track.blob.uprights
        sightings = self._look_up(uprights, track.past[0][0] - _SWEEP, began)
        return _is_most(uprights, sightings["skirted"] + sightings["empty"] > 0)

    def _has_left_a_place(self, track: Track, began: float) -> bool:
        """Someone who walks straight away enters only their own shadow, but leaves a place."""
        earlier = [track.past[0][1].uprights, track.past[len(track.past) // 2 - 1][1].uprights]
        for uprights in earlier:
            sightings = self._look_up(uprights, began, math.inf)
            empty = (sightings["empty"] > 0) & (sightings["first_filled"] == math.inf)
            if _is_most(uprights, empty):
                return True
        return False


def _is_most(uprights: Array, marked: Array) -> bool:
    """Whether the marked ones hold enough of the returns to speak for all."""
    returns = uprights["returns"]
    return bool(returns[marked].sum() >= max(_LEAST_RETURNS, 0.4 * returns.sum()))


def _centre(places: Array, face: complex, body: complex) -> complex:
    """Between two guesses: behind the mean `face`, and the middle of the outline.

    The first shifts as another side comes into view, and the second with each stray upright.
    """
    sight = cmath.exp(1j * cmath.phase(face - body))
    seen = (places - face) / sight
    depth = seen.real.min() + max(np.ptp(seen.real), _THICKNESS) / 2
    across = (seen.imag.min() + seen.imag.max()) / 2
    return face + sight * (_DEPTH + complex(depth, across)) / 2

"""The transform tree over time, for the nodes and for replay alike."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from firl_core.state import Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError

MAX_FRAMES = 10_000
MAX_SAMPLES = 20_000  # of one frame: 10 s at 2 kHz
_SAME_STAMP = 1e-6  # s; a float holds today's Unix time to a quarter of this

_Pose = Sequence[float]  # x, y, z, qx, qy, qz, qw


class TransformError(FirlError):
    """A transform is invalid, or cannot be known."""


class TransformPendingError(TransformError):
    """A transform is not known yet, but the data for it may still arrive."""


@dataclass
class _Edge:
    """The poses of one frame in its parent, by ascending stamp."""

    parent: str
    child: str
    static: bool
    stamps: list[float] = field(default_factory=list)
    poses: list[_Pose] = field(default_factory=list)

    def insert(self, stamp: float, pose: _Pose, history: float) -> None:
        start = bisect_left(self.stamps, stamp)
        end = start + (self.stamps[start : start + 1] == [stamp])
        self.stamps[start:end] = [stamp]
        self.poses[start:end] = [pose]
        expired = bisect_left(self.stamps, self.stamps[-1] - history)
        expired = max(expired, len(self.stamps) - MAX_SAMPLES)
        del self.stamps[:expired], self.poses[:expired]

    def at(self, stamp: float) -> _Pose:
        if self.static:
            return self.poses[0]
        after = bisect_left(self.stamps, stamp - _SAME_STAMP)
        if after == len(self.stamps):
            raise TransformPendingError(self._outside(stamp, "after the newest", self.stamps[-1]))
        if self.stamps[after] <= stamp + _SAME_STAMP:
            return self.poses[after]
        if after == 0:
            raise TransformError(self._outside(stamp, "before the oldest", self.stamps[0]))
        start, end = self.stamps[after - 1 : after + 1]
        return _blend(self.poses[after - 1], self.poses[after], (stamp - start) / (end - start))

    def _outside(self, stamp: float, side: str, nearest: float) -> str:
        return (
            f"time {stamp:.3f} is {abs(stamp - nearest):.3f} s {side} transform "
            f"from '{self.parent}' to '{self.child}'"
        )


class TransformBuffer:
    """Keeps `history` seconds of every moving frame. It never extrapolates.

    A leading slash is no part of a frame's name. A frame that is given another parent, or changes
    between static and moving, starts its history anew. Use it from one thread at a time.
    """

    def __init__(self, history: float = 10.0) -> None:
        self._history = history
        self._edges: dict[str, _Edge] = {}  # by child

    def add(self, transform: Transform, static: bool = False) -> None:
        """Store a transform, in any order of stamps. Raises TransformError for an invalid one."""
        parent = transform.parent.lstrip("/")
        child = transform.child.lstrip("/")
        pose = _checked_pose(transform)
        edge = self._edges.get(child)
        if edge is None or edge.parent != parent or static or edge.static:
            self._check_link(parent, child)
            edge = self._edges[child] = _Edge(parent, child, static)
        edge.insert(float(transform.stamp), pose, self._history)

    def lookup(self, target: str, source: str, stamp: float | None = None) -> Array:
        """The 4 × 4 matrix `target_from_source` at `stamp`.

        None means the latest time at which every link between the two frames is known. Raises
        TransformPendingError where waiting may help, and TransformError where it cannot.
        """
        up, down = self._route(target.lstrip("/"), source.lstrip("/"))
        if stamp is None:
            stamp = min((edge.stamps[-1] for edge in up + down if not edge.static), default=0.0)
        elif not math.isfinite(stamp):
            raise TransformError(f"the time for a transform to '{target}' is not finite")
        return _inverse(_chain(down, stamp)) @ _chain(up, stamp) if down else _chain(up, stamp)

    def clear(self) -> None:
        """Forget the moving frames, as after a jump back in time. Static ones come only once."""
        self._edges = {child: edge for child, edge in self._edges.items() if edge.static}

    @property
    def frames(self) -> list[str]:
        """Every frame that is known."""
        return sorted({*self._edges, *(edge.parent for edge in self._edges.values())})

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root."""
        frames = [frame]
        while frames[-1] in self._edges:
            frames.append(self._edges[frames[-1]].parent)
        return frames

    def _check_link(self, parent: str, child: str) -> None:
        if not parent or not child:
            raise TransformError(f"the transform from '{parent}' to '{child}' lacks a frame name")
        if child in self.lineage(parent):
            raise TransformError(f"the transform from '{parent}' to '{child}' closes a loop")
        if child not in self._edges and len(self._edges) >= MAX_FRAMES:
            raise TransformError(f"frame '{child}' is past the limit of {MAX_FRAMES} frames")

    def _route(self, target: str, source: str) -> tuple[list[_Edge], list[_Edge]]:
        """The edges from the source, and from the target, up to their nearest common ancestor."""
        if not target or not source:
            raise TransformError(f"a frame name is empty (from '{source}' to '{target}')")
        up = self.lineage(source)
        down = self.lineage(target)
        if up[-1] != down[-1]:
            raise TransformPendingError(self._why_apart(target, source))
        while up and down and up[-1] == down[-1]:
            del up[-1], down[-1]
        return [self._edges[frame] for frame in up], [self._edges[frame] for frame in down]

    def _why_apart(self, target: str, source: str) -> str:
        known = self.frames
        for frame in (source, target):
            if frame not in known:
                listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
                return f"unknown frame '{frame}' (known: {listed or 'none yet'})"
        return f"no transforms connect '{source}' with '{target}'"


def _checked_pose(transform: Transform) -> _Pose:
    x, y, z = map(float, transform.translation)
    rotation = [float(part) for part in transform.rotation]
    norm = math.hypot(*rotation)
    name = f"the transform from '{transform.parent}' to '{transform.child}'"
    if not math.isfinite(transform.stamp + x + y + z + norm):
        raise TransformError(f"{name} is not finite")
    if abs(norm - 1) > 0.01:
        raise TransformError(f"{name} has a quaternion of length {norm:.3g}, not 1")
    return [x, y, z, *(part / norm for part in rotation)]


def _blend(start: _Pose, end: _Pose, fraction: float) -> _Pose:
    """Along the straight line, and turning the short way at a constant rate."""
    cosine = sum(a * b for a, b in zip(start[3:], end[3:]))
    angle = max(math.acos(min(abs(cosine), 1.0)), 1e-9)
    keep = math.sin((1 - fraction) * angle) / math.sin(angle)
    take = math.copysign(math.sin(fraction * angle) / math.sin(angle), cosine)
    position = [a + fraction * (b - a) for a, b in zip(start[:3], end[:3])]
    return position + [keep * a + take * b for a, b in zip(start[3:], end[3:])]


def _matrix(pose: _Pose) -> Array:
    px, py, pz, x, y, z, w = pose
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), px],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), py],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), pz],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def _chain(edges: Sequence[_Edge], stamp: float) -> Array:
    """The pose of the first edge's child in the last one's parent."""
    links = [_matrix(edge.at(stamp)) for edge in edges] or [np.eye(4)]
    return reduce(lambda inner, outer: outer @ inner, links)


def _inverse(matrix: Array) -> Array:
    inverse = np.eye(4)
    inverse[:3, :3] = matrix[:3, :3].T
    inverse[:3, 3] = -matrix[:3, 3] @ matrix[:3, :3]
    return inverse

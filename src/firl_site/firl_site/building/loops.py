"""Takes the drift out of a walk: its loops are closed, and its heights are made to agree.

The result is an *offset* for each keyframe: the x, y, z and yaw of its frame in the site's.

A cloud that is stamped late lands too far along the walk, so the way out and the way back
disagree by twice that. The lag is one more unknown of the pose graph.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from firl_core.site import to_odom, to_site, yaw_matrix
from firl_geometry.arrays import Array
from firl_site.building.keyframes import Keyframe
from firl_site.localisation.matching import Reference, Scan, match
from firl_site.localisation.pose_search import search
from firl_site.localisation.site_cloud import Patch, SiteCloud

_PER_ROOT_METRE = np.array([0.02, 0.02, 0.002])  # the odometry's error in x, y and yaw
_LIKELY_LAG = 0.1  # s
_SHORTEST_LOOP = 10.0  # m
_BESIDE = 2.0  # m between two visits of a place
_DRIFT = 0.025  # m that they may seem further apart, for each metre since a loop was closed
_MOST_DRIFT = 4.0  # m
_SAME_STOREY = 1.2  # m
_CONVINCING = 0.9  # a match's fit
_CLEARLY = 0.1
_FEWEST_AGREEING = 15
_PLANAR = [0, 1, 3]
_OVERLAPPING = 3.0  # m between keyframes whose heights are compared
_MOST_PAIRS = 8  # of a keyframe with earlier ones
_PROBES = np.array(list(np.ndindex(15, 15))) * 0.2 - 1.4
_FEWEST_PROBES = 25
_AGREE = 0.03  # m
_UNMEASURED = 0.01  # the weight on two keyframes in a row having the same offset


class _Edge(NamedTuple):
    """The body at `after` from that at `before`, in the earlier frame, and the turn between."""

    before: int
    after: int
    step: Array
    turn: float
    information: Array  # (3, 3)
    hastening: Array  # the change of velocity, in an edge of the odometry; a match has none


class Closure(NamedTuple):
    """A walk whose loops are closed."""

    offsets: Array  # (n, 4), with no z
    loops: int  # the matches that closed one
    lag: float  # s by which the clouds were stamped late


def close_loops(keyframes: Sequence[Keyframe]) -> Closure:
    """The offsets place what each keyframe saw. Its body was `lag` seconds further on."""
    poses = np.array([[*keyframe.body[:2], 0.0] for keyframe in keyframes])
    walked = np.array([keyframe.walked for keyframe in keyframes])
    grounds = np.array([keyframe.ground for keyframe in keyframes])
    edges = []
    for k in range(1, len(poses)):
        variance = _PER_ROOT_METRE**2 * max(walked[k] - walked[k - 1], 0.1)
        step = (poses[k] - poses[k - 1])[:2]
        hastening = np.subtract(keyframes[k].velocity, keyframes[k - 1].velocity)
        edges.append(_Edge(k - 1, k, step, 0.0, np.diag(1 / variance), hastening))
    fixed_at = lag = 0.0
    for k in range(len(poses)):
        apart = np.hypot(*(poses[:, :2] - poses[k, :2]).T)
        apart[
            (walked > walked[k] - _SHORTEST_LOOP) | (abs(grounds - grounds[k]) > _SAME_STOREY)
        ] = np.inf
        j = int(apart.argmin())
        slack = min(0.3 + _DRIFT * (walked[k] - min(fixed_at, walked[j])), _MOST_DRIFT)
        if apart[j] < _BESIDE + slack / 2 and (edge := _loop(keyframes, poses, j, k, slack)):
            edges.append(edge)
            poses, lag = _relaxed(poses, lag, edges)
            fixed_at = walked[k]
    turned = [yaw_matrix(pose[2]) @ frame.body[:2] for pose, frame in zip(poses, keyframes)]
    offsets = np.column_stack([poses[:, :2] - turned, np.zeros(len(poses)), poses[:, 2]])
    return Closure(offsets, len(edges) - len(poses) + 1, lag)


def levelled(keyframes: Sequence[Keyframe], offsets: Array) -> Array:
    """The offsets with a z at which the ground that two keyframes share has one height."""
    places = np.array(
        [to_site(o, [*frame.body[:2], frame.ground + o[2]]) for o, frame in zip(offsets, keyframes)]
    )
    rows = [(k - 1, k, 0.0, _UNMEASURED) for k in range(1, len(places))]
    for k, place in enumerate(places):
        apart = np.hypot(*(places[:k, :2] - place[:2]).T)
        near = np.flatnonzero(
            (apart < _OVERLAPPING) & (abs(places[:k, 2] - place[2]) < _SAME_STOREY)
        )
        for j in near[np.argsort(apart[near])][:_MOST_PAIRS].tolist():
            probes = (places[j, :2] + place[:2]) / 2 + _PROBES
            earlier, later = (
                keyframes[n].surface_at(to_odom(offsets[n], probes))[0] + offsets[n, 2]
                for n in (j, k)
            )
            rises = (earlier - later)[np.abs(earlier - later) < _SAME_STOREY]
            if len(rises) and (np.abs(rises - np.median(rises)) < _AGREE).sum() >= _FEWEST_PROBES:
                rows.append((j, k, float(np.median(rises)), 1.0))
    if not rows:
        return offsets
    before, after, rises, weights = np.array(rows).T
    identity = sparse.identity(len(places), format="csr")
    design = identity[after.astype(int)] - identity[before.astype(int)]
    lifts = np.zeros(len(places))
    for scale in (math.inf, 0.1, _AGREE):
        robust = sparse.diags(weights / (1 + ((design @ lifts - rises) / scale) ** 2))
        normal = design.T @ robust @ design + identity[:1].T @ identity[:1]
        lifts = spsolve(normal.tocsc(), design.T @ robust @ rises)
    return np.asarray(offsets + lifts[:, None] * [0, 0, 1, 0])


def _loop(
    keyframes: Sequence[Keyframe], poses: Array, j: int, k: int, slack: float
) -> _Edge | None:
    """Keyframe `k` matched to those round `j`, if it fits there in just one way."""
    earlier = keyframes[j]
    later = keyframes[k]
    around = [frame.returns for frame in keyframes[max(j - 2, 0) : j + 3]]
    patch = Patch(*(np.concatenate(part) for part in zip(*around)))
    scan = Scan(
        later.returns.points - later.body, later.returns.normals, later.ground - later.body[2]
    )
    position = earlier.body[:2] + (poses[k] - poses[j])[:2] @ yaw_matrix(poses[j, 2])
    guess = np.array([*position, earlier.ground - scan.ground, poses[k, 2] - poses[j, 2]])
    found = match(scan, Reference(patch), guess, np.diag(np.array([slack, slack, 0.5, 0.1]) ** -2))
    if found.fit < _CONVINCING and len(patch.points):
        others = search(scan, SiteCloud.of(*patch), [guess], slack, 0.15, 3)
        if not others or (len(others) > 1 and others[1].fit > others[0].fit - _CLEARLY):
            return None
        found = others[0]
    convinces = found.fit >= _CONVINCING and found.agreeing >= _FEWEST_AGREEING
    if not convinces or math.dist(found.pose[:2], position) > slack:
        return None
    information = found.information[np.ix_(_PLANAR, _PLANAR)] / 4  # neighbours share its errors
    step = found.pose[:2] - earlier.body[:2]
    return _Edge(j, k, step, float(found.pose[3]), information, np.zeros(2))


def _relaxed(poses: Array, lag: float, edges: Sequence[_Edge]) -> tuple[Array, float]:
    """One Gauss-Newton step of the pose graph. The first pose stays."""
    before, after, steps, turns, informations, hastenings = map(np.array, zip(*edges))
    rotations = np.exp(1j * poses[before, 2])
    hastened = (hastenings @ [1, 1j]) * rotations
    turned = (steps @ [1, 1j]) * rotations - lag * hastened
    residuals = poses[after] - poses[before] - np.column_stack([turned.real, turned.imag, turns])
    levers = np.tile(-np.eye(3), (len(edges), 1, 1))
    levers[:, 0, 2] = turned.imag
    levers[:, 1, 2] = -turned.real
    rows = np.arange(len(edges) + 1)
    shape = 3 * len(edges), 3 * len(poses)
    jacobian = sparse.bsr_matrix((levers, before, rows), shape).tocsr()
    jacobian += sparse.bsr_matrix((np.tile(np.eye(3), (len(edges), 1, 1)), after, rows), shape)
    by_lag = np.column_stack([hastened.real, hastened.imag, np.zeros(len(edges))])
    jacobian = sparse.hstack([jacobian[:, 3:], by_lag.reshape(-1, 1)], "csr")
    weighted = jacobian.T @ sparse.bsr_matrix((informations, rows[:-1], rows))
    prior = np.append(np.zeros(jacobian.shape[1] - 1), _LIKELY_LAG**-2)
    normal = weighted @ jacobian + sparse.diags(prior)
    step = spsolve(normal.tocsc(), weighted @ residuals.ravel() + prior * lag)
    return poses - np.append(np.zeros(3), step[:-1]).reshape(-1, 3), lag - float(step[-1])

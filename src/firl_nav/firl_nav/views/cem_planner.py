"""One plan towards a view: the twists of least energy that the body can walk."""

from collections.abc import Callable

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.views.cem import search, within_stride
from firl_nav.views.config import ViewsConfig
from firl_planner.failures import NoPathError
from firl_policy.control.tracking import HEADING_LEVER
from firl_terrain.cost.cost_field import CostField

STEP_TIME = 1.0  # s; each twist must lie inside the envelope when it is done in this
_ROOM = 0.04  # m of margin that a plan keeps, if the robot has as much now
_PER_METRE_SHORT = 2.0  # energy, for margin that a plan lacks
_FORGIVEN = 0.02  # m of margin; the map's cells are coarser than this
# From (n, horizon, 3) twists to how much of the way to the view each leaves; standing still is 1.
FractionLeft = Callable[[Array], Array]


def poses_along(start: Array, twists: Array) -> Array:
    """The (n, horizon + 1, 3) poses that (n, horizon, 3) twists pass.

    `start` is the first pose. Each twist is one step, in the body's frame at its beginning.
    """
    poses = [np.broadcast_to(start, (len(twists), 3))]
    for step in se2.exp(twists).transpose(1, 0, 2):
        poses.append(se2.compose(poses[-1], step))
    return np.stack(poses, axis=1)


def span(poses: Array) -> Array:
    """How far (..., 3) poses are from the origin, in metres, with the turn counted in."""
    return np.asarray(np.linalg.norm(poses * [1, 1, HEADING_LEVER], axis=-1))


def towards(target: Array) -> FractionLeft:
    """For a pose that is known, as seen from the robot."""

    def fraction_left(twists: Array) -> Array:
        ends = poses_along(np.zeros(3), twists)[:, -1]
        return np.asarray(span(se2.between(target, ends)) / max(float(span(target)), 0.3))

    return fraction_left


class Steering:
    """Each plan starts its search from where the last one ended."""

    def __init__(self, config: ViewsConfig, shared: SharedConfig) -> None:
        self._config = config
        self._limits = limits_envelope(shared.robot.limits)
        self._random = np.random.default_rng(0)
        self._aim: Array | None = None

    def plan(self, pose: Array, field: CostField, fraction_left: FractionLeft) -> Array:
        """The (horizon + 1, 3) poses of the best plan, from `pose` on.

        Distance between views is the same both ways, so it is the Finsler cost of the twists that
        prefers walking forward to backward, and downhill to uphill.
        """
        room = min(_ROOM, float(field.margin(pose)))

        def limit(twists: Array) -> Array:
            twists = within_stride(twists)
            load = np.maximum(field.envelope.gauge(twists), self._limits.gauge(twists)) / STEP_TIME
            return np.asarray(twists / np.maximum(load, 1)[..., None])

        def energy(twists: Array) -> Array:
            poses = poses_along(pose, twists)
            cost = field.balanced_rate(poses[:, :-1], twists).sum(axis=1)
            short = np.maximum(room - field.margin(poses[:, 1:]).min(axis=1), 0)
            extra = self._config.cost_weight * cost + _PER_METRE_SHORT * short
            return np.asarray(fraction_left(twists) + extra)

        guess = None if self._aim is None else se2.log(se2.between(pose, self._aim))
        twists = search(energy, self._config.search, self._random, limit, guess).twists
        poses = poses_along(pose, twists[None])[0]
        self._aim = poses[-1]
        return np.asarray(poses)


def timed_path(now: float, knots: Array, field: CostField) -> TimedPath:
    """The path through a plan's poses. One that the body cannot walk is refused."""
    poses = se2.densify(knots, 0.1, 0.2)
    margins = field.margin(poses)
    if not margins.min() >= min(margins[0], 0.0) - _FORGIVEN:
        reason = field.why(poses[margins.argmin()])[1]
        raise NoPathError(f"the way to the view is blocked: {reason}")
    takes = np.maximum(field.time_rate(poses[:-1], se2.twists(poses)), 1e-12)
    return TimedPath(now, poses, np.concatenate([[0.0], np.cumsum(takes)]))

"""Where a body may be, and goals that are more than one configuration."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firl_bodies.metric import ask
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

_NUDGE = 1e-6
_REACHED = 1e-7
_MAX_CHECKS = 200_000


@dataclass(frozen=True)
class Space:
    """Joint limits, the axes that wrap round at 2π, and obstacles.

    `clearance` maps (m, n) configurations to (m,) or (m, k) distances, negative in an obstacle.
    A path keeps about `margin` of it, and is checked at every `resolution` of its fastest axis.
    """

    lower: ArrayLike = -math.inf
    upper: ArrayLike = math.inf
    angles: tuple[int, ...] = ()
    clearance: Callable[[Array], ArrayLike] | None = None
    margin: float = 0.01
    resolution: float = 0.005

    def __post_init__(self) -> None:
        if not (0 < self.margin < math.inf and 0 < self.resolution < math.inf):
            raise InputError("`margin` and `resolution` must be positive and finite")

    def limits(self, dimension: int) -> Array:
        """The lower and the upper, (2, n)."""
        ends = [np.asarray(end, float) for end in (self.lower, self.upper)]
        if any(end.shape not in ((), (dimension,)) for end in ends) or not np.less(*ends).all():
            raise InputError(f"the limits must be {dimension} lower numbers, below as many upper")
        limits = np.array([np.broadcast_to(end, dimension) for end in ends])
        if not all(0 <= a < dimension and np.isinf(limits[:, a]).all() for a in self.angles):
            raise InputError(f"`angles` must be axes below {dimension} that have no limits")
        return limits

    def room(self, places: Array) -> Array:
        """The clearances, (m, k)."""
        if self.clearance is None:
            return np.empty((len(places), 0))
        inside = np.clip(places, self.lower, self.upper)
        return _finite(self.clearance, "clearance", inside)

    def free(self, places: Array) -> Array:
        """Whether each is clear of every obstacle."""
        return np.asarray((self.room(places) >= 0).all(axis=1))

    def joins(self, corners: Array) -> bool:
        """Whether the straight lines between these configurations are clear."""
        strides = np.abs(np.diff(corners, axis=0)).max(axis=1)
        self.checks(strides.sum())
        lines = [
            np.linspace(a, b, self.checks(d)) for a, b, d in zip(corners, corners[1:], strides)
        ]
        return bool(self.free(np.concatenate(lines)).all())

    def checks(self, length: float) -> int:
        """How many points a way needs on which the fastest axis moves so far."""
        if length > _MAX_CHECKS * self.resolution:
            raise InputError(f"this path needs over {_MAX_CHECKS} checks; raise `resolution`")
        return math.ceil(length / self.resolution) + 1

    def wound(self, places: Array, near: Array) -> Array:
        """The same configurations, each angle moved by whole turns to lie nearest to `near`.

        `places` are (..., n), and `near` is broadcast against them.
        """
        moved = places.copy()
        angles = list(self.angles)
        moved[..., angles] += math.tau * np.round((near - places)[..., angles] / math.tau)
        return moved

    def scatter(self, q: Array, reach: Array, random: np.random.Generator) -> Array:
        """A configuration some way from q. `reach` is how far, on an axis with no natural size."""
        lower, upper = self.limits(len(q))
        spreads = np.where(np.isfinite(upper - lower), (upper - lower) / 4, reach)
        spreads[list(self.angles)] = math.pi
        shift = spreads * random.random() * random.normal(size=len(q))
        return np.asarray(np.clip(q + shift, lower, upper))


@dataclass(frozen=True)
class Target:
    """Every configuration at which `miss`, from (m, n) to (m,) or (m, k), is zero."""

    miss: Callable[[Array], ArrayLike]

    def misses(self, places: Array) -> Array:
        """(m, k)."""
        return _finite(self.miss, "target's miss", places)

    def approach(self, q: Array, pace: Array, limits: Array, steps: int) -> tuple[Array, float]:
        """A configuration near q, by damped least squares, and its miss: zero if it is there.

        `q` is (n,). `pace` (n,) is the time that a unit of each axis takes. `limits` (2, n) are
        each axis's least and greatest value.
        """
        damping = 1e-6
        size = float(np.linalg.norm(self.misses(q[None])))
        for _ in range(steps):
            if size < _REACHED:
                break
            (miss,), (slopes,) = linearise(self.misses, q[None], limits)
            pull = -miss @ slopes
            slopes = (
                slopes / pace * ~((q <= limits[0]) & (pull < 0) | (q >= limits[1]) & (pull > 0))
            )
            gram = slopes @ slopes.T
            gram += (damping * np.trace(gram) + 1e-30) * np.eye(len(miss))
            trial = np.clip(q - np.linalg.solve(gram, miss) @ slopes / pace, *limits)
            if (less := float(np.linalg.norm(self.misses(trial[None])))) < size:
                q = trial
                size = less
                damping = damping / 5
            else:
                damping = max(10 * damping, 1e-3)
        return q, 0.0 if size < _REACHED else size


def linearise(
    function: Callable[[Array], Array], places: Array, limits: Array
) -> tuple[Array, Array]:
    """The values (m, k) of a function at (m, n) places, and its slopes (m, k, n).

    `limits` (2, n) are each axis's least and greatest value. No probe leaves them.
    """
    count, size = places.shape
    inside = np.clip(places, *limits)[:, None]
    nudges = np.where(inside + _NUDGE > limits[1], -_NUDGE, _NUDGE)
    probes = inside + nudges * np.eye(size + 1, size, -1)
    values = function(probes.reshape(-1, size)).reshape(count, size + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]).swapaxes(1, 2) / nudges


def _finite(function: Callable[[Array], ArrayLike], name: str, places: Array) -> Array:
    values = ask(function, name, (len(places), -1), places).astype(float)
    if not np.isfinite(values).all():
        place = places[np.isfinite(values).all(axis=1).argmin()].round(3).tolist()
        raise InputError(f"at q = {place} the {name} is not finite")
    return values

"""Points on the envelope's boundary, as far as a set of steady samples shows it.

A sample lies on the boundary when it falls short of what the robot's own tracking predicts for its
command. Where none does, the convex hull of the velocities stands in, as a lower bound.
"""

from dataclasses import dataclass

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import Intercepts, sphere
from firl_geometry.errors import InputError
from firl_planner.envelope.identify.steady import Samples

# Both ways along each axis, and the intercept that each bears on.
AXES = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])
AXIS_NAMES = np.array(Intercepts._fields)[[0, 1, 2, 2, 3, 3]]

MIN_SAMPLES = 4
LEAST_SPEED = 0.05  # m/s or rad/s; stands in for a direction in which the robot never moved
MOVING_SPEED = 0.1
MAX_SPEED = 15.0
MAX_EXTRAPOLATION = 1.1
MIN_SHORTFALL = 0.1  # share of the predicted speed
BLOCKED_BELOW = 0.6  # share of the speed that other samples reach in the same direction
NEAR = np.cos(np.radians(30))
_DIRECTIONS = np.concatenate([AXES, sphere(300)])


@dataclass(frozen=True)
class Boundary:
    """`measured` twists at the limit, in the order of time, and `inferred` ones on the hull.

    `lower_bounds` names the intercepts that met no limit. `caps` holds the hull's intercept for
    those, and for the others a little more than the greatest such speed in the log.
    `coverage` is the share of all directions that lie near a measured twist.
    """

    measured: Array
    inferred: Array
    caps: Array
    lower_bounds: tuple[str, ...]
    coverage: float


def find_boundary(samples: Samples) -> Boundary:
    """Tell saturated samples from tracked and blocked ones, and fill the rest from the hull."""
    twists = samples.twists
    _require_motion(samples)
    scale = np.maximum(np.quantile(np.abs(twists), 0.97, axis=0), MOVING_SPEED)
    saturated = np.zeros(len(twists), bool)
    shortfall = np.zeros_like(twists)
    noise = np.zeros(3)
    credible = ~saturated
    if samples.commands is not None:
        bulk = _Hull(twists, scale, rank=1 + len(twists) // 100)
        predicted, noise = _tracking(samples.commands, twists, bulk.gauge(samples.commands) < 0.9)
        shortfall = predicted - twists
        saturated = _falls_short(predicted / scale, shortfall / scale, noise / scale)
        saturated &= bulk.gauge(twists) > BLOCKED_BELOW
        ahead = np.abs(twists) > 1.5 * np.abs(samples.commands) + 4 * noise + 0.5 * scale
        credible = ~(ahead.any(axis=1) & samples.commands.any(axis=1))
    moving = int((np.abs(twists) > MOVING_SPEED).any(axis=1).sum())
    hull = _Hull(twists[credible], scale, min(30, 1 + moving // 200), noise)
    measured = twists[saturated & credible]
    shortfall = shortfall[saturated & credible]

    reach = 1 / hull.gauge(AXES)
    reached = _reached(measured, shortfall, hull.extents)
    near = (_unit(measured / scale) @ _DIRECTIONS.T > NEAR).any(axis=0)
    near[: len(AXES)] = reached
    open_directions = _DIRECTIONS[~near] * scale
    inferred = open_directions / hull.gauge(open_directions)[:, None]
    return Boundary(measured, inferred, *_caps(reach, hull.extents, reached), float(near.mean()))


class _Hull:
    """The convex hull of twists and of rest, less the `rank` - 1 outermost in each direction."""

    def __init__(self, twists: Array, scale: Array, rank: int, noise: Array | float = 0.0) -> None:
        normals = _DIRECTIONS / scale
        support = np.array([np.partition(twists @ normal, -rank)[-rank] for normal in normals])
        support -= np.linalg.norm(normals * noise, axis=1)
        support = np.maximum(support, LEAST_SPEED * np.abs(normals).max(axis=1))
        self._facets = normals / support[:, None]
        self.extents = support[: len(AXES)] * np.repeat(scale, 2)

    def gauge(self, twists: Array) -> Array:
        gauge = np.zeros(len(twists))
        for facet in self._facets:
            np.maximum(gauge, twists @ facet, out=gauge)
        return gauge


def _require_motion(samples: Samples) -> None:
    twists = samples.twists
    commands = samples.commands
    if len(twists) < MIN_SAMPLES:
        raise InputError(
            f"too short: {len(twists)} steady stretches, and a fit needs at least {MIN_SAMPLES}"
        )
    top = np.sort(np.abs(twists), axis=0)[-min(20, 1 + len(twists) // 50)]
    if (top < MOVING_SPEED).all():
        raise InputError(f"the robot never moves: no speed reaches {MOVING_SPEED} m/s or rad/s")
    if top.max() > MAX_SPEED:
        raise InputError(f"a speed of {top.max():.4g} is not credible; use m/s and rad/s")
    if commands is not None:
        driven = commands.any(axis=1)
        agreement = np.sum(_unit(commands[driven]) * _unit(twists[driven]), axis=1)
        if driven.any() and np.quantile(agreement, 0.6) < 0.6:
            raise InputError(
                "the robot never moves as commanded; are both twists in the body's frame?"
            )


def _tracking(commands: Array, twists: Array, inside: Array) -> tuple[Array, Array]:
    """What each command would give with no limit, and the noise, from commands that are `inside`.

    Each axis has a gain and a dead band, which either swallows small commands or is taken off all.
    """
    predicted = commands.copy()
    noise = np.zeros(3)
    for axis in range(3):
        asked = commands[inside, axis]
        done = twists[inside, axis]
        if np.count_nonzero(asked) < 8:
            continue
        least = np.inf
        for band in np.linspace(0, 0.5 * np.abs(asked).max(), 16):
            for taken_off in (0.0, band):
                passed = _through_band(asked, band, taken_off)
                large = np.abs(passed) >= 0.5 * np.quantile(np.abs(passed[passed != 0]), 0.9)
                gain = np.clip(np.median(done[large] / passed[large]), 0.5, 1.5)
                errors = np.abs(done - gain * passed)
                if errors.mean() < 0.95 * least:
                    least = errors.mean()
                    noise[axis] = 1.48 * np.median(errors)
                    predicted[:, axis] = gain * _through_band(commands[:, axis], band, taken_off)
    return predicted, noise


def _through_band(commands: Array, band: float, taken_off: float) -> Array:
    return np.where(np.abs(commands) > band, commands - np.sign(commands) * taken_off, 0.0)


def _falls_short(predicted: Array, shortfall: Array, noise: Array) -> Array:
    along = _unit(predicted)
    size = np.linalg.norm(predicted, axis=1)
    spread = np.linalg.norm(along * noise, axis=1)
    return np.asarray(np.sum(shortfall * along, axis=1) > MIN_SHORTFALL * size + 3 * spread)


def _reached(measured: Array, shortfall: Array, extents: Array) -> Array:
    """For each of AXES, whether samples ran into the limit of that axis, and not of another."""
    speeds = np.where(measured >= 0, extents[0::2], extents[1::2])
    done = measured / speeds
    missed = shortfall / speeds
    facing = (_unit(done) @ AXES.T > NEAR) | (_unit(missed) @ AXES.T > 0.97)
    counts = np.sum(facing & (done @ AXES.T > 0.65) & (missed @ AXES.T > MIN_SHORTFALL), axis=0)
    return np.asarray((counts > len(measured) // 300) & (extents > 1.01 * LEAST_SPEED))


def _caps(reach: Array, extents: Array, reached: Array) -> tuple[Array, tuple[str, ...]]:
    """An intercept is that of the slower side, so it is known once that side is."""
    caps = []
    lower_bounds = []
    for name in Intercepts._fields:
        sides = name == AXIS_NAMES
        if (sides & reached & (reach < 1.15 * reach[sides].min())).any():
            caps.append(MAX_EXTRAPOLATION * extents[sides].min())
        else:
            caps.append(reach[sides].min())
            lower_bounds.append(name)
    return np.array(caps), tuple(lower_bounds)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

"""Training data: minimising geodesics of random queries, at constant Finsler speed."""

import math

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.flow import wind_channel
from firl_planner.flow import family, initial_guesses
from firl_planner.flow.model import encode

_GOALS_PER_ENVELOPE = 4
_SEEDS = 8
# Local minimisers this close to the least time are kept too. Given only the winner, the flow is
# sure of one route right up to where it believes the cut locus to be, and wrong just past it.
NEAR_TIE = 1.12


def on_se2(count: int, rng: np.random.Generator) -> Array:
    """`count` rows, each of conditions and then the sample."""
    rows: list[Array] = []
    while len(rows) < count:
        shape = random_shape(rng)
        packed = shape.envelope().packed
        for _ in range(_GOALS_PER_ENVELOPE):
            paths, times = initial_guesses.search(random_goal(rng), packed, _SEEDS)
            close = np.argsort(times)[: np.sum(times <= NEAR_TIE * times.min())]
            for n in close[initial_guesses.distinct(paths[close])]:
                rows += [_row(k, shape, packed, times[n]) for k in (paths[n], _reversed(paths[n]))]
    return np.array(rows[:count], dtype=np.float32)


def in_channel(count: int, rng: np.random.Generator) -> Array:
    """The same for the head-wind channel. Each path is used with its mirror image."""
    rows: list[Array] = []
    while len(rows) < count:
        *ends, beta = rng.uniform(*np.transpose(list(wind_channel.RANGES.values())))
        beta = max(beta, rng.uniform(*wind_channel.RANGES["beta"]))  # strong winds are harder
        knots, time = wind_channel.shortest(np.array(ends[:2]), np.array(ends[2:]), (beta,))
        for path in (knots, knots * [1.0, -1.0]):
            rows.append(np.array([*path[0], *path[-1], beta, *wind_channel.encode(path, time)]))
    return np.array(rows[:count], dtype=np.float32)


def random_shape(rng: np.random.Generator) -> family.EnvelopeShape:
    """A third each of Randers ellipsoids, plain p-norms and blends."""
    kind = rng.integers(3)
    power = 2.0 if kind == 0 or rng.random() < 0.25 else _log_uniform(rng, family.POWER)
    lean = (1.0, 0.0, rng.random())[kind]
    return family.EnvelopeShape(
        rng.uniform(*family.BACKWARD), _log_uniform(rng, family.LATERAL), power, lean
    )


def random_goal(rng: np.random.Generator) -> Array:
    """More often than by chance a few turning radii away, right behind, or hardly turned."""
    distance = _log_uniform(rng, family.DISTANCE if rng.random() < 0.5 else (0.3, 10.0))
    bearing, turn = rng.uniform(-math.pi, math.pi, 2)
    if rng.random() < 0.15:
        bearing = math.pi + 0.1 * bearing
    if rng.random() < 0.4:
        turn *= min(distance, 0.3)
    return np.array([distance * math.cos(bearing), distance * math.sin(bearing), turn])


def _reversed(knots: Array) -> Array:
    """The path's film run backwards, with the body turned end for end: a geodesic too."""
    return se2.between(knots[-1], knots[::-1]) * [-1.0, -1.0, 1.0]


def _row(knots: Array, shape: family.EnvelopeShape, packed: Array, time: float) -> Array:
    knots = knots * family.mirror(knots[-1])
    goal = np.array([*knots[-1, :2], se2.wrap_angle(knots[-1, 2])])
    return np.concatenate([family.conditions(shape, packed, goal), encode(knots, shape, time)])


def _log_uniform(rng: np.random.Generator, bounds: tuple[float, float]) -> float:
    return math.exp(rng.uniform(*np.log(bounds)))

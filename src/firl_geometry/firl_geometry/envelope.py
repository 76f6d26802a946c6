"""The velocities that a body can hold, as the unit ball of a gauge.

    F(v) = (Σ_k max(0, r_k·v)^p)^(1/p) + b·v

F(v) is the time that the body twist v takes. It is convex and 1-homogeneous by its form, and
`Envelope` refuses parameters for which it is not positive.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel

GEOMETRIES = ("finsler", "symmetric", "euclidean")
MAX_POWER = 64.0
MAX_ROWS = 256
SPEED_RANGE = (1e-4, 1e3)
# Packed, an envelope is [p, b, r_0, r_1, ...].
FIRST_ROW = 4
_AXES = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])


class Intercepts(NamedTuple):
    """The top speed along each axis alone, in m/s and rad/s."""

    forward: float
    backward: float
    lateral: float
    yaw: float


@kernel
def gauge(packed: Array, vx: float, vy: float, wz: float) -> float:
    """F of one twist."""
    power = packed[0]
    linear = packed[1] * vx + packed[2] * vy + packed[3] * wz
    total = 0.0
    if power == 2.0:
        for row in range((len(packed) - FIRST_ROW) // 3):
            at = np.uint32(FIRST_ROW + 3 * row)
            total += max(packed[at] * vx + packed[at + 1] * vy + packed[at + 2] * wz, 0.0) ** 2
        return float(math.sqrt(total) + linear)
    # Dividing by the twist's size keeps high powers clear of overflow and underflow.
    size = abs(vx) + abs(vy) + abs(wz)
    for k in range(FIRST_ROW, len(packed), 3):
        along = packed[k] * vx + packed[k + 1] * vy + packed[k + 2] * wz
        if along > 0.0:
            total += (along / size) ** power
    return float(size * total ** (1.0 / power) + linear)


@kernel
def gauge_gradient(
    packed: Array, vx: float, vy: float, wz: float
) -> tuple[float, float, float, float]:
    """F of one twist, and its three derivatives. At the zero twist they are a subgradient."""
    power = packed[0]
    linear = packed[1] * vx + packed[2] * vy + packed[3] * wz
    size = 1.0 if power == 2.0 else abs(vx) + abs(vy) + abs(wz)
    total = dx = dy = dw = 0.0
    for k in range(FIRST_ROW, len(packed), 3):
        along = packed[k] * vx + packed[k + 1] * vy + packed[k + 2] * wz
        if along > 0.0:
            along = along if power == 2.0 else along / size
            weight = along if power == 2.0 else along ** (power - 1.0)
            total += weight * along
            dx += weight * packed[k]
            dy += weight * packed[k + 1]
            dw += weight * packed[k + 2]
    norm = math.sqrt(total) if power == 2.0 else total ** (1.0 / power)
    scale = norm / total if total > 0.0 else 0.0
    return (
        size * norm + linear,
        scale * dx + packed[1],
        scale * dy + packed[2],
        scale * dw + packed[3],
    )


@kernel
def axis_pace(packed: Array) -> tuple[float, float, float]:
    """Seconds per unit along each axis, averaged over its two directions."""
    return (
        0.5 * (gauge(packed, 1.0, 0.0, 0.0) + gauge(packed, -1.0, 0.0, 0.0)),
        0.5 * (gauge(packed, 0.0, 1.0, 0.0) + gauge(packed, 0.0, -1.0, 0.0)),
        0.5 * (gauge(packed, 0.0, 0.0, 1.0) + gauge(packed, 0.0, 0.0, -1.0)),
    )


@kernel
def _gauge_rows(packed: Array, twists: Array) -> Array:
    out = np.empty(len(twists))
    for i in range(len(twists)):
        out[i] = gauge(packed, twists[i, 0], twists[i, 1], twists[i, 2])
    return out


def sphere(count: int) -> Array:
    """`count` unit vectors spread evenly, on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    z = 1 - 2 * index / count
    angle = math.pi * (1 + math.sqrt(5)) * index
    radius = np.sqrt(1 - z * z)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=-1)


_PROBES = np.concatenate([_AXES, sphere(1000)])


@dataclass(frozen=True, eq=False)
class Envelope:
    """`rows` (k, 3) are the r_k, `power` is p and `drift` (3,) is the one-form b, all in F's units.

    p = 2 with opposite pairs of rows is an ellipsoid; a high p nears the polytope r_k·v ≤ 1.
    """

    rows: Array
    power: float = 2.0
    drift: Array = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        for name in ("rows", "drift"):
            values = np.array(getattr(self, name), dtype=float)
            values.setflags(write=False)
            object.__setattr__(self, name, values)
        object.__setattr__(self, "power", float(self.power))
        self._validate()

    @classmethod
    def randers(cls, forward: float, backward: float, lateral: float, yaw: float) -> "Envelope":
        """The ellipsoid with these axis intercepts; its centre lies on the x axis."""
        _require_speeds(Intercepts(forward, backward, lateral, yaw))
        mean = (1 / forward + 1 / backward) / 2
        lean = (1 / forward - 1 / backward) / 2
        return cls(_AXES * [mean, 1 / lateral, 1 / yaw], 2.0, np.array([lean, 0.0, 0.0]))

    @classmethod
    def pnorm(
        cls, forward: float, backward: float, lateral: float, yaw: float, p: float
    ) -> "Envelope":
        """The p-norm of the velocities, each divided by its one-sided limit."""
        _require_speeds(Intercepts(forward, backward, lateral, yaw))
        return cls(_AXES / np.array([forward, backward, lateral, lateral, yaw, yaw])[:, None], p)

    @classmethod
    def from_packed(cls, packed: ArrayLike) -> "Envelope":
        """The inverse of `packed`."""
        values = np.asarray(packed, dtype=float)
        if values.ndim != 1 or len(values) < FIRST_ROW or (len(values) - FIRST_ROW) % 3:
            raise InputError("a packed envelope is a power, a drift and rows of three numbers")
        return cls(values[FIRST_ROW:].reshape(-1, 3), values[0], values[1:FIRST_ROW])

    @cached_property
    def packed(self) -> Array:
        """All parameters as one float64 vector, for kernels and messages. Do not write to it."""
        return np.concatenate([[self.power], self.drift, self.rows.ravel()])

    @cached_property
    def intercepts(self) -> Intercepts:
        """Where left and right differ, `lateral` and `yaw` are those of the slower side."""
        forward, backward, left, right, anticlockwise, clockwise = (1 / self.gauge(_AXES)).tolist()
        return Intercepts(forward, backward, min(left, right), min(anticlockwise, clockwise))

    def gauge(self, twists: ArrayLike) -> Array:
        """F of (..., 3) twists: seconds for a displacement, or 1 for a velocity at the limit."""
        values = np.array(twists, dtype=float, order="C")
        times = _gauge_rows(self.packed, values.reshape(-1, 3))
        return times.reshape(values.shape[:-1])[()]

    def scaled(self, factor: ArrayLike) -> "Envelope":
        """Every speed times `factor`: one number, or one each for vx, vy and wz."""
        factors = np.broadcast_to(np.asarray(factor, dtype=float), 3)
        if not (np.isfinite(factors) & (factors > 0)).all():
            raise InputError(f"an envelope's scale must be positive and finite (got {factors})")
        return Envelope(self.rows / factors, self.power, self.drift / factors)

    def baseline(self, geometry: str) -> "Envelope":
        """The envelope that a planner of this geometry believes, given this one.

        `symmetric` takes the same time there and back: on each axis, the mean of the two.
        `euclidean` also ignores the heading, so its geodesics are straight in (x, y, yaw).
        """
        if geometry not in GEOMETRIES:
            raise InputError(f"no geometry '{geometry}'; choose from: {', '.join(GEOMETRIES)}")
        if geometry == "finsler":
            return self
        pace = np.array(axis_pace(self.packed))
        if geometry == "euclidean":
            speed = 1 / pace[:2].mean()
            return Envelope.randers(speed, speed, speed, 1 / pace[2])
        even = Envelope(_merged(np.concatenate([self.rows, -self.rows]), self.power), self.power)
        return even.scaled(np.array(axis_pace(even.packed)) / pace)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Envelope) and np.array_equal(self.packed, other.packed)

    def __hash__(self) -> int:
        return hash(tuple(self.packed.tolist()))

    def _validate(self) -> None:
        if self.rows.ndim != 2 or self.rows.shape[1] != 3 or self.drift.shape != (3,):
            raise InputError("an envelope's rows and drift must have three numbers each")
        if len(self.rows) > MAX_ROWS:
            raise InputError(f"an envelope has at most {MAX_ROWS} rows (got {len(self.rows)})")
        if not 1 <= self.power <= MAX_POWER:
            raise InputError(f"p must lie between 1 and {MAX_POWER:g} (got {self.power})")
        if not np.isfinite(self.packed).all():
            raise InputError("an envelope's rows and drift must be finite")
        pace = np.array(axis_pace(self.packed))
        if not ((pace > 0).all() and self.gauge(_PROBES / pace).min() > 1e-9):
            raise InputError("this envelope is unbounded: some motion would take no time")


def _merged(rows: Array, power: float) -> Array:
    """Rows with the same gauge, of which no two point the same way."""
    rows = rows[rows.any(axis=1)]
    sizes = np.linalg.norm(rows, axis=1)
    units = rows / sizes[:, None]
    _, first, group = np.unique(units.round(12) + 0.0, True, True, axis=0)
    totals = np.bincount(group.ravel(), (sizes / sizes.max()) ** power)
    return np.asarray(units[first] * (sizes.max() * totals ** (1 / power))[:, None])


def _require_speeds(speeds: Intercepts) -> None:
    least, most = SPEED_RANGE
    for name, speed in speeds._asdict().items():
        if not least <= speed <= most:
            raise InputError(f"{name} must be a speed from {least:g} to {most:g} (got {speed})")

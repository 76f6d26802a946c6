"""A velocity envelope at each configuration, as its gauge F(q, v), and ways to combine them.

F is the time that the displacement v takes at q, so the envelope is F ≤ 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

MAX_DIMENSION = 32
# A constant, or a function of configurations (..., n) that keeps their leading axes.
Field = ArrayLike | Callable[[Array], ArrayLike]


class EnvelopeError(InputError):
    """An envelope is not a bounded convex body with the origin inside it."""


@dataclass(frozen=True)
class Metric:
    """Build one with `firl_bodies.envelopes`. `a & b` is the intersection of two envelopes.

    `rounded(q, v, p)` is F of (m, r, n) velocities at (m, 1, n) configurations, with each corner
    rounded by a p-norm. It is exact for an infinite p, and infinite where the origin is not held.
    """

    dimension: int
    rounded: Callable[[Array, Array, float], Array]

    def __post_init__(self) -> None:
        if not 1 <= self.dimension <= MAX_DIMENSION:
            raise InputError(f"a body has 1 to {MAX_DIMENSION} axes (got {self.dimension})")

    def gauge(self, q: ArrayLike, v: ArrayLike, sharpness: float = math.inf) -> Array:
        """F of configurations and velocities (..., n), which are broadcast together."""
        places = np.asarray(q, float)
        velocities = np.asarray(v, float)
        if not places.shape[-1:] == velocities.shape[-1:] == (self.dimension,):
            raise InputError(f"q and v must each have {self.dimension} numbers in their last axis")
        shape = np.broadcast_shapes(places.shape, velocities.shape)
        q, v = (np.broadcast_to(a, shape).reshape(-1, 1, shape[-1]) for a in (places, velocities))
        return self.rounded(q, v, sharpness).reshape(shape[:-1])[()]

    def pace(self, q: Array) -> Array:
        """Seconds for a unit of each axis at q, averaged over its two directions."""
        axes = np.eye(self.dimension)
        times = self.rounded(q[None, None], np.vstack([axes, -axes])[None], math.inf)
        return np.asarray(times.reshape(2, -1).mean(axis=0))

    def __and__(self, other: "Metric") -> "Metric":
        return self._join(other, lambda a, b, p: soft_max(np.stack([a, b], -1), p))

    def __add__(self, other: "Metric") -> "Metric":
        """The times add: the body obeys one envelope and then the other, never both at once."""
        return self._join(other, lambda a, b, _: a + b)

    def symmetrised(self) -> "Metric":
        """The mean of the times there and back: what a reversible geometry can express."""

        def rounded(q: Array, v: Array, p: float) -> Array:
            there, back = np.split(self.rounded(q, np.concatenate([v, -v], 1), p), 2, axis=1)
            return np.asarray((there + back) / 2)

        return Metric(self.dimension, rounded)

    def tilted(self, form: Field) -> "Metric":
        """F + w(q)·v. A w that is a gradient changes times alone, and one with curl, routes."""
        shape = (self.dimension,)
        return self + Metric(shape[0], lambda q, v, _: (v * read(form, q, shape, "form")).sum(-1))

    def through(self, matrix: Field, dimension: int) -> "Metric":
        """For a body of `dimension` axes, whose velocity v must keep J(q) v in this envelope.

        J may turn v into the body's frame, or be a tool's Jacobian. This envelope's own functions
        are then given the whole body's q.
        """

        def rounded(q: Array, v: Array, p: float) -> Array:
            turn = read(matrix, q, (self.dimension, dimension), "matrix")[:, 0]
            return self.rounded(q, v @ turn.swapaxes(1, 2), p)

        return Metric(dimension, rounded)

    def on_axes(self, first: int, dimension: int) -> "Metric":
        """For a body of `dimension` axes, of which this one's start at `first`."""
        if not 0 <= first <= dimension - self.dimension:
            raise InputError(f"{self.dimension} axes from {first} on do not fit in {dimension}")
        own = np.s_[..., first : first + self.dimension]
        return Metric(dimension, lambda q, v, p: self.rounded(q[own], v[own], p))

    def _join(self, other: "Metric", how: Callable[[Array, Array, float], Array]) -> "Metric":
        if other.dimension != self.dimension:
            sizes = f"{self.dimension} and {other.dimension}"
            raise InputError(f"envelopes of {sizes} axes cannot be joined; see `on_axes`")
        return Metric(
            self.dimension, lambda q, v, p: how(self.rounded(q, v, p), other.rounded(q, v, p), p)
        )


def soft_max(values: Array, sharpness: float) -> Array:
    """The p-norm of the positive values along the last axis."""
    top = np.maximum(values.max(axis=-1), 0)
    if sharpness == math.inf:
        return np.asarray(top)
    with np.errstate(invalid="ignore"):
        # The floor keeps high powers clear of denormal numbers, which are slow.
        fractions = np.fmax(values / np.maximum(top, 1e-300)[..., None], 0.02)
    return np.asarray(top * np.maximum((fractions**sharpness).sum(-1), 1) ** (1 / sharpness))


def read(field: Field, q: Array, shape: tuple[int, ...], name: str) -> Array:
    """A field's values at q, each of this shape."""
    if callable(field):
        return ask(field, name, q.shape[:-1] + shape, q).astype(float)
    if np.shape(field) != shape:
        raise InputError(f"the {name} has the shape {np.shape(field)}, not {shape}")
    return np.broadcast_to(np.asarray(field, float), q.shape[:-1] + shape)


def ask(
    function: Callable[..., ArrayLike], name: str, shape: tuple[int, ...], *batch: Array
) -> Array:
    """Call a user's function on a batch. In `shape`, a last −1 stands for any further axes."""
    hint = f"it is given a batch of shape {batch[-1].shape}: index as [..., 0], reduce on axis=-1"
    try:
        answer = np.asarray(function(*batch))
    except InputError:
        raise
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"the {name} raised {error!r}; {hint}") from error
    if shape[-1] == -1 and answer.shape[: len(shape) - 1] == shape[:-1]:
        return answer.reshape(shape)
    if answer.shape != shape:
        raise InputError(f"the {name} has the shape {answer.shape}, not {shape}; {hint}")
    return answer

"""What the cost stage passes on: layers over the map, from which kernels read the metric.

`stance` says where the body may stand, and `metric` what a motion costs there.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firl_core.movers import Mover
from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_terrain.cost import metric, stance
from firl_terrain.cost.layers import LAYERS, ZONE_LAYERS, FieldArrays, Parameters

STRIDE = 0.3  # m


class Stances(NamedTuple):
    """The parts of `stance.margin`, and the distance to unknown ground, for many poses."""

    wall_margin: Array
    support_margin: Array
    slope_excess: Array
    heading_excess: Array
    seen_margin: Array


@dataclass(frozen=True, eq=False)
class CostField:
    """`layers` is float32 (ny, nx, len(LAYERS)); `parameters` is `Parameters` as float64.

    `origin` is the centre of cell [0, 0]. Off the grid the ground is unknown. The methods take
    (..., 3) poses and twists, which broadcast.
    """

    stamp: float
    resolution: float
    origin: Array
    layers: Array
    envelope: Envelope
    parameters: Array
    # (ny, nx, ZONE_LAYERS) from `zones.with_zones`, or empty. No message carries it.
    zones: Array = field(default_factory=lambda: np.zeros((0, 0, ZONE_LAYERS), np.float32))
    movers: tuple[Mover, ...] = ()  # what moves is here, and not in the layers

    @cached_property
    def packed(self) -> FieldArrays:
        """The first argument of every kernel in `stance` and `metric`."""
        return FieldArrays(
            np.require(self.layers, np.float32, ["C", "A", "W"]),
            float(self.origin[0]),
            float(self.origin[1]),
            float(self.resolution),
            self.envelope.packed,
            Parameters(*np.asarray(self.parameters, float).tolist()),
            self.zones,
        )

    @property
    def size(self) -> Array:
        """Along x and y, m."""
        return np.asarray(self.resolution * np.array(self.layers.shape[1::-1]))

    def layer(self, name: str) -> Array:
        """One (ny, nx) layer."""
        return self.layers[..., LAYERS.index(name)]

    def height_at(self, xy: ArrayLike) -> Array:
        """The height that a foot finds at (..., 2) points; NaN where unknown."""
        return self.layer_at("height", xy)

    def layer_at(self, name: str, xy: ArrayLike) -> Array:
        """One layer in the cells nearest to (..., 2) points; NaN off the grid."""
        cells = np.rint((np.asarray(xy, float)[..., :2] - self.origin) / self.resolution)
        inside = ((cells >= 0) & (cells < self.layers.shape[1::-1])).all(axis=-1)
        index = np.where(inside[..., None], cells, 0).astype(int)
        return np.where(inside, self.layer(name)[index[..., 1], index[..., 0]], math.nan)[()]

    def margin(self, poses: ArrayLike) -> Array:
        """Metres to spare; the body may stand where this is not negative."""
        return self._stances(poses)[0]

    def seen_margin(self, poses: ArrayLike) -> Array:
        """Metres from the nominal feet to unknown ground."""
        return self.stances(poses).seen_margin

    def blind_beside(self, pose: ArrayLike, reach: float = STRIDE) -> bool:
        """Whether unseen ground lies within `reach` metres of the feet at one pose."""
        return bool(self.seen_margin(pose) < reach)

    def stances(self, poses: ArrayLike) -> Stances:
        """Each rule's own figure, for a caller with its own tolerances."""
        return Stances(*self._stances(poses)[1:])

    def why(self, pose: ArrayLike) -> tuple[int, str]:
        """The code and text of the rule that one pose breaks, or `stance.ALLOWED`."""
        x, y, yaw = np.asarray(pose, float).tolist()
        code = stance.why(self.packed, x, y, yaw)
        return code, stance.REASONS[code]

    def time_rate(self, poses: ArrayLike, twists: ArrayLike) -> Array:
        """Seconds that each twist takes.

        `poses` are (..., 3) in the map's frame, and `twists` (..., 3) in the body's at each.
        """
        return self._rates(poses, twists)[0]

    def balanced_rate(self, poses: ArrayLike, twists: ArrayLike) -> Array:
        """Time, effort and exposure of each twist, in seconds.

        `poses` are (..., 3) in the map's frame, and `twists` (..., 3) in the body's at each.
        """
        return self._rates(poses, twists)[1]

    def terrain_gauge(self, poses: ArrayLike, twists: ArrayLike) -> Array:
        """Each velocity as a share of the terrain's hard limits; at most 1 is allowed.

        `poses` are (..., 3) in the map's frame, and `twists` (..., 3) in the body's at each.
        """
        return self._rates(poses, twists)[2]

    def hazards(self, path: Array) -> Array:
        """The failures to expect on each leg between (n, 3) poses that lie close together.

        Plans keep their berth from the blind ground round the start, but it is no known edge.
        """
        legs = _rows(path[:-1]), _rows(se2.twists(path))
        true = self.packed.parameters._replace(geometry=float(metric.FINSLER))
        hazards = metric.rate_rows(self.packed._replace(parameters=true), *legs)[3]
        if (blind := self.layer_at("blind", legs[0]) > 0).any():
            edgeless = self.packed._replace(
                parameters=true._replace(hazard_edge=0.0, hazard_brink=0.0)
            )
            hazards[blind] = metric.rate_rows(edgeless, *legs)[3, blind]
        return np.asarray(hazards + true.hazard_level * polyline.legs(path))

    def failure_chance(self, path: Array) -> float:
        """That a walk through such poses fails. Unknown ground counts as level and open."""
        return -math.expm1(-float(self.hazards(path).sum()))

    def _stances(self, poses: ArrayLike) -> list[Array]:
        found = stance.stance_rows(self.packed, _rows(poses))
        return [row.reshape(np.shape(poses)[:-1])[()] for row in found]

    def _rates(self, poses: ArrayLike, twists: ArrayLike) -> list[Array]:
        at, motions = np.broadcast_arrays(poses, twists)
        found = metric.rate_rows(self.packed, _rows(at), _rows(motions))
        return [row.reshape(at.shape[:-1])[()] for row in found]


def _rows(values: ArrayLike) -> Array:
    return np.array(values, dtype=float, order="C").reshape(-1, 3)

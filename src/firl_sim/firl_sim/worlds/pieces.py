"""The pieces that a world file is made of, and the boxes that each becomes."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.spatial.transform import Rotation

from firl_core.config import Config
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import Coordinate
from firl_sim.collision.rays import CENTRE, pack_box

Size = Annotated[float, Field(ge=0.005, le=300)]
BAR = 0.04  # m; the side of a rail's bars and posts
_POST_SPACING = 1.2  # m at most
_DARK_DEPTH = 0.02  # m; half of it lies above the ground


class Repeat(Config):
    """The same piece on several storeys, each `up` metres above the last."""

    times: int = Field(ge=1, le=50)
    up: Size


class _Piece(Config):
    """`at` is the middle of the near edge. The piece runs from there along `heading`."""

    at: tuple[Coordinate, Coordinate]
    heading: float = 0.0
    width: Size
    repeat: Repeat | None = None

    def boxes(self, floor: float) -> list[Array]:
        """Its rows of the box table."""
        rows = self._boxes(floor)
        if self.repeat is None:
            return rows
        lift = self.repeat.up * (np.arange(len(rows[0])) == CENTRE + 2)
        return [row + storey * lift for storey in range(self.repeat.times) for row in rows]

    def _boxes(self, floor: float) -> list[Array]:
        raise NotImplementedError

    def _slab(self, near: Array, far: Array, thickness: float) -> Array:
        """The box under a top face whose centre line joins two (distance along, height) points."""
        along, rise = far - near
        turn = Rotation.from_euler("ZY", [self.heading, -math.atan2(rise, along)]).as_matrix()
        middle, height = (near + far) / 2
        x, y = self.at
        top = [x + middle * math.cos(self.heading), y + middle * math.sin(self.heading), height]
        half = np.array([math.hypot(along, rise), self.width, thickness]) / 2
        return pack_box(top - turn[:, 2] * half[2], half, turn)

    def _level(self, near: float, far: float, top: float, bottom: float) -> Array:
        if top <= bottom:
            raise ValueError(f"its top, {top:g}, is not above its bottom or the floor, {bottom:g}")
        return self._slab(np.array([near, top]), np.array([far, top]), top - bottom)


class Block(_Piece):
    """A platform, wall or beam. With `bottom` it floats, as an overhang does."""

    type: Literal["block"] = "block"
    length: Size
    top: Coordinate
    bottom: Coordinate | None = None

    def _boxes(self, floor: float) -> list[Array]:
        bottom = floor if self.bottom is None else self.bottom
        return [self._level(0, self.length, self.top, bottom)]


class Ramp(_Piece):
    """A plane from height `base` at the near edge to `base + rise` at the far one."""

    type: Literal["ramp"] = "ramp"
    length: Size
    base: Coordinate = 0.0
    rise: Coordinate
    thickness: Size | None = None

    def _boxes(self, floor: float) -> list[Array]:
        depth = max(self.base, self.base + self.rise) - floor
        if depth <= 0:
            raise ValueError(f"it lies under the floor, which is at {floor:g}")
        ends = np.array([[0, self.base], [self.length, self.base + self.rise]])
        thickness = self.thickness or depth * math.hypot(1, self.rise / self.length)
        return [self._slab(ends[0], ends[1], thickness)]


class Rail(_Piece):
    """Posts with two bars, along ground that climbs from `base` to `base + rise`."""

    type: Literal["rail"] = "rail"
    length: Size
    width: Size = BAR
    base: Coordinate = 0.0
    rise: Coordinate = 0.0
    height: float = Field(1.0, ge=0.1, le=5)

    def _boxes(self, floor: float) -> list[Array]:
        ends = np.array([[0, self.base], [self.length, self.base + self.rise]])
        rows = []
        for height in (self.height, self.height / 2):
            near, far = ends + [0, height]
            rows.append(self._slab(near, far, BAR))
        posts = math.ceil(self.length / _POST_SPACING) + 1
        for along in np.linspace(0, max(self.length - BAR, 0), posts):
            foot = self.base + self.rise * along / self.length
            rows.append(self._level(along, along + BAR, foot + self.height, foot))
        return rows


class Stairs(_Piece):
    """A flight that climbs from height `base`. Its first riser stands at the near edge.

    Steps reach down to the floor, or by `thickness`: less than `rise` leaves the risers open.
    """

    type: Literal["stairs"] = "stairs"
    steps: int = Field(ge=1, le=200)
    base: Coordinate = 0.0
    rise: Size = 0.17
    run: Size = 0.28
    thickness: Size | None = None
    rails: bool = False

    def _boxes(self, floor: float) -> list[Array]:
        rows = []
        for k in range(self.steps):
            top = self.base + (k + 1) * self.rise
            bottom = floor if self.thickness is None else top - self.thickness
            rows.append(self._level(k * self.run, (k + 1) * self.run, top, bottom))
        if self.rails:
            rows += self._rail(1).boxes(floor) + self._rail(-1).boxes(floor)
        return rows

    def _rail(self, left: int) -> Rail:
        """It stands outside `width`, and follows the steps' front edges."""
        aside = left * (self.width + BAR) / 2
        x, y = self.at
        return Rail.model_construct(
            at=(x - aside * math.sin(self.heading), y + aside * math.cos(self.heading)),
            heading=self.heading,
            length=self.steps * self.run,
            base=self.base + self.rise,
            rise=self.steps * self.rise,
        )


class Grass(_Piece):
    """Sensors see it, and legs go through it. It grows from `base`, or else from the floor."""

    type: Literal["grass"] = "grass"
    length: Size
    height: Size
    base: Coordinate | None = None

    def _boxes(self, floor: float) -> list[Array]:
        base = floor if self.base is None else self.base
        return [self._level(0, self.length, base + self.height, base)]


class NoReturn(_Piece):
    """Ground at height `base`, or else the floor, that is too dark or glossy for the sensors."""

    type: Literal["no_return"] = "no_return"
    length: Size
    base: Coordinate | None = None

    def _boxes(self, floor: float) -> list[Array]:
        top = (floor if self.base is None else self.base) + _DARK_DEPTH / 2
        return [self._level(0, self.length, top, top - _DARK_DEPTH)]


def _lower_type(piece: Any) -> Any:
    if isinstance(piece, dict) and isinstance(piece.get("type"), str):
        return piece | {"type": piece["type"].lower()}
    return piece


SOLID = (Block, Ramp, Stairs, Rail)
Piece = Annotated[
    Block | Ramp | Stairs | Rail | Grass | NoReturn,
    Field(discriminator="type"),
    BeforeValidator(_lower_type),
]

"""Worlds: a level floor and pieces that stand on it, built from boxes; or a scanned site."""

import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf
from scipy.spatial.transform import Rotation

from firl_core.config import Config, validate
from firl_core.files import read_yaml, require_version
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_sim.config import Coordinate, Start
from firl_sim.rays import AXES, CENTRE, EXTENT, HALF, Ground, grounds_below, pack_box
from firl_sim.relief import NO_RELIEF, Relief
from firl_sim.site import SITE_SUFFIXES, feet_at, read_site, require_even

WORLD_VERSION = 1
BUILT_IN = Path(__file__).parent / "worlds"
MAX_BOXES = 2000
FLOOR_REACH = 200.0

Size = Annotated[float, Field(ge=0.005, le=300)]


class _Piece(Config):
    """`at` is the middle of the near edge. The piece runs from there along `heading`."""

    at: tuple[Coordinate, Coordinate]
    heading: float = 0.0
    width: Size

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

    def boxes(self, floor: float) -> list[Array]:
        """Its rows of the box table."""
        bottom = floor if self.bottom is None else self.bottom
        return [self._level(0, self.length, self.top, bottom)]


class Ramp(_Piece):
    """A plane from height `base` at the near edge to `base + rise` at the far one."""

    type: Literal["ramp"] = "ramp"
    length: Size
    base: Coordinate = 0.0
    rise: Coordinate

    def boxes(self, floor: float) -> list[Array]:
        """Its rows of the box table."""
        depth = max(self.base, self.base + self.rise) - floor
        if depth <= 0:
            raise ValueError(f"it lies under the floor, which is at {floor:g}")
        ends = np.array([[0, self.base], [self.length, self.base + self.rise]])
        return [self._slab(ends[0], ends[1], depth * math.hypot(1, self.rise / self.length))]


class Stairs(_Piece):
    """A flight that climbs from height `base`. Its first riser stands at the near edge."""

    type: Literal["stairs"] = "stairs"
    steps: int = Field(ge=1, le=200)
    base: Coordinate = 0.0
    rise: Size = 0.17
    run: Size = 0.28

    def boxes(self, floor: float) -> list[Array]:
        """Its rows of the box table."""
        return [
            self._level(k * self.run, (k + 1) * self.run, self.base + (k + 1) * self.rise, floor)
            for k in range(self.steps)
        ]


def _lower_type(piece: Any) -> Any:
    if isinstance(piece, dict) and isinstance(piece.get("type"), str):
        return piece | {"type": piece["type"].lower()}
    return piece


Piece = Annotated[Block | Ramp | Stairs, Field(discriminator="type"), BeforeValidator(_lower_type)]


class Wind(Config):
    """Air that drags on the body. `gust` is the spread of its speed, as a fraction."""

    velocity: tuple[Annotated[float, Field(ge=-50, le=50)], Annotated[float, Field(ge=-50, le=50)]]
    gust: float = Field(0.0, ge=0, le=1)


class World(Config):
    """What a world file holds. The robot starts on whatever is highest at `start`."""

    version: int = WORLD_VERSION
    goal: tuple[Coordinate, Coordinate, float]
    start: tuple[Coordinate, Coordinate, float] = (0.0, 0.0, 0.0)
    floor: Coordinate = 0.0
    friction: float = Field(0.8, ge=0.05, le=2)
    wind: Wind = Wind(velocity=(0, 0))
    pieces: tuple[Piece, ...] = ()

    def model_post_init(self, context: Any) -> None:
        """Build the boxes now, so that a piece that cannot be built is refused on reading."""
        if len(self.boxes) > MAX_BOXES:
            raise ValueError(f"more than the limit of {MAX_BOXES} boxes")

    @cached_property
    def boxes(self) -> Array:
        """The box table, with the floor in row 0."""
        half = np.array([FLOOR_REACH, FLOOR_REACH, 0.5])
        rows = [pack_box(np.array([0, 0, self.floor - 0.5]), half, np.eye(3))]
        for number, piece in enumerate(self.pieces):
            try:
                rows += piece.boxes(self.floor)
            except ValueError as error:
                raise ValueError(f"pieces.{number}.{piece.type}: {error}") from None
            if len(rows) > MAX_BOXES:
                break
        return np.array(rows)

    @cached_property
    def ground(self) -> Ground:
        """What the gait's kernels read."""
        return Ground(self.boxes, NO_RELIEF)

    def heights(self, xy: Array, below: float = 500.0) -> Array:
        """The highest surface under height `below`, at points (..., 2)."""
        points = np.ascontiguousarray(xy, dtype=float)
        return grounds_below(self.ground, points.reshape(-1, 2), below).reshape(points.shape[:-1])


class Site(World):
    """Scanned ground. Its coordinates are the scan's less `origin`, and its goal is its start."""

    relief: InstanceOf[Relief]
    origin: tuple[float, float, float]
    floor: float = 0.0

    @cached_property
    def ground(self) -> Ground:
        """What the gait's kernels read."""
        return Ground(self.boxes, self.relief)


def box_turn(row: Array) -> Rotation:
    """World from box, for a row of the box table."""
    return Rotation.from_matrix(row[AXES:EXTENT].reshape(3, 3).T)


def box_colour(row: Array) -> Array:
    """RGBA: a grey that tells treads apart."""
    grey = 0.66 + 0.08 * np.cos(13 * (row[CENTRE + 2] + row[HALF + 2]))
    return np.array([grey, grey + 0.02, grey + 0.05, 1])


def built_in_worlds() -> list[str]:
    """The names that `load_world` takes in place of a file."""
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def load_world(name: str, start: Start | None = None) -> World:
    """Read a built-in world by its name; or a YAML file, a scan or a MAP.npz by its path."""
    path = BUILT_IN / f"{name.lower()}.yaml" if name.lower() in built_in_worlds() else Path(name)
    if not path.exists():
        choices = ", ".join(built_in_worlds())
        raise InputError(f"world '{name}': no such file, and not one of: {choices}")
    if path.suffix.lower() in SITE_SUFFIXES:
        return _load_site(path, start)
    values = read_yaml(path, "world")
    if isinstance(values, dict):
        require_version(values.get("version", 1), WORLD_VERSION, f"world {path}")
        values |= {} if start is None else {"start": start}
    world = validate(World, values, f"world {path}")
    stance = world.heights(feet_at(world.start))
    require_even(path, world.start, stance, "move the start, or the piece that is there")
    return world


def _load_site(path: Path, start: Start | None) -> Site:
    relief, origin = read_site(path, start)
    pose = tuple(np.subtract(np.array(start), [*origin[:2], 0.0]))
    floor = float(relief.heights.min()) + 0.01  # hides the relief wherever the scan has no ground
    return Site(goal=pose, start=pose, floor=floor, relief=relief, origin=tuple(origin))

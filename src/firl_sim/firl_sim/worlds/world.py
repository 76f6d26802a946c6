"""Worlds: a level floor and pieces that stand on it, built from boxes; or a scanned site."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, InstanceOf
from scipy.spatial.transform import Rotation

from firl_core.config import Config, validate
from firl_core.io.files import read_yaml, require_version
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import Coordinate, Start
from firl_sim.collision.rays import (
    AXES,
    BOX_WIDTH,
    CENTRE,
    EXTENT,
    HALF,
    NO_BOXES,
    Ground,
    boxes_near,
    cast,
    grounds_below,
    pack_box,
)
from firl_sim.worlds.cover import Cover
from firl_sim.worlds.heightfield import NO_HEIGHT_FIELD, HeightField, height_field_at
from firl_sim.worlds.pieces import SOLID, Grass, NoReturn, Size
from firl_sim.worlds.pieces import Block as Block
from firl_sim.worlds.pieces import Piece as Piece
from firl_sim.worlds.pieces import Ramp as Ramp
from firl_sim.worlds.pieces import Stairs as Stairs
from firl_sim.worlds.scanned import SITE_SUFFIXES, feet_at, read_site, require_even

WORLD_VERSION = 1
BUILT_IN = Path(__file__).parent
MAX_BOXES = 2000
FLOOR_REACH = 200.0

MAX_MOVERS = 100
_STOREY_TOLERANCE = 0.5  # m between `start_z` and the ground that it means
_STANDING_ROOM = 0.62  # m from the ground to the robot's back
_SKY = 500.0


class Wind(Config):
    """Air that drags on the body. `gust` is the spread of its speed, as a fraction."""

    velocity: tuple[Annotated[float, Field(ge=-50, le=50)], Annotated[float, Field(ge=-50, le=50)]]
    gust: float = Field(0.0, ge=0, le=1)


class Mover(Config):
    """A box that walks its path, lengthwise. `z` picks its storey; without it, the robot's."""

    size: tuple[Size, Size, Size]
    path: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=1, max_length=100)
    speed: float = Field(ge=0, le=10)
    delay: float = Field(0.0, ge=0)
    loop: bool = False
    z: Coordinate | None = None


class World(Config):
    """What a world file holds. `goal_z` and `start_z` are heights of the ground."""

    version: int = WORLD_VERSION
    goal: tuple[Coordinate, Coordinate, float]
    start: tuple[Coordinate, Coordinate, float] = (0.0, 0.0, 0.0)
    goal_z: Coordinate | None = None
    start_z: Coordinate | None = None
    floor: Coordinate = 0.0
    friction: float = Field(0.8, ge=0.05, le=2)
    wind: Wind = Wind(velocity=(0, 0))
    pieces: tuple[Piece, ...] = ()
    movers: tuple[Mover, ...] = Field((), max_length=MAX_MOVERS)

    def model_post_init(self, context: Any) -> None:
        """Build the boxes now, so that a piece that cannot be built is refused on reading."""
        if len(self.boxes) + sum(map(len, self.cover)) > MAX_BOXES:
            raise ValueError(f"more than the limit of {MAX_BOXES} boxes")

    @cached_property
    def boxes(self) -> Array:
        """The box table, with the floor in row 0."""
        half = np.array([FLOOR_REACH, FLOOR_REACH, 0.5])
        floor = pack_box(np.array([0, 0, self.floor - 0.5]), half, np.eye(3))
        return np.vstack([floor, self._table(*SOLID)])

    @cached_property
    def cover(self) -> Cover:
        """What only the sensors meet."""
        return Cover(self._table(Grass), self._table(NoReturn))

    @cached_property
    def ground(self) -> Ground:
        """What the gait's kernels read."""
        return Ground(self.boxes, NO_HEIGHT_FIELD)

    @cached_property
    def start_ground(self) -> float:
        """The height on which the robot starts: the nearest to `start_z`, or else the highest."""
        return self.ground_near(self.start[:2], _SKY if self.start_z is None else self.start_z)

    def heights(self, xy: Array, below: float = _SKY) -> Array:
        """The highest surface under height `below`, at points (..., 2); `below` inside a solid."""
        points = np.ascontiguousarray(xy, dtype=float)
        return grounds_below(self.ground, points.reshape(-1, 2), below).reshape(points.shape[:-1])

    def surfaces(self, xy: ArrayLike) -> list[float]:
        """The height of every surface at one point that has air above it, from the lowest up."""
        point = np.array(xy, dtype=float).reshape(1, 2)
        boxes, relief = self.ground
        tops = {
            float(grounds_below(Ground(row[None], relief), point, _SKY)[0])
            for row in boxes_near(boxes, point[0], 1e-6)
        }
        return sorted(top for top in tops if abs(self.heights(point, top + 0.001)[0] - top) < 1e-6)

    def ground_near(self, xy: ArrayLike, z: float) -> float:
        """The one of `surfaces` that is nearest to height `z`."""
        return min(self.surfaces(xy), key=lambda top: abs(top - z), default=self.floor)

    def storey_at(self, xy: ArrayLike, z: float, name: str) -> float:
        """The ground that the height `z` picks, or an InputError about the setting `name`."""
        ground = self.ground_near(xy, z)
        if not abs(ground - z) <= _STOREY_TOLERANCE:
            heights = ", ".join(f"{round(top, 2) + 0.0:g}" for top in self.surfaces(xy))
            end = name.removesuffix("_z")
            raise InputError(f"{name} is {z:g}, but the ground at the {end} is at: {heights}")
        return ground

    def _table(self, *kinds: type[Config]) -> Array:
        rows: list[Array] = []
        for number, piece in enumerate(self.pieces):
            try:
                rows += piece.boxes(self.floor) if type(piece) in kinds else []
            except ValueError as error:
                raise ValueError(f"pieces.{number}.{piece.type}: {error}") from None
            if len(rows) > MAX_BOXES:
                break
        return np.array(rows).reshape(-1, BOX_WIDTH)


class ScannedWorld(World):
    """Scanned ground. Its coordinates are the scan's less `origin`, and its goal is its start."""

    relief: InstanceOf[HeightField]
    upper: InstanceOf[np.ndarray] = NO_BOXES  # the box table of all that lies above the relief
    origin: tuple[float, float, float]
    floor: float = 0.0

    def model_post_init(self, context: Any) -> None:
        """It has no pieces, and the boxes of a scan have a limit of their own."""

    @cached_property
    def boxes(self) -> Array:
        """The box table, with the floor in row 0."""
        return np.vstack([super().boxes, self.upper])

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


def load_world(name: str, start: Start | None = None, start_z: float | None = None) -> World:
    """Read a built-in world by its name; or a YAML file, a scan or a MAP.npz by its path."""
    path = BUILT_IN / f"{name.lower()}.yaml" if name.lower() in built_in_worlds() else Path(name)
    if not path.exists():
        choices = ", ".join(built_in_worlds())
        raise InputError(f"world '{name}': no such file, and not one of: {choices}")
    if path.suffix.lower() in SITE_SUFFIXES:
        return _load_site(path, start, start_z)
    values = read_yaml(path, "world")
    if isinstance(values, dict):
        require_version(values.get("version", 1), WORLD_VERSION, f"world {path}")
        values |= {} if start is None else {"start": start}
        values |= {} if start_z is None else {"start_z": start_z}
    world = validate(World, values, f"world {path}")
    if start is None or start_z is not None:  # else `start_z` was meant for another place
        _require_storey(path, world)
    _require_room(path, world)
    return world


def _require_storey(path: Path, world: World) -> None:
    try:
        if world.start_z is not None:
            world.storey_at(world.start[:2], world.start_z, "start_z")
    except InputError as error:
        raise InputError(f"world {path}: {error}") from None


def _require_room(path: Path, world: World) -> None:
    advice = "move the start, or the piece that is there"
    feet = feet_at(world.start)
    stance = world.heights(feet, world.start_ground + _STOREY_TOLERANCE)
    require_even(path, world.start, stance, advice)
    up = np.array([[0, 0, 1.0]])
    body = world.start_ground + _STANDING_ROOM
    for knee in np.column_stack([feet, (stance + body) / 2]):
        if knee[2] + cast(world.boxes, np.empty((0, 7)), knee, up)[0] < body:
            raise InputError(f"world {path}: no room to stand at the start; {advice}")
    for number, mover in enumerate(world.movers):
        level = mover.z is None or abs(mover.z - world.start_ground) < _STOREY_TOLERANCE
        apart = np.hypot(*(np.vstack([feet, world.start[:2]]) - mover.path[0]).T).min()
        if level and apart < min(mover.size[:2]) / 2:
            raise InputError(f"world {path}: movers.{number} begins where the robot stands")


def _load_site(path: Path, start: Start | None, start_z: float | None) -> ScannedWorld:
    relief, upper, origin = read_site(path, start, start_z)
    pose = tuple(np.subtract(np.array(start), [*origin[:2], 0.0]))
    floor = float(relief.heights.min()) + 0.01  # hides the relief wherever the scan has no ground
    level = height_field_at(relief, *pose[:2]) if start_z is None else start_z - origin[2]
    parts = {"relief": relief, "upper": upper, "origin": tuple(origin)}
    world = ScannedWorld(goal=pose, start=pose, start_z=level, floor=floor, **parts)
    _require_storey(path, world)
    _require_room(path, world)
    return world

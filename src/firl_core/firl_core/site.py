"""What people say of a site, its places and zones, and where the robot is in it."""

import difflib
import math
from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, field_validator, model_validator

from firl_core.config import Config
from firl_core.goal import Goal
from firl_core.state import Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

SITE_FRAME = "map"
MAX_CORNERS = 1000
_LEAST_AREA = 1e-6  # m²
Number = Annotated[float, Field(strict=True, ge=-1e8, le=1e8)]
ZoneType = Literal["keep_out", "speed", "one_way", "drift"]
_NEEDS = {"speed": "limit", "one_way": "heading", "drift": "velocity"}
_FULL_TURN = 6.3  # rad, as people round it


def _in_radians(angle: float) -> float:
    if abs(angle) > _FULL_TURN:
        raise ValueError(f"an angle is in radians; {angle:g}° is {math.radians(angle):.2f}")
    return angle


Angle = Annotated[Number, AfterValidator(_in_radians)]


class SiteConfig(Config):
    """The stored site that the robot navigates on."""

    folder: str = Field("", description="from `firl site build`; empty: no site")
    start: str = Field("", description="the place at which the robot stands when it starts")
    trust_storey: bool = Field(
        False, description="believe the storey of a given pose, though another looks the same"
    )
    localiser: Literal["firl", "external"] = Field(
        "firl", description="external: another node publishes the transform from `map`"
    )
    max_uncertainty: float = Field(
        0.4, gt=0, le=5, description="of the position, past which the robot is lost, m"
    )


class Place(Config):
    """`pose` is (x, y, yaw). `z` is the ground's height there, which picks the storey."""

    pose: tuple[Number, Number, Angle]
    z: Number | None = None

    @property
    def goal(self) -> Goal:
        """In the site's frame."""
        return Goal.planar(SITE_FRAME, self.pose, self.z)


class Zone(Config):
    """A rule inside a polygon, on the storey at height `z`, or with none on every storey.

    `limit` is in m/s. `heading` is the direction of travel that is allowed, and `velocity` the
    drift's (x, y) in m/s, both in the polygon's frame.
    """

    name: str = Field("", coerce_numbers_to_str=True)
    type: ZoneType
    polygon: tuple[tuple[Number, Number], ...]
    z: Number | None = None
    limit: Annotated[float, Field(strict=True, ge=0.01, le=100)] | None = None
    heading: Angle | None = None
    velocity: tuple[Number, Number] | None = None

    @field_validator("polygon")
    @classmethod
    def _without_repeats(
        cls, corners: tuple[tuple[float, float], ...]
    ) -> tuple[tuple[float, float], ...]:
        """Many tools end a polygon with its first corner."""
        return tuple(at for at, after in zip(corners, corners[1:] + corners[:1]) if at != after)

    @model_validator(mode="after")
    def _check(self) -> "Zone":
        for kind, key in _NEEDS.items():
            if kind == self.type and getattr(self, key) is None:
                raise ValueError(f"a {kind} zone needs '{key}'")
            if kind != self.type and getattr(self, key) is not None:
                raise ValueError(f"'{key}' belongs to a {kind} zone, not to a {self.type} zone")
        if not 3 <= len(self.polygon) <= MAX_CORNERS:
            raise ValueError(f"the polygon must have 3 to {MAX_CORNERS} different corners")
        corners = np.subtract(self.polygon, self.polygon[0])
        if crossing := _crossing(corners):
            raise ValueError("the polygon crosses itself, at sides {} and {}".format(*crossing))
        if abs(_cross(corners, np.roll(corners, -1, axis=0)).sum()) < 2 * _LEAST_AREA:
            raise ValueError("the polygon has no area")
        return self


@dataclass(frozen=True)
class Annotations:
    """All of site.yaml. The names of places are in lower case."""

    places: dict[str, Place] = field(default_factory=dict)
    zones: tuple[Zone, ...] = ()

    def place(self, name: str) -> Place:
        """The place of a name in any letter case, or an InputError that offers the closest."""
        if (found := self.places.get(name.strip().lower())) is not None:
            return found
        close = difflib.get_close_matches(name.lower(), self.places, 1)
        known = ", ".join(list(self.places)[:8]) + ", …" * (len(self.places) > 8)
        hint = f"did you mean {close[0]!r}?" if close else f"the site has: {known or 'none'}"
        raise InputError(f"unknown place {name!r} ({hint})")


class FixState(str, Enum):
    """firl_msgs/Localisation has a constant of each name."""

    WAITING = "waiting"  # for a first guess, or for range data
    LOCALISED = "localised"
    LOST = "lost"
    AMBIGUOUS = "ambiguous"


@dataclass(frozen=True, eq=False)
class Fix:
    """`offset` is the odometry frame's x, y, z and yaw in the site's. Trust it only if `good`.

    `fit` is the share of what is seen that agrees with the site, and `uncertainty` is in metres.
    """

    stamp: float = -math.inf
    state: FixState = FixState.WAITING
    message: str = "the localiser has not reported"
    offset: Array = field(default_factory=lambda: np.zeros(4))
    fit: float = math.nan
    uncertainty: float = math.nan

    @property
    def good(self) -> bool:
        """Whether the robot knows where it is."""
        return self.state is FixState.LOCALISED

    def transform(self, odom_frame: str) -> Transform:
        """From the site's frame to the odometry's."""
        half = self.offset[3] / 2
        rotation = np.array([0.0, 0.0, math.sin(half), math.cos(half)])
        return Transform(self.stamp, SITE_FRAME, odom_frame, self.offset[:3], rotation)


def to_site(offset: Array, points: ArrayLike) -> Array:
    """(..., 2 or more) points with their x and y moved from the odometry's frame to the site's."""
    moved = np.array(points, float)
    moved[..., :2] = moved[..., :2] @ yaw_matrix(offset[3]).T + offset[:2]
    return moved


def to_odom(offset: Array, points: ArrayLike) -> Array:
    """The inverse of `to_site`."""
    moved = np.array(points, float)
    moved[..., :2] = (moved[..., :2] - offset[:2]) @ yaw_matrix(offset[3])
    return moved


def yaw_matrix(yaw: float) -> Array:
    """(2, 2), anticlockwise."""
    return np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])


def _cross(a: Array, b: Array) -> Array:
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _crossing(corners: Array) -> tuple[int, int] | None:
    """The numbers, from 1, of two sides that pass through each other."""
    ends = np.roll(corners, -1, axis=0)
    sides = (ends - corners)[:, None]
    to_start = _cross(sides, corners - corners[:, None])
    parts = to_start * _cross(sides, ends - corners[:, None]) < 0
    pairs = np.argwhere(parts & parts.T) + 1
    return (int(pairs[0, 0]), int(pairs[0, 1])) if len(pairs) else None

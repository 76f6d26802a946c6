"""Spot as a tree of links, from which the MJCF, the SDF and the URDF are all written."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.state import Transform
from firl_geometry.arrays import Array

Point = tuple[float, float, float]
Colour = tuple[float, float, float, float]
YELLOW = (0.96, 0.76, 0.1, 1.0)
DARK = (0.13, 0.13, 0.15, 1.0)
MOTOR_RADIUS = 0.055
_ORIGIN = (0.0, 0.0, 0.0)


class Shape(NamedTuple):
    """A solid of even density. `size` is a box's three half sizes, or else the radius.

    A capsule's axis runs from `at` to `to`; the others are centred on `at`.
    """

    name: str
    kind: Literal["box", "sphere", "capsule"]
    size: tuple[float, ...]
    mass: float
    colour: Colour
    at: Point = _ORIGIN
    to: Point | None = None
    collides: bool = True

    @property
    def centre(self) -> Array:
        """In its link."""
        return np.asarray(np.add(self.at, self.to or self.at) / 2)

    @property
    def length(self) -> float:
        """Of a capsule, between the centres of its caps."""
        return math.dist(self.at, self.to or self.at)

    @property
    def turn(self) -> Rotation:
        """Link from shape. A capsule lies along its own z."""
        if self.to is None:
            return Rotation.identity()
        return Rotation.align_vectors([np.subtract(self.at, self.to)], [[0, 0, 1]])[0]

    @property
    def moments(self) -> Array:
        """Of inertia, about its own centre and axes."""
        if self.kind == "box":
            squares = np.square(self.size)
            return np.asarray(self.mass * (squares.sum() - squares) / 3)
        radius = self.size[0]
        length = self.length
        tube = self.mass * length / (length + 4 / 3 * radius)
        caps = self.mass - tube
        across = tube * (radius**2 / 4 + length**2 / 12)
        across += caps * (0.4 * radius**2 + length**2 / 4 + 3 / 8 * length * radius)
        return np.array([across, across, (tube / 2 + 0.4 * caps) * radius**2])


class Joint(NamedTuple):
    """A motor's hinge, at `at` in the parent link."""

    name: str
    parent: str
    at: Point
    axis: Point
    limits: tuple[float, float]
    torque: float


class Link(NamedTuple):
    """A rigid part. Its frame is its joint's, and with all angles zero no frame is turned."""

    name: str
    shapes: tuple[Shape, ...]

    @property
    def mass(self) -> float:
        """kg."""
        return sum(shape.mass for shape in self.shapes)

    @property
    def centre(self) -> Array:
        """Of its mass."""
        return np.asarray(sum(shape.mass * shape.centre for shape in self.shapes) / self.mass)

    @property
    def inertia(self) -> Array:
        """The tensor about `centre`, in the link's axes."""
        total = np.zeros((3, 3))
        for shape in self.shapes:
            turn = shape.turn.as_matrix()
            arm = shape.centre - self.centre
            total += turn * shape.moments @ turn.T
            total += shape.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return total


BODY = Link(
    "body",
    (
        Shape("torso", "box", spot.TORSO_HALF, spot.TORSO_MASS, YELLOW),
        Shape("face", "box", (0.012, 0.08, 0.055), 0.0, DARK, (0.425, 0, 0), collides=False),
    ),
)


def _leg(leg: int) -> Iterator[tuple[Joint, Link]]:
    name = spot.LEGS[leg]
    front = 1 - leg // 2 * 2
    left = 1 - leg % 2 * 2
    hip, upper, lower = spot.LINK_MASSES
    knee = (spot.KNEE_X, 0, 0.01 - spot.THIGH)
    ankle = (0, 0, 0.04 - spot.SHIN)
    parts = {
        "hip": (Shape("hip", "sphere", (0.06,), hip, DARK, (0, left * 0.05, 0), collides=False),),
        "upper_leg": (
            Shape("motor", "sphere", (MOTOR_RADIUS,), 0.65 * upper, YELLOW, collides=False),
            Shape("thigh", "capsule", (spot.THIGH_RADIUS,), 0.35 * upper, YELLOW, to=knee),
        ),
        "lower_leg": (
            Shape("shin", "capsule", (spot.SHIN_RADIUS,), 0.75 * lower, DARK, to=ankle),
            Shape("foot", "sphere", (spot.FOOT_RADIUS,), 0.25 * lower, DARK, (0, 0, -spot.SHIN)),
        ),
    }
    places = (
        (front * spot.HIP_X, left * spot.HIP_Y, 0),
        (0, left * spot.HIP_OFFSET, 0),
        (spot.KNEE_X, 0, -spot.THIGH),
    )
    parent = BODY.name
    for k, (part, shapes) in enumerate(parts.items()):
        axis = (0, 1, 0) if k else (1, 0, 0)
        limits = (spot.RANGES[k], spot.TORQUE_LIMITS[k])
        link = Link(f"{name}_{part}", shapes)
        yield Joint(spot.JOINT_NAMES[3 * leg + k], parent, places[k], axis, *limits), link
        parent = link.name


# Each joint with the link that it turns, in the order of `spot.JOINT_NAMES`.
LIMBS = tuple(limb for leg in range(4) for limb in _leg(leg))


def leg_transforms(stamp: float, angles: Sequence[float], body_frame: str) -> Iterable[Transform]:
    """Each link of the legs in its parent."""
    for (joint, link), angle in zip(LIMBS, angles, strict=True):
        turn = np.array([*(math.sin(angle / 2) * k for k in joint.axis), math.cos(angle / 2)])
        parent = body_frame if joint.parent == BODY.name else joint.parent
        yield Transform(stamp, parent, link.name, np.array(joint.at), turn)


def text(numbers: ArrayLike, digits: int = 9) -> str:
    """Numbers as all three formats write them."""
    return " ".join(f"{number:.{digits}g}" for number in np.ravel(numbers))


def moments_of(inertia: Array) -> dict[str, str]:
    """A tensor's six entries, by the names that SDF and URDF share."""
    pairs = zip(*np.triu_indices(3))
    return {f"i{'xyz'[i]}{'xyz'[j]}": text(inertia[i, j]) for i, j in pairs}

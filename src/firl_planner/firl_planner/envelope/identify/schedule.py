"""The commands of a sweep. They depend on no simulator, so a real robot can follow them too."""

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, sphere
from firl_planner.envelope.identify.boundary import AXES

GENTLE_FRACTION = 0.35


def sweep_commands(reach: Envelope, directions: int, seed: int, turning: bool = True) -> Array:
    """Twists to hold one after another, out to the boundary of `reach`.

    Full commands go along both ways of each axis and in `directions` others. One in three is
    preceded by a gentle one, which shows how the robot tracks. The order takes short steps between
    directions, so that the body is never thrown from one extreme to the other. Without `turning`,
    as on a slope where the heading matters, only the two commands along the yaw axis turn.
    """
    random = np.random.default_rng(seed)
    others = sphere(directions) + random.normal(0, 0.1, (directions, 3))
    units = np.concatenate([AXES, others * [1, 1, turning]])
    units = _tour(units / np.linalg.norm(units, axis=1, keepdims=True))
    twists = units * np.array(reach.intercepts)[[0, 2, 3]]
    commands = []
    for index, twist in enumerate(twists / reach.gauge(twists)[:, None]):
        if index % 3 == 0:
            commands.append(twist * GENTLE_FRACTION * random.uniform(0.5, 1.3))
        commands.append(twist)
    return np.array(commands)


def _tour(units: Array) -> Array:
    """From the first, always on to the nearest that is left."""
    order = [0]
    left = list(range(1, len(units)))
    while left:
        order.append(left.pop(int(np.argmax(units[left] @ units[order[-1]]))))
    return units[order]

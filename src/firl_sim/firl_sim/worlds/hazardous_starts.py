"""Seeded worlds in which the robot starts within 0.3 m of a hole, an edge, a post or a rail."""

import math
from typing import Any

import numpy as np

from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_sim.worlds.world import World

KINDS = ("hole", "edge", "post", "rail")
_CLEARANCE = (0.04, 0.3)  # m from the footprint to the hazard
_DECK = 7.0  # m from the start to the deck's far edges
_Piece = dict[str, Any]


def hazardous_start(seed: int) -> tuple[str, World]:
    """The kind of hazard, and a world with one on a random side. There is a way to its goal.

    The goal lies behind the hazard, or along it if it is an edge.
    """
    random = np.random.default_rng([seed, 13])
    kind = KINDS[seed % len(KINDS)]
    bearing = random.uniform(-math.pi, math.pi)
    if random.random() < 0.5:  # people mostly put a robot down square to things
        bearing = round(bearing / (math.pi / 2)) * math.pi / 2
    robot = RobotConfig()
    clearance = random.uniform(*_CLEARANCE)
    cos = abs(math.cos(bearing))
    sin = abs(math.sin(bearing))
    near = (cos * robot.length + sin * robot.width) / 2 + clearance
    aside = random.uniform(-0.3, 0.3)

    def block(x: float, y: float, length: float, width: float, **heights: float) -> _Piece:
        at = se2.compose((0, 0, bearing), (x, y, 0))[:2].tolist()
        shape = {"at": at, "heading": bearing, "length": length, "width": width}
        return {"type": "block"} | shape | heights

    floor = 0.0
    goal = near + 2.2, aside
    if kind == "post":
        side = random.uniform(0.02, 0.1)
        pieces = [block(near, aside, side, side, top=random.uniform(0.4, 1.5))]
    elif kind == "rail":
        top = random.uniform(0.35, 0.7)
        pieces = [block(near, aside, 0.04, random.uniform(1.0, 3.0), top=top, bottom=top - 0.04)]
    else:
        floor = float(random.choice([-0.4, -1.5, -6.0]))
        slab = {"top": 0.0, "bottom": -float(random.choice([0.04, 0.3]))}
        pieces = [block(-_DECK, 0, _DECK + near, 2 * _DECK, **slab)]
        if kind == "edge":
            goal = near - 1.2, float(random.choice([-2.5, 2.5]))
        else:
            length, width = random.uniform(0.3, 1.0, 2).tolist()
            beside = (width + _DECK) / 2
            pieces += [
                block(near, aside + side * beside, length, _DECK, **slab) for side in (-1, 1)
            ]
            pieces += [block(near + length, 0, _DECK, 2 * _DECK, **slab)]
    pose = se2.compose((0, 0, bearing), (*goal, random.uniform(-math.pi, math.pi)))
    return kind, World.model_validate({"goal": pose.tolist(), "floor": floor, "pieces": pieces})

"""The crossings that are learned from: first with random held choices, then with the policy's."""

import numpy as np

from firl_core.onnx_model import Model
from firl_core.swing import Swing
from firl_geometry.arrays import Array
from firl_learn.envs.courses import KINDS, draw_course
from firl_learn.envs.crossings import SHARED, Crossings, Disturbances
from firl_learn.failure.logs import Log, log_crossings
from firl_policy.control.choices import SLOWEST, Choices
from firl_policy.control.controller import Controller
from firl_policy.control.observation import COLUMN
from firl_terrain.config import CostConfig, NarrowLimits, StairsLimits

ROBOTS = 20  # in each world
_ALPHAS = [SHARED.risk_alpha] * ROBOTS
_REDRAW = 0.25  # the chance at each decision of a new pace and swing
_FULL_PACE = 0.45  # the share of those paces that are the follower's
_PAUSE = (0.04, 0.4)  # the chance of a pause: as a rule, and just after a shove
_SHOVED = 0.2  # m/s of slip and drift
_RAISED = 0.15  # the share of worlds with faster limits, as an operator may set them


class Explorer(Controller):
    """It holds random choices."""

    def __init__(self, count: int, random: np.random.Generator) -> None:
        super().__init__(None, count)
        self._random = random

    def decide(self, rows: Array) -> Choices:
        """See `Controller.decide`."""
        held = self.pilot.choices
        redraw, full, pace, pause = self._random.random((4, len(rows)))
        paces = np.where(full < _FULL_PACE, 1.0, SLOWEST + (1 - SLOWEST) * np.sqrt(pace))
        swings = self._random.choice(list(Swing), len(rows))
        shoved = np.hypot(rows[:, COLUMN["slip"]], rows[:, COLUMN["drift"]]) > _SHOVED
        return Choices(
            np.where(redraw < _REDRAW, paces, held.pace),
            pause < np.take(_PAUSE, shoved),
            np.where(redraw < _REDRAW, swings, held.swing),
        )


def explore(seed: int, gait: Model, world: int) -> Log:
    """Random choices in one world. No crossing is calm, since failures are what teaches."""
    random = np.random.default_rng([seed, 0, world])
    faster = 1 + random.random() * (random.random() < _RAISED)
    narrow = NarrowLimits(along=NarrowLimits().along * faster)
    usual = StairsLimits()
    stairs = StairsLimits(up=usual.up * faster**0.5, down=usual.down * faster**0.5)
    cost = CostConfig(narrow=narrow, stairs=stairs)
    course = draw_course(KINDS[world % len(KINDS)], random, cost)
    crossings = Crossings(course, Disturbances(calm=0), gait, random, _ALPHAS)
    return log_crossings(crossings, Explorer(ROBOTS, random))


def practise(seed: int, gait: Model, policy: Model, world: int) -> Log:
    """The policy's own choices in one world, at the default settings."""
    random = np.random.default_rng([seed, 1, world])
    course = draw_course(KINDS[world % len(KINDS)], random, CostConfig())
    crossings = Crossings(course, Disturbances(), gait, random, _ALPHAS)
    return log_crossings(crossings, Controller(policy, ROBOTS))

"""The policy's task for the actor-critics: choose pace, pauses and swing, over random courses."""

from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.envs.base import (
    Angle,
    Episode,
    Interface,
    SlopedConfig,
    StepResult,
    TaskConfig,
    summarise,
)
from firl_learn.envs.courses import KINDS, Kind, draw_course
from firl_learn.envs.crossings import Crossings, Disturbances
from firl_policy.control.choices import DECISION_PERIOD, OUTPUTS, Choices
from firl_policy.control.controller import HELD_FOR
from firl_policy.control.observation import COLUMN, OBSERVATIONS
from firl_policy.control.pilot import Pilot
from firl_sim.robots.spot.gait import load_gait
from firl_terrain.config import CostConfig

CARD_DETAILS = {"rate_hz": 1 / DECISION_PERIOD, "outputs": OUTPUTS}
SEEN = tuple(name for name in OBSERVATIONS if name not in ("failure_price", "risk_alpha"))
_SEEN_COLUMNS = [COLUMN[name] for name in SEEN]
_GRADES = [index for index, name in enumerate(SEEN) if "grade" in name]
_METRIC_WEIGHT = 0.3
_PROGRESS_CREDIT = 2.0  # for each second of path
_UNPRICED = CostConfig(failure_cost=0)  # these learners pay for the failures themselves


class SpotConfig(SlopedConfig, Disturbances):
    """Spot's crossings."""

    TRIAL_SIZE: ClassVar[int] = 20  # they share a world

    copies: int = Field(16, ge=1, le=1024, description="robots in each world")
    grounds: tuple[Kind, ...] = Field(
        KINDS[:10], min_length=1, max_length=64, description="one for each world"
    )
    slope: float = Field(0.27, ge=0, le=0.6, description="of a `ramp`, rad")
    slope_spread: Angle = Field(0.13, description="each slope is drawn within this of that, rad")
    fall_penalty: NonNegativeFloat = Field(15.0, description="for any failure, s")
    draw_alpha: bool = Field(True, description="each episode of training draws its `risk_alpha`")

    def interface(self) -> Interface:
        """That of `policy.model`."""
        return Interface("policy", SEEN, len(OUTPUTS), CARD_DETAILS)

    def build(self, seed: int) -> "PathFollowingEnv":
        """The task."""
        return PathFollowingEnv(self, seed)

    def trial(self, seed: int, copies: int) -> "PathFollowingEnv":
        """One world of each kind, at `risk_alpha`, and one episode for each robot."""
        fixed = {"copies": copies, "grounds": tuple(dict.fromkeys(self.grounds))}
        return PathFollowingEnv(
            self.model_copy(update=fixed | {"draw_alpha": False}), seed, once=True
        )

    def variations(self) -> list[tuple[str, TaskConfig]]:
        """Slopes on the ramp alone, noise, and the α that the policy is given."""
        varied = [
            (name, config.model_copy(update={"grounds": ("ramp",)} if name == "slope" else {}))
            for name, config in super().variations()
            if name != "slope" or "ramp" in self.grounds
        ]
        alphas = [self.model_copy(update={"risk_alpha": alpha}) for alpha in (1.0, 0.3, 0.05)]
        return varied + [("risk_alpha", config) for config in alphas]


POLICY_TRAINER = TrainerConfig(
    critic="action_quantile",
    span="trace",
    tail_share=0.8,
    neutral_share=0.2,
    hidden=(64, 64),
    horizon=8,
    discount=0.95,
    trace=0.8,
    spread=1.0,
    epochs=6,
    minibatch=320,
    learning_rate=1.5e-3,
    rounds=8,
)


class PathFollowingEnv:
    """`copies` robots in each world. With `once`, a robot rests when its first episode ends."""

    def __init__(self, config: SpotConfig, seed: int, once: bool = False) -> None:
        self.episodes: list[Episode] = []
        numbers = range(len(config.grounds))
        self._worlds = [_World(config, number, seed, once, self.episodes) for number in numbers]
        self._power = DECISION_PERIOD / max(config.risk_horizon, DECISION_PERIOD)
        self._gather()

    def step(self, actions: Array) -> StepResult:
        """One decision of every robot."""
        shares = zip(self._worlds, np.split(actions, len(self._worlds)), strict=True)
        parts = zip(*(world.step(share) for world, share in shares), strict=True)
        costs, next_observations, dones = map(np.concatenate, parts)
        self._gather()
        return StepResult(costs, next_observations, dones, dones)

    def report(self) -> dict[str, float]:
        """How the crossings have gone."""
        return summarise(self.episodes)

    def _gather(self) -> None:
        self.observations = np.concatenate([world.observe() for world in self._worlds])
        self.alphas = np.concatenate([each.robots.alphas for each in self._worlds]) ** self._power


class _World:
    """The robots in world `number`. It appends to `episodes` as theirs end."""

    def __init__(
        self, config: SpotConfig, number: int, seed: int, once: bool, episodes: list[Episode]
    ) -> None:
        self._config = config
        self._once = once
        self._episodes = episodes
        self._first_env = number * config.copies
        self._random = random = np.random.default_rng([seed, number])
        slope = config.slope + config.slope_spread * random.uniform(-1, 1)
        course = draw_course(config.grounds[number], random, _UNPRICED, slope)
        alphas = [self._draw_alpha() for _ in range(config.copies)]
        self.robots = Crossings(course, config, load_gait(), random, alphas)
        self._pilot = Pilot(config.copies)
        self._spent = np.zeros(config.copies)

    def observe(self) -> Array:
        """Rows of `SEEN`."""
        self._pilot.complete(self.robots.rows)
        rows = self.robots.rows[:, _SEEN_COLUMNS]
        if noise := self._config.normal_noise:
            tilts = self._random.normal(0, noise, (len(rows), len(_GRADES)))
            rows[:, _GRADES] = np.tan(np.arctan(rows[:, _GRADES]) + tilts)
        return rows

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        """The costs, the observations that follow, and whose episode has ended."""
        robots = self.robots
        running = robots.running.copy()
        if not running.any():
            return np.zeros(len(running)), self.observe(), running
        poses = robots.poses
        before = self._totals()
        self._pilot.choose(Choices.from_outputs(actions))
        for _ in range(HELD_FOR):
            robots.step(self._pilot.steer(robots.rows), self._pilot.choices.swing)
        seconds, gained, arrived = self._totals() - before
        dones = running & ~robots.running
        penalties = self._config.fall_penalty * (dones & (arrived == 0))
        scored, trained = self._exposure(poses, se2.log(se2.between(poses, robots.poses)))
        self._spent += seconds + penalties + _METRIC_WEIGHT * scored
        next_observations = self.observe()
        for index in np.flatnonzero(dones).tolist():
            self._settle(index)
        costs = seconds + self._config.penalty_scale * penalties + _METRIC_WEIGHT * trained
        return costs - _PROGRESS_CREDIT * gained, next_observations, dones

    def _totals(self) -> Array:
        crossings = self.robots.crossings.values()
        return np.array([(each.time, each.progress, each.arrived) for each in crossings]).T

    def _exposure(self, poses: Array, moves: Array) -> tuple[Array, Array]:
        """The Finsler cost, and the one to train on. The baseline's is the mean of both ways."""
        field = self.robots.course.field
        finsler = field.balanced_rate(poses, moves)
        geometry = self._config.geometry
        if geometry == "riemannian":
            return finsler, (finsler + field.balanced_rate(poses, -moves)) / 2
        return finsler, finsler * (geometry == "finsler")

    def _settle(self, index: int) -> None:
        crossing = self.robots.crossings[index]
        left = 0.0 if crossing.arrived else float(crossing.path.times[-1] - crossing.progress)
        episode = Episode(
            self._first_env + index,
            self.robots.course.kind,
            crossing.arrived,
            crossing.fell,
            crossing.time,
            crossing.distance,
            crossing.energy,
            float(self._spent[index]),
            _PROGRESS_CREDIT * left,
        )
        self._episodes.append(episode)
        if not self._once:
            self._spent[index] = 0.0
            self._pilot.reset(index)
            self.robots.alphas[index] = self._draw_alpha()
            self.robots.begin(index)

    def _draw_alpha(self) -> float:
        if not self._config.draw_alpha:
            return self._config.risk_alpha
        return float(min(10 ** self._random.uniform(-2, 0.35), 1.0))


def follow(rows: Array) -> Array:
    """The outputs that leave the follower's twists as they are."""
    return Choices.usual(len(rows)).outputs()

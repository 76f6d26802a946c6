"""The CVaR policy's task: correct the follower's twists, on paths over random ground."""

from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat

from firl_geometry.arrays import Array
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.envs.base import Episode, Interface, SlopedConfig, StepResult, TaskConfig, summarise
from firl_learn.envs.crossings import Crossings
from firl_learn.envs.terrain_generator import Kind
from firl_learn.runners.training_run import Recipe
from firl_policy.control import observation
from firl_sim.robots.spot.gait import load_gait

_ACTION_WEIGHT = 0.01


class SpotConfig(SlopedConfig):
    """Spot's crossings. The defaults are the shipped policy's."""

    TRIAL_SIZE: ClassVar[int] = 20  # they share a world

    copies: int = Field(16, ge=1, le=1024, description="robots in each world")
    grounds: tuple[Kind, ...] = Field(
        ("flat", "rough", "slope", "slope", "stairs", "stairs", "stones", "beam", "beam", "beam"),
        min_length=1,
        max_length=64,
        description="one for each world",
    )
    slope: float = Field(0.3, ge=0, le=0.6, description="of a `ramp`, rad")
    difficulty: float = Field(1.1, gt=0, le=1.5, description="of every other ground")
    shove: float = Field(0.3, ge=0, le=3, description="spread of a shove, m/s")
    veer: float = Field(
        0.15, ge=0, le=0.5, description="spread of a gait's drift sideways and in yaw, per metre"
    )
    payload: float = Field(12.0, ge=0, le=30, description="the most, kg")
    patches: float = Field(0.0, ge=0, le=1, description="share of crossings with a slippery patch")
    patch_grip: float = Field(0.4, ge=0.05, le=2, description="the friction on it")
    deadline: float = Field(30.0, gt=0, le=600, description="s")
    fall_penalty: NonNegativeFloat = Field(15.0, description="also for leaving the path, s")
    draw_alpha: bool = Field(True, description="each episode of training draws its `risk_alpha`")

    def interface(self) -> Interface:
        """That of `policy.model`."""
        scales = observation.ACTION_SCALES
        details = {"rate_hz": 1 / observation.PERIOD, "action_scales": scales}
        return Interface("policy", observation.OBSERVATIONS, len(scales), details)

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
    horizon=16,
    discount=0.95,
    trace=0.85,
    spread=1.0,
    epochs=6,
    minibatch=640,
    learning_rate=1.5e-3,
    rounds=25,
)


def policy_recipe(seed: int, command: str) -> Recipe:
    """How the shipped policy is trained."""
    return Recipe.of(POLICY_TRAINER, SpotConfig(), seed, command)


class PathFollowingEnv:
    """`copies` robots in each world."""

    def __init__(self, config: SpotConfig, seed: int, once: bool = False) -> None:
        gait = load_gait()
        worlds = range(len(config.grounds))
        self._groups = [Crossings(config, number, gait, seed, once) for number in worlds]
        self._power = observation.RISK_HORIZON / max(config.risk_horizon, observation.PERIOD)
        self.episodes: list[Episode] = []
        self._gather()

    def step(self, actions: Array) -> StepResult:
        """One decision of every robot."""
        twists = observation.twists_from(self.observations, actions)
        fractions = zip(self._groups, np.split(twists, len(self._groups)), strict=True)
        parts = zip(
            *(group.step(fraction, self.episodes) for group, fraction in fractions), strict=True
        )
        costs, next_observations, terminated, dones = map(np.concatenate, parts)
        self._gather()
        costs += _ACTION_WEIGHT * observation.PERIOD * (actions**2).sum(axis=1)
        return StepResult(costs, next_observations, terminated, dones)

    def report(self) -> dict[str, float]:
        """How the crossings have gone."""
        return summarise(self.episodes)

    def _gather(self) -> None:
        self.observations = np.concatenate([group.rows for group in self._groups])
        told = self.observations[:, observation.OBSERVATIONS.index("step_alpha")]
        self.alphas = told**self._power


def follow(rows: Array) -> Array:
    """The actions that leave the plain follower's twists as they are."""
    return np.zeros((len(rows), len(observation.ACTION_SCALES)))

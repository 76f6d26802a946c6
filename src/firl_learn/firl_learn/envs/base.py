"""What the trainer asks of a task, and what the tasks that compare methods have in common."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field, NonNegativeFloat

from firl_core.config import Config
from firl_geometry.arrays import Array

Geometry = Literal["none", "riemannian", "finsler"]
Angle = Annotated[float, Field(ge=0, le=0.35)]
Controller = Callable[[Array], Array]
Show = Callable[[int, str], None]  # how much is done, and a note


@dataclass(frozen=True)
class StepResult:
    """One step of every copy of a task. Copies that ended have been reset."""

    costs: Array
    next_observations: Array
    terminated: Array
    dones: Array


class VecEnv(Protocol):
    """A batch of episodes that reset themselves."""

    observations: Array
    alphas: Array

    def step(self, actions: Array) -> StepResult:
        """Act in every copy, and renew `observations` and `alphas`."""

    def report(self) -> dict[str, float]:
        """Figures since the task was made."""


@dataclass(frozen=True)
class Episode:
    """How one episode went. Its costs are undiscounted, and the same whatever the method."""

    copy: int
    ground: str
    arrived: bool
    fell: bool  # on Spot, a collision and straying from the path count too
    time: float
    distance: float  # m gained towards the goal
    energy: float  # J of mechanical work; braking counts as much as driving
    cost: float  # with no credit for progress
    shortfall: float  # the credit that it missed by not arriving


class EpisodicEnv(VecEnv, Protocol):
    """A task that keeps the episodes that have ended."""

    episodes: list[Episode]


@dataclass(frozen=True)
class Interface:
    """A policy's inputs and outputs, as its ONNX file states them."""

    kind: str
    observations: tuple[str, ...]
    outputs: int
    details: dict[str, Any]


class TaskConfig(Config):
    """The settings of a task on which methods are compared."""

    TRIAL_SIZE: ClassVar[int] = 100  # episodes that are scored side by side

    copies: int = Field(128, ge=1, le=16_384, description="episodes that run side by side")
    geometry: Geometry = Field("finsler", description="the metric that training adds to its cost")
    risk_alpha: float = Field(0.1, gt=0, le=1, description="mass of the nested tail")
    risk_horizon: NonNegativeFloat = Field(
        1.0, description="over which the steps' tails multiply to `risk_alpha`; 0: one step, s"
    )

    def interface(self) -> Interface:
        """What a policy for this task takes and gives."""
        raise NotImplementedError

    def build(self, seed: int) -> EpisodicEnv:
        """The task, to train on."""
        raise NotImplementedError

    def lesson(self, seed: int, progress: float) -> EpisodicEnv:
        """The task, to train on once this share of training has passed."""
        return self.build(seed)

    def trial(self, seed: int, copies: int) -> EpisodicEnv:
        """The task, to be scored on, with `copies` episodes on each kind of ground."""
        return self.model_copy(update={"copies": copies}).build(seed)

    def variations(self) -> list[tuple[str, "TaskConfig"]]:
        """The task with one named setting changed, for each point of a sweep's curves."""
        return []


class SlopedConfig(TaskConfig):
    """The settings of a task whose policy sees the terrain's normal."""

    slope: float = Field(0.0, ge=-0.6, le=0.6, description="uphill is positive, rad")
    slope_spread: Angle = Field(0.07, description="each slope is drawn within this of that, rad")
    normal_noise: Angle = Field(0.0, description="on the normal that the policy sees, rad")
    penalty_scale: NonNegativeFloat = Field(
        1.0, description="multiplies `fall_penalty` in training, and not in the score"
    )

    def variations(self) -> list[tuple[str, TaskConfig]]:
        """Slopes up to 8° either side, and noise up to 10°."""
        changes = [("slope", self.slope + math.radians(by)) for by in (-8, -4, 4, 8)]
        changes += [("normal_noise", math.radians(noise)) for noise in (2, 5, 10)]
        return [(name, self.model_copy(update={name: value})) for name, value in changes]


def step_alpha(risk_alpha: float, period: float, risk_horizon: float) -> float:
    """The tail of one step, such that the steps of `risk_horizon` multiply to `risk_alpha`."""
    return float(risk_alpha ** (period / max(risk_horizon, period)))


def first_episodes(task: EpisodicEnv, act: Controller) -> list[Episode]:
    """One of each copy, so that early failures are not counted more often than slow arrivals."""
    first: dict[int, Episode] = {}
    while len(first) < len(task.observations):
        seen = len(task.episodes)
        task.step(act(task.observations))
        for episode in task.episodes[seen:]:
            first.setdefault(episode.copy, episode)
    return list(first.values())


def summarise(episodes: Sequence[Episode]) -> dict[str, float]:
    """The figures of a training log; NaN until an episode has ended."""
    names = ("success", "falls", "episode_time", "episode_cost")
    rows = [(each.arrived, each.fell, each.time, each.cost + each.shortfall) for each in episodes]
    means = np.mean(rows, axis=0).tolist() if rows else [math.nan] * len(names)
    return dict(zip(names, means, strict=True))

"""Any Gymnasium environment with a box of actions, as a task. Its cost is minus its reward."""

import math
import weakref
from typing import Any, ClassVar

import gymnasium
import numpy as np
from pydantic import Field, PositiveFloat

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.envs.base import Episode, Interface, StepResult, TaskConfig, step_alpha, summarise
from firl_learn.envs.finsler_cost import motion_cost

_MOTION = ("effort", "rise", "slip")


class GymnasiumConfig(TaskConfig):
    """An environment of the user's."""

    TRIAL_SIZE: ClassVar[int] = 10  # a user's may be heavy

    environment: str = Field(description="an id, or MODULE:ID where the module registers it")
    options: dict[str, Any] = Field({}, description="for `gymnasium.make`")
    copies: int = Field(16, ge=1, le=4096, description="environments that run side by side")
    reward_scale: PositiveFloat = Field(0.1, description="make a step's reward 0.1 or so")
    period: PositiveFloat = Field(0.05, description="of a step, s")
    deadline: PositiveFloat = Field(600.0, description="ends an episode that nothing else has, s")

    def interface(self) -> Interface:
        """Flat observations, and actions whose −1 and 1 stand for the box's bounds."""
        with self.make() as environment:
            box = environment.action_space
            width = environment.observation_space.shape[0]
        details = {"action_low": box.low.ravel().tolist(), "action_high": box.high.ravel().tolist()}
        names = tuple(f"observation_{index}" for index in range(width))
        return Interface("gymnasium", names, box.low.size, details)

    def build(self, seed: int) -> "GymnasiumEnv":
        """The task."""
        return GymnasiumEnv(self, seed)

    def make(self) -> Any:
        """One environment."""
        source = f"environment '{self.environment}'"
        try:
            made = gymnasium.make(self.environment, **self.options)
            made = gymnasium.wrappers.FlattenObservation(made)
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            raise InputError(f"{source}: {' '.join(str(error).split()):.300}") from None
        box = made.action_space
        if not (isinstance(box, gymnasium.spaces.Box) and box.is_bounded()):
            raise InputError(f"{source}: its actions must be a bounded Box, not {box}")
        return gymnasium.wrappers.TimeLimit(made, math.ceil(self.deadline / self.period))


class GymnasiumEnv:
    """An episode that terminates is a fall, unless its last `info` has a true `is_success`."""

    def __init__(self, config: GymnasiumConfig, seed: int) -> None:
        self._config = config
        self._environments = [config.make() for _ in range(config.copies)]
        for environment in self._environments:
            weakref.finalize(self, environment.close)
        seeds = np.random.default_rng(seed).integers(2**31, size=config.copies).tolist()
        starts = [each.reset(seed=seed)[0] for each, seed in zip(self._environments, seeds)]
        self.observations = np.array(starts, float)
        self._totals = np.zeros((config.copies, 4))
        alpha = step_alpha(config.risk_alpha, config.period, config.risk_horizon)
        self.alphas = np.full(config.copies, alpha)
        self.episodes: list[Episode] = []

    def step(self, actions: Array) -> StepResult:
        """One step of every environment."""
        box = self._environments[0].action_space
        fractions = (np.clip(actions, -1, 1).reshape(-1, *box.shape) + 1) / 2
        scaled = (box.low + fractions * (box.high - box.low)).astype(box.dtype)
        rows = [self._step(copy, action) for copy, action in enumerate(scaled)]
        costs, next_observations, terminated, dones, self.observations = map(np.array, zip(*rows))
        return StepResult(costs, next_observations, terminated, dones)

    def report(self) -> dict[str, float]:
        """How the episodes have gone."""
        return summarise(self.episodes)

    def _step(self, copy: int, action: Array) -> tuple[float, Array, bool, bool, Array]:
        config = self._config
        environment = self._environments[copy]
        successor, reward, terminated, truncated, info = environment.step(action)
        cost = -config.reward_scale * float(reward)
        dones = bool(terminated or truncated)
        measured = info.get("distance", math.nan), info.get("energy", math.nan)
        self._totals[copy] += config.period, *measured, -float(reward)
        if config.geometry != "none":
            cost += float(motion_cost(config.geometry, *self._motion(info)))
        if not dones:
            return cost, successor, False, False, successor
        arrived = bool(info.get("is_success", not terminated))
        ending = arrived, bool(terminated) and not arrived, *self._totals[copy].tolist()
        self.episodes.append(Episode(copy, config.environment, *ending, shortfall=0.0))  # type: ignore[misc]
        self._totals[copy] = 0.0
        return cost, successor, bool(terminated), True, environment.reset()[0]

    def _motion(self, info: dict[str, Any]) -> list[Array]:
        if not info.keys() >= set(_MOTION):
            raise InputError(
                f"environment '{self._config.environment}': the {self._config.geometry} cost needs "
                f"{', '.join(_MOTION)} in each step's info; or train with --set task.geometry=none"
            )
        return [np.asarray(info[name], float) for name in _MOTION]

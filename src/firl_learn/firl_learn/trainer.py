"""The clipped policy-gradient trainer behind the gait and the CVaR policy."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from firl_core.config import Config
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_learn.critics import MeanCritic, QuantileCritic, Rollout
from firl_learn.networks import Actor, Normaliser


@dataclass(frozen=True)
class Outcome:
    """One step of every copy of a task. Copies that ended have been reset."""

    costs: Array
    successors: Array
    terminated: Array
    ended: Array


class Task(Protocol):
    """A batch of episodes that reset themselves."""

    observations: Array
    alphas: Array

    def step(self, actions: Array) -> Outcome:
        """Act in every copy, and renew `observations` and `alphas`."""


class TrainerConfig(Config):
    """The trainer's knobs."""

    critic: Literal["mean", "quantile"]
    hidden: tuple[int, ...] = (128, 128)
    horizon: int = 24
    discount: float = 0.97
    trace: float = 0.9
    spread: float = 0.4
    clip: float = 0.2
    epochs: int = 4
    minibatch: int = 1024
    learning_rate: float = 5e-4


class Trainer:
    """Collect a rollout, judge it, improve actor and critic."""

    def __init__(self, config: TrainerConfig, inputs: int, outputs: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.config, self.steps = config, 0
        sizes = [inputs, *config.hidden]
        kind = MeanCritic if config.critic == "mean" else QuantileCritic
        self.normaliser = Normaliser(inputs)
        self.actor = Actor([*sizes, outputs], config.spread)
        self.critic: MeanCritic | QuantileCritic = kind(sizes, config.discount, config.trace)
        self._modules = nn.ModuleList([self.normaliser, self.actor, self.critic])
        self._optimiser = torch.optim.Adam(p for p in self._modules.parameters() if p.requires_grad)

    @property
    def policy(self) -> nn.Module:
        """From raw observations to the mean action: what is exported."""
        return nn.Sequential(self.normaliser, self.actor.mean)

    def iterate(self, task: Task, progress: float) -> float:
        """One round, `progress` of the way through training. Gives the mean cost of a step."""
        with torch.no_grad():
            rollout, raw = self._collect(task)
            advantages, targets = self.critic.judge(rollout)
        if not (advantages.isfinite().all() and raw.isfinite().all()):
            raise FirlError(f"training diverged after {self.steps} steps: a value is not finite")
        for group in self._optimiser.param_groups:
            group["lr"] = self.config.learning_rate * (1 - 0.9 * progress)
        self._improve(
            rollout, (advantages - advantages.mean()) / (advantages.std() + 1e-8), targets
        )
        self.normaliser.update(raw)
        self.steps += rollout.costs.numel()
        return float(rollout.costs.mean())

    def state(self) -> dict[str, Any]:
        """What a checkpoint holds."""
        modules, optimiser = self._modules.state_dict(), self._optimiser.state_dict()
        random = torch.get_rng_state()
        return {"steps": self.steps, "modules": modules, "optimiser": optimiser, "random": random}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`."""
        self.steps = state["steps"]
        self._modules.load_state_dict(state["modules"])
        self._optimiser.load_state_dict(state["optimiser"])
        torch.set_rng_state(state["random"])

    def _collect(self, task: Task) -> tuple[Rollout, Tensor]:
        if not self.normaliser.count:
            self.normaliser.update(_tensor(task.observations))
        rows, raw = [], []
        for _ in range(self.config.horizon):
            raw.append(_tensor(task.observations))
            observations, alphas = self.normaliser(raw[-1]), _tensor(task.alphas)
            distribution = self.actor(observations)
            actions = distribution.sample()
            outcome = task.step(actions.numpy())
            rows.append(
                (
                    observations,
                    actions,
                    distribution.log_prob(actions).sum(-1),
                    _tensor(outcome.costs),
                    self.normaliser(_tensor(outcome.successors)),
                    torch.tensor(outcome.terminated),
                    torch.tensor(outcome.ended),
                    alphas,
                )
            )
        return Rollout(*map(torch.stack, zip(*rows, strict=True))), torch.cat(raw)

    def _improve(self, rollout: Rollout, advantages: Tensor, targets: Tensor) -> None:
        columns = (rollout.observations, rollout.actions, rollout.log_probabilities)
        flat = [column.flatten(0, 1) for column in (*columns, advantages, targets)]
        for _ in range(self.config.epochs):
            for rows in torch.randperm(len(flat[0])).split(self.config.minibatch):
                observations, actions, before, advantage, target = (part[rows] for part in flat)
                ratio = (self.actor(observations).log_prob(actions).sum(-1) - before).exp()
                loss = clipped_cost(ratio, advantage, self.config.clip)
                self._optimiser.zero_grad()
                (loss + self.critic.loss(observations, target)).backward()
                nn.utils.clip_grad_norm_(self.actor.parameters(), 1.0)
                nn.utils.clip_grad_norm_(self.critic.parameters(), 1.0)
                self._optimiser.step()


def clipped_cost(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's surrogate, for costs: the pessimistic one of the clipped and unclipped estimates."""
    return torch.maximum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()


def _tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float32))

"""The clipped policy-gradient trainer behind the gait, the CVaR policy and every baseline."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError, InputError
from firl_learn.algorithms.baseline_critics import (
    DistributionCritic,
    EpisodeTailCritic,
    QuasimetricCritic,
)
from firl_learn.algorithms.config import CriticName, TrainerConfig
from firl_learn.algorithms.critics import (
    ActionQuantileCritic,
    Critic,
    MeanCritic,
    QuantileCritic,
    Rollout,
)
from firl_learn.algorithms.networks import Actor, Normaliser
from firl_learn.envs.base import VecEnv

CRITICS: dict[CriticName, type[Critic]] = {
    "mean": MeanCritic,
    "quantile": QuantileCritic,
    "action_quantile": ActionQuantileCritic,
    "distribution": DistributionCritic,
    "episode_tail": EpisodeTailCritic,
    "quasimetric": QuasimetricCritic,
}


class DivergedError(FirlError):
    """A number in training is no longer finite."""


class Trainer:
    """Collect a rollout, judge it, improve actor and critic.

    Random numbers are drawn on the CPU, so that a checkpoint resumes on any device.
    """

    def __init__(
        self, config: TrainerConfig, inputs: int, outputs: int, seed: int, device: str = "cpu"
    ) -> None:
        torch.manual_seed(seed)
        self.config = config
        self.steps = 0
        self._device = find_device(device)
        self.normaliser = Normaliser(inputs)
        self.actor = Actor([inputs, *config.hidden, outputs], config.spread)
        self.critic = CRITICS[config.critic](config, inputs, outputs)
        self._modules = nn.ModuleList([self.normaliser, self.actor, self.critic]).to(self._device)
        self._weights = [
            [weights for weights in module.parameters() if weights.requires_grad]
            for module in (self.actor, self.critic)
        ]
        self._optimiser = torch.optim.Adam(self._weights[0] + self._weights[1], fused=True)
        self._task: VecEnv | None = None

    @property
    def policy(self) -> nn.Module:
        """From raw observations to the mean action, on the CPU: what is exported."""
        return copy.deepcopy(nn.Sequential(self.normaliser, self.actor.mean)).cpu()

    def iterate(self, task: VecEnv, progress: float) -> dict[str, float]:
        """One round, `progress` of the way through training. Gives figures for the log."""
        with torch.no_grad():
            rollout, raw = self._collect(task, self.config.risk_schedule(progress))
            advantages, targets = self.critic.compute_returns(rollout)
        self._require_finite("a value of the critic", advantages, targets)
        for group in self._optimiser.param_groups:
            group["lr"] = self.config.learning_rate * (1 - 0.9 * progress)
        scores = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        figures = self._update(rollout, scores, targets)
        self.normaliser.update(raw)
        self._require_finite("the spread of the observations", self.normaliser.variance)
        spread = self.actor.log_spread.detach().exp()
        self._require_finite("a weight of the networks", *self._modules.parameters(), spread)
        with torch.no_grad():  # weights can be finite and yet too large to use
            self._require_finite("an action", self.actor.mean(rollout.observations[0]))
        self.steps += rollout.costs.numel()
        return {"cost": float(rollout.costs.mean()), "spread": float(spread.mean()), **figures}

    def state(self) -> dict[str, Any]:
        """What a checkpoint holds."""
        modules = self._modules.state_dict()
        optimiser = self._optimiser.state_dict()
        random = torch.get_rng_state()
        return {"steps": self.steps, "modules": modules, "optimiser": optimiser, "random": random}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`."""
        self.steps = state["steps"]
        self._modules.load_state_dict(state["modules"])
        self._optimiser.load_state_dict(state["optimiser"])
        torch.set_rng_state(state["random"])

    def _collect(self, task: VecEnv, risk_power: float) -> tuple[Rollout, Tensor]:
        if task is not self._task:
            self._task = task
            self._spent = np.zeros(len(task.observations))
        if not self.normaliser.count:
            self.normaliser.update(self._tensor(task.observations))
        spread = self.actor.log_spread.exp()
        rows = []
        for _ in range(self.config.horizon):
            raw = self._tensor(task.observations)
            alphas = task.alphas**risk_power
            means = self.actor.mean(self.normaliser(raw))
            actions = torch.randn(means.shape).to(self._device) * spread + means
            self._require_finite("an observation of the task", raw)
            self._require_finite("an action", actions)
            outcome = task.step(actions.cpu().numpy())
            spent = self._spent + outcome.costs
            self._spent = np.where(outcome.dones, 0.0, spent)
            steps = (outcome.costs, outcome.next_observations, outcome.terminated, outcome.dones)
            rows.append((raw, means, actions, *map(self._tensor, (*steps, alphas, spent))))
        raw, means, actions, costs, after, terminated, dones, *rest = map(torch.stack, zip(*rows))
        self._require_finite("an observation of the task", after)
        self._require_finite("a cost of the task", costs)
        likelihoods = torch.distributions.Normal(means, spread, False).log_prob(actions).sum(-1)
        taken = (self.normaliser(raw), actions, likelihoods, costs, self.normaliser(after))
        ends = terminated.bool(), dones.bool()
        return Rollout(*taken, *ends, rest[0], rest[1], risk_power), raw.flatten(0, 1)

    def _update(self, rollout: Rollout, advantages: Tensor, targets: Tensor) -> dict[str, float]:
        columns = (rollout.observations, rollout.actions, rollout.log_probabilities)
        flat = [column.flatten(0, 1) for column in (*columns, advantages, targets)]
        for _ in range(self.config.epochs):
            for rows in torch.randperm(len(flat[0])).to(self._device).split(self.config.minibatch):
                observations, actions, before, advantage, target = (
                    part.index_select(0, rows) for part in flat
                )
                ratio = (self.actor(observations).log_prob(actions).sum(-1) - before).exp()
                critic_loss = self.critic.loss(observations, actions, target)
                self._optimiser.zero_grad()
                (clipped_cost(ratio, advantage, self.config.clip) + critic_loss).backward()
                for weights in self._weights:
                    nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
                self._optimiser.step()
        clipped = ((ratio - 1).abs() > self.config.clip).float().mean()
        return {"critic_loss": critic_loss.item(), "clipped": clipped.item()}

    def _require_finite(self, what: str, *tensors: Tensor) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            raise DivergedError(f"training diverged after {self.steps} steps: {what} is not finite")

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(np.array(values, dtype=np.float32)).to(self._device)


def clipped_cost(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's surrogate, for costs: the pessimistic one of the clipped and unclipped estimates.

    `ratio` (n,) is each action's new probability over its old one. `advantages` (n,) are costs.
    """
    return torch.maximum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()


def find_device(name: str) -> torch.device:
    """The device, once it has held a number."""
    try:
        torch.ones(1, device=name).item()
    except Exception as error:  # each backend has its own
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"device '{name}' cannot be used: {cause:.200}") from None
    return torch.device(name)

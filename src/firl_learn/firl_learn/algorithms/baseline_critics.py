"""The critics of the baselines that are more than a setting: CVaR-PPO, distributional, quasimetric.

The paper names these methods and does not define them, so the forms are this project's.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.critics import Critic, MeanCritic, Rollout, accumulate, pinball
from firl_learn.algorithms.networks import DistanceToGoal

_REMEMBERED_EPISODES = 256


class EpisodeTailCritic(MeanCritic):
    """CVaR-PPO by return capping (Mead et al., 2025): it minimises E[max(C, VaR)].

    C is a whole episode's cost, and the VaR that of the latest episodes. Each step pays what it
    adds to the capped total, so the task should show the policy its cost so far.
    """

    latest: Tensor

    def __init__(self, config: TrainerConfig, inputs: int, outputs: int) -> None:
        super().__init__(config, inputs, outputs)
        self.register_buffer("latest", torch.full((_REMEMBERED_EPISODES,), torch.nan))

    def compute_returns(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages, and targets for `loss`."""
        alpha = self.config.episode_alpha**rollout.risk_power
        self.latest = torch.cat([self.latest, rollout.spent[rollout.dones]])[-len(self.latest) :]
        cap = self.latest.nanquantile(1 - alpha)
        if alpha == 1 or cap.isnan():
            return super().compute_returns(rollout)
        added = rollout.spent.maximum(cap) - (rollout.spent - rollout.costs).maximum(cap)
        return super().compute_returns(replace(rollout, costs=added))


class DistributionCritic(Critic):
    """Distributional RL: the quantiles of the whole discounted cost. The actor minds their mean."""

    def values(self, observations: Tensor, alphas: Tensor) -> Tensor:
        """The cost to go."""
        return self.network(observations).mean(-1)

    def compute_returns(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """A target follows the rollout, and leaves it for a random quantile with chance 1 − λ."""
        shape = rollout.costs.shape
        device = rollout.costs.device
        discount = self.config.discount
        drawn = torch.randint(self.config.quantiles, (*shape, 1)).to(device)
        ahead = (
            self.network(rollout.next_observations).gather(-1, drawn)[..., 0] * ~rollout.terminated
        )
        follows = (torch.rand(shape).to(device) < self.config.trace) & ~rollout.dones
        follows[-1] = False
        targets = accumulate(rollout.costs + discount * ahead * ~follows, discount * follows)
        return super().compute_returns(rollout)[0], targets

    def loss(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """The pinball loss."""
        return pinball(self.network(observations), targets)

    def _build(self, inputs: int, outputs: int) -> nn.Module:
        return self._perceptron(inputs, self.config.quantiles)


class QuasimetricCritic(MeanCritic):
    """Quasimetric RL: the expected cost to go is a learned one-way distance to a learned goal."""

    def _build(self, inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(self._perceptron(inputs, DistanceToGoal.WIDTH), DistanceToGoal())

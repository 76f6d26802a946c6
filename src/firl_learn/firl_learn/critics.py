"""Critics of cost. Each turns a rollout into advantages, and into targets for itself.

Tensors are (steps, copies, ...). An advantage is a cost: the actor moves away from large ones.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from firl_learn.networks import perceptron


@dataclass(frozen=True)
class Rollout:
    """`successors` are the observations that followed, before any reset."""

    observations: Tensor
    actions: Tensor
    log_probabilities: Tensor
    costs: Tensor
    successors: Tensor
    terminated: Tensor  # a fall or an arrival: nothing follows
    ended: Tensor  # that, or a time-out, which bootstraps
    alphas: Tensor  # the mass of the tail that each step is judged by


def accumulate(errors: Tensor, carries: Tensor) -> Tensor:
    """A[t] = errors[t] + carries[t] A[t + 1]."""
    totals = errors.clone()
    for step in reversed(range(len(errors) - 1)):
        totals[step] += carries[step] * totals[step + 1]
    return totals


def tail_of(quantiles: Tensor, alphas: Tensor) -> tuple[Tensor, Tensor]:
    """The VaR and the CVaR of the upper tail, for equally likely values (..., n)."""
    count = quantiles.shape[-1]
    worst_first = quantiles.sort(dim=-1, descending=True).values
    mass = alphas[..., None] * count
    weights = (mass - torch.arange(count)).clamp(0, 1)
    nearness = (1 - ((mass - 0.5).clamp(0, count - 1) - torch.arange(count)).abs()).clamp(min=0)
    return (nearness * worst_first).sum(-1), (weights * worst_first).sum(-1) / mass[..., 0]


class MeanCritic(nn.Module):
    """The expected cost to go, with generalised advantage estimation."""

    def __init__(self, sizes: Sequence[int], discount: float, trace: float) -> None:
        super().__init__()
        self.network, self._discount, self._trace = perceptron([*sizes, 1], 0.1), discount, trace

    def judge(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages, and targets for `loss`."""
        values = self.network(rollout.observations)[..., 0]
        ahead = self.network(rollout.successors)[..., 0] * ~rollout.terminated
        errors = rollout.costs + self._discount * ahead - values
        advantages = accumulate(errors, self._discount * self._trace * ~rollout.ended)
        return advantages, values + advantages

    def loss(self, observations: Tensor, targets: Tensor) -> Tensor:
        """Squared error."""
        return nn.functional.mse_loss(self.network(observations)[..., 0], targets)


class QuantileCritic(nn.Module):
    """Nested CVaR: Z(x) is the distribution of y = c + gamma V(x'), and V = CVaR_alpha[Z].

    The plain advantage y - V would average over the next state, and be neutral to the risk of
    the very step being chosen. So a step is judged by VaR + (y - VaR)+ / alpha - V, whose mean is
    the CVaR's, and later errors are carried back through the tail alone.
    """

    def __init__(self, sizes: Sequence[int], discount: float, trace: float, count: int = 32):
        super().__init__()
        self.network = perceptron([*sizes, count], 0.1)
        self.target = copy.deepcopy(self.network).requires_grad_(False)
        self._discount, self._trace = discount, trace
        self._levels = (torch.arange(count) + 0.5) / count

    def judge(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages, and targets for `loss`. The target network is held until the next call."""
        self.target.load_state_dict(self.network.state_dict())
        var, values = tail_of(self.target(rollout.observations), rollout.alphas)
        _, ahead = tail_of(self.target(rollout.successors), rollout.alphas)
        outcomes = rollout.costs + self._discount * ahead * ~rollout.terminated
        weights = ((outcomes > var) | (rollout.alphas >= 1)) / rollout.alphas
        errors = var + weights * (outcomes - var) - values
        carries = self._discount * self._trace * weights.clamp(max=1 / self._trace) * ~rollout.ended
        return accumulate(errors, carries), outcomes

    def loss(self, observations: Tensor, targets: Tensor) -> Tensor:
        """The pinball loss, whose minimisers are the quantiles."""
        misses = targets[..., None] - self.network(observations)
        return torch.maximum(self._levels * misses, (self._levels - 1) * misses).mean()

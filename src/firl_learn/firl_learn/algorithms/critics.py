"""Critics of cost. Each turns a rollout into advantages, and into targets for itself.

Tensors are (steps, copies, ...). An advantage is a cost: the actor moves away from large ones.
"""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.networks import perceptron

_LEAST_MASS = 0.01  # of a return's tail; a round has too few samples for less


@dataclass(frozen=True)
class Rollout:
    """`next_observations` are the observations that followed, before any reset."""

    observations: Tensor
    actions: Tensor
    log_probabilities: Tensor
    costs: Tensor
    next_observations: Tensor
    terminated: Tensor  # a fall or an arrival: nothing follows
    dones: Tensor  # that, or a time-out, which bootstraps
    alphas: Tensor  # the mass of the tail that each step is judged by
    spent: Tensor  # the episode's costs, up to and with this step's
    risk_power: float = 1.0  # of the schedule; `alphas` have been raised to it


def accumulate(errors: Tensor, carries: Tensor) -> Tensor:
    """A[t] = errors[t] + carries[t] A[t + 1].

    Both are (steps, envs). `carries` is γλ, and 0 where an episode ends.
    """
    totals = errors.clone()
    for step in reversed(range(len(errors) - 1)):
        totals[step] += carries[step] * totals[step + 1]
    return totals


def tail_of(quantiles: Tensor, alphas: Tensor) -> tuple[Tensor, Tensor]:
    """The VaR and the CVaR of the upper tail, for equally likely values (..., n).

    `alphas` (...) is the mass of the tail of each row of `quantiles`.
    """
    count = quantiles.shape[-1]
    worst_first = quantiles.sort(dim=-1, descending=True).values
    mass = alphas[..., None] * count
    ranks = torch.arange(count, device=quantiles.device)
    weights = (mass - ranks).clamp(0, 1)
    nearness = (1 - ((mass - 0.5).clamp(0, count - 1) - ranks).abs()).clamp(min=0)
    return (nearness * worst_first).sum(-1), (weights * worst_first).sum(-1) / mass[..., 0]


def pinball(quantiles: Tensor, samples: Tensor) -> Tensor:
    """The loss whose minimisers (..., n) are the quantiles of `samples` at levels (i + ½) / n."""
    count = quantiles.shape[-1]
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    misses = samples[..., None] - quantiles
    return ((levels - (misses < 0).float()) * misses).mean()


class Critic(nn.Module):
    """What every critic offers, and the backup that they share."""

    def __init__(self, config: TrainerConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self.config = config
        self.network = self._build(inputs, outputs)

    def values(self, observations: Tensor, alphas: Tensor) -> Tensor:
        """The cost to go.

        `observations` are normalised, (..., inputs). `alphas` (...) is the mass of the tail for
        each.
        """
        raise NotImplementedError

    def compute_returns(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages, and targets for `loss`. Here, by generalised advantage estimation."""
        values = self.values(rollout.observations, rollout.alphas)
        advantages = self._plain(rollout, self._backup(rollout) - values)
        return advantages, values + advantages

    def loss(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """What the critic's own update minimises.

        Each has a row for each step of a minibatch: normalised `observations`, the `actions` taken,
        and `targets` from `compute_returns`.
        """
        raise NotImplementedError

    def _build(self, inputs: int, outputs: int) -> nn.Module:
        raise NotImplementedError

    def _perceptron(self, inputs: int, outputs: int) -> nn.Module:
        return perceptron([inputs, *self.config.hidden, outputs], 0.1)

    def _backup(self, rollout: Rollout) -> Tensor:
        """y = c + γ (1 − done) V(x′)."""
        ahead = self.values(rollout.next_observations, rollout.alphas)
        return rollout.costs + self.config.discount * ahead * ~rollout.terminated

    def _plain(self, rollout: Rollout, errors: Tensor) -> Tensor:
        return accumulate(errors, self.config.discount * self.config.trace * ~rollout.dones)


class MeanCritic(Critic):
    """The expected cost to go."""

    def values(self, observations: Tensor, alphas: Tensor) -> Tensor:
        """The cost to go."""
        return self.network(observations)[..., 0]

    def loss(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """Squared error."""
        return nn.functional.mse_loss(self.network(observations)[..., 0], targets)

    def _build(self, inputs: int, outputs: int) -> nn.Module:
        return self._perceptron(inputs, 1)


class _NestedCritic(Critic):
    """Nested CVaR: V is the CVaR of y = c + γ V(x′), read from a target network.

    The plain advantage y − V averages over the next state, and is neutral to the risk of the
    very step being chosen. The tail's is VaR + (y − VaR)₊ / α − V, whose mean is the CVaR's, and
    it carries later errors back through the tail alone.

    With `span` "trace", y is the λ-return. A fall builds up over many steps, none of which is in
    its own tail for long, so this weighs it far more.
    """

    def __init__(self, config: TrainerConfig, inputs: int, outputs: int) -> None:
        super().__init__(config, inputs, outputs)
        self.target = copy.deepcopy(self.network).requires_grad_(False)

    def _move_target(self) -> None:
        for held, learned in zip(self.target.parameters(), self.network.parameters(), strict=True):
            held.lerp_(learned.detach(), self.config.target_rate)

    def _advantages(
        self, rollout: Rollout, outcomes: Tensor, var: Tensor, values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The actor's, and the tail's. The risk is (1 − κ) mean + κ CVaR, with κ `tail_share`."""
        discount = self.config.discount
        trace = self.config.trace
        tail_share = self.config.tail_share
        alphas = self._mass(rollout.alphas)
        weights = 1 - tail_share + tail_share * ((outcomes > var) | (alphas >= 1)) / alphas
        plain = outcomes - values
        tail = var + weights * (outcomes - var) - values
        if self.config.span == "step":
            carries = discount * trace * weights.clamp(max=1 / trace) * ~rollout.dones
            plain = self._plain(rollout, plain)
            tail = accumulate(tail, carries)
        return plain if self.config.advantage == "plain" else tail, tail

    def _mass(self, alphas: Tensor) -> Tensor:
        """Of the tail. A λ-return's is the product of those of the steps that it spans."""
        config = self.config
        steps = sum((config.discount * config.trace) ** k for k in range(config.horizon))
        return alphas if config.span == "step" else (alphas**steps).clamp(min=_LEAST_MASS)

    def _outcomes(self, rollout: Rollout, values: Tensor) -> Tensor:
        """What the tail is taken of: one step's y, or the λ-return."""
        ys = self._backup(rollout)
        return ys if self.config.span == "step" else values + self._plain(rollout, ys - values)


class QuantileCritic(_NestedCritic):
    """The paper's: Z(x) holds the quantiles of one step's y, and V = CVaR[Z].

    The actor's exploration is part of that tail, and so is taken for risk.
    """

    def values(self, observations: Tensor, alphas: Tensor) -> Tensor:
        """The cost to go."""
        return tail_of(self.target(observations), self._mass(alphas))[1]

    def compute_returns(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages, and targets for `loss`. The target network is held until the next call."""
        self._move_target()
        var, values = tail_of(self.target(rollout.observations), self._mass(rollout.alphas))
        outcomes = self._outcomes(rollout, values)
        return self._advantages(rollout, outcomes, var, values)[0], outcomes

    def loss(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """The pinball loss."""
        return pinball(self.network(observations), targets)

    def _build(self, inputs: int, outputs: int) -> nn.Module:
        return self._perceptron(inputs, self.config.quantiles)


class ActionQuantileCritic(_NestedCritic):
    """Z(x, u) holds the quantiles of y − V(x) given the action, so exploration is no risk.

    Z gives only the VaR. V is regressed on the tail's advantages, whose mean is zero at the
    nested CVaR. So it looks many steps ahead, and sees falls that are rarer than the top quantile.
    """

    def values(self, observations: Tensor, alphas: Tensor) -> Tensor:
        """The cost to go."""
        return self.target.get_submodule("value")(observations)[..., 0]

    def compute_returns(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Advantages, and targets for `loss`. The target network is held until the next call."""
        self._move_target()
        values = self.values(rollout.observations, rollout.alphas)
        outcomes = self._outcomes(rollout, values)
        steps = torch.cat([rollout.observations, rollout.actions], -1)
        var, _ = tail_of(self.target.get_submodule("quantiles")(steps), self._mass(rollout.alphas))
        advantages, tail = self._advantages(rollout, outcomes, values + var, values)
        return advantages, torch.stack([values + tail, outcomes - values], -1)

    def loss(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """Squared error for V, and the pinball loss for Z."""
        values = self.network.get_submodule("value")(observations)[..., 0]
        quantiles = self.network.get_submodule("quantiles")(torch.cat([observations, actions], -1))
        return nn.functional.mse_loss(values, targets[..., 0]) + pinball(quantiles, targets[..., 1])

    def _build(self, inputs: int, outputs: int) -> nn.Module:
        quantiles = self._perceptron(inputs + outputs, self.config.quantiles)
        return nn.ModuleDict({"value": self._perceptron(inputs, 1), "quantiles": quantiles})

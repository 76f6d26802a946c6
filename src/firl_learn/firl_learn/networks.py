"""The networks that the trainer fits."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def perceptron(sizes: Sequence[int], last_gain: float) -> nn.Sequential:
    """Dense layers with ELUs between them. A small `last_gain` starts the outputs near zero."""
    layers = [nn.Linear(before, after) for before, after in pairwise(sizes)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 1.2)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ELU())][:-1])


class Normaliser(nn.Module):
    """Scales observations by their running mean and spread. It is exported with the actor."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))
        self.register_buffer("count", torch.zeros(()))

    def forward(self, observations: Tensor) -> Tensor:
        """Standard scores, clipped at 8."""
        return ((observations - self.mean) / torch.sqrt(self.variance + 1e-4)).clamp(-8, 8)

    def update(self, observations: Tensor) -> None:
        """Merge a batch (n, width) into the statistics."""
        self.count += len(observations)
        share = len(observations) / self.count
        shift = observations.mean(0) - self.mean
        self.mean += share * shift
        spread = observations.var(0, correction=0) + (1 - share) * shift**2
        self.variance += share * (spread - self.variance)


class Actor(nn.Module):
    """A Gaussian policy, whose spread does not depend on the state."""

    def __init__(self, sizes: Sequence[int], spread: float) -> None:
        super().__init__()
        self.mean = perceptron(sizes, 0.01)
        self.log_spread = nn.Parameter(torch.full((sizes[-1],), spread).log())

    def forward(self, normalised: Tensor) -> torch.distributions.Normal:
        """The distribution of actions."""
        spread = self.log_spread.exp()
        return torch.distributions.Normal(self.mean(normalised), spread, validate_args=False)

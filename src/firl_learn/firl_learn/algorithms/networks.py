"""The networks that the trainer fits."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

ACTIVATION = nn.ELU


def perceptron(sizes: Sequence[int], last_gain: float) -> nn.Sequential:
    """Dense layers with ELUs between them. A small `last_gain` starts the outputs near zero."""
    layers = [nn.Linear(before, after) for before, after in pairwise(sizes)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 1.2)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*[part for layer in layers for part in (layer, ACTIVATION())][:-1])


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
        fraction = len(observations) / self.count
        shift = observations.mean(0) - self.mean
        self.mean += fraction * shift
        spread = observations.var(0, correction=0) + (1 - fraction) * shift**2
        self.variance += fraction * (spread - self.variance)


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


def quasimetric(start: Tensor, end: Tensor) -> Tensor:
    """A distance that may differ on the way back: Euclidean in half the axes, one-way in half.

    `start` and `end` are embeddings (..., 2k).
    """
    both_ways, one_way = (start - end).chunk(2, -1)
    return both_ways.norm(dim=-1) + one_way.relu().amax(-1)


class DistanceToGoal(nn.Module):
    """`quasimetric` to a learned point, less a constant, since credit for progress is negative."""

    WIDTH = 32
    _OFFSET_GAIN = 10.0  # lets one parameter move as fast as a layer

    def __init__(self) -> None:
        super().__init__()
        self.goal = nn.Parameter(torch.full((self.WIDTH,), -1.0))
        self.offset = nn.Parameter(quasimetric(torch.zeros(()), self.goal.data) / self._OFFSET_GAIN)

    def forward(self, embedded: Tensor) -> Tensor:
        """Values (..., 1), which start near zero."""
        return (quasimetric(embedded, self.goal) - self._OFFSET_GAIN * self.offset)[..., None]

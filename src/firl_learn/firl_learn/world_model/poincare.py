"""The space in which the predictor's errors are measured: the Poincaré ball, or a flat one."""

import math

import torch
from torch import Tensor

CURVATURES = (0.1, 10.0)
_MARGINS = {torch.float32: 1e-5, torch.float64: 1e-10}  # of the radius, kept from the boundary
_TINY = 1e-24  # under a square root, so that a distance of zero has a gradient


def _norm(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + _TINY).sqrt()


class Ball(torch.nn.Module):
    """The ball of curvature -c. It learns log c, which starts at 0."""

    def __init__(self, curvature: float = 1.0) -> None:
        super().__init__()
        self.log_curvature = torch.nn.Parameter(torch.tensor(math.log(curvature)))

    @property
    def curvature(self) -> Tensor:
        """c, within `CURVATURES`."""
        return self.log_curvature.exp().clamp(*CURVATURES)

    def place(self, features: Tensor) -> Tensor:
        """The exponential map at the origin. It stops short of the boundary."""
        length = self.curvature.sqrt() * _norm(features)[..., None]
        return features * length.tanh().clamp(max=1 - _MARGINS[features.dtype]) / length

    def distance(self, x: Tensor, y: Tensor) -> Tensor:
        """Between points, by asinh: the usual artanh loses every digit near the boundary."""
        root = self.curvature.sqrt()
        return 2 / root * torch.asinh(root * _norm(x - y) / (self._room(x) * self._room(y)).sqrt())

    def _room(self, point: Tensor) -> Tensor:
        return (1 - self.curvature * point.square().sum(-1)).clamp(min=_MARGINS[point.dtype])


class Flat(torch.nn.Module):
    """The ball's limit as c goes to 0, so that losses in the two have one scale."""

    @property
    def curvature(self) -> Tensor:
        """Zero."""
        return torch.zeros(())

    def place(self, features: Tensor) -> Tensor:
        """The features themselves."""
        return features

    def distance(self, x: Tensor, y: Tensor) -> Tensor:
        """Twice the Euclidean one."""
        return 2 * _norm(x - y)


Space = Ball | Flat

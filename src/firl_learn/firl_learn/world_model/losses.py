"""GeoWorld's losses. `states` are the encoder's features along windows, `twists` join them."""

from typing import Literal

import torch
from torch import Tensor

from firl_learn.world_model.poincare import Space
from firl_learn.world_model.predictor import Predictor

TEACHER_FRACTION = 0.5  # λ
DISCOUNT = 0.99  # γ
Triangle = Literal["published", "excess"]


def supervised(predictor: Predictor, states: Tensor, twists: Tensor) -> Tensor:
    """Teacher forcing at every step, and two free steps from every state.

    `states` are features (n, steps + 1, size), and `twists` (n, steps, 3) lead from each to the
    next.
    """
    once = predictor(states[:, :-1], twists)
    twice = predictor(once[:, :-1], twists[:, 1:])
    teacher = predictor.energy(once, states[:, 1:])
    rollout = predictor.energy(twice, states[:, 2:])
    return TEACHER_FRACTION * teacher.mean() + (1 - TEACHER_FRACTION) * rollout.mean()


def geometric(
    predictor: Predictor, states: Tensor, twists: Tensor, triangle: Triangle, weight: float
) -> Tensor:
    """Geometric RL: the discounted energy along one free rollout, and the triangle regulariser.

    `states` and `twists` are as for `supervised`.
    """
    predicted = predictor.rollout(states[:, 0], twists)
    discounts = DISCOUNT ** torch.arange(twists.shape[1])
    energy = (predictor.energy(predicted, states[:, 1:]) * discounts).sum(1).mean()
    points = predictor.space.place(predicted)
    return energy + weight * triangle_hinge(predictor.space, points, triangle)


def triangle_hinge(space: Space, points: Tensor, form: Triangle) -> Tensor:
    """The mean over each three neighbours among (n, steps, size) points.

    As `published`, it charges for a direct way that is longer than the two legs, which no metric
    has. `excess` charges for what the legs add to the direct way, and so straightens a rollout.
    """
    legs = space.distance(points[:, :-1], points[:, 1:])
    excess = legs[:, :-1] + legs[:, 1:] - space.distance(points[:, :-2], points[:, 2:])
    return (excess if form == "excess" else -excess).relu().mean()

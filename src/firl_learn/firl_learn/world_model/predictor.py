"""The action-conditioned predictor. It works on features, which its space places on the ball."""

import torch
from torch import Tensor, nn

from firl_learn.world_model.poincare import Space
from firl_nav.views.cem import STRIDE


class _Turn(nn.Module):
    """Turns pairs of learned components by angles that are linear in the action.

    That is how a shift or a rotation acts on a picture's Fourier components.
    """

    def __init__(self, size: int, pairs: int) -> None:
        super().__init__()
        self.split = nn.Linear(size, 2 * pairs, False)
        self.join = nn.Linear(2 * pairs, size, False)
        self.angles = nn.Linear(3, pairs, False)
        nn.init.zeros_(self.join.weight)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        a, b = self.split(features).chunk(2, -1)
        angles = self.angles(actions)
        cos = angles.cos() - 1
        sin = angles.sin()
        return features + self.join(torch.cat([cos * a - sin * b, sin * a + cos * b], -1))


class Predictor(nn.Module):
    """The features after a twist. A twist of zero changes nothing, however it is trained."""

    stride: Tensor

    def __init__(self, size: int, space: Space, pairs: int = 96, depth: int = 3, hidden: int = 128):
        super().__init__()
        self.size = size
        self.space = space
        self.turns = nn.ModuleList(_Turn(size, pairs) for _ in range(depth))
        self.gate = nn.Linear(3, hidden)
        self.read = nn.Linear(size, hidden)
        self.write = nn.Linear(hidden, size)
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)
        self.register_buffer("stride", torch.tensor(STRIDE).float())

    def forward(self, features: Tensor, twists: Tensor) -> Tensor:
        """(..., size) and (..., 3) to (..., size)."""
        actions = twists / self.stride
        features = features * self.size**0.5
        for turn in self.turns:
            features = turn(features, actions)
        change = self.write((self.read(features) + self.gate(actions)).relu())
        return (features + change * actions.norm(dim=-1, keepdim=True)) / self.size**0.5

    def rollout(self, features: Tensor, twists: Tensor) -> Tensor:
        """The (n, steps, size) features along (n, steps, 3) twists, each from the one before."""
        found = []
        for twist in twists.unbind(1):
            features = self(features, twist)
            found.append(features)
        return torch.stack(found, 1)

    def energy(self, predicted: Tensor, seen: Tensor) -> Tensor:
        """The distance between features, once they are placed in the space.

        `predicted` and `seen` are both (..., size).
        """
        return self.space.distance(self.space.place(predicted), self.space.place(seen))

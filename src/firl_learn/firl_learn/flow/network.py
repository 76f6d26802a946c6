"""A conditional flow over whole paths, and the flow-matching loss that trains it."""

import torch
from torch import Tensor, nn

# The flow is integrated by Euler steps from these times, and trained on the span that they cover.
STEP_TIMES = (0.0, 0.2, 0.45, 0.75)
LAST_TRAINED_TIME = 0.85


class PathFlow(nn.Module):
    """Carries standard normal noise to samples, given conditions. Both are normalised inside.

    Along x_t = (1 - t) x_0 + t x_1 the conditional field is (x_1 - x_t) / (1 - t). The network
    predicts x_1, so the field that it gives is (`endpoint` - x_t) / (1 - t).
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, conditions: Tensor, sample_size: int, width: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("mean", conditions.mean(0))
        self.register_buffer("spread", conditions.std(0).clamp(min=1e-3))
        self.condition = nn.Linear(conditions.shape[1], width)
        self.state = nn.Linear(sample_size + 1, width, bias=False)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.output = nn.Linear(width, sample_size)

    def forward(self, observation: Tensor) -> Tensor:
        """Rows of conditions and noise, to rows of samples."""
        conditions, state = observation.tensor_split([self.condition.in_features], dim=1)
        context = self.embed(conditions)
        ones = torch.ones_like(state[:, :1])
        for now, then in zip(STEP_TIMES, (*STEP_TIMES[1:], 1.0)):
            endpoint = self.endpoint(context, state, now * ones)
            state = state + (then - now) / (1 - now) * (endpoint - state)
        return state

    def embed(self, conditions: Tensor) -> Tensor:
        return self.condition((conditions - self.mean) / self.spread)

    def endpoint(self, context: Tensor, state: Tensor, time: Tensor) -> Tensor:
        # At t = 0 the state is pure noise, and says nothing: scale it by what it is worth.
        layer = context + self.state(torch.cat([time * state, 2 * time - 1], dim=1))
        for hidden in self.hidden:
            layer = layer + hidden(nn.functional.silu(layer))
        return self.output(nn.functional.silu(layer))

    def loss(self, conditions: Tensor, samples: Tensor, generator: torch.Generator) -> Tensor:
        """The field's squared error, weighted by (1 - t)².

        The weight may depend on t and x_t, but never on the target: weighting by the metric at
        the target's velocity would move the minimiser, and mass with it, to the slow direction.
        """
        time = LAST_TRAINED_TIME * torch.rand(len(samples), 1, generator=generator)
        state = torch.lerp(torch.randn(samples.shape, generator=generator), samples, time)
        return (self.endpoint(self.embed(conditions), state, time) - samples).square().mean()

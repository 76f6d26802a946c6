"""Small networks that predict failure and progress from a state and a choice, and their chooser."""

from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor, nn

from firl_core.swing import Swing
from firl_geometry.arrays import Array
from firl_learn.algorithms.critics import tail_of
from firl_learn.algorithms.networks import Normaliser
from firl_learn.failure.logs import HORIZON, Log
from firl_policy.control.choices import SLOWEST, Choices
from firl_policy.control.observation import COLUMN, OBSERVATIONS

MEMBERS = 5
_UNUSED = ("previous", "to_preview", "to_path_x", "time_to_go", "failure", "risk", "step_alpha")
STATE = tuple(name for name in OBSERVATIONS if not name.startswith(_UNUSED))
INPUTS = (*STATE, "failure_price", "risk_alpha")
_MIRRORED = ("_y", "_yaw", "_left", "_leftward", "drift", "roll")
_CHOICE_WIDTH = 4
_HIDDEN = (48, 48)
_EPOCHS = 6
_BATCH = 512
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.1
_PROGRESS_WEIGHT = 1.0
_RANGE_SLACK = 0.1  # of a range's width, on both sides
_PACES = (1.0, 0.8, 0.6, 0.4, SLOWEST)
_LEAST_PROGRESS = 0.05
# Any other choice must beat the follower's by this much, s for each second of path.
_RELUCTANCE = 0.05


class Ensemble(nn.Module):
    """Each member gives the logit of a failure within `HORIZON`, and the rate of progress."""

    def __init__(self) -> None:
        super().__init__()
        sizes = (len(STATE) + _CHOICE_WIDTH, *_HIDDEN, 2)
        self.normaliser = Normaliser(sizes[0])
        shapes = list(pairwise(sizes))
        self.weights = nn.ParameterList(torch.randn(MEMBERS, i, o) / i**0.5 / 2 for i, o in shapes)
        self.biases = nn.ParameterList(torch.zeros(MEMBERS, 1, o) for _, o in shapes)

    def forward(self, rows: Tensor) -> Tensor:
        """(MEMBERS, n, 2), for rows of `STATE` and a choice: (n, ...) or each member's own."""
        values: Tensor = self.normaliser(rows)
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (nn.functional.elu(values) if layer else values) @ weights + bias
        return values


class Chooser(nn.Module):
    """From `INPUTS` to a policy's outputs.

    A choice costs (time + price × chance of failure) / progress, so that standing is no refuge.
    It takes the one whose excess over the follower's cost has the least CVaR among the members.
    """

    candidates: Tensor
    outputs: Tensor
    reluctance: Tensor

    def __init__(self, ensemble: Ensemble) -> None:
        super().__init__()
        self.ensemble = ensemble
        walks = product(_PACES, [False], (Swing.MEDIUM, Swing.LOW, Swing.HIGH))
        table = np.array([*walks, (1.0, True, Swing.MEDIUM)])  # the follower's is the first
        self.register_buffer("candidates", torch.tensor(_encoded(table)))
        self.register_buffer("outputs", torch.tensor(Choices(*table.T).outputs()).float())
        self.register_buffer("reluctance", _RELUCTANCE * (torch.arange(len(table)) > 0))

    def forward(self, inputs: Tensor) -> Tensor:
        """(n, 3)."""
        count = self.candidates.shape[0]
        states = inputs[:, None, :-2].expand(-1, count, -1)
        rows = torch.cat([states, self.candidates.expand(inputs.shape[0], -1, -1)], -1)
        predicted = self.ensemble(rows.flatten(0, 1)).reshape(MEMBERS, -1, count, 2)
        chance = predicted[..., 0].sigmoid()
        progress = predicted[..., 1].clamp(min=_LEAST_PROGRESS)
        costs = (1 + inputs[:, -2:-1] * chance / HORIZON) / progress
        excess = (costs - costs[..., :1]).permute(1, 2, 0)
        _, tails = tail_of(excess, inputs[:, -1:])
        return self.outputs[(tails + self.reluctance).argmin(-1)]


def fit_ensemble(log: Log, seed: int) -> Ensemble:
    """Each member learns from its own resampling of the crossings, and from their mirror images."""
    torch.manual_seed(seed)
    rows = torch.tensor(np.column_stack([states_of(log), _encoded(log.choices)]))
    signs = [-1 if name.endswith(_MIRRORED) else 1 for name in STATE]
    mirror = torch.tensor(signs + [1] * _CHOICE_WIDTH)
    failed = torch.tensor(log.failed_soon).float()
    rates = torch.tensor(log.progress_rate).float()
    drawn = np.random.default_rng(seed).poisson(size=(MEMBERS, len(log.decisions)))
    counts = torch.tensor(np.repeat(drawn, log.decisions, axis=1)).float()
    ensemble = Ensemble()
    ensemble.normaliser.update(torch.cat([rows, rows * mirror]))
    with torch.no_grad():
        ensemble.biases[-1][:] = torch.stack([failed.mean().logit(1e-4), rates.nanmean()])
    optimiser = torch.optim.AdamW(
        ensemble.weights, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    optimiser.add_param_group({"params": ensemble.biases, "weight_decay": 0.0})
    batches = [each for _ in range(_EPOCHS) for each in torch.randperm(len(rows)).split(_BATCH)]
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
    for batch in batches:
        flipped = torch.rand(MEMBERS, len(batch), 1) < 0.5
        logits, progress = ensemble(rows[batch] * torch.where(flipped, mirror, 1)).unbind(-1)
        surprise = nn.functional.softplus(logits) - logits * failed[batch]
        miss = (progress - rates[batch].nan_to_num()) * rates[batch].isfinite()
        optimiser.zero_grad()
        (counts[:, batch] * (surprise + _PROGRESS_WEIGHT * miss**2)).mean().backward()
        optimiser.step()
        schedule.step()
    return ensemble


def _encoded(choices: Array) -> Array:
    """Rows of pace, pause and swing, as the networks take them."""
    pace, pause, swing = choices.T
    return np.column_stack([pace, pause, swing == Swing.LOW, swing == Swing.HIGH]).astype(
        np.float32
    )


def states_of(log: Log, names: tuple[str, ...] = STATE) -> Array:
    """The named columns of its observations."""
    return log.observations[:, [COLUMN[name] for name in names]]


def ranges_of(log: Log) -> dict[str, tuple[float, float]]:
    """For each of `STATE`, the values that the log vouches for."""
    states = states_of(log)
    low = states.min(axis=0)
    high = states.max(axis=0)
    slack = _RANGE_SLACK * (high - low)
    limits = zip((low - slack).tolist(), (high + slack).tolist(), strict=True)
    return dict(zip(STATE, limits, strict=True))

"""Training in three stages: the encoder, then the predictor supervised, then by Geometric RL.

Each stage has a checkpoint of its own, and resumes where it was stopped.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor

from firl_core.config import Config
from firl_learn.runners.checkpoints import load_checkpoint, save_checkpoint
from firl_learn.world_model import losses
from firl_learn.world_model.dataset import WINDOW, Walks
from firl_learn.world_model.encoder import Encoder, PoseContrast
from firl_learn.world_model.poincare import Ball, Flat
from firl_learn.world_model.predictor import Predictor

_SAVE_EVERY = 250
_WARM_UP = 30  # steps
_WEIGHT_DECAY = 0.04
# Mirroring an image's rows, its columns or both mirrors the twists so.
_MIRRORS = {(): (1, 1, 1), (1,): (1, -1, -1), (2,): (-1, 1, -1), (1, 2): (-1, -1, 1)}
Report = Callable[[str], None]
Encode = Callable[[Tensor], Tensor]
Loss = Callable[[torch.Generator], Tensor]


class WorldModelConfig(Config):
    """The size of the data and of each stage, and the predictor's geometry."""

    seed: int = Field(0, ge=0, lt=2**63, description="of the walks, the weights and the batches")
    walks: int = Field(800, ge=0, le=20_000, description="simulated, of 24 images each")
    encoder_steps: PositiveInt = 2000
    supervised_steps: NonNegativeInt = 2000
    geometric_steps: NonNegativeInt = 500
    space: Literal["hyperbolic", "euclidean"] = "hyperbolic"
    learn_curvature: bool = True
    triangle: losses.Triangle = "published"
    triangle_weight: NonNegativeFloat = Field(0.1, description="β")
    batch: int = Field(64, ge=2, le=4096, description="windows per step; the encoder takes half")
    rate: float = Field(0.003, gt=0, le=0.1, description="the predictor's; half in a second stage")

    @model_validator(mode="after")
    def _trains(self) -> "WorldModelConfig":
        if not self.supervised_steps + self.geometric_steps:
            raise ValueError("supervised_steps and geometric_steps cannot both be 0")
        return self


def digest(arrays: list[Any]) -> str:
    """Sixteen characters that tell weights, or data, from others."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def train_encoder(walks: Walks, config: WorldModelConfig, folder: Path, report: Report) -> Encoder:
    """The encoder, frozen."""
    torch.manual_seed(config.seed)
    encoder = Encoder()
    run = config.model_dump(include={"seed", "encoder_steps", "batch"})
    run["data"] = digest([walks.poses, walks.images])
    loss = PoseContrast(encoder, walks, config.batch // 2)
    _fit(encoder, loss, config.encoder_steps, 0.006, folder / "encoder.pt", run, report)
    return encoder.requires_grad_(False).eval()


class Windows:
    """Random stretches of the walks, as features and twists; mirrored, or walked backwards."""

    def __init__(self, walks: Walks, encode: Encode) -> None:
        windows = walks.windows(WINDOW)
        images = torch.from_numpy(walks.images).split(256)
        self._windows = torch.tensor(windows)
        self._twists = torch.tensor(walks.twists(windows))
        self._signs = torch.tensor(list(_MIRRORS.values()))
        self.features = torch.stack(
            [torch.cat([encode(part.float().flip(axes)) for part in images]) for axes in _MIRRORS]
        )

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """(count, WINDOW + 1, size) features, and the (count, WINDOW, 3) twists between them."""
        rows = torch.randint(len(self._windows), (count,), generator=generator)
        mirrors = torch.randint(len(_MIRRORS), (count, 1), generator=generator)
        states = self.features[mirrors, self._windows[rows]]
        twists = (self._twists[rows] * self._signs[mirrors]).float()
        half = count // 2
        states[:half], twists[:half] = states[:half].flip(1), -twists[:half].flip(1)
        return states, twists


def train_predictor(
    windows: Windows, config: WorldModelConfig, folder: Path, report: Report
) -> Predictor:
    """Both stages, or the one that has steps. The encoder takes no part in either."""
    torch.manual_seed(config.seed)
    space = (
        Ball().requires_grad_(config.learn_curvature) if config.space == "hyperbolic" else Flat()
    )
    predictor = Predictor(windows.features.shape[-1], space)

    def supervised(generator: torch.Generator) -> Tensor:
        return losses.supervised(predictor, *windows.draw(config.batch, generator))

    def geometric(generator: torch.Generator) -> Tensor:
        batch = windows.draw(config.batch, generator)
        return losses.geometric(predictor, *batch, config.triangle, config.triangle_weight)

    rate = config.rate
    run = config.model_dump() | {"data": digest([windows.features.numpy()])}
    for name, loss, steps in (
        ("supervised", supervised, config.supervised_steps),
        ("geometric", geometric, config.geometric_steps),
    ):
        if steps:
            _fit(predictor, loss, steps, rate, folder / f"{name}.pt", run, report)
            rate /= 2
    return predictor.requires_grad_(False).eval()


def _fit(
    network: torch.nn.Module,
    loss: Loss,
    steps: int,
    rate: float,
    checkpoint: Path,
    run: dict[str, Any],
    report: Report,
) -> None:
    """AdamW, with a rate that falls linearly to 0. Only matrices decay."""
    weights = list(network.parameters())
    matrices, rest = ([w for w in weights if (w.ndim > 1) == wanted] for wanted in (True, False))
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": rest, "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
    generator = torch.Generator().manual_seed(run["seed"] + steps)
    done = 0
    if saved := load_checkpoint(checkpoint, {"run": run}):
        done = saved["step"]
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        generator.set_state(saved["generator"])
    recent = []
    for step in range(done + 1, steps + 1):
        for group in optimiser.param_groups:
            group["lr"] = rate * min(step / _WARM_UP, 1 - (step - 1) / steps)
        optimiser.zero_grad()
        value = loss(generator)
        value.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        recent.append(value.item())
        if step % _SAVE_EVERY == 0 or step == steps:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            position = {"step": step, "generator": generator.get_state()}
            save_checkpoint(checkpoint, {"run": run}, state | position)
            report(f"{checkpoint.stem}: step {step} of {steps}, loss {np.mean(recent):.4f}")
            recent.clear()

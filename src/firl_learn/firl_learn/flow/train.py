"""Generating geodesics and fitting a flow to them. Both stages resume where they were stopped."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from firl_core.config import Config
from firl_core.io.files import atomic_write
from firl_core.onnx_model import ModelCard
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.flow.network import STEP_TIMES, PathFlow
from firl_learn.runners.checkpoints import CHECKPOINT_VERSION, load_checkpoint, save_checkpoint
from firl_learn.runners.export import export
from firl_planner.flow.model import observations

_SAVE_EVERY = 1000


class FlowConfig(Config):
    """The size of the data, the network and the training."""

    seed: int = Field(0, ge=0, description="of the data, the weights and the batches")
    paths: int = Field(200_000, ge=2, le=20_000_000, description="geodesics to train on")
    steps: PositiveInt = Field(12_000, description="of the optimiser")
    batch: int = Field(2048, ge=1, le=65_536, description="paths per step")
    width: int = Field(192, ge=1, le=2048, description="units per layer")
    depth: int = Field(4, ge=1, le=32, description="residual layers")
    rate: PositiveFloat = Field(0.003, description="peak learning rate")
    bfloat16: bool = Field(True, description="multiply in bfloat16; slow on a CPU that lacks it")


@dataclass(frozen=True)
class FlowTask:
    """What a flow is for. `generate(count, rng)` gives rows of conditions and then the sample."""

    kind: str
    conditions: tuple[str, ...]
    generate: Callable[[int, np.random.Generator], Array]
    ranges: dict[str, tuple[float, float]]
    chunk: int = 4000  # paths between saves


def train(
    task: FlowTask, config: FlowConfig, folder: Path, report: Callable[[str], None]
) -> tuple[PathFlow, torch.Tensor]:
    """The trained network, and its conditions. `folder` keeps the data and the checkpoint."""
    checkpoint = folder / "checkpoint.pt"
    identity = {"run": {"kind": task.kind, **config.model_dump()}}
    saved = load_checkpoint(checkpoint, identity)
    rows = torch.from_numpy(_data(task, config, folder, report))
    conditions = rows[:, : len(task.conditions)]
    samples = rows[:, len(task.conditions) :]
    torch.manual_seed(config.seed)
    learner = _Learner(PathFlow(conditions, samples.shape[1], config.width, config.depth), config)
    if saved:
        learner.restore(saved)
    while learner.step < config.steps:
        count = min(_SAVE_EVERY, config.steps - learner.step)
        loss = np.mean([learner.learn(conditions, samples) for _ in range(count)])
        save_checkpoint(checkpoint, identity, learner.state())
        report(f"step {learner.step} of {config.steps}: loss {loss:.5f}")
    return learner.network.eval(), conditions


def save(
    network: PathFlow, conditions: torch.Tensor, task: FlowTask, seed: int, command: str, path: Path
) -> None:
    """Export the whole integration, from conditions and noise to samples, as one graph."""
    size = network.output.out_features
    noise = torch.randn(2, size, generator=torch.Generator().manual_seed(seed))
    card = ModelCard(
        kind=task.kind,
        observations=observations(task.conditions, size),
        command=command,
        seed=seed,
        details={"ranges": task.ranges, "step_times": STEP_TIMES},
    )
    export(network, torch.cat([conditions[:2], noise], dim=1), card, path)


class _Learner:
    """Muon for the square matrices and Adam for the rest, with a rate that falls linearly to 0."""

    def __init__(self, network: PathFlow, config: FlowConfig) -> None:
        self.network = network
        self.step = 0
        self._config = config
        self._generator = torch.Generator().manual_seed(config.seed)
        square = [layer.get_parameter("weight") for layer in network.hidden]
        rest = [p for p in network.parameters() if all(p is not matrix for matrix in square)]
        self._optimisers = (
            torch.optim.Muon(square, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(rest, betas=(0.9, 0.99)),
        )

    def learn(self, conditions: torch.Tensor, samples: torch.Tensor) -> float:
        config = self._config
        batch = torch.randint(len(samples), (config.batch,), generator=self._generator)
        with torch.autocast("cpu", torch.bfloat16, enabled=config.bfloat16):
            loss = self.network.loss(conditions[batch], samples[batch], self._generator)
        self.network.zero_grad()
        loss.backward()
        rate = config.rate * min((self.step + 1) / 50, 1 - self.step / config.steps)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        self.step += 1
        return loss.item()

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "generator": self._generator.get_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        self._generator.set_state(state["generator"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"]):
            optimiser.load_state_dict(saved)


def _data(task: FlowTask, config: FlowConfig, folder: Path, report: Callable[[str], None]) -> Array:
    chunks = []
    for done in range(0, config.paths, task.chunk):
        count = min(task.chunk, config.paths - done)
        path = folder / f"{task.kind}-v{CHECKPOINT_VERSION}-seed{config.seed}-{done}+{count}.npy"
        if not path.exists():
            with atomic_write(path) as scratch:
                np.save(scratch, task.generate(count, np.random.default_rng([config.seed, done])))
            report(f"geodesics: {done + count} of {config.paths}")
        try:
            chunks.append(np.load(path))
        except (ValueError, EOFError):
            raise InputError(f"geodesics {path}: cannot be read; delete it") from None
    return np.concatenate(chunks)

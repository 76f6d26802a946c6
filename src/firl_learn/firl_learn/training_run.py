"""A whole training run: rounds of the trainer, checkpoints that resume, and the export."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch

from firl_core.model import ModelCard
from firl_learn.checkpoints import load_checkpoint, save_checkpoint
from firl_learn.export import export
from firl_learn.trainer import Task, Trainer, TrainerConfig

_ROUNDS_PER_TASK = 40


class ReportingTask(Task, Protocol):
    """A task that can say how its episodes have gone."""

    def report(self) -> dict[str, float]:
        """Figures since the task was made."""


@dataclass(frozen=True)
class Recipe:
    """What to train. `make_task(seed, progress)` draws fresh worlds, harder as training goes on."""

    trainer: TrainerConfig
    outputs: int
    make_task: Callable[[int, float], ReportingTask]
    card: ModelCard


def train(recipe: Recipe, steps: int, folder: Path, show: Callable[[int, str], None]) -> Path:
    """Train for `steps`, going on from the checkpoint in `folder`, and give the ONNX file.

    A checkpoint is written whenever the worlds are drawn anew, so a resumed run is the same run.
    """
    torch.set_num_threads(1)
    card, checkpoint = recipe.card, folder / "checkpoint.pt"
    trainer = Trainer(recipe.trainer, len(card.observations), recipe.outputs, card.seed)
    identity = {"command": card.command, "trainer": recipe.trainer.model_dump()}
    if saved := load_checkpoint(checkpoint, identity):
        trainer.restore(saved)
    while trainer.steps < steps:
        task = recipe.make_task(card.seed * 10**10 + trainer.steps, trainer.steps / steps)
        figures = _practise(trainer, task, steps, show)
        save_checkpoint(checkpoint, identity, trainer.state())
        _log(folder / "progress.csv", {"steps": trainer.steps, **figures})
    samples = torch.tensor(recipe.make_task(card.seed, 1.0).observations[::37][:4]).float()
    export(trainer.policy, samples, card, folder / f"{card.kind}.onnx")
    return folder / f"{card.kind}.onnx"


def _practise(
    trainer: Trainer, task: ReportingTask, steps: int, show: Callable[[int, str], None]
) -> dict[str, float]:
    costs: list[float] = []
    while len(costs) < _ROUNDS_PER_TASK and trainer.steps < steps:
        costs.append(trainer.iterate(task, trainer.steps / steps))
        show(trainer.steps, f"cost {costs[-1]:.3f}")
    spread = float(trainer.actor.log_spread.detach().exp().mean())
    return {"cost": sum(costs) / len(costs), "spread": spread, **task.report()}


def _log(path: Path, row: dict[str, float]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(row))
        if not file.tell():
            writer.writeheader()
        writer.writerow({name: f"{value:.8g}" for name, value in row.items()})

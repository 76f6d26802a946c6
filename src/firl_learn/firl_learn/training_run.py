"""A whole training run: rounds of the trainer, checkpoints that resume, and the export."""

import csv
import pickle
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch

from firl_core.files import replacing, require_version
from firl_core.model import ModelCard
from firl_geometry.errors import InputError
from firl_learn.export import export
from firl_learn.trainer import Task, Trainer, TrainerConfig

CHECKPOINT_VERSION = 1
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
    if checkpoint.exists():
        trainer.restore(_read_checkpoint(checkpoint, identity))
    while trainer.steps < steps:
        task = recipe.make_task(card.seed * 10**10 + trainer.steps, trainer.steps / steps)
        figures = _practise(trainer, task, steps, show)
        with replacing(checkpoint) as scratch:
            torch.save({"version": CHECKPOINT_VERSION, **identity, **trainer.state()}, scratch)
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


def _read_checkpoint(path: Path, identity: dict[str, Any]) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(path, weights_only=True)
    except (RuntimeError, EOFError, IndexError, pickle.UnpicklingError, zipfile.BadZipFile):
        raise InputError(f"checkpoint {path}: the file is damaged") from None
    require_version(state.get("version"), CHECKPOINT_VERSION, f"checkpoint {path}")
    if any(state.get(key) != value for key, value in identity.items()):
        made_by = state.get("command", "another command")
        raise InputError(f"checkpoint {path} belongs to `{made_by}`; give another --out")
    return state


def _log(path: Path, row: dict[str, float]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(row))
        if not file.tell():
            writer.writeheader()
        writer.writerow({name: f"{value:.8g}" for name, value in row.items()})

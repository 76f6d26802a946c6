"""A whole training run: rounds of the trainer, logs, checkpoints that resume, and the export."""

import csv
import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from firl_core.io.files import atomic_write
from firl_core.onnx_model import ModelCard
from firl_geometry.errors import InputError
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.trainer import DivergedError, Trainer
from firl_learn.envs.base import Show, TaskConfig, VecEnv
from firl_learn.experiments.results import MAX_STEPS
from firl_learn.runners.checkpoints import load_checkpoint, save_checkpoint
from firl_learn.runners.export import export

Log = list[dict[str, float]]


@dataclass(frozen=True)
class Recipe:
    """What to train. `make_task(seed, progress)` draws fresh worlds, harder as training goes on."""

    trainer: TrainerConfig
    outputs: int
    make_task: Callable[[int, float], VecEnv]
    card: ModelCard

    @classmethod
    def of(
        cls, trainer: TrainerConfig, task: TaskConfig, seed: int, command: str, **details: Any
    ) -> "Recipe":
        """For a task on which methods are compared. `details` go on the model's card."""
        face = task.interface()
        card = ModelCard(
            kind=face.kind,
            observations=face.observations,
            command=command,
            seed=seed,
            details=face.details | details,
        )
        return cls(trainer, face.outputs, task.lesson, card)


class TrainingRun:
    """A recipe in its folder, at the checkpoint that is there.

    A checkpoint is written whenever the worlds are drawn anew, so a resumed run is the same run.
    """

    def __init__(self, recipe: Recipe, folder: Path, device: str = "cpu") -> None:
        torch.set_num_threads(1)
        self._recipe = recipe
        self._folder = folder
        card = recipe.card
        sizes = len(card.observations), recipe.outputs
        self._trainer = Trainer(recipe.trainer, *sizes, card.seed, device)
        self._checkpoint = folder / "checkpoint.pt"
        self._identity: dict[str, Any] = {"command": card.command, "card": card.model_dump_json()}
        self._identity["trainer"] = recipe.trainer.model_dump()
        self.log: Log = []
        if saved := load_checkpoint(self._checkpoint, self._identity):
            self._trainer.restore(saved)
            self.log = saved["log"]

    def train(self, steps: int, show: Show) -> None:
        """Go on until `steps` have been taken in all."""
        trainer = self._trainer
        seed = self._recipe.card.seed
        with (
            _alone_in(self._folder),
            SummaryWriter(self._folder / "tensorboard", purge_step=trainer.steps + 1) as board,
        ):
            while trainer.steps < steps:
                task = self._recipe.make_task(
                    seed * MAX_STEPS + trainer.steps, trainer.steps / steps
                )
                self.log.append(self._practise(task, steps, show, board))
                board.flush()
                state = trainer.state() | {"log": self.log}
                save_checkpoint(self._checkpoint, self._identity, state)
                self._write_log()

    def export(self) -> Path:
        """Write the policy as ONNX, and give the file."""
        card = self._recipe.card
        path = self._folder / f"{self._recipe.card.kind}.onnx"
        samples = torch.tensor(self._recipe.make_task(card.seed, 1.0).observations[::37][:4])
        export(self._trainer.policy, samples.float(), card, path)
        return path

    def _practise(self, task: VecEnv, steps: int, show: Show, board: Any) -> dict[str, float]:
        trainer = self._trainer
        rounds = list[dict[str, float]]()
        while len(rounds) < trainer.config.rounds and trainer.steps < steps:
            try:
                rounds.append(trainer.iterate(task, trainer.steps / steps))
            except DivergedError as error:
                kept = f"{self._checkpoint} keeps step {self.log[-1]['steps']}" if self.log else ""
                raise DivergedError(f"{error}; {kept or 'there is no checkpoint yet'}") from error
            for name, value in rounds[-1].items():
                board.add_scalar(f"trainer/{name}", value, trainer.steps)
            show(trainer.steps, f"cost {rounds[-1]['cost']:.3f}")
        report = {name: float(value) for name, value in task.report().items()}
        for name, value in report.items():
            board.add_scalar(f"task/{name}", value, trainer.steps)
        means = {name: float(np.mean([row[name] for row in rounds])) for name in rounds[0]}
        return {"steps": trainer.steps, **means, **report}

    def _write_log(self) -> None:
        with (
            atomic_write(self._folder / "progress.csv") as path,
            path.open("w", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(self.log[0])
            writer.writerows([f"{value:.10g}" for value in row.values()] for row in self.log)


def train(recipe: Recipe, steps: int, folder: Path, show: Show, device: str = "cpu") -> Path:
    """Train for `steps`, going on from the checkpoint in `folder`, and give the ONNX file."""
    run = TrainingRun(recipe, folder, device)
    run.train(steps, show)
    return run.export()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another run is training there") from None
        yield

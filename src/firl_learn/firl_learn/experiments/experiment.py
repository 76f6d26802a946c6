"""One method on one task with one seed: its settings, its training and its scores."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pydantic

from firl_core.config import Config, flatten, nest, parse_overrides, validate
from firl_core.onnx_model import Model
from firl_geometry.errors import InputError
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.trainer import DivergedError
from firl_learn.envs.base import Controller, TaskConfig
from firl_learn.envs.path_following import follow
from firl_learn.experiments.evaluation import evaluate
from firl_learn.experiments.migration import settings_of_version_1
from firl_learn.experiments.registry import FOLLOWER, find_method, find_task
from firl_learn.experiments.results import Job, Result, read_record, write_record
from firl_learn.runners.training_run import Recipe, TrainingRun

JOB_FILE = "job.json"


class ExperimentSettings(Config):
    """All that `--set` reaches."""

    task: TaskConfig
    trainer: TrainerConfig

    def flat(self) -> dict[str, Any]:
        """With dotted keys, as a result keeps them."""
        return flatten(self.model_dump(mode="json"))


def make_job(task: str, method: str, steps: int | None, seed: int, pairs: Iterable[str]) -> Job:
    """A checked job from what a user typed. Without `steps`, it has the task's budget."""
    steps = find_task(task).steps if steps is None else steps
    values = {"task": task, "method": method, "steps": steps, "seed": seed, "overrides": [*pairs]}
    job = validate(Job, values, "options")
    resolve(job)
    return job


def trains(job: Job) -> bool:
    """Whether it has a policy to learn."""
    return job.method.partition(":")[0] != FOLLOWER


def resolve(job: Job, more: Iterable[str] = ()) -> ExperimentSettings:
    """The task's own settings, under the method's, under the job's, under the method's variant."""
    entry = find_task(job.task)
    method, *variant = job.method.split(":")
    values = flatten({"task": entry.task.model_dump(), "trainer": entry.trainer.model_dump()})
    own = parse_overrides([*job.overrides, *variant])
    if job.version == 1:
        own.pop("trainer.refund", None)
    values |= find_method(method, entry) | settings_of_version_1(job) | own | parse_overrides(more)
    kind = pydantic.create_model(
        "Settings", __base__=ExperimentSettings, task=(type(entry.task), ...)
    )
    return validate(kind, nest(values), f"settings of {job.task}")


def as_stored(job: Job, folder: Path) -> Job:
    """If the folder holds this job from an older release, that one, so that its run goes on."""
    if not (folder / JOB_FILE).exists():
        return job
    stored = read_record(Job, folder / JOB_FILE)
    return stored if stored == job.model_copy(update={"version": stored.version}) else job


def open_run(job: Job, folder: Path, device: str) -> TrainingRun:
    """The job's run, at its checkpoint. The folder says which job it holds."""
    job = as_stored(job, folder)
    settings = resolve(job)
    recipe = Recipe.of(
        settings.trainer, settings.task, job.seed, job.command, settings=settings.flat()
    )
    run = TrainingRun(recipe, folder, device)
    write_record(folder / JOB_FILE, job)
    return run


def load_controller(task: TaskConfig, folder: Path) -> Controller:
    """The policy that a run exported. What is scored is the file that would be deployed."""
    interface = task.interface()
    return Model(folder / f"{interface.kind}.onnx", interface.kind, interface.observations)


def _heeds(job: Job, settings: ExperimentSettings, varied: str) -> bool:
    """The follower does not see the normal's noise, and only a nested critic teaches α."""
    if varied == "risk_alpha":
        return trains(job) and settings.trainer.critic in ("quantile", "action_quantile")
    return trains(job) or varied != "normal_noise"


def run_job(job: Job, folder: Path, device: str, episodes: int) -> Result:
    """Train, or go on training, and score under the task's own settings and each variation."""
    if as_stored(job, folder) != job:
        raise InputError(
            f"{folder}: it holds a run of an older form of the task; give another --out"
        )
    settings = resolve(job)
    diverged = None
    act: Controller = follow
    if trains(job):
        try:
            open_run(job, folder, device).train(job.steps, lambda *_: None)
        except DivergedError as error:
            diverged = str(error.__cause__)
        open_run(job, folder, device).export()
        act = load_controller(settings.task, folder)
    scores = evaluate(settings.task, act, job.seed, episodes)
    for varied, task in settings.task.variations():
        if _heeds(job, settings, varied):
            scores += evaluate(task, act, job.seed, episodes, varied)
    return Result(job=job, settings=settings.flat(), diverged=diverged, scores=tuple(scores))

"""The methods and the tasks by name. A method is a few settings over a task's own."""

from dataclasses import dataclass
from typing import Any

from firl_geometry.errors import InputError
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.envs.base import TaskConfig
from firl_learn.envs.gymnasium_env import GymnasiumConfig
from firl_learn.envs.path_following import POLICY_TRAINER, SpotConfig
from firl_learn.envs.planar import PlanarConfig

FOLLOWER = "follower"  # Spot's path follower, which is scored but not trained
GYMNASIUM = "gym:"


def _method(critic: str, geometry: str, **trainer: Any) -> dict[str, Any]:
    settings = {"critic": critic, "span": "step", "tail_share": 1.0} | trainer
    return {"task.geometry": geometry} | {
        f"trainer.{key}": value for key, value in settings.items()
    }


METHODS = {
    "ppo": _method("mean", "none"),
    "cvar-ppo": _method("episode_tail", "none"),
    "distributional": _method("distribution", "none"),
    "riemannian": _method("mean", "riemannian"),
    "quasimetric": _method("quasimetric", "none"),
    "ppo-finsler": _method("mean", "finsler"),
    "firl": _method("action_quantile", "finsler", span="trace", tail_share=0.8),
    "firl-paper": _method("quantile", "finsler", advantage="plain"),
}
# For rare failures a CVaR is only a larger penalty, so these are the baselines to beat.
PENALISED_PPO = tuple(f"ppo:task.penalty_scale={scale}" for scale in (3, 10))


@dataclass(frozen=True)
class TaskEntry:
    """A task, the trainer that every method starts from, their budget, and which are compared."""

    task: TaskConfig
    trainer: TrainerConfig
    steps: int = 2_000_000
    methods: tuple[str, ...] = (*METHODS, *PENALISED_PPO)


_TRAINER = TrainerConfig(
    critic="mean",
    neutral_share=0.2,
    hidden=(64, 64),
    horizon=32,
    discount=0.985,
    trace=0.93,
    spread=0.5,
    minibatch=1024,
    learning_rate=2e-3,
)


def _planar(**conditions: Any) -> TaskEntry:
    task = PlanarConfig(deadline=15, **conditions)
    return TaskEntry(task, _TRAINER.model_copy(update={"neutral_share": task.metric_after}))


TASKS = {
    "hopper": _planar(body="hopper", slope=0.21, shove=0.5, distance=15),
    "walker": _planar(body="walker", slope=0.14, shove=0.72, distance=15),
    "cheetah": _planar(body="cheetah", wind=-8, gust=5, shove=2.2, distance=20),
    "spot": TaskEntry(
        SpotConfig(),
        POLICY_TRAINER,
        200_000,
        (FOLLOWER, "ppo", *PENALISED_PPO, "firl"),
    ),
}


def find_task(name: str) -> TaskEntry:
    """A built-in task, or `gym:ID`."""
    if name.startswith(GYMNASIUM):
        task = GymnasiumConfig(environment=name.removeprefix(GYMNASIUM))
        trainer = _TRAINER.model_copy(update={"horizon": 128, "minibatch": 256})
        return TaskEntry(task, trainer, 1_000_000, ("ppo", "cvar-ppo", "firl:task.geometry=none"))
    if name not in TASKS:
        raise InputError(f"no task '{name}'; choose from: {', '.join(TASKS)}, {GYMNASIUM}ID")
    return TASKS[name]


def find_method(name: str, entry: TaskEntry) -> dict[str, Any]:
    """The settings of a method."""
    methods: dict[str, dict[str, Any]] = METHODS | (
        {FOLLOWER: {}} if FOLLOWER in entry.methods else {}
    )
    if name not in methods:
        raise InputError(f"no method '{name}' for this task; choose from: {', '.join(methods)}")
    return methods[name]

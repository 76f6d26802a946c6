"""The methods and the tasks by name. A method is a few settings over a task's own."""

from dataclasses import dataclass
from typing import Any

from firl_geometry.errors import InputError
from firl_learn.gymnasium_task import GymnasiumConfig
from firl_learn.planar_task import PlanarConfig
from firl_learn.policy_task import POLICY_TRAINER, SpotConfig
from firl_learn.task import TaskConfig
from firl_learn.trainer_config import TrainerConfig

FOLLOWER = "follower"  # Spot's plain path follower, which is scored but not trained
GYMNASIUM = "gym:"


def _method(critic: str, geometry: str, advantage: str = "tail") -> dict[str, Any]:
    return {"trainer.critic": critic, "trainer.advantage": advantage, "task.geometry": geometry}


METHODS = {
    "ppo": _method("mean", "none"),
    "cvar-ppo": _method("episode_tail", "none"),
    "distributional": _method("distribution", "none"),
    "riemannian": _method("mean", "riemannian"),
    "quasimetric": _method("quasimetric", "none"),
    "ppo-finsler": _method("mean", "finsler"),
    "firl": _method("action_quantile", "finsler"),
    "firl-paper": _method("quantile", "finsler", "plain"),
}


@dataclass(frozen=True)
class Entry:
    """A task, the trainer that every method starts from, their budget, and which are compared."""

    task: TaskConfig
    trainer: TrainerConfig
    steps: int = 2_000_000
    methods: tuple[str, ...] = tuple(METHODS)


_TRAINER = TrainerConfig(
    critic="mean",
    hidden=(64, 64),
    horizon=32,
    discount=0.99,
    trace=0.95,
    spread=0.5,
    minibatch=512,
    learning_rate=1e-3,
)
TASKS = {
    "hopper": Entry(
        PlanarConfig(body="hopper", slope=0.21, shove=0.7, distance=10, deadline=10), _TRAINER
    ),
    "walker": Entry(
        PlanarConfig(body="walker", slope=0.14, shove=0.5, distance=10, deadline=10), _TRAINER
    ),
    "cheetah": Entry(
        PlanarConfig(body="cheetah", wind=-8, gust=5, shove=1.8, distance=30, deadline=15), _TRAINER
    ),
    "spot": Entry(
        SpotConfig(grounds=("ramp", "stairs", "beam") * 3, patches=0.5),
        POLICY_TRAINER,
        800_000,
        (FOLLOWER, "ppo", "cvar-ppo", "firl"),
    ),
}


def find_task(name: str) -> Entry:
    """A built-in task, or `gym:ID`."""
    if name.startswith(GYMNASIUM):
        task = GymnasiumConfig(environment=name.removeprefix(GYMNASIUM))
        trainer = _TRAINER.model_copy(update={"horizon": 128, "minibatch": 256})
        return Entry(task, trainer, 1_000_000, ("ppo", "cvar-ppo", "firl:task.geometry=none"))
    if name not in TASKS:
        raise InputError(f"no task '{name}'; choose from: {', '.join(TASKS)}, {GYMNASIUM}ID")
    return TASKS[name]


def find_method(name: str, entry: Entry) -> dict[str, Any]:
    """The settings of a method."""
    methods: dict[str, dict[str, Any]] = METHODS | (
        {FOLLOWER: {}} if FOLLOWER in entry.methods else {}
    )
    if name not in methods:
        raise InputError(f"no method '{name}' for this task; choose from: {', '.join(methods)}")
    return methods[name]

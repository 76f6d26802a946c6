"""`firl bench training`: steps a second beside Stable-Baselines3, and the policy's own time."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from firl_core.state import BodyState
from firl_geometry.errors import InputError
from firl_learn.algorithms.networks import ACTIVATION
from firl_learn.envs.courses import draw_course
from firl_learn.envs.crossings import ENVELOPE, SHARED
from firl_learn.experiments.experiment import make_job, open_run, resolve
from firl_learn.experiments.results import Job
from firl_policy.control.observation import PERIOD
from firl_policy.control.policy import Policy, PolicyConfig
from firl_terrain.config import CostConfig
from firl_tools.options.seeds import mean_and_spread, seed_arguments, seeds_of
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown

_BATCH = ["task.copies=64", "trainer.horizon=64"]
_LEVEL = ["task.gymnasium_stepping=true", "task.slope=0", "task.slope_spread=0", "task.shove=0"]
_BASELINE = "Stable-Baselines3's PPO, Hopper-v5"
_OURS = {
    "`ppo`, Gymnasium's stepping": ("ppo", _LEVEL),
    "`ppo`, Gymnasium's stepping, `task.threads=2`": ("ppo", [*_LEVEL, "task.threads=2"]),
    "`ppo`, `hopper` as it is": ("ppo", []),
    "`firl`, `hopper` as it is": ("firl", []),
}


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--rounds", type=int, default=10, help="of 4096 steps; default: 10")
    seed_arguments(parser, 3)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. The trainers take turns, after a round each that is not timed."""
    if not 1 <= args.rounds <= 10_000:
        raise InputError("--rounds must be from 1 to 10000")
    seeds = seeds_of(args)
    steps = 4096 * args.rounds
    _time_baseline(warm := make_job("hopper", "ppo", 4096, 0, _BATCH))
    _time_ours(warm)
    rates: dict[str, list[float]] = {name: [] for name in (_BASELINE, *_OURS)}
    with progress_bar("timing", len(seeds)) as show:
        for done, seed in enumerate(seeds, 1):
            rates[_BASELINE].append(_time_baseline(make_job("hopper", "ppo", steps, seed, _BATCH)))
            for name, (method, pairs) in _OURS.items():
                rates[name].append(
                    _time_ours(make_job("hopper", method, steps, seed, _BATCH + pairs))
                )
            show(done, "")
    rows = [
        [name, mean_and_spread(rate, 0), f"{np.mean(rate) / np.mean(rates[_BASELINE]):.2f}"]
        for name, rate in rates.items()
    ]
    print(markdown(["Trainer", "Steps/s", "Ratio"], rows))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"\nPeak memory, with both trainers in one process: {peak:.2f} GB")
    for name, seconds in zip(("median", "99th percentile"), np.percentile(_decisions(), [50, 99])):
        load = f"{seconds / PERIOD:.2%} of the control period"
        print(f"Spot's observation and inference, {name}: {1000 * seconds:.3f} ms, {load}")
    return 0


def _time_ours(job: Job) -> float:
    """With its logs and its checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        training = open_run(job, Path(folder), "cpu")
        start = time.perf_counter()
        training.train(job.steps, lambda *_: None)
        return job.steps / (time.perf_counter() - start)


def _time_baseline(job: Job) -> float:
    """With the job's network, batch and epochs, and normalised observations as it has."""
    settings = resolve(job)
    trainer = settings.trainer
    environments = make_vec_env("Hopper-v5", settings.task.copies, job.seed)
    model = PPO(
        "MlpPolicy",
        VecNormalize(environments, norm_reward=False),
        learning_rate=trainer.learning_rate,
        n_steps=trainer.horizon,
        batch_size=trainer.minibatch,
        n_epochs=trainer.epochs,
        policy_kwargs={"net_arch": list(trainer.hidden), "activation_fn": ACTIVATION},
        seed=job.seed,
        device="cpu",
    )
    start = time.perf_counter()
    model.learn(job.steps)
    return job.steps / (time.perf_counter() - start)


def _decisions() -> list[float]:
    """The seconds of each call of the policy stage, along a flight of stairs."""
    random = np.random.default_rng(0)
    course = draw_course("stairs", random, CostConfig())
    path = course.draw_path(random)
    policy = Policy(PolicyConfig(), SHARED)
    seconds = []
    for x, y, _ in np.repeat(path.poses, 50, axis=0):
        state = BodyState(0.0, np.array([x, y, 0.5]), np.array([0.0, 0, 0, 1]), np.zeros(3))
        start = time.perf_counter()
        policy.act(0.0, state, path, course.field, ENVELOPE)
        seconds.append(time.perf_counter() - start)
    return seconds[1:]  # the first loads the kernels

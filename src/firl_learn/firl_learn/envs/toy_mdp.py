"""A small decision problem whose nested CVaR is known exactly, to check the trainer against.

Three forks follow one another. At each, the safe route costs 2. The risky one costs 1, but may
lead into a ditch, from which it costs 5 more to reach the next fork. A positive action is safe.
"""

import numpy as np
import torch

from firl_geometry.arrays import Array
from firl_geometry.cvar import cvar
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.trainer import Trainer
from firl_learn.envs.base import StepResult

DITCH_CHANCES = np.array([0.1, 0.03, 0.3])
SAFE = 2.0
RISKY = 1.0
CLIMB = 5.0
DISCOUNT = 0.9
# state 2k is fork k, and 2k + 1 its ditch
_STATES = 6
_NUM_ENVS = 256
_ROUNDS = 100


class Forks:
    """The problem as a task, with the tail `alpha` at every step."""

    def __init__(self, alpha: float, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._states = np.zeros(_NUM_ENVS, int)
        self.observations = np.eye(_STATES)[self._states]
        self.alphas = np.full(_NUM_ENVS, alpha)

    def step(self, actions: Array) -> StepResult:
        """Take a route, or climb out of a ditch."""
        fork, in_ditch = np.divmod(self._states, 2)
        risks = (actions[:, 0] <= 0) & (in_ditch == 0)
        slips = risks & (self._random.random(_NUM_ENVS) < DITCH_CHANCES[fork])
        self._states = (2 * fork + np.where(slips, 1, 2)) % _STATES
        self.observations = np.eye(_STATES)[self._states]
        dones = self._states == 0
        costs = np.where(in_ditch, CLIMB, np.where(risks, RISKY, SAFE))
        return StepResult(costs, self.observations, dones, dones)

    def report(self) -> dict[str, float]:
        """Nothing."""
        return {}


def solve(alpha: float, safe: Array | None = None) -> tuple[Array, Array]:
    """Value iteration of V = min c + γ CVaR[V′]: whether each fork's route is safe, and its value.

    Given `safe`, the values of those routes instead.
    """
    values = np.zeros(4)
    chances = np.column_stack([DITCH_CHANCES, 1 - DITCH_CHANCES])
    for _ in DITCH_CHANCES:
        ahead = np.column_stack([CLIMB + DISCOUNT * values[1:], values[1:]])
        sure = SAFE + DISCOUNT * values[1:]
        risky = RISKY + DISCOUNT * cvar(ahead, alpha, chances)
        routes = sure <= risky if safe is None else safe
        values[:3] = np.where(routes, sure, risky)
    return routes, values[:3]


def learn(alpha: float, seed: int, **settings: str) -> tuple[Array, Array]:
    """The same two, as the trainer finds them. `settings` choose its critic and advantage."""
    torch.set_num_threads(1)
    small = {"hidden": (32,), "horizon": 8, "epochs": 2, "minibatch": 512, "spread": 1.0}
    small |= {"discount": DISCOUNT, "trace": 0.5, "learning_rate": 0.003, "clip": 0.03}
    trainer = Trainer(TrainerConfig.model_validate(small | settings), _STATES, 1, seed)
    task = Forks(alpha, seed)
    forks = torch.eye(_STATES)[::2]
    for done in range(_ROUNDS):
        trainer.iterate(task, done / _ROUNDS)
    with torch.no_grad():
        values = trainer.critic.values(trainer.normaliser(forks), torch.full((3,), alpha))
        return trainer.policy(forks)[:, 0].numpy() > 0, values.numpy()

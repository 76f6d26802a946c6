import numpy as np
import pytest
import torch

from firl_core.model import Model, ModelCard
from firl_geometry.cvar import cvar
from firl_geometry.errors import FirlError, InputError
from firl_learn.critics import accumulate, tail_of
from firl_learn.gait_task import GaitTask
from firl_learn.networks import Normaliser
from firl_learn.trainer import Outcome, Trainer, TrainerConfig, clipped_cost
from firl_learn.training_run import Recipe, train

torch.set_num_threads(1)
SMALL = {"hidden": (16,), "horizon": 2, "spread": 1.0, "learning_rate": 0.02}


class Gamble:
    """A positive action costs 2 for sure. A negative one costs 1, or 6 one time in ten."""

    def __init__(self, alpha, seed=0):
        self.random = np.random.default_rng(seed)
        self.observations, self.alphas = np.zeros((256, 1)), np.full(256, alpha)

    def step(self, actions):
        costs = np.where(actions[:, 0] > 0, 2.0, np.where(self.random.random(256) < 0.1, 6.0, 1.0))
        return Outcome(costs, self.observations, np.ones(256, bool), np.ones(256, bool))

    def report(self):
        return {}


@pytest.mark.parametrize(
    ("critic", "alpha", "safe", "value"),
    [("quantile", 0.1, True, 2.0), ("quantile", 1.0, False, 1.5), ("mean", 1.0, False, 1.5)],
)
def test_caution_takes_the_sure_cost_and_neutrality_gambles(critic, alpha, safe, value):
    trainer, task = Trainer(TrainerConfig(critic=critic, **SMALL), 1, 1, seed=0), Gamble(alpha)
    for done in range(80):
        trainer.iterate(task, done / 80)
    with torch.no_grad():
        assert (trainer.policy(torch.zeros(1, 1)).item() > 0) == safe
        _, learned = tail_of(trainer.critic.network(torch.zeros(1, 1)), torch.tensor([alpha]))
    assert learned.item() == pytest.approx(value, abs=0.2)


def test_the_critics_tail_is_the_cvar():
    values = np.random.default_rng(0).normal(size=32)
    for alpha in (0.02, 0.1, 0.37, 1.0):
        _, found = tail_of(torch.tensor(values), torch.tensor(alpha))
        assert found.item() == pytest.approx(cvar(values, alpha), abs=1e-5)


def test_arithmetic_by_hand():
    errors, carries = torch.tensor([1.0, 2.0, 4.0]), torch.tensor([0.5, 0.0, 0.5])
    assert accumulate(errors, carries).tolist() == [2.0, 2.0, 4.0]
    ratios, advantages = torch.tensor([2.0, 2.0]), torch.tensor([1.0, -1.0])
    assert clipped_cost(ratios, advantages, 0.2).item() == pytest.approx((2 - 1.2) / 2)


def test_the_normaliser_merges_batches_exactly():
    rows, normaliser = torch.arange(30.0).reshape(10, 3) ** 2, Normaliser(3)
    normaliser.update(rows[:3])
    normaliser.update(rows[3:])
    assert torch.allclose(normaliser.variance, rows.var(0, correction=0))


def recipe(command="firl train test"):
    card = ModelCard(kind="test", observations=("nothing",), command=command, seed=0)
    config = TrainerConfig(critic="quantile", epochs=1, **SMALL)
    return Recipe(config, 1, lambda seed, _: Gamble(0.5, seed), card)


def test_a_killed_run_resumes_as_the_same_run(tmp_path):
    def kill(steps, _):
        if steps > 25_000:
            raise KeyboardInterrupt

    whole = train(recipe(), 30_000, tmp_path / "whole", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        train(recipe(), 30_000, tmp_path / "parts", kill)
    with pytest.raises(InputError, match="other settings, from `firl train test`"):
        train(recipe("another"), 30_000, tmp_path / "parts", kill)
    parts = train(recipe(), 30_000, tmp_path / "parts", lambda *_: None)
    assert parts.read_bytes() == whole.read_bytes()
    assert Model(parts, "test", ["nothing"]).card.command == "firl train test"


def test_divergence_stops_with_its_cause():
    task = Gamble(1.0)
    task.alphas[:] = np.nan
    with pytest.raises(FirlError, match="diverged"):
        Trainer(TrainerConfig(critic="quantile", **SMALL), 1, 1, seed=0).iterate(task, 0)


def test_the_gait_task_charges_flailing():
    means = []
    for spread in (0.0, 2.0):
        task, random = GaitTask(seed=0, progress=0), np.random.default_rng(0)
        actions = random.normal(0, spread, (8, 256, 12)).astype(np.float32)
        means.append(np.mean([task.step(rows).costs for rows in actions]))
    assert means[1] > 2 * means[0] > 0

from dataclasses import replace

import numpy as np
import pytest
import torch

from firl_core.onnx_model import Model, ModelCard
from firl_geometry.errors import InputError
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.networks import Normaliser
from firl_learn.algorithms.trainer import CRITICS, DivergedError, Trainer, clipped_cost
from firl_learn.envs.base import StepResult
from firl_learn.envs.gait import GaitEnv
from firl_learn.runners.training_run import Recipe, TrainingRun, train

torch.set_num_threads(1)
SMALL = {"hidden": (16,), "horizon": 2, "spread": 1.0, "learning_rate": 0.02}


class Gamble:
    """A positive action costs 2 for sure. A negative one costs 1, or 6 one time in ten."""

    def __init__(self, alpha, seed=0):
        self.random = np.random.default_rng(seed)
        self.observations = np.zeros((256, 1))
        self.alphas = np.full(256, alpha)

    def step(self, actions):
        costs = np.where(actions[:, 0] > 0, 2.0, np.where(self.random.random(256) < 0.1, 6.0, 1.0))
        return StepResult(costs, self.observations, np.ones(256, bool), np.ones(256, bool))

    def report(self):
        return {}


def quiet(*_):
    pass


@pytest.mark.parametrize(
    ("critic", "alpha", "safe", "value"),
    [
        ("quantile", 0.1, True, 2.0),
        ("quantile", 1.0, False, 1.5),
        ("episode_tail", 1.0, True, 0.0),
        ("mean", 0.1, False, 1.5),
        ("distribution", 0.1, False, 1.5),
        ("quasimetric", 0.1, False, 1.5),
    ],
)
def test_caution_takes_the_sure_cost_and_neutrality_gambles(critic, alpha, safe, value):
    config = TrainerConfig(critic=critic, **SMALL)
    trainer = Trainer(config, 1, 1, seed=0)
    task = Gamble(alpha)
    for done in range(80):
        trainer.iterate(task, done / 80)
    with torch.no_grad():
        assert (trainer.policy(torch.zeros(1, 1)).item() > 0) == safe
        learned = trainer.critic.values(torch.zeros(1, 1), torch.tensor([alpha]))
    assert learned.item() == pytest.approx(value, abs=0.25)


def test_a_neutral_start_gambles_until_the_tail_narrows():
    config = TrainerConfig(critic="quantile", neutral_share=0.25, **SMALL)
    assert [config.risk_schedule(done) for done in (0, 0.25, 0.375, 0.5, 1)] == [0, 0, 0.5, 1, 1]
    trainer = Trainer(config, 1, 1, seed=0)
    task = Gamble(0.1)
    for _ in range(10):
        trainer.iterate(task, 0.2)
    assert trainer.policy(torch.zeros(1, 1)).item() < 0


def test_the_clipped_cost_by_hand():
    ratios = torch.tensor([2.0, 2.0])
    advantages = torch.tensor([1.0, -1.0])
    assert clipped_cost(ratios, advantages, 0.2).item() == pytest.approx((2 - 1.2) / 2)


def test_the_normaliser_merges_batches_exactly():
    rows = torch.arange(30.0).reshape(10, 3) ** 2
    normaliser = Normaliser(3)
    normaliser.update(rows[:3])
    normaliser.update(rows[3:])
    assert torch.allclose(normaliser.variance, rows.var(0, correction=0))


def recipe(critic="quantile", command="firl train test"):
    card = ModelCard(kind="test", observations=("nothing",), command=command, seed=0)
    config = TrainerConfig(critic=critic, epochs=1, rounds=2, target_rate=0.5, **SMALL)
    return Recipe(config, 1, lambda seed, _: Gamble(0.5, seed), card)


@pytest.mark.parametrize("critic", CRITICS)
def test_an_interrupted_run_resumes_as_the_same_run(tmp_path, critic):
    def interrupt(steps, _):
        if steps > 2500:
            raise KeyboardInterrupt

    whole = train(recipe(critic), 4000, tmp_path / "whole", quiet)
    with pytest.raises(KeyboardInterrupt):
        train(recipe(critic), 4000, tmp_path / "parts", interrupt)
    with pytest.raises(InputError, match="other settings or data, from `firl train test`"):
        train(recipe(critic, "another"), 4000, tmp_path / "parts", interrupt)
    assert [row["steps"] for row in TrainingRun(recipe(critic), tmp_path / "parts").log] == [
        1024,
        2048,
    ]
    parts = train(recipe(critic), 4000, tmp_path / "parts", quiet)
    assert parts.read_bytes() == whole.read_bytes()
    assert Model(parts, "test", ["nothing"]).card.command == "firl train test"


def test_two_runs_cannot_share_a_folder(tmp_path):
    with pytest.raises(InputError, match="another run is training there"):
        train(recipe(), 512, tmp_path, lambda *_: train(recipe(), 512, tmp_path, quiet))


@pytest.mark.parametrize(
    ("field", "cause"),
    [("costs", "a cost of the task"), ("next_observations", "an observation of the task")],
)
def test_divergence_names_its_cause_and_keeps_the_last_checkpoint(tmp_path, field, cause):
    class Spoilt(Gamble):
        def step(self, actions):
            outcome = super().step(actions)
            return replace(outcome, **{field: getattr(outcome, field) + np.inf})

    spoilt = replace(recipe(), make_task=lambda seed, _: (Spoilt if seed else Gamble)(0.5))
    with pytest.raises(DivergedError, match=f"{cause} is not finite; .* keeps step 1024"):
        train(spoilt, 4000, tmp_path, quiet)
    model = Model(TrainingRun(spoilt, tmp_path).export(), "test", ["nothing"])
    assert 0 < abs(model(np.zeros((1, 1))).item()) < 10


def test_the_gait_task_charges_flailing():
    means = []
    for spread in (0.0, 2.0):
        task = GaitEnv(seed=0, progress=0)
        random = np.random.default_rng(0)
        actions = random.normal(0, spread, (8, 256, 12)).astype(np.float32)
        means.append(np.mean([task.step(rows).costs for rows in actions]))
    assert means[1] > 2 * means[0] > 0

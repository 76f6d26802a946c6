import numpy as np
import pytest
import torch

from firl_geometry.cvar import cvar
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.algorithms.critics import Rollout, accumulate, tail_of
from firl_learn.algorithms.networks import quasimetric
from firl_learn.algorithms.trainer import CRITICS
from firl_learn.envs import toy_mdp


def rollout(costs, terminated, dones, alpha=1.0):
    """One copy, with one observation and one action, both zero."""
    costs, terminated, dones = (torch.tensor(x)[:, None] for x in (costs, terminated, dones))
    zeros = torch.zeros(len(costs), 1, 1)
    alphas = torch.full_like(costs, alpha)
    parts = zeros, zeros, zeros[..., 0], costs, zeros, terminated, dones, alphas, costs.cumsum(0)
    return Rollout(*parts)


def critic(name, outputs=0.0, **settings):
    """One that gives `outputs` for every observation."""
    made = CRITICS[name](TrainerConfig(critic=name, hidden=(), discount=0.5, **settings), 1, 1)
    for key, weights in made.network.named_parameters():
        weights.data[:] = torch.tensor(outputs if key.endswith("bias") else 0.0)
    return made.requires_grad_(False)


def test_the_critics_tail_is_the_cvar():
    values = np.random.default_rng(0).normal(size=32)
    for alpha in (0.02, 0.1, 0.37, 1.0):
        _, found = tail_of(torch.tensor(values), torch.tensor(alpha))
        assert found.item() == pytest.approx(cvar(values, alpha), abs=1e-5)


def test_errors_accumulate_backwards():
    errors = torch.tensor([1.0, 2.0, 4.0])
    carries = torch.tensor([0.5, 0.0, 0.5])
    assert accumulate(errors, carries).tolist() == [2.0, 2.0, 4.0]


@pytest.mark.parametrize("name", ["mean", "quantile", "action_quantile", "distribution"])
def test_a_time_out_bootstraps_and_a_fall_does_not(name):
    advantages, _ = critic(name, 4.0).compute_returns(
        rollout([1.0, 1.0], [False, True], [True, True])
    )
    assert advantages[:, 0].tolist() == [1 + 0.5 * 4 - 4, 1 - 4]


def test_both_advantages_by_hand():
    """The quantiles 0, 2, 4, 6 have, at α = ½, the VaR 3 and the CVaR 5."""
    steps = rollout([1.0, 7.0], [True, True], [True, True], alpha=0.5)
    for advantage, expected in (("plain", [1 - 5, 7 - 5]), ("tail", [3 - 5, 3 + 4 / 0.5 - 5])):
        judge = critic("quantile", [0.0, 2, 4, 6], quantiles=4, advantage=advantage).compute_returns
        assert judge(steps)[0][:, 0].tolist() == expected


def test_the_tail_of_a_whole_return_by_hand():
    """The returns are 1 + ½·6 and 6. Two steps' tails multiply to ½, and κ weighs it by ½."""
    steps = rollout([1.0, 6.0], [False, True], [False, True], alpha=0.5 ** (1 / 1.5))
    settings = {"span": "trace", "trace": 1.0, "horizon": 2, "tail_share": 0.5, "quantiles": 4}
    advantages, returns = critic("quantile", [0.0, 4, 6, 8], **settings).compute_returns(steps)
    assert returns[:, 0].tolist() == pytest.approx([4, 6])
    var = 5
    value = 7
    expected = [(4 + var) / 2 - value, (6 + var + (6 - var) / 0.5) / 2 - value]
    assert advantages[:, 0].tolist() == pytest.approx(expected)


def test_the_target_network_follows_at_its_rate():
    made = critic("quantile", 8.0, target_rate=0.25)
    steps = rollout([0.0], [False], [False])
    assert [made.compute_returns(steps)[1].item() for _ in range(2)] == [0.5 * 2, 0.5 * 3.5]


def test_cvar_ppo_pays_only_for_what_takes_an_episode_past_the_cap():
    made = critic("episode_tail", episode_alpha=0.5, trace=1e-9)
    made.latest[:] = 3.0
    ends = [False, False, True]
    advantages, _ = made.compute_returns(rollout([2.0, 2.0, 1.0], ends, ends))
    assert advantages[:, 0].tolist() == pytest.approx([0, 1, 1], abs=1e-6)


def test_the_distributions_targets_are_whole_returns():
    steps = rollout([1.0, 2.0, 4.0], [False, True, False], [False, True, False])
    _, targets = critic("distribution", 8.0, trace=1.0).compute_returns(steps)
    assert targets[:, 0].tolist() == [1 + 0.5 * 2, 2, 4 + 0.5 * 8]


def test_the_quasimetric_is_one():
    a, b, c = torch.randn(3, 500, 4, generator=torch.Generator().manual_seed(0))
    assert (quasimetric(a, c) <= quasimetric(a, b) + quasimetric(b, c) + 1e-6).all()
    assert not quasimetric(a, a).any()
    assert (quasimetric(a, b) != quasimetric(b, a)).all()


def test_value_iteration_by_hand():
    safe, values = toy_mdp.solve(0.25)
    assert safe.tolist() == [True, False, True]
    middle = 1 + 0.9 * (2 + 5 * 0.03 / 0.25 - 0.1 * 2 * 0.03 / 0.25)
    assert values == pytest.approx([2 + 0.9 * middle, middle, 2])
    assert toy_mdp.solve(1.0)[0].tolist() == [False, False, True]


@pytest.mark.parametrize("alpha", [1.0, 0.25])
def test_the_trainer_agrees_with_value_iteration(alpha):
    safe, values = toy_mdp.learn(alpha, 0, critic="action_quantile")
    best, exact = toy_mdp.solve(alpha)
    assert safe.tolist() == best.tolist()
    assert values == pytest.approx(exact, rel=0.1)


def test_the_plain_advantage_gambles_at_the_first_fork_however_small_alpha_is():
    safe, _ = toy_mdp.learn(0.1, 0, critic="quantile", advantage="plain")
    assert toy_mdp.solve(0.1)[0][0]
    assert not safe[0]

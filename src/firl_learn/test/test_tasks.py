import math

import gymnasium
import mujoco
import numpy as np
import pytest

from firl_geometry.errors import InputError
from firl_learn.envs.base import Episode, first_episodes, step_alpha
from firl_learn.envs.finsler_cost import motion_cost
from firl_learn.envs.gymnasium_env import GymnasiumConfig
from firl_learn.envs.path_following import SEEN, follow
from firl_learn.envs.planar_bodies import ASSETS, BODIES
from firl_learn.experiments.evaluation import evaluate, score
from firl_learn.experiments.registry import TASKS

CALM = {"copies": 1, "slope": 0.0, "slope_spread": 0.0, "wind": 0.0, "gust": 0.0, "shove": 0.0}


def task_of(name, **settings):
    return TASKS[name].task.model_copy(update=settings)


def limp(config):
    outputs = config.interface().outputs
    return lambda rows: np.zeros((len(rows), outputs))


@pytest.mark.parametrize("geometry", ["finsler", "riemannian"])
def test_a_motions_cost_is_a_metric_and_only_finslers_differs_uphill(geometry):
    def cost(motions):
        return motion_cost(geometry, np.abs(motions[0]), motions[1], np.abs(motions[2]))

    a, b = np.random.default_rng(0).normal(size=(2, 3, 200))
    assert (cost(a) > 0).all()
    assert cost(3 * a) == pytest.approx(3 * cost(a))
    assert (cost(a + b) <= cost(a) + cost(b) + 1e-12).all()
    assert cost(a) - cost(-a) == pytest.approx(a[1] * (geometry == "finsler"))


def test_the_tails_of_the_horizon_multiply_to_alpha():
    assert step_alpha(0.1, 0.02, 1.0) ** 50 == pytest.approx(0.1)
    assert step_alpha(0.1, 0.02, 0.0) == 0.1


@pytest.mark.parametrize("name", ["hopper", "walker"])
def test_a_level_task_moves_as_gymnasiums_model_does(name):
    task = task_of(name, **CALM, gymnasium_stepping=True).build(0)
    model = mujoco.MjModel.from_xml_path(str(ASSETS / BODIES[name].file))
    data = mujoco.MjData(model)
    data.qpos[1:] = task.observations[0, : model.nq - 1]
    for data.ctrl in np.random.default_rng(0).uniform(-0.3, 0.3, (10, model.nu)):
        mujoco.mj_step(model, data, 4)
        ours = task.step(data.ctrl[None]).next_observations[0, :-5]
        assert ours == pytest.approx([*data.qpos[1:], *data.qvel], abs=1e-3)  # ours has drag


def test_a_planar_policy_sees_its_deadline_and_pays_for_missing_it():
    outcomes = []
    for scale in (1, 3):
        task = task_of("hopper", **CALM, deadline=0.06, penalty_scale=scale).build(0)
        first, last = (task.step(np.zeros((1, 3))) for _ in range(2))
        outcomes.append((last.costs[0], task.episodes[0].cost))
    assert first.next_observations[0, -3:] == pytest.approx([0.03, 15, first.costs[0]], abs=0.01)
    assert last.terminated[0] and not task.episodes[0].fell
    assert np.array(outcomes) == pytest.approx(np.array([(5, 5), (15, 5)]), abs=0.2)


def test_a_fall_costs_all_of_the_time_so_that_it_is_never_a_quick_way_out():
    task = task_of("hopper", **CALM).build(0)
    trained = 0.0
    while not task.episodes:
        trained += task.step(np.zeros((1, 3))).costs[0]
    (episode,) = task.episodes
    assert episode.fell and episode.time < 5
    assert (episode.cost, trained + 3 * episode.distance) == pytest.approx((20, 20), abs=0.5)


def test_a_planar_body_pays_the_metric_only_once_it_has_had_time_to_learn_to_move():
    def cost(task):
        return sum(task.step(np.full((1, 3), 0.5)).costs[0] for _ in range(3))

    config = task_of("hopper", **CALM)
    free = cost(task_of("hopper", **CALM, geometry="none").build(0))
    assert cost(config.lesson(0, 0.29)) == free < cost(config.build(0))
    assert cost(config.lesson(0, 0.3)) == cost(config.build(0))


def test_slope_and_headwind_push_a_limp_body_back_and_energy_is_the_motors_work():
    def distance(**settings):
        config = task_of("cheetah", **CALM | settings, deadline=2.0)
        (episode,) = first_episodes(config.build(0), limp(config))
        assert episode.energy == 0
        assert episode.fell or episode.time == pytest.approx(2)
        return episode.distance

    assert distance(slope=0.5) < distance() - 0.05 > distance(wind=-20.0)
    config = task_of("hopper", **CALM, deadline=0.02)
    task = config.build(0)
    knee = config.interface().observations.index("leg_joint")
    before = task.observations[0, knee]
    bent = before - task.step(np.array([[0, -0.5, 0]])).next_observations[0, knee]
    assert task.episodes[0].energy == pytest.approx(0.5 * 200 * bent)


@pytest.mark.parametrize("name", ["hopper", "spot"])
def test_the_geometry_changes_what_is_trained_on_and_not_what_is_scored(name):
    costs = {}
    episodes = []
    for geometry in ("none", "riemannian", "finsler"):
        config = task_of(name, geometry=geometry, deadline=0.5, grounds=("ramp",))
        task = config.trial(0, 2)
        actions = np.full((2, config.interface().outputs), -0.1)
        costs[geometry] = sum(
            task.step(actions).costs.sum() for _ in range(25 if name == "hopper" else 5)
        )
        episodes.append(task.episodes)
    assert costs["none"] < costs["riemannian"] != costs["finsler"] > costs["none"]
    assert episodes[0] == episodes[1] == episodes[2] != []


@pytest.mark.parametrize(("name", "seen"), [("hopper", "slope"), ("spot", "grade")])
def test_noise_on_the_normal_reaches_the_policy_and_nothing_else(name, seen):
    clean, noisy = (task_of(name, normal_noise=n, grounds=("ramp",)) for n in (0.0, 0.1))
    errors = noisy.trial(0, 64).observations - clean.trial(0, 64).observations
    normal = np.array([seen in each for each in clean.interface().observations])
    assert errors[:, normal].std() == pytest.approx(0.1, rel=0.3)
    assert not errors[:, ~normal].any()


def test_spot_crosses_a_ramp_unless_it_is_icy():
    config = task_of("spot", grounds=("ramp",), slope=0.35, slope_spread=0, shove=0, deadline=12.0)
    (dry,) = evaluate(config.model_copy(update={"patches": 0}), follow, 0, 3)
    (icy,) = evaluate(config.model_copy(update={"patches": 1, "patch_grip": 0.05}), follow, 0, 3)
    assert (dry.episodes, dry.success, dry.falls) == (3, 1, 0)
    assert 50 < dry.energy < 1000
    assert icy.success < 1
    assert icy.tail > dry.tail


def test_a_slower_pace_and_pauses_take_longer_and_cannot_stall_the_robot():
    calm = task_of("spot", grounds=("flat",), shove=0, patches=0)
    usual, slow, pausing = (
        evaluate(calm, lambda rows, change=change: np.array([change], float), 0, 1)[0]
        for change in ([9, 0, 0], [-2, 0, 0], [9, 9, 0])
    )
    assert usual.success == slow.success == pausing.success == 1
    assert min(slow.time, pausing.time) > 1.1 * usual.time


def test_a_robot_that_strays_from_its_path_counts_among_the_falls(monkeypatch):
    config = task_of("spot", grounds=("flat",), shove=0, patches=0, deadline=1.0)
    assert evaluate(config, follow, 0, 2)[0].falls == 0
    monkeypatch.setattr("firl_learn.envs.crossings._CORRIDOR", 0.001)
    (strayed,) = evaluate(config, follow, 0, 2)
    assert (strayed.success, strayed.falls, strayed.tail_without_falls) == (0, 1, None)


def test_a_scored_robot_has_one_episode_and_then_rests():
    task = task_of("spot", grounds=("flat",), deadline=0.25).trial(0, 3)
    rows = [task.step(follow(task.observations)).next_observations for _ in range(8)]
    assert len(task.episodes) == 3 and np.array_equal(rows[4], rows[7])


def test_spot_is_trained_at_every_alpha_and_scored_at_one():
    config = task_of("spot", grounds=("flat",))
    column = SEEN.index("step_alpha")
    assert np.ptp(config.build(0).alphas) > 0.1
    assert config.trial(0, 4).observations[:, column] == pytest.approx(0.1**0.1)


def test_the_measures_by_hand():
    arrivals = [Episode(n, "g", True, False, 5.0, 10.0, 100.0, 8.0 + n, 0.0) for n in range(8)]
    fall = Episode(8, "g", False, True, 1.0, 2.0, 50.0, 11.0, 16.0)
    late = Episode(9, "g", False, False, 10.0, 8.0, 50.0, 12.0, 4.0)
    found = score([*arrivals, fall, late])
    assert (found.success, found.falls, found.energy, found.time) == (0.8, 0.1, 10, 5)
    assert (found.tail, found.tail_without_falls) == (27, 16)
    assert (score([fall]).time, score([fall]).tail_without_falls) == (None, None)


def test_evaluation_repeats_and_a_fall_is_no_success():
    config = task_of("walker")
    first, again, other = (evaluate(config, limp(config), seed, 12) for seed in (0, 0, 1))
    assert first == again != other
    assert (first[0].episodes, first[0].success, first[0].falls) == (12, 0, 1)


class Cart(gymnasium.Env):
    """Moves by its action. It arrives at 3, and falls off at −1."""

    observation_space = gymnasium.spaces.Dict({"x": gymnasium.spaces.Box(-9, 9, (1,), float)})
    action_space = gymnasium.spaces.Box(-1, 2, (1,), float)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0.0
        return {"x": np.zeros(1)}, {}

    def step(self, action):
        move = float(action[0])
        self.x += move
        info = {"effort": abs(move), "rise": move, "slip": 0.0, "is_success": self.x >= 3}
        info |= {"distance": move, "energy": 5.0}
        return {"x": np.array([self.x])}, -1.0, not -1 < self.x < 3, False, info


def test_a_gymnasium_environment_is_a_task():
    gymnasium.register("Cart-v0", Cart)
    config = GymnasiumConfig(environment="Cart-v0", copies=3, period=1, deadline=2)
    task = config.build(0)
    actions = np.array([[9.0], [-1.0], [-1 / 3]])
    assert task.step(actions).costs == pytest.approx([0.1 + 0.2 * 2 + 2, 0.1 + 0.2, 0.1])
    outcome = task.step(actions)
    assert (outcome.terminated.tolist(), outcome.dones.all()) == ([True, True, False], True)
    assert (outcome.next_observations[0, 0], task.observations[0, 0]) == (4, 0)
    ends = {each.copy: (each.arrived, each.fell, each.energy) for each in task.episodes}
    assert ends == {0: (True, False, 10), 1: (False, True, 5), 2: (False, False, 10)}


def test_an_environment_that_reports_no_motion_needs_no_geometry():
    config = GymnasiumConfig(environment="Pendulum-v1", copies=1)
    with pytest.raises(InputError, match=r"--set task\.geometry=none"):
        config.build(0).step(np.zeros((1, 1)))
    (found,) = evaluate(config.model_copy(update={"geometry": "none"}), limp(config), 0, 1)
    assert found.energy is None
    assert math.isfinite(found.tail)

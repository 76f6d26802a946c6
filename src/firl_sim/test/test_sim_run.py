import numpy as np
import pytest

from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config, save_config
from firl_pipeline.run.summary import Truth, judge, open_run
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import Block, World


@pytest.mark.parametrize(
    "world", ["flat", "ramp", "stairs", "course", "beam", "stepping_stones", "wind"]
)
def test_spot_reaches_the_goal_of_every_world(world):
    summary = SimRun(FirlConfig(), world, seed=0).run()
    assert (summary.outcome, summary.collided, summary.controller) == ("reached", False, "cvar")
    if world == "flat":
        assert summary.predicted_time_s == pytest.approx(summary.time_s, rel=0.1)
        assert summary.failure_chance < 0.01  # the blind ground round the start is no edge
    if world == "stairs":  # straight up, with no search for a way round the back
        assert summary.time_s < 20


@pytest.mark.parametrize(("risk_alpha", "bridge"), [(0.05, True), (1, False)])
def test_spot_takes_a_wide_bridge_and_only_when_bold_the_beam_straight_ahead(risk_alpha, bridge):
    walk = SimRun(FirlConfig(risk_alpha=risk_alpha), "detour", seed=0)
    summary = walk.run()
    assert summary.reached and (summary.failure_chance < 0.1) == bridge
    x, y = np.array(walk.trace.motion)[:, 1:3].T
    assert (y[(x > 2.7) & (x < 3.7)].min() > 1.5) == bridge


def test_spot_finds_a_flight_from_above_and_backs_down_it(tmp_path):
    path = tmp_path / "down.yaml"
    path.write_text("""
        goal: [0, 5.5, 0]
        floor: -1.02
        pieces:
          - {type: block, at: [-1.5, 0], length: 3, width: 3.4, top: 0}
          - {type: stairs, at: [0, 3.38], heading: -1.5708, width: 1.2, steps: 6, base: -1.02}
    """)
    headings = []

    def watch(walk):
        _, y, yaw = walk.simulator.state.pose
        if 2 < y < 3.4:
            headings.append(yaw)

    assert SimRun(FirlConfig(), str(path), 0).run(watch).reached
    assert np.abs(np.array(headings) + np.pi / 2).max() < np.radians(15)


def test_the_same_seed_gives_the_same_run_and_another_does_not():
    walks = [SimRun(FirlConfig(), "flat", seed, np.array([1.0, 0.5, 1])) for seed in (3, 3, 4)]
    for walk in walks:
        walk.run()
    first, again, other = (walk.simulator.walkers.qpos for walk in walks)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


ISLAND = World(goal=(0, 0, 0), floor=-0.8, pieces=(Block(at=(-1, 0), length=2, width=2, top=0),))


@pytest.mark.parametrize(("world", "goal"), [(ISLAND, [0, 3, 0]), ("course", [2.3, -0.5, 0])])
def test_a_goal_in_a_pit_or_a_wall_fails_with_the_robot_standing(world, goal):
    summary = SimRun(FirlConfig(), world, 0, np.array(goal)).run()
    assert summary.outcome in ("goal_blocked", "no_path")
    assert not (summary.fell or summary.collided)


def test_a_robot_whose_sensors_die_stops_and_says_so():
    def blind(walk):
        if walk.simulator.time > 3:
            walk.simulator.clouds = list

    walk = SimRun(FirlConfig(), "flat", 0, np.array([8.0, 0, 0]))
    assert walk.run(blind).outcome == "stale_data"
    assert walk.simulator.state.position[0] < 3
    assert "the map is stale" in {guard_output.reason for guard_output in walk.trace.guard_outputs}


def test_settings_come_from_the_file_then_the_arguments_and_round_trip(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("Risk_Alpha: 0.1\nrobot:\n  limits: {forward: 0.5, yaw: 0.7}\n")
    config = load_config(path, ["robot.limits.forward=0.6"])
    assert (config.risk_alpha, config.robot.limits.forward, config.robot.limits.yaw) == (
        0.1,
        0.6,
        0.7,
    )
    save_config(config, path)
    assert load_config(path) == config


def test_drift_is_charged_to_a_return_to_a_view_but_not_to_a_goal():
    truth = Truth(np.array([4.7, 0.4, 0.0]), 1.5, np.array([0.3, -0.4, 0.0, 0.0]))
    goal = np.array([5.0, 0, 0])
    ending = judge(truth, goal, "", "")
    assert (ending["outcome"], ending["final_pose"]) == ("reached", [4.7, 0.4, 1.5, 0.0])
    assert ending["drift_m"] == pytest.approx(0.5)
    assert judge(truth, goal, "", "", to_view=True)["outcome"] == "missed"


def test_a_misspelt_setting_is_named(tmp_path):
    with pytest.raises(InputError, match=r"guard.coridor.*did you mean 'corridor'"):
        load_config(None, ["guard.coridor=1"])


def test_a_run_is_never_overwritten(tmp_path):
    open_run(tmp_path, "flat", FirlConfig())
    with pytest.raises(InputError, match="holds a run"):
        open_run(tmp_path, "flat", FirlConfig(risk_alpha=1))
    assert load_config(tmp_path / "config.yaml") == FirlConfig()


@pytest.mark.parametrize(("seed", "within"), [(2, 0.3), (3, 0.8)], ids=["across", "along"])
def test_spot_soon_stops_and_says_why_if_its_odometry_is_far_off(seed, within):
    summary = SimRun(load_config(None, ["sim.errors.drift=0.45"]), "flat", seed).run()
    assert summary.outcome == "estopped" and "the odometry is off" in summary.message
    assert summary.final_pose[0] < within

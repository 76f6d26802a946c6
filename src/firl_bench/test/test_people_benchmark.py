import numpy as np
import pytest

from firl_bench.people.escape import had_room
from firl_bench.walking import barn
from firl_core.state import BodyState
from firl_geometry.errors import InputError
from firl_pipeline.config import load_config
from firl_pipeline.report.figures import ground_figure
from firl_pipeline.run.recording import Recording
from firl_sim.sim_run import SimRun
from firl_sim.worlds.encounters import KINDS, encounter
from firl_sim.worlds.world import Block, Mover, World


def test_the_robot_steps_aside_for_someone_who_does_not_and_the_run_shows_them(tmp_path):
    person = Mover(size=(0.3, 0.5, 1.7), path=[(9, 0.25), (-9, 0.25)], speed=0.8)
    config = load_config(None, ["planner.stall_timeout=4"])
    trial = SimRun(config, World(goal=(4, 0, 0), movers=[person]), 0)
    trial.recording = Recording(tmp_path, config, 0.0, trial.simulator.sensors.transforms)
    summary = trial.run(time_limit=30)
    trial.recording.close()
    assert summary.reached
    assert summary.least_gap_m > 0
    assert trial.stack.envelope.intercepts.forward > 0.9
    run_log = trial.recording.run_log
    assert max(map(len, run_log.movers.trails)) > 10
    assert "something that moved" in ground_figure(run_log, run_log.rows.trace(), None)
    assert "terrain/movers" in (tmp_path / "bag" / "metadata.yaml").read_text()


@pytest.mark.parametrize(
    ("speed", "half_width", "room"), [(0.7, 3, True), (0.7, 0.45, False), (3.5, 3, False)]
)
def test_room_to_get_away_takes_both_time_and_space(speed, half_width, room):
    person = Mover(size=(0.3, 0.5, 1.7), path=[(6, 0), (-30, 0)], speed=speed)
    walls = [Block(at=(-9, side * half_width), length=18, width=0.1, top=2) for side in (-1, 1)]
    world = World(goal=(4, 0, 0), pieces=walls, movers=[person])
    states = [
        BodyState(time, np.array([0, 0, 0.52]), np.array([0, 0, 0, 1.0]), np.zeros(3))
        for time in np.arange(0, 5.3 / speed, 0.1)
    ]
    assert had_room(load_config(None, []), world, states) == room


def test_encounters_repeat_and_nobody_starts_on_the_robot():
    assert {encounter(seed)[0] for seed in range(6)} == set(KINDS)
    assert encounter(7)[1].movers == encounter(7)[1].movers
    starts = [mover.path[0] for seed in range(600) for mover in encounter(seed)[1].movers]
    assert (np.abs(starts) - [0.9, 0.6]).max(axis=1).min() > 0


def test_barn_has_a_post_for_each_cylinder_and_the_contests_score():
    cylinders = np.random.default_rng(0).random((64, 30)) < 0.2
    rows, columns = np.indices(cylinders.shape)
    centres = np.dstack([-4.425 + 0.15 * columns, 0.075 + 0.15 * rows])
    assert ((barn.barn_world(cylinders).heights(centres) > 0) == cylinders).all()
    assert [barn.score(time, 10) for time in (8, 20, 90, None)] == [0.5, 0.25, 0.125, 0]


def test_barn_refuses_another_file(tmp_path):
    np.savez(tmp_path / "other.npz", height=np.zeros(3))
    with pytest.raises(InputError, match="cylinders"):
        barn.read_worlds(tmp_path / "other.npz")

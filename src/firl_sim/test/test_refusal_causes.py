"""In a corridor, what lies across it is blamed, and not the half-seen walls beside it."""

from firl_pipeline.config import load_config
from firl_planner.obstruction import Barrier
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import Block, Stairs, World


def test_risers_that_are_too_high_are_named_and_measured():
    walls = [Block(at=(-1.6, y), length=9.6, width=0.1, top=2.4) for y in (-1.25, 1.25)]
    walls.append(Block(at=(-1.7, 0), length=0.1, width=2.6, top=2.4))
    flight = Stairs(at=(2.5, 0), width=2.4, steps=3, rise=0.3, run=0.35)
    landing = Block(at=(3.55, 0), length=4.45, width=2.4, top=0.9)
    world = World(goal=(6, 0, 0), pieces=[*walls, flight, landing])
    trial = SimRun(load_config(None, ["planner.patience=1"]), world, 3)
    trial.run(time_limit=30)
    found = trial.stack.status.obstruction
    assert found.barrier is Barrier.STEP
    assert abs(found.size - 0.3) < 0.04

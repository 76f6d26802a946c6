import numpy as np
import pytest

from firl_geometry.errors import FirlError
from firl_ros.clock_sync import MAX_LEAD, PATIENCE, ClockSync

STEP = 0.02


def simulate(pacer, walls, now=1.0):
    for wall in walls:
        while pacer.may_step(now, wall):
            now += STEP
    return now


@pytest.mark.parametrize("speed", [0.5, 1.0, 4.0])
def test_the_clock_follows_the_wall_and_makes_up_for_a_delay(speed):
    walls = [*np.arange(0, 4, STEP), *np.arange(5, 10, STEP)]
    assert simulate(ClockSync([], STEP, speed), walls) == pytest.approx(1 + 10 * speed, abs=0.1)


def test_the_clock_waits_for_every_node_however_long_the_start_takes():
    pacer = ClockSync(["cost", "guard"], STEP, 1.0)
    pacer.on_heartbeat("guard", 1.0)
    pacer.on_heartbeat("stranger", 1.0)
    assert simulate(pacer, [0, 10 * PATIENCE]) == 1.0
    assert pacer.behind(1.0) == ["cost"]


def test_a_slow_node_holds_the_clock_and_a_silent_one_ends_the_run():
    pacer = ClockSync(["guard"], STEP, 1.0)
    pacer.on_heartbeat("guard", 1.0)
    now = simulate(pacer, np.arange(0, 5, STEP))
    assert now == pytest.approx(1 + MAX_LEAD, abs=STEP)
    with pytest.raises(FirlError, match="guard"):
        pacer.may_step(now, 5 + PATIENCE)

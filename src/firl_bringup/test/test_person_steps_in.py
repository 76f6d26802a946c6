"""The `person` kind of `firl bench faults`, in lockstep, with cameras as slow as on a busy link."""

from firl_bringup.profiles.spot import spot_config
from firl_sim.sim_run import LOOK_STEPS, SimRun
from firl_sim.simulator import SENSOR_STEPS, Simulator
from firl_sim.worlds.movers import Movers
from firl_sim.worlds.world import Mover, World

SIZE = (0.3, 0.5, 1.7)
SWEEPS = 3  # between the images of one camera
LATE = 0.2  # s
WORST_STEP = 8  # the camera that will see them has just been read


class SlowCameras(Simulator):
    waiting = ()

    def clouds(self):
        turn = self.steps // SENSOR_STEPS
        read = [cloud for n, cloud in enumerate(super().clouds()) if (n + turn) % SWEEPS == 0]
        clouds = [*self.waiting, *read]
        self.waiting = [cloud for cloud in clouds if self.time - cloud.stamp < LATE]
        return [cloud for cloud in clouds if self.time - cloud.stamp >= LATE]


def test_it_stops_short_of_someone_who_steps_in_at_arms_length():
    absent = Mover(size=SIZE, path=[(50, 50)], speed=1)
    config = spot_config("sdk", {}, None, [])
    trial = SimRun(config, World(goal=(4, 0, 0), movers=[absent]), 0, kind=SlowCameras)
    simulator = trial.simulator
    for _ in range(2 * LOOK_STEPS):
        trial.step()
    trial.stack.set_goal(simulator.time, trial.goal)
    while simulator.state.pose[0] < 1.2:
        trial.step()
        assert simulator.time < 12, trial.stack.status.message
    while simulator.steps % (SWEEPS * SENSOR_STEPS) != WORST_STEP:
        trial.step()
    x, y, _ = simulator.state.pose
    person = Mover(size=SIZE, path=[(x + 1.4, y + 1.2), (x + 1.4, y)], speed=1.2)
    vars(simulator.movers).update(vars(Movers(World(goal=(0, 0, 0), movers=[person]))))
    simulator.start_movers()
    assert simulator.state.twist[0] > 0.4
    for _ in range(90):
        trial.step()
    assert simulator.state.pose[0] - x < 0.42  # of the 0.6 m; the nodes' own delays need the rest

"""The stack and the simulated Spot, stepped together until a goal is reached or lost."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from firl_core import spot
from firl_core.path import TimedPath
from firl_core.state import Joints, Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig
from firl_pipeline.recording import Recording, exact_goal, exact_state
from firl_pipeline.stack import Stack
from firl_pipeline.summary import REACHED_WITHIN, VIEW_WITHIN, Summary, judge
from firl_policy.guard import Verdict
from firl_policy.views.store import View
from firl_sim.simulator import Simulator
from firl_sim.world import Site, World, load_world

LOOK_STEPS = 25  # of standing and looking round, before the goal is given
SETTLE_STEPS = 40  # after the goal has ended, before the final pose is judged
TIME_LIMIT = 600.0


@dataclass
class Trace:
    """What happened, for plots. A row of `motion` is the time, MuJoCo's qpos, and the twist."""

    motion: list[Array] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    paths: list[TimedPath] = field(default_factory=list)


def goal_in(world: World, goal: Array | None) -> Array:
    """The goal in the odometry frame. On a site it is given in the scan's coordinates."""
    if not isinstance(world, Site):
        return np.array(world.goal if goal is None else goal, dtype=float)
    if goal is None:
        raise InputError("a scan has no goal of its own: give --goal X Y YAW, in its coordinates")
    return np.subtract(goal, [*world.origin[:2], 0.0])


class SimRun:
    """Building one checks all input. `run` then walks to the goal, or to the world's own.

    A `View` as the goal is returned to by sight. Its pose serves only to judge the result.
    """

    def __init__(
        self,
        config: FirlConfig,
        world: str | World,
        seed: int,
        goal: Array | View | None = None,
        kind: type[Simulator] = Simulator,
    ) -> None:
        self.config, self._seed = config, seed
        self._world = world if isinstance(world, str) else "unnamed"
        loaded = load_world(world, config.sim.start) if isinstance(world, str) else world
        self.simulator = kind(config.sim, loaded, seed, config.robot.body_frame)
        self.stack, self.trace = Stack(config), Trace()
        self.recording: Recording | None = None  # set it before `run`
        self.stack.navigator.update(self.simulator.time, self.simulator.odometry, None)
        self.aim(goal if isinstance(goal, View) else goal_in(loaded, goal))
        for transform in self.simulator.sensors.transforms:
            self.stack.add_transform(transform, static=True)

    def aim(self, goal: Array | View) -> None:
        """Say where the next `run` goes. A bad goal is refused now."""
        self.view = goal if isinstance(goal, View) else None
        self.goal = np.array(goal.pose) if isinstance(goal, View) else goal
        self._send(self.goal)
        self.stack.cancel()

    def run(self, watch: Callable[["SimRun"], None] = lambda _: None) -> Summary:
        """`watch` is called after every step of the walk."""
        simulator, stack = self.simulator, self.stack
        for _ in range(LOOK_STEPS):
            self.step()
        started, energy, clock = simulator.time, simulator.energy_j, time.perf_counter()
        self._send(exact_goal(self.goal))
        if self.recording and self.view:  # in the bag, a goal would be planned to when replayed
            self.recording.journal.add_goal(started, self.goal + simulator.odometry_offset)
        elif self.recording:
            self.recording.add_goal(started, self.goal)
        while not self._over(started):
            self.step()
            watch(self)
        elapsed, energy = simulator.time - started, simulator.energy_j - energy
        pace, progress = elapsed / (time.perf_counter() - clock), stack.progress
        stack.cancel()
        for _ in range(SETTLE_STEPS):
            self.step()
        code, message, predicted = progress.code, progress.message, progress.predicted_time
        if progress.running:
            code, message = "timeout", f"still walking after {TIME_LIMIT:g} s"
        within = VIEW_WITHIN if self.view else REACHED_WITHIN
        return Summary.model_validate(
            {
                "world": self._world,
                "seed": self._seed,
                "goal": self.goal.tolist(),
                "controller": self.config.policy.controller,
                "collided": simulator.collided,
                "time_s": round(elapsed, 6),
                "predicted_time_s": None if math.isnan(predicted) else predicted,
                "energy_j": energy,
                "real_time_factor": pace,
                **judge(simulator.state.pose, self.goal, simulator.fell, code, message, within),
            }
        )

    def look(self) -> View:
        """The view from where the robot stands, with its true pose."""
        view = self.stack.memory.look(self.simulator.time, self.stack.state, self.stack.field)
        return view.model_copy(update={"pose": tuple(self.simulator.state.pose.tolist())})

    def step(self) -> None:
        """Sense, decide, and move for one control step."""
        simulator, stack, robot = self.simulator, self.stack, self.config.robot
        now, state, clouds = simulator.time, exact_state(simulator.odometry), simulator.clouds()
        pose = Transform(now, robot.odom_frame, robot.body_frame, state.position, state.orientation)
        stack.add_transform(pose)
        stack.add_state(state)
        joints = Joints(now, spot.JOINT_NAMES, simulator.joints[0].copy())
        stack.add_joints(joints)
        for cloud in clouds:
            stack.add_cloud(now, cloud)
        if verdict := stack.tick(now):
            self._note(verdict)
            if verdict.twist is not None:
                simulator.command(verdict.twist)
        if self.recording:
            self.recording.add_step(pose, state, joints, clouds, verdict, stack)
        simulator.step()

    def _send(self, goal: Array) -> None:
        if self.view:
            self.stack.go_to_view(self.simulator.time, self.view)
        else:
            self.stack.set_goal(self.simulator.time, goal)

    def _over(self, started: float) -> bool:
        late = self.simulator.time - started >= TIME_LIMIT
        return late or self.simulator.fell or not self.stack.progress.running

    def _note(self, verdict: Verdict) -> None:
        qpos, path = self.simulator.walkers.qpos[0], self.stack.progress.path
        self.trace.motion.append(
            np.concatenate([[verdict.stamp], qpos, self.simulator.state.twist])
        )
        self.trace.verdicts.append(verdict)
        if path is not None and (not self.trace.paths or path is not self.trace.paths[-1]):
            self.trace.paths.append(path)

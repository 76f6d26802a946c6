"""The stack and a simulated robot, stepped together until a goal is reached or lost."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from firl_core.config import validate
from firl_core.goal import Goal
from firl_core.outcome import Outcome
from firl_core.path import TimedPath
from firl_core.site import SITE_FRAME
from firl_core.state import Joints, Transform
from firl_geometry import polyline
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_nav.behavior import Behavior
from firl_nav.views.store import View
from firl_pipeline.config import FirlConfig, for_simulation
from firl_pipeline.run.recording import Recording, exact_state
from firl_pipeline.run.summary import (
    INTERRUPTED,
    TIME_LIMIT,
    Summary,
    Truth,
    judge,
    timed_out,
    tolerance,
)
from firl_pipeline.stack import Stack
from firl_policy.safety.guard import GuardOutput
from firl_sim.simulator import Simulator
from firl_sim.true_ground import true_ground
from firl_sim.worlds.world import ScannedWorld, World, load_world

LOOK_STEPS = 25  # of standing and looking round, before the goal is given
_STRIDE_TICKS = 10  # of the guard; between closer places, the body's sway would count as distance
SETTLE_STEPS = 40  # after the goal has ended, before the final pose is judged


@dataclass
class Trajectory:
    """What happened, for plots. A row of `motion` is the time, MuJoCo's qpos, and the twist."""

    motion: list[Array] = field(default_factory=list)
    guard_outputs: list[GuardOutput] = field(default_factory=list)
    paths: list[TimedPath] = field(default_factory=list)

    @property
    def walked(self) -> float:
        """The true distance, m."""
        return polyline.length(np.array(self.motion)[::_STRIDE_TICKS, 1:])


def goal_in(world: World, goal: Array | None) -> Array:
    """The goal in the odometry frame. On a scan it is given in the scan's coordinates."""
    if not isinstance(world, ScannedWorld):
        return np.array(world.goal if goal is None else goal, dtype=float)
    if goal is None:
        raise InputError("a scan has no goal of its own: give --goal X Y YAW, in its coordinates")
    return np.subtract(goal, [*world.origin[:2], 0.0])


def goal_z_in(world: World, goal: Array | None, goal_z: float | None) -> float | None:
    """The height of the ground that `goal_z` picks. The world's own goal has the world's own."""
    if goal_z is None and goal is None:
        goal_z = world.goal_z
    if goal_z is None:
        return None
    if isinstance(world, ScannedWorld):
        goal_z -= world.origin[2]
    pose = Goal.planar("", goal_in(world, goal))
    return world.storey_at(pose.position[:2], goal_z, "goal_z")


def in_site(world: World, pose: ArrayLike, z: float) -> tuple[Array, float]:
    """A pose and a height of the simulation in a site's frame, which for a scan is the scan's."""
    x, y, height = world.origin if isinstance(world, ScannedWorld) else (0.0, 0.0, 0.0)
    return np.add(pose, [x, y, 0.0]), z + height


def summary_before_start(
    config: FirlConfig, world: str, seed: int, goal: Array | View | None
) -> Summary:
    """Of a run that was interrupted before there was a robot."""
    loaded = load_world(world, config.sim.start, config.sim.start_z)
    start = np.array(loaded.start)
    target = np.array(goal.pose) if isinstance(goal, View) else goal_in(loaded, goal)
    truth = Truth(start, loaded.start_ground, np.zeros(4))
    values = {
        "world": world,
        "robot": config.sim.robot,
        "seed": seed,
        "goal": target.tolist(),
        "controller": config.policy.controller,
        "predicted_time_s": None,
        **dict.fromkeys(("time_s", "energy_j", "real_time_factor"), 0.0),
    }
    return validate(Summary, values | judge(truth, target, *INTERRUPTED), "the run")


class SimRun:
    """Building one checks all input. `run` then walks to the goal, or to the world's own.

    A `View` as the goal is returned to by sight. Its pose is taken to be in this world's frame.
    On a site, whose frame is the world's, the start is the localiser's first guess.
    """

    def __init__(
        self,
        config: FirlConfig,
        world: str | World,
        seed: int,
        goal: Array | View | None = None,
        kind: type[Simulator] = Simulator,
    ) -> None:
        self.config = config
        self._seed = seed
        self._world = world if isinstance(world, str) else "unnamed"
        loaded = (
            load_world(world, config.sim.start, config.sim.start_z)
            if isinstance(world, str)
            else world
        )
        self.simulator = kind(config.sim, loaded, seed, config.robot.body_frame)
        self.stack = Stack(for_simulation(config))
        self.trace = Trajectory()
        self.recording: Recording | None = None  # set it before `run`
        self._began = self._ended = self._reading()
        self.stack.executive.state = self.simulator.odometry
        self._loaded = loaded
        self._origin = np.array(loaded.origin if isinstance(loaded, ScannedWorld) else (0.0,) * 3)
        if (site := self.stack.site) and not config.site.start:
            site.guess(*in_site(loaded, loaded.start, loaded.start_ground))
        self.stack.executive.localise(self.simulator.time)
        self._aim_at_first(loaded, goal)
        for transform in self.simulator.sensors.transforms:
            self.stack.add_transform(transform, static=True)

    def aim(self, goal: Array | View, goal_z: float | None = None) -> None:
        """Say where the next `run` goes, and its true ground height. A bad goal is refused now."""
        self.goal_z = goal_z
        self.view = goal if isinstance(goal, View) else None
        self.goal = np.array(goal.pose) if isinstance(goal, View) else goal
        self._behavior().validate(self.stack.executive.inputs(self.simulator.time))

    def run(
        self, watch: Callable[["SimRun"], None] = lambda _: None, time_limit: float = TIME_LIMIT
    ) -> Summary:
        """`watch` is called after every step of the walk, which ends after `time_limit` s."""
        simulator = self.simulator
        stack = self.stack
        for _ in range(LOOK_STEPS):
            self.step()
        started = simulator.time
        self._began = self._ended = self._reading()
        stack.executive.submit(started, self._behavior())
        simulator.start_movers()
        if self.recording and self.view:  # in the bag, a goal would be planned to when replayed
            self.recording.run_log.add_goal(started, self.goal + simulator.odometry_offset)
        elif self.recording:
            ground = simulator.ground_height if self.goal_z is None else self.goal_z
            height = ground + simulator.drift[2]
            self.recording.add_goal(started, self.goal, height, self.goal_z is not None)
        deadline = round(started + time_limit, 9)
        while stack.status.running and not simulator.fell and simulator.time < deadline:
            self.step()
            self._ended = self._reading()
            watch(self)
        status = stack.status
        holds = [out for out in self.trace.guard_outputs if out.mode in ("slowed", "stopped")]
        held_by = holds[-1].reason if holds and holds[-1].stamp > started else ""
        timeout = timed_out(time_limit, held_by)
        if self.recording and status.running and not simulator.fell:
            self.recording.run_log.end_goal(*timeout)
        stack.cancel()
        for _ in range(SETTLE_STEPS):
            self.step()
        if status.outcome is None:
            return self._summary(*timeout)
        code = "" if status.outcome is Outcome.REACHED else str(status.outcome)
        return self._summary(code, status.message)

    def abandon(self) -> Summary:
        """Sum up a `run` that was interrupted, with the robot where it is."""
        if self.recording:
            self.recording.run_log.end_goal(*INTERRUPTED)
        return self._summary(*INTERRUPTED)

    def look(self) -> View:
        """The view from where the robot stands, with its true pose."""
        executive = self.stack.executive
        view = executive.views.look(executive.inputs(self.simulator.time))
        return view.model_copy(update={"pose": tuple(self.simulator.state.pose.tolist())})

    def step(self) -> None:
        """Sense, decide, and move for one control step."""
        simulator = self.simulator
        stack = self.stack
        robot = self.config.robot
        now = simulator.time
        state = exact_state(simulator.odometry)
        clouds = simulator.clouds()
        pose = Transform(now, robot.odom_frame, robot.body_frame, state.position, state.orientation)
        stack.add_transform(pose)
        stack.add_state(state)
        stack.set_permit(now, "")  # as the driver of an armed robot does
        joints = Joints(now, simulator.body.joint_names, simulator.joints[0].copy())
        stack.add_joints(joints)
        for cloud in clouds:
            stack.add_cloud(now, cloud)
        if guard_output := stack.tick(now):
            self._note(guard_output)
            if guard_output.twist is not None:
                simulator.command(guard_output.twist)
                simulator.swing.renew(now, stack.policy.swing)
            if guard_output.tilt is not None:
                simulator.tilt(*guard_output.tilt)
        if self.recording:
            self.recording.add_step(pose, state, joints, clouds, guard_output, stack)
            self.recording.run_log.add_mishaps(simulator)
            self.recording.run_log.add_true_ground(partial(true_ground, simulator))
        simulator.step()

    def _aim_at_first(self, world: World, goal: Array | View | None) -> None:
        if isinstance(goal, View):
            self.aim(goal)
        else:
            self.aim(goal_in(world, goal), goal_z_in(world, goal, self.config.sim.goal_z))

    def _behavior(self) -> Behavior:
        executive = self.stack.executive
        if self.view is None and executive.site:
            pose, z = in_site(self._loaded, self.goal, self.goal_z or 0.0)
            goal = Goal.planar(SITE_FRAME, pose, None if self.goal_z is None else z)
            return executive.go_to_pose(goal)
        if self.view is None:
            height = None if self.goal_z is None else self.goal_z + self.simulator.drift[2]
            return executive.go_to_pose(
                Goal.planar(self.config.robot.odom_frame, self.goal, height)
            )
        return executive.views.return_to(self.view)

    def _reading(self) -> Array:
        """Simulated time, energy and wall time."""
        return np.array([self.simulator.time, self.simulator.energy_j, time.perf_counter()])

    def _summary(self, code: str, message: str) -> Summary:
        simulator = self.simulator
        elapsed, energy, wall_time = (self._ended - self._began).tolist()
        predicted = self.stack.status.predicted_time
        chance = self.stack.status.whole_failure_chance
        truth = Truth(
            pose=simulator.state.pose,
            ground_height=simulator.ground_height,
            drift=simulator.drift,
            fell=simulator.fell,
            collided=simulator.collided,
            struck=simulator.struck,
            least_gap=simulator.least_gap,
        )
        return Summary.model_validate(
            {
                "world": self._world,
                "robot": self.config.sim.robot,
                "seed": self._seed,
                "goal": self.goal.tolist(),
                "controller": self.config.policy.controller,
                "time_s": round(elapsed, 6),
                "predicted_time_s": None if math.isnan(predicted) else predicted,
                "failure_chance": None if math.isnan(chance) else chance,
                "energy_j": energy,
                "real_time_factor": elapsed / wall_time if wall_time else 0.0,
                **judge(
                    truth,
                    self.goal,
                    code,
                    message,
                    self.view is not None,
                    self.goal_z,
                    bool(self.stack.site),
                    within=tolerance(self.config),
                ),
            }
        )

    def _note(self, guard_output: GuardOutput) -> None:
        qpos = self.simulator.body.qpos
        path = self.stack.status.path
        self.trace.motion.append(
            np.concatenate([[guard_output.stamp], qpos, self.simulator.state.twist])
        )
        self.trace.guard_outputs.append(guard_output)
        if path is not None and (not self.trace.paths or path is not self.trace.paths[-1]):
            self.trace.paths.append(path)

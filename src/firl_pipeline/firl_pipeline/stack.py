"""Every stage in one process, in lockstep. It is told the time, and so is deterministic."""

import math
from collections.abc import Sequence
from dataclasses import replace

from firl_core.goal import Goal
from firl_core.robot import adjusted
from firl_core.state import BodyState, Cloud, Command, Joints, Transform
from firl_core.terrain_map import TerrainMap
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_nav.executive import Executive
from firl_nav.missions.manager import Missions
from firl_nav.status import Status
from firl_nav.task import Listener
from firl_nav.views.store import View
from firl_pipeline.config import FirlConfig
from firl_planner.envelope.estimator import EnvelopeEstimator
from firl_policy.control import observation
from firl_policy.control.policy import Policy
from firl_policy.safety import guard
from firl_site.active_site import ActiveSite
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping import cloud_queue
from firl_terrain.mapping.mapper import TerrainMapper
from firl_terrain.tracking import tracker

_JUMP = 0.1  # s by which the clock must go back for the stages to start anew


class Stack:
    """Give it messages as they come, and call `tick` at least every `guard.PERIOD`.

    It only carries data between the stages, as the topics do between the nodes. `observer` is told
    of every change of `status`.
    """

    def __init__(self, config: FirlConfig, observer: Listener | None = None) -> None:
        self._odom_frame = config.robot.odom_frame
        self.transforms = TransformBuffer()
        self.mapper = TerrainMapper(config.terrain, config)
        self.intake = cloud_queue.CloudQueue(self.mapper, self.transforms, config.robot)
        self.estimator = EnvelopeEstimator(config.envelope, config)
        self.cost = CostMapper(config.cost, config)
        self.site: ActiveSite | None = None
        if config.site.folder:
            self.site = ActiveSite(config.site, config.cost, config, self.transforms)
            self.intake.serve_site()
        self.executive = Executive(
            config.planner, config.views, config.guard, config, self.transforms, observer, self.site
        )
        self.missions = Missions(self.executive, config.planner, config.robot)
        self.policy = Policy(config.policy, config)
        self.guard = guard.Guard(config.guard, config)
        self.terrain_map: TerrainMap | None = None
        self.envelope = self.estimator.update(0.0)
        self._last_run: dict[str, float] = {}
        self._now = -math.inf

    @property
    def status(self) -> Status:
        """How the task stands, or how the last one ended."""
        return self.executive.status

    @property
    def state(self) -> BodyState | None:
        """The newest odometry."""
        return self.executive.state

    @property
    def field(self) -> CostField | None:
        """The newest cost field."""
        return self.executive.field

    def add_transform(self, transform: Transform, static: bool = False) -> None:
        """Take one link of the transform tree."""
        self.transforms.add(transform, static)

    def add_cloud(self, now: float, cloud: Cloud) -> None:
        """Take range data."""
        self.intake.add(now, cloud)

    def add_joints(self, joints: Joints) -> None:
        """Take joint states, by which the legs are known in range data and check the odometry."""
        self.intake.legs.add(joints)
        self.guard.joints = joints

    def add_state(self, state: BodyState) -> None:
        """Take odometry."""
        self.guard.state = state
        self.executive.add_state(state)
        self.estimator.add_state(state)

    def set_goal(self, now: float, goal: Goal | Array) -> int:
        """Go to a goal; an array is (x, y, yaw) in the odometry frame. See `Executive.submit`."""
        self._follow_clock(now)
        return self.executive.submit(now, self.executive.go_to_pose(self._framed(goal)))

    def go_through(self, now: float, goals: Sequence[Goal | Array]) -> int:
        """Pass through poses without stopping, to the last. Each is as for `set_goal`."""
        self._follow_clock(now)
        return self.executive.submit(now, self.executive.go_through(list(map(self._framed, goals))))

    def go_to_view(self, now: float, view: View) -> int:
        """Return to a view. See `ViewManager.return_to` and `Executive.submit`."""
        self._follow_clock(now)
        behavior = self.executive.views.return_to(view)
        return self.executive.submit(now, behavior)

    def adjust(self, **values: float) -> None:
        """Change `speed_limit` or `risk_alpha`, also in a walk. A bad value changes nothing."""
        shared = adjusted(self.guard.shared, **values)
        for stage in (self.cost, self.executive, self.policy, self.guard):
            stage.shared = shared

    def cancel(self) -> None:
        """End the task. A mission is paused by that."""
        self.executive.cancel(self._now)

    def set_estop(self, now: float, engaged: bool) -> None:
        """Engage or release the e-stop."""
        self.guard.set_estop(engaged)
        self.executive.set_inhibit(now, self.guard.inhibit_reason)

    def set_permit(self, now: float, refusal: str) -> None:
        """Take a driver's reason why the robot may not walk, or none. See `guard.needs_permit`."""
        self.guard.set_permit(now, refusal)
        self.executive.set_inhibit(now, self.guard.inhibit_reason)

    def reset(self) -> None:
        """Forget all but the fixed transforms, as after a jump in time."""
        self.transforms.clear()
        self.executive.reset(self._now)
        for stage in (self.mapper, self.intake, self.estimator, self.policy, self.guard):
            stage.reset()
        self.terrain_map = None
        self._last_run.clear()
        self._now = -math.inf

    def tick(self, now: float) -> guard.GuardOutput | None:
        """Run the stages that are due, in the order that data flows. None if the guard is not."""
        self._follow_clock(now)
        self.intake.drain(now)
        if self.intake.fused and self._due("movers", tracker.PERIOD, now):
            self.guard.movers = self.mapper.track()
        if self.intake.fused and self._due("map", cloud_queue.MAP_PERIOD, now):
            self.envelope = self.estimator.update(now)
            self.terrain_map = self.mapper.snapshot()
            field = self.cost.build(self.terrain_map, self.envelope)
            field = replace(field, movers=self.mapper.movers)
            self.executive.field = self.guard.field = field
            self.estimator.add_field(field)
        if self._due("policy", observation.PERIOD, now):
            if self.site and self.intake.sweeps and (sweep := self.intake.sweeps.take()):
                self.site.add_sweep(sweep)
            self.executive.tick(now)
            self.missions.tick(now)
            if self.site:
                self.guard.zones.set_zones(self.site.annotations.zones)
                self.guard.zones.fix = self.site.fix
            path = self.status.path
            self.guard.set_path(now, path)
            self.guard.tilt = self.status.tilt
            self.guard.command = self.policy.act(now, self.state, path, self.field, self.envelope)
        if not self._due("guard", guard.PERIOD, now):
            return None
        guard_output = self.guard.tick(now)
        self.executive.set_inhibit(now, self.guard.inhibit_reason)
        if guard_output.twist is not None:
            self.estimator.add_command(Command(now, guard_output.twist))
        return guard_output

    def _framed(self, goal: Goal | Array) -> Goal:
        return goal if isinstance(goal, Goal) else Goal.planar(self._odom_frame, goal)

    def _follow_clock(self, now: float) -> None:
        if now < self._now - _JUMP:
            self.reset()
        self._now = now

    def _due(self, stage: str, period: float, now: float) -> bool:
        if now - self._last_run.get(stage, -math.inf) < period - 1e-4:
            return False
        self._last_run[stage] = now
        return True

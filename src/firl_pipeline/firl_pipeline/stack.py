"""Every stage in one process, in lockstep. It is told the time, and so is deterministic."""

import math

from firl_core.path import TimedPath
from firl_core.state import BodyState, Cloud, Command, Joints, Transform
from firl_core.terrain_map import TerrainMap
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_planner import navigator
from firl_planner.envelope_estimator import EnvelopeEstimator
from firl_policy import guard, observation
from firl_policy.policy import Policy
from firl_policy.views import homing
from firl_policy.views.memory import Memory
from firl_policy.views.store import View
from firl_terrain import intake
from firl_terrain.cost import CostMapper
from firl_terrain.cost_field import CostField
from firl_terrain.mapper import TerrainMapper


class Stack:
    """Give it messages as they come, and call `tick` at least every `guard.PERIOD`."""

    def __init__(self, config: FirlConfig) -> None:
        self.transforms = TransformBuffer()
        self.mapper = TerrainMapper(config.terrain, config)
        self.intake = intake.CloudIntake(self.mapper, self.transforms, config.robot)
        self.estimator = EnvelopeEstimator(config.envelope, config)
        self.cost = CostMapper(config.cost, config)
        self.navigator = navigator.Navigator(config.planner, config)
        self.policy = Policy(config.policy, config)
        self.memory = Memory(config.views, config)
        self.homing: homing.Homing | None = None  # the return to a view, until the next goal
        self.guard = guard.Guard(config.guard, config)
        self.state: BodyState | None = None
        self.terrain_map: TerrainMap | None = None
        self.field: CostField | None = None
        self.envelope = self.estimator.update(0.0)
        self._last_run: dict[str, float] = {}

    @property
    def progress(self) -> navigator.Progress:
        """How the goal stands, or the return to a view."""
        return (self.homing or self.navigator).progress

    def add_transform(self, transform: Transform, static: bool = False) -> None:
        """Take one link of the transform tree."""
        self.transforms.add(transform, static)

    def add_cloud(self, now: float, cloud: Cloud) -> None:
        """Take range data."""
        self.intake.add(now, cloud)

    def add_joints(self, joints: Joints) -> None:
        """Take joint states, by which the legs are known in range data."""
        self.intake.legs.add(joints)

    def add_state(self, state: BodyState) -> None:
        """Take odometry."""
        self.state = self.guard.state = state
        self.estimator.add_state(state)
        self.memory.odometer.add_state(state)

    def set_goal(self, now: float, goal: Array) -> None:
        """Go to (x, y, yaw) in the odometry frame."""
        self.navigator.set_goal(now, goal)
        self.homing = None

    def go_to_view(self, now: float, view: View, known_offset: float | None = None) -> None:
        """Return to a view, in the place of any goal."""
        self.homing = self.memory.return_to(now, view, known_offset)
        self.navigator.cancel()

    def cancel(self) -> None:
        """End the goal, or the return."""
        (self.homing or self.navigator).cancel()

    def tick(self, now: float) -> guard.Verdict | None:
        """Run the stages that are due, in the order that data flows. None if the guard is not."""
        self.intake.drain(now)
        if self.intake.fused and self._due("map", intake.MAP_PERIOD, now):
            self.envelope = self.estimator.update(now)
            self.terrain_map = self.mapper.snapshot()
            self.field = self.guard.field = self.cost.build(self.terrain_map, self.envelope)
            self.estimator.add_field(self.field)
        if self._due("policy", observation.PERIOD, now):
            path = self.navigator.update(now, self.state, self.field).path
            way = self._way_to_view(now)
            self.guard.set_path(now, path)
            self.guard.set_view_path(now, way)
            path = path or way
            self.guard.command = self.policy.act(now, self.state, path, self.field, self.envelope)
        if not self._due("guard", guard.PERIOD, now):
            return None
        verdict = self.guard.tick(now)
        if verdict.twist is not None:
            self.estimator.add_command(Command(now, verdict.twist))
        return verdict

    def _way_to_view(self, now: float) -> TimedPath | None:
        if self.homing and self._due("homing", homing.PERIOD, now):
            self.homing.update(now, self.state, self.field)
        return self.homing.progress.path if self.homing else None

    def _due(self, stage: str, period: float, now: float) -> bool:
        if now - self._last_run.get(stage, -math.inf) < period - 1e-4:
            return False
        self._last_run[stage] = now
        return True

"""The stack beside a robot that someone else drives, and a second guard on that driver."""

import math

import numpy as np

from firl_core.path import TimedPath
from firl_core.state import Command
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_pipeline.stack import Stack
from firl_planner.envelope.estimator import EnvelopeEstimator
from firl_policy.safety.guard import PERIOD, Guard, GuardOutput
from firl_terrain.mapping.cloud_queue import MAP_PERIOD

NEAR_MAP_SIZE = 16.0  # m
NEAR_MAP_PERIOD = 0.8  # s
_STILL = 0.03  # m/s and rad/s; slower is standing
_SETTLING = 0.5  # s of clouds, before which a new map has not confirmed the ground
_HERE_TIMES = np.array([0.0, 1.0])


class _Listener(EnvelopeEstimator):
    """Learns from what the robot was really sent, and not from commands that it never heard."""

    def add_command(self, command: Command) -> None:
        pass

    def add_recorded(self, command: Command) -> None:
        super().add_command(command)


class ShadowStack(Stack):
    """With `near_goals`, none is further than a leg, and a smaller, slower map is enough."""

    def __init__(self, config: FirlConfig, near_goals: bool) -> None:
        config = _lightened(config) if near_goals else config
        super().__init__(config)
        self._map_period = NEAR_MAP_PERIOD * near_goals
        self.estimator: _Listener = _Listener(config.envelope, config)
        self._watcher = Guard(config.guard, config)
        self._mapped_since = math.inf

    def reset(self) -> None:
        """See `Stack.reset`."""
        super().reset()
        self._watcher.reset()
        self._mapped_since = math.inf

    def watch(self, now: float, twist: Array) -> GuardOutput | None:
        """What the guard makes of another's command, which has no path to keep to."""
        watcher = self._watcher
        state = self.state
        if state is None or self.field is None or not self._due("watcher", 2 * PERIOD, now):
            return None
        self._mapped_since = min(self._mapped_since, self.field.stamp)
        if self.field.stamp < self._mapped_since + _SETTLING:
            return None
        here = TimedPath(now, np.array([state.pose] * 2), _HERE_TIMES)
        watcher.set_path(now, here if np.abs(twist).max() > _STILL else None)
        watcher.state, watcher.field, watcher.command = state, self.field, Command(now, twist)
        return watcher.tick(now)

    def _due(self, stage: str, period: float, now: float) -> bool:
        return super()._due(stage, max(period, self._map_period * (stage == "map")), now)


def _lightened(config: FirlConfig) -> FirlConfig:
    """The guard does not count the longer period against the map's age."""
    terrain = config.terrain.model_copy(update={"size": min(config.terrain.size, NEAR_MAP_SIZE)})
    timeout = config.guard.map_timeout + NEAR_MAP_PERIOD - MAP_PERIOD
    guard = config.guard.model_copy(update={"map_timeout": timeout})
    return config.model_copy(update={"terrain": terrain, "guard": guard})

"""Watching a running graph walk a simulated robot to a goal, and judging how it went."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from firl_bringup.processes import Processes
from firl_core.sensors.clouds import seconds
from firl_core.site import SITE_FRAME, Fix, FixState
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import Summary, Truth, judge, timed_out, tolerance
from firl_ros import topics
from firl_ros.client import Errand, Operator
from firl_ros.clock_sync import PATIENCE
from firl_ros.conversions import encode_pose
from firl_ros.fixes import decode_fix
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sim_run import LOOK_STEPS, SETTLE_STEPS, in_site
from firl_sim.worlds.world import load_world
from firl_tools.progress import progress_bar, way_to_go

_MEMORY_PERIOD = 2.0  # s between samples
_SILENCE = 1.5 * PATIENCE  # s without simulated time; the simulator names a slow node sooner


class GraphSummary(Summary):
    """summary.json of a run over ROS."""

    peak_memory_mb: float  # PSS of the nodes and the launcher together


def _decode_truth(status: Any) -> Truth:
    return Truth(
        pose=np.array([status.x, status.y, status.yaw]),
        ground_height=status.z,
        drift=np.array(status.drift),
        fell=status.fell,
        collided=status.collided,
        struck=status.struck,
        least_gap=status.least_gap,
    )


class GraphRun:
    """Every wait ends with a FirlError if a node dies."""

    def __init__(self, processes: Processes, namespace: str, config: FirlConfig) -> None:
        self._processes = processes
        self._config = config
        self._operator = Operator(namespace)
        self._navigation: Any = None
        self._guard: Any = None
        self._operator.subscribe(topics.GUARD_STATUS, partial(setattr, self, "_guard"))
        self._operator.subscribe(topics.NAVIGATION_STATUS, partial(setattr, self, "_navigation"))
        self._fix = Fix()
        self._operator.subscribe(
            topics.LOCALISATION, lambda m: setattr(self, "_fix", decode_fix(m))
        )
        self._peak_memory = 0.0
        self._sampled = -math.inf

    def close(self) -> None:
        """Leave the graph."""
        self._operator.close()

    def wait_until_ready(self) -> None:
        """Until the clock runs, and the robot has looked round."""
        operator = self._operator
        names = self._processes.children.keys()
        with progress_bar("starting the nodes", len(names)) as show:

            def running() -> bool:
                missing = sorted(names - operator.health.keys())
                show(len(names) - len(missing), f"waiting for {', '.join(missing) or 'the clock'}")
                return operator.connected and operator.truth is not None

            self._wait(running)
        # With a real robot's settings the guard takes no goal until its data has come.
        deadline = self._time + self._config.planner.first_data_timeout
        self._wait(lambda: (self._guard and not self._guard.estop) or self._time > deadline)
        if self._config.site.folder:
            self._wait(lambda: self._fix.state is not FixState.WAITING or self._time > deadline)
        self._let_pass(LOOK_STEPS)

    def walk(
        self, world: str, seed: int, goal: Array, time_limit: float, goal_z: float | None = None
    ) -> GraphSummary:
        """Send the goal by the action, and wait for its end. `goal_z` is the true ground's."""
        operator = self._operator
        first = operator.truth
        started = self._time
        clock = time.perf_counter()
        height = (first.z if goal_z is None else goal_z) + first.drift[2]
        pose = encode_pose(started, self._config.robot.odom_frame, goal, height)
        if on_site := bool(self._config.site.folder):
            loaded = load_world(world, self._config.sim.start, self._config.sim.start_z)
            placed = in_site(loaded, goal, first.z if goal_z is None else goal_z)
            pose = encode_pose(started, SITE_FRAME, *placed)
        errand = operator.send(pose, insist_on_z=goal_z is not None)
        with progress_bar(f"walking {world}", 1) as show:

            def over() -> bool:
                self._show(show)
                late = self._time - started >= time_limit
                return errand.result is not None or operator.truth.fell or late

            self._wait(over)
        elapsed = self._time - started
        energy = operator.truth.energy_j - first.energy_j
        pace = elapsed / (time.perf_counter() - clock)
        code, message = self._ending(errand, time_limit)
        self._let_pass(SETTLE_STEPS)
        chance = errand.result.failure_chance
        return GraphSummary.model_validate(
            {
                "world": world,
                "robot": self._config.sim.robot,
                "seed": seed,
                "goal": goal.tolist(),
                "controller": self._config.policy.controller,
                "time_s": seconds(errand.result.navigation_time),
                "predicted_time_s": seconds(errand.result.predicted_time) or None,
                "failure_chance": None if math.isnan(chance) else chance,
                "energy_j": energy,
                "real_time_factor": pace,
                "peak_memory_mb": round(self._peak_memory),
                **judge(
                    _decode_truth(operator.truth),
                    goal,
                    code,
                    message,
                    False,
                    goal_z,
                    on_site,
                    tolerance(self._config),
                ),
            }
        )

    def stay(self) -> None:
        """Tell how each goal from a viewer goes, until Ctrl-C."""
        print(self._processes.viewer_hint)
        told = "idle"
        with suppress(KeyboardInterrupt):
            while True:
                sys.stdout.flush()
                self._wait(lambda: self._health("planner") not in ("", told))
                print(told := self._health("planner"))

    @property
    def _time(self) -> float:
        truth = self._operator.truth
        return 0.0 if truth is None else seconds(truth.header.stamp)

    def _health(self, node: str) -> str:
        status = self._operator.health.get(node)
        return "" if status is None else str(status.message)

    def _ending(self, errand: Errand, time_limit: float) -> tuple[str, str]:
        """The code and the message. A goal that is still running is cancelled."""
        if errand.result is not None:
            return errand.code, errand.result.error_msg
        self._wait(lambda: errand.handle)
        errand.handle.cancel_goal_async()
        self._wait(lambda: errand.result)
        return timed_out(time_limit)

    def _show(self, show: Callable[[float, str], None]) -> None:
        if (status := self._navigation) and math.isfinite(status.distance_to_go):
            note = way_to_go(status.distance_to_go, status.time_to_go)
            show(status.fraction_done, f"{note} ({self._health('guard')})")

    def _let_pass(self, steps: int) -> None:
        until = self._time + steps * CONTROL_STEP
        self._wait(lambda: self._time >= until)

    def _wait(self, condition: Callable[[], object]) -> None:
        seen = self._time
        moved = time.monotonic()
        while not self._operator.wait(condition, 0.25):
            self._processes.require_alive()
            if (now := time.monotonic()) - self._sampled > _MEMORY_PERIOD:
                self._peak_memory = max(self._peak_memory, self._processes.memory_mb())
                self._sampled = now
            if self._time != seen:
                seen = self._time
                moved = now
            elif now - moved > _SILENCE:
                raise FirlError(f"the simulator's clock has not moved for {_SILENCE:g} s")

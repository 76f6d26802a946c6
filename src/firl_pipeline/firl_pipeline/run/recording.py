"""An embedded run's bag and log. The topics are those of the nodes in simulation."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from firl_bags import encoding, typestore
from firl_bags.writer import BagWriter
from firl_core.messages import GOAL_TOPIC, OUTCOME_TOPIC, SETTINGS_TOPIC, STOREY_GOAL_TOPIC
from firl_core.path import TimedPath
from firl_core.state import BodyState, Cloud, Joints, Transform
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.stack import Stack
from firl_policy.safety.guard import GuardOutput

# Played back with `ros2 bag`, a name in here cannot move a robot.
NAMESPACE = "/firl_sim"
_DECIMALS = 9


def exact_state(state: BodyState) -> BodyState:
    """Rounded, so that it comes back from a message bit for bit, although rotated on the way."""
    return replace(state, twist=state.twist.round(_DECIMALS) + 0.0)


class Recording:
    """`close` it at the end. `bag.problem` says why the bag is incomplete, if it is."""

    def __init__(self, folder: Path, config: FirlConfig, now: float, mounts: Iterable[Transform]):
        self.bag = BagWriter(folder / "bag", config.record.max_gb * 1e9)
        self.run_log = RunLog(config.robot)
        self._robot = config.robot
        self._path: TimedPath | None = None
        self._mapped = -math.inf
        self._status: tuple[str, str] | None = None
        settings = encoding.make(typestore.TEXT, config.model_dump_json())
        self._write(SETTINGS_TOPIC, settings, now, latched=True)
        self._write("tf_static", encoding.transforms_message(mounts), now, latched=True)
        self.bag.save()

    def add_goal(self, now: float, goal: Array, height: float, insists: bool) -> None:
        """Call it when the stack is given this goal, whose storey is picked by `height`."""
        self.run_log.add_goal(now, goal)
        message = encoding.pose_message(now, self._robot.odom_frame, goal, height)
        if insists:
            self._write(STOREY_GOAL_TOPIC, message, now)
        self._write(GOAL_TOPIC, message, now)

    def add_step(
        self,
        pose: Transform,
        state: BodyState,
        joints: Joints,
        clouds: Iterable[Cloud],
        guard_output: GuardOutput | None,
        stack: Stack,
    ) -> None:
        """What the stack was given at one time, and what it made of that."""
        now = state.stamp
        status = stack.status
        self._write("tf", encoding.transforms_message([pose]), now)
        self._write("odom", encoding.odometry_message(state, self._robot), now)
        self._write("joint_states", encoding.joints_message(joints), now)
        for cloud in clouds:
            self._write("points", encoding.cloud_message(cloud), now)
        if (field := stack.field) is not None and field.stamp != self._mapped:
            self._mapped = field.stamp
            movers = encoding.movers_message(field.stamp, self._robot.odom_frame, field.movers)
            self._write("terrain/movers", movers, now)
        if status.path is not None and status.path is not self._path:
            self._add_path(now, status.path, state.position[2])
        if self.run_log.goal is not None and status.outcome is not None:
            outcome = str(status.outcome), status.message
            self._write(OUTCOME_TOPIC, encoding.make(typestore.KEY_VALUE, *outcome), now)
            self.run_log.end_goal(*outcome, status.obstruction)
        if guard_output is not None:
            self._add_guard_output(guard_output)
            self.run_log.follow(stack, guard_output)
            self.run_log.add_row(
                now, np.zeros(3) if guard_output.twist is None else guard_output.twist
            )

    def close(self) -> None:
        """Finish the bag."""
        self.bag.close()

    def _add_path(self, now: float, path: TimedPath, z: float) -> None:
        self._path = path
        frame = self._robot.odom_frame
        poses = [encoding.pose_message(now, frame, pose, z) for pose in path.poses.tolist()]
        message = encoding.make("nav_msgs/msg/Path", encoding.header(now, frame), poses)
        self._write("planner/path", message, now)

    def _add_guard_output(self, guard_output: GuardOutput) -> None:
        now = guard_output.stamp
        if guard_output.twist is not None:
            self._write("cmd_vel", encoding.twist_message(guard_output.twist), now)
        if (guard_output.mode, guard_output.reason) != self._status:
            self._status = guard_output.mode, guard_output.reason
            head = encoding.header(now, self._robot.body_frame)
            status = encoding.make("firl_msgs/msg/GuardStatus", head, *self._status, False)
            self._write("guard/status", status, now, latched=True)

    def _write(self, name: str, message: Any, now: float, latched: bool = False) -> None:
        self.bag.write(f"{NAMESPACE}/{name}", message, now, latched)

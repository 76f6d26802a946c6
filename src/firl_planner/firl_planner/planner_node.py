"""The planner node: goals, odometry and the field in, the path out."""

import math
import sys
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue

from firl_core.messages import decode_goal
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformPendingError
from firl_geometry.errors import FirlError
from firl_planner.config import PlannerConfig
from firl_planner.navigator import Navigator, Progress
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import encode_path, encode_pose
from firl_ros.drawing import VIEW_PERIOD, draw_path
from firl_ros.goals import Goal, GoalServer
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_ros.transform_listener import TransformListener
from firl_terrain import rehearsal
from firl_terrain.cost_field import CostField
from firl_terrain.field_messages import decode_field

PERIOD = 0.1  # s between updates
_FRAME_WAIT = 1.0  # s for which a goal's frame may still turn up


class Settings(RosConfig):
    """The planner node's parameters."""

    planner: PlannerConfig = PlannerConfig()


class PlannerNode(StageNode):
    """The navigator runs in the background, and is touched only between its updates.

    So a cancellation or the e-stop withdraws the path at once, however slow a plan is. A new goal
    waits as `_offered`, and replaces `_goal` only once it is known to be valid.
    """

    NAME, SETTINGS, BACKGROUND_ALLOWANCE = "planner", Settings, 0.75

    @staticmethod
    def rehearse(config: Settings) -> None:
        """Plan round a wall, and plan again."""
        navigator = Navigator(PlannerConfig(flow_model=config.planner.flow_model), SharedConfig())
        navigator.set_goal(0.0, rehearsal.GOAL)
        field = rehearsal.made_up_field()
        for now in (0.0, 2.0):
            navigator.update(now, replace(rehearsal.STATE, stamp=now), replace(field, stamp=now))

    def start(self) -> None:
        """Serve the action."""
        self._navigator = Navigator(self.config.planner, self.config)
        self._transforms = TransformListener(self)
        self._state: BodyState | None = None
        self._field: CostField | None = None
        self._path: TimedPath | None = None
        self._goal: Goal | None = None
        self._offered: Goal | None = None
        self._bar, self._health = "", Health("idle")
        self._paths, self._views = self.publisher(topics.PATH), self.publisher(topics.PATH_VIEW)
        self.listen(topics.odometry(self.config, topics.sensor(1)), self._take_odometry)
        self.listen(topics.FIELD, self._take_field)
        self.listen(topics.GUARD_STATUS, self._take_guard_status)
        self._goals = self.publisher(topics.ACTIVE_GOAL)
        self._outcomes = self.publisher(topics.OUTCOME)
        self._server = GoalServer(self, self._offer, self._cancel)
        self.every(PERIOD, self._update)
        self.every(VIEW_PERIOD, self._draw)

    def reset(self) -> None:
        """A goal does not outlive the map that it was planned on."""
        self._transforms.clear()
        self._state = self._field = None
        self._end_all("stale_data", "the clock jumped back")

    def health(self) -> Health:
        """How the goal stands, or how the last one ended."""
        return self._health

    def close(self) -> None:
        """Withdraw the path."""
        self._publish(None)

    def _take_odometry(self, message: Any) -> None:
        self._state = self.read_odometry(message)

    def _take_field(self, message: Any) -> None:
        self._field = decode_field(message, self.config.robot.odom_frame)

    def _take_guard_status(self, message: Any) -> None:
        self._bar = (message.reason or "the e-stop is latched") if message.estop else ""
        if self._bar:
            self._end_all("estopped", self._bar)

    def _offer(self, goal: Goal) -> None:
        if self._bar:
            self._end(goal, "estopped", self._bar)
        else:
            self._preempt(self._offered)
            self._offered = goal

    def _cancel(self, goal: Goal) -> None:
        self._end(goal, "cancelled", "the goal was cancelled")

    def _preempt(self, goal: Goal | None) -> None:
        if goal is not None:
            self._end(goal, "preempted", "a newer goal has replaced this one")

    def _update(self) -> None:
        if self.busy:
            return
        now = self.now()
        if self._goal is None:
            self._navigator.cancel()
            self._navigator.update(now, self._state, None)  # it judges a goal by where the robot is
        if self._offered is not None:
            self._admit(now, self._offered)
        if self._goal is None:
            self._publish(None)
        else:
            update = partial(self._navigator.update, now, self._state, self._field)
            self.in_background(update, partial(self._follow, self._goal))

    def _admit(self, now: float, goal: Goal) -> None:
        if math.isnan(goal.started):
            goal.started = now
        try:
            pose = decode_goal(goal.pose, self._transforms, self.config.robot.odom_frame)
            self._navigator.set_goal(now, pose)
        except FirlError as error:
            if not isinstance(error, TransformPendingError) or now - goal.started > _FRAME_WAIT:
                self._end(goal, "invalid_goal", str(error))
            return
        replaced, self._goal, self._offered = self._goal, goal, None
        self._preempt(replaced)  # its path stands until the new plan, so the robot keeps its stride
        self._goals.publish(encode_pose(now, self.config.robot.odom_frame, pose))
        self.get_logger().info("going to x {:.2f}, y {:.2f}, yaw {:.2f}".format(*pose))

    def _follow(self, goal: Goal, done: Future[Progress]) -> None:
        if goal is not self._goal:
            return
        if error := done.exception():
            self._end(goal, "internal", repr(error))
        progress = done.result()
        goal.predicted_time = progress.predicted_time
        if not progress.running:
            self._end(goal, progress.code, progress.message)
            return
        self._publish(progress.path)
        self._health = Health("following a path", values={"solver": progress.solver})
        if progress.path is None:
            self._health = Health.warning(f"waiting: {progress.message}")
        if (state := self._state) is not None and state.valid:
            frame = self.config.robot.odom_frame
            here = encode_pose(state.stamp, frame, state.pose, state.position[2])
            goal.report(here, self.now(), progress.time_to_go, progress.distance_to_go)

    def _end_all(self, code: str, message: str) -> None:
        for goal in filter(None, (self._goal, self._offered)):
            self._end(goal, code, message)
        self._publish(None)

    def _end(self, goal: Goal, code: str, message: str) -> None:
        if goal is self._offered:
            self._offered = None
        if goal is self._goal:
            self._goal = None
            self._publish(None)
            self._outcomes.publish(KeyValue(key=code or "reached", value=message))
        goal.end(self.now(), code, message)
        outcome = f"{code}: {message}" if code else "reached the goal"
        self._health = Health.warning(outcome) if code else Health(outcome)
        self.get_logger().info(outcome)

    def _publish(self, path: TimedPath | None) -> None:
        self._path = path
        self._paths.publish(encode_path(self.now(), self.config.robot.odom_frame, path))

    def _draw(self) -> None:
        if self._field is None or self._state is None or not self._views.get_subscription_count():
            return
        robot = self.config.robot
        poses = np.empty((0, 3)) if self._path is None else self._path.poses
        floor = self._state.position[2] - robot.body_height
        heights = np.nan_to_num(self._field.height_at(poses), nan=floor) + robot.body_height
        self._views.publish(draw_path(self.now(), robot.odom_frame, poses, heights))


def main() -> int:
    """Run the node."""
    return run_node(PlannerNode)


if __name__ == "__main__":
    sys.exit(main())

"""The planner node: the executive's ROS adapter. Tasks and data come in, and one path goes out."""

import sys
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue

from firl_core.goal import Goal
from firl_core.messages import decode_framed_goal
from firl_core.outcome import Outcome, explain
from firl_core.robot import SharedConfig
from firl_core.transforms import TransformBuffer
from firl_geometry.errors import FirlError
from firl_msgs.msg import NavigationStatus
from firl_nav.behavior import Step
from firl_nav.behaviors.return_to_view import ReturnToView
from firl_nav.executive import PERIOD, Executive, outcome_of
from firl_nav.missions.config import MissionsConfig, Nav2Config
from firl_nav.places import find_place
from firl_nav.ros.site_server import SiteServer
from firl_nav.ros.task_servers import TaskServers
from firl_nav.status import State, Status
from firl_nav.views.config import ViewsConfig
from firl_planner.config import PlannerConfig
from firl_planner.obstruction_messages import encode_obstruction
from firl_policy.safety.guard import GuardConfig
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import encode_path, encode_pose, encode_tilt, header
from firl_ros.goals import GoalRequest, GoalServer
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_ros.transform_listener import TransformListener
from firl_ros.view_server import ViewServer
from firl_ros.visualization import VIEW_PERIOD, draw_path
from firl_terrain import warm_up_scene
from firl_terrain.config import CostConfig
from firl_terrain.cost.field_messages import decode_field


class Settings(RosConfig):
    """The planner node's parameters. It keeps to the guard's dead band and greatest tilt.

    A site's routes are priced by the cost stage's settings.
    """

    planner: PlannerConfig = PlannerConfig()
    views: ViewsConfig = ViewsConfig()
    missions: MissionsConfig = MissionsConfig()
    nav2: Nav2Config = Nav2Config()
    guard: GuardConfig = GuardConfig()
    cost: CostConfig = CostConfig()


class PlannerNode(StageNode):
    """Behaviours run in the background, so a cancellation or the e-stop is never kept waiting."""

    NAME = "planner"
    SETTINGS = Settings
    BACKGROUND_ALLOWANCE = 0.75

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Plan round a wall, plan again, and look for a view."""
        SiteServer.warm_up(config)
        shared = SharedConfig()
        planner = PlannerConfig(flow_model=config.planner.flow_model)
        executive = Executive(planner, config.views, config.guard, shared, TransformBuffer())
        field = warm_up_scene.made_up_field()
        goal = Goal.planar(shared.robot.odom_frame, warm_up_scene.GOAL)
        executive.submit(0.0, executive.go_to_pose(goal))
        for now in (0.0, 2.0):
            executive.add_state(replace(warm_up_scene.STATE, stamp=now))
            executive.field = replace(field, stamp=now)
            executive.tick(now)
        if config.views.enabled:
            executive.views.warm_up(warm_up_scene.STATE, field)

    def start(self) -> None:
        """Serve the action, the views, missions and Nav2's clients."""
        config = self.config
        self._frame = config.robot.odom_frame
        self._transforms = TransformListener(self)
        self._site_server = SiteServer(self, self._transforms) if config.site.folder else None
        site = self._site_server.site if self._site_server else None
        self._executive = Executive(
            config.planner,
            config.views,
            config.guard,
            config,
            self._transforms,
            self._on_status,
            site,
        )
        self._announced = 0  # the number of the last task that was announced
        self._paths = self.publisher(topics.PATH)
        self._tilts = self.publisher(topics.TILT)
        self._view_paths = self.publisher(topics.VIEW_PATH)
        self._drawings = self.publisher(topics.PATH_VIZ)
        self._statuses = self.publisher(topics.NAVIGATION_STATUS)
        self._goals = self.publisher(topics.ACTIVE_GOAL)
        self._storey_goals = self.publisher(topics.STOREY_GOAL)
        self._outcomes = self.publisher(topics.OUTCOME)
        self._obstructions = self.publisher(topics.OBSTRUCTION)
        self._view_statuses = self.publisher(topics.VIEW_STATUS)
        self._view_statuses.publish(KeyValue(key="idle"))
        self._on_status(self._executive.status)
        self.poll(topics.odometry(config, topics.sensor(1)), self._on_odometry)
        self.poll(topics.FIELD, self._on_field)
        self.subscribe(topics.GUARD_STATUS, self._on_guard_status)
        self._goal_server = GoalServer(self, self._on_goal, self._cancel)
        self._view_server = ViewServer(self, self._remember_view, self._go_to_view, self._cancel)
        self._servers = TaskServers(self, self._executive, self._transforms)
        self.add_timer(PERIOD, self._tick)
        self.add_timer(VIEW_PERIOD, self._draw)

    def reset(self) -> None:
        """See `Executive.reset`."""
        self._transforms.clear()
        self._executive.reset(self.now())
        self._servers.reset()

    def adjust(self) -> None:
        """See `StageNode.adjust`."""
        self._executive.shared = self.config

    def health(self) -> Health:
        """How the task stands, or how the last one ended; or what is wrong with the site."""
        return (self._site_server and self._site_server.health()) or self._health

    def close(self) -> None:
        """End the task, which withdraws its path."""
        self._executive.cancel(self.now())
        self._servers.missions.tick()

    def destroy_node(self) -> None:
        """With the node that answers Nav2's clients."""
        self._servers.close()
        super().destroy_node()

    def _on_odometry(self, message: Any) -> None:
        self._executive.add_state(self.read_odometry(message))

    def _on_field(self, message: Any) -> None:
        self._executive.field = decode_field(message, self._frame)

    def _on_guard_status(self, message: Any) -> None:
        reason = message.reason or "the e-stop is latched"
        self._executive.set_inhibit(self.now(), reason if message.estop else "")

    def _on_goal(self, request: GoalRequest) -> None:
        executive = self._executive
        try:
            if request.place:
                goal = find_place(executive, request.place).goal
            else:
                goal = decode_framed_goal(request.pose, request.insists)
            behavior = executive.go_to_pose(goal)
            request.task = executive.submit(self.now(), behavior, partial(self._answer, request))
        except FirlError as error:
            request.end(outcome_of(error), str(error))
            self._report_refusal(outcome_of(error), str(error))
        else:
            self._tick()  # the first plan does not wait for the timer

    def _answer(self, request: GoalRequest, status: Status) -> None:
        state = self._executive.state
        if status.outcome is not None:
            predicted = status.predicted_time, status.whole_failure_chance
            request.end(status.outcome, status.message, status.elapsed, *predicted)
            if status.task > self._announced:
                self._report_refusal(status.outcome, status.message)
        elif state is not None and state.valid:
            here = encode_pose(state.stamp, self._frame, state.pose, state.position[2])
            to_go = status.time_to_go, status.distance_to_go, status.failure_chance
            request.report(here, status.elapsed, *to_go)

    def _report_refusal(self, outcome: Outcome, message: str) -> None:
        self._health = Health.warning(explain(outcome, message))
        self.get_logger().info(f"refused a goal: {self._health.message}")

    def _remember_view(self, name: str, replace: bool) -> Path:
        views = self._executive.views
        return views.store.save(name, views.look(self._executive.inputs(self.now())), replace)

    def _go_to_view(self, name: str) -> int:
        executive = self._executive
        behavior = executive.views.return_to(executive.views.load(name), name)
        return executive.submit(self.now(), behavior)

    def _cancel(self, task: int) -> None:
        self._executive.cancel(self.now(), task)

    def _tick(self) -> None:
        """A running task's path is repeated only after an update, so a hung one stops the robot."""
        if not self.busy and (work := self._executive.begin_update(self.now())):
            self.in_background(work, self._finish_update)
        elif not self._executive.status.running:
            self._publish_path(self._executive.status)
        self._servers.tick()

    def _finish_update(self, done: Future[Step]) -> None:
        self._executive.finish_update(self.now(), done.result)
        self._servers.tick()

    def _on_status(self, status: Status) -> None:
        if status.outcome is not Outcome.PREEMPTED:  # its successor takes the path over
            self._publish_path(status)
        self._statuses.publish(self._encode(status))
        held_up = status.state is State.WAITING or status.outcome not in (None, Outcome.REACHED)
        values: dict[str, object] = {"solver": status.solver} if status.solver else {}
        self._health = Health.warning(status.line()) if held_up else Health(status.line())
        self._health = self._health._replace(values=values)
        if status.task != self._announced:
            self._announced = status.task
            self._announce_start(status)
        if status.outcome is not None:
            self._announce_end(status)

    def _announce_start(self, status: Status) -> None:
        if status.target:
            self.get_logger().info(f"going to {status.target}")
        self._publish_obstruction(status)
        if status.goal is not None:
            goal = encode_pose(self.now(), self._frame, status.goal, status.goal_height or 0.0)
            if status.insists:
                self._storey_goals.publish(goal)
            self._goals.publish(goal)
        if status.behavior == ReturnToView.NAME:
            self._view_statuses.publish(KeyValue(key="going", value=status.target))

    def _announce_end(self, status: Status) -> None:
        if not status.target:  # a mission's wait or call
            return
        self.get_logger().info(status.line())
        self._publish_obstruction(status)
        publisher = self._view_statuses if status.behavior == ReturnToView.NAME else self._outcomes
        publisher.publish(KeyValue(key=str(status.outcome), value=status.message))

    def _publish_obstruction(self, status: Status) -> None:
        state = self._executive.state
        z = float(state.position[2]) if state is not None and state.valid else 0.0
        marker = encode_obstruction(self.now(), self.config.robot, status.obstruction, z)
        self._obstructions.publish(marker)

    def _publish_path(self, status: Status) -> None:
        now = self.now()
        self._paths.publish(encode_path(now, self._frame, status.path))
        self._tilts.publish(encode_tilt(np.zeros(2) if status.tilt is None else status.tilt))
        to_view = status.path if status.behavior == ReturnToView.NAME else None
        self._view_paths.publish(encode_path(now, self._frame, to_view))

    def _encode(self, status: Status) -> NavigationStatus:
        outcome = "NO_OUTCOME" if status.outcome is None else status.outcome.name
        return NavigationStatus(
            header=header(self.now(), self._frame),
            task=status.task,
            behavior=status.behavior,
            state=getattr(NavigationStatus, status.state.name),
            outcome=getattr(NavigationStatus, outcome),
            message=status.message,
            elapsed=float(status.elapsed),
            time_to_go=float(status.time_to_go),
            distance_to_go=float(status.distance_to_go),
            failure_chance=float(status.failure_chance),
            fraction_done=float(status.fraction_done),
        )

    def _draw(self) -> None:
        state = self._executive.state
        field = self._executive.field
        if field is None or state is None or not self._drawings.get_subscription_count():
            return
        path = self._executive.status.path
        poses = np.empty((0, 3)) if path is None else path.poses
        body_height = self.config.robot.body_height
        floor = state.position[2] - body_height
        heights = np.nan_to_num(field.height_at(poses), nan=floor) + body_height
        self._drawings.publish(draw_path(self.now(), self._frame, poses, heights))


def main() -> int:
    """Run the node."""
    return run_node(PlannerNode)


if __name__ == "__main__":
    sys.exit(main())

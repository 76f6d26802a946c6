"""Nav2's four actions. Humble's results have fewer fields than Jazzy's, and get those."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import nav2_msgs.msg
from nav2_msgs.action import (
    ComputePathToPose,
    FollowWaypoints,
    NavigateThroughPoses,
    NavigateToPose,
)

from firl_core.goal import Goal
from firl_core.outcome import Outcome, explain
from firl_core.transforms import TransformBuffer, TransformError
from firl_geometry.errors import FirlError
from firl_msgs.msg import NavigationStatus
from firl_nav.behavior import Behavior
from firl_nav.behaviors.through_poses import MAX_POSES, ThroughPoses
from firl_nav.executive import Executive, outcome_of
from firl_nav.goal_frames import anchored
from firl_nav.missions.sequence import Leg, TaskSequence
from firl_nav.missions.status import MissionState, Progress, StepRecord
from firl_nav.preview import Preview
from firl_nav.ros.nav2.frames import MapFrame
from firl_nav.ros.preview_server import PreviewServer
from firl_nav.status import Status
from firl_planner.failures import InvalidGoalError
from firl_ros.actions import ActionGoal, DeferredActionServer
from firl_ros.conversions import encode_duration
from firl_ros.goals import navigation_feedback
from firl_ros.stage import StageNode

# Nav2's numbers, which Humble's types do not name.
_WAYPOINTS_FAILED = 600
_PLANNING_FAILED = 200
_TF_ERROR = 202
_PLANNING_CODES = {
    Outcome.INVALID_START: 203,
    Outcome.INVALID_GOAL: 204,
    Outcome.START_BLOCKED: 205,
    Outcome.GOAL_BLOCKED: 206,
    Outcome.NO_PATH: 208,
}


class Nav2Actions:
    """Call `tick` straight after each update of the executive. `prefix` begins each name."""

    def __init__(
        self,
        node: StageNode,
        executive: Executive,
        transforms: TransformBuffer,
        previews: PreviewServer,
        prefix: str,
    ) -> None:
        self._node = node
        self._executive = executive
        self._transforms = transforms
        self._previews = previews
        self.frame = MapFrame(node, executive, transforms)
        self._followers: list[_WaypointFollower] = []
        self._latest: ActionGoal | None = None  # of those that move the robot
        self._servers = [
            DeferredActionServer(node, kind, prefix + name, partial(self._take, kind, begin))
            for kind, name, begin in (
                (NavigateToPose, "navigate_to_pose", self._to_pose),
                (NavigateThroughPoses, "navigate_through_poses", self._through_poses),
                (FollowWaypoints, "follow_waypoints", self._follow_waypoints),
                (ComputePathToPose, "compute_path_to_pose", self._compute_path),
            )
        ]

    def tick(self) -> None:
        """Go on to the next waypoint."""
        self._followers = [follower for follower in self._followers if follower.tick()]

    def stop(self) -> None:
        """End the goal that moves the robot, if it came by these actions."""
        if self._latest is not None and self._latest.cancel and not self._latest.ending.done():
            self._latest.cancel()

    def _take(self, kind: Any, begin: Callable[[ActionGoal], None], goal: ActionGoal) -> None:
        """Most clients read only the goal's status, so a failure aborts it, and is logged."""
        try:
            begin(goal)
        except FirlError as error:
            self._node.get_logger().info(f"Nav2's {kind.__name__} failed: {error}")
            result = _failure(kind, outcome_of(error), str(error))
            if kind is ComputePathToPose and isinstance(error, TransformError):
                _explain(result, _TF_ERROR, str(error))
            goal.end(result, False)
        except Exception as error:
            goal.end(_failure(kind, Outcome.INTERNAL, repr(error)), False)
            raise

    def _to_pose(self, goal: ActionGoal) -> None:
        behavior = self._executive.go_to_pose(self.frame.goal(goal.request.pose))
        self._submit(NavigateToPose, goal, behavior)

    def _through_poses(self, goal: ActionGoal) -> None:
        route = self._executive.go_through(self._goals(goal.request.poses))
        self._submit(NavigateThroughPoses, goal, route)

    def _submit(self, kind: Any, goal: ActionGoal, behavior: Behavior) -> None:
        answer = partial(self._answer, kind, goal, behavior)
        task = self._executive.submit(self._node.now(), behavior, answer)
        goal.cancel = lambda: self._executive.cancel(self._node.now(), task)
        self._latest = goal

    def _answer(self, kind: Any, goal: ActionGoal, behavior: Behavior, status: Status) -> None:
        if status.outcome is Outcome.REACHED:
            goal.end(kind.Result(), True)
        elif status.outcome is not None:
            goal.end(_failure(kind, status.outcome, status.message), False)
        elif status.planned and (here := self.frame.here()) is not None:
            times = status.elapsed, status.time_to_go
            feedback = navigation_feedback(kind, here, *times, status.distance_to_go)
            if isinstance(behavior, ThroughPoses):
                feedback.number_of_poses_remaining = behavior.remaining
            goal.report(feedback)

    def _follow_waypoints(self, goal: ActionGoal) -> None:
        robot = self._node.config.robot
        goals = [anchored(one, self._transforms, robot) for one in self._goals(goal.request.poses)]
        self._followers.append(_WaypointFollower(self._node, self._executive, goal, goals))
        self._latest = goal

    def _goals(self, poses: Any) -> list[Goal]:
        if not 0 < len(poses) <= MAX_POSES:
            raise InvalidGoalError(f"there must be 1 to {MAX_POSES:,} poses (got {len(poses)})")
        return [self.frame.goal(pose) for pose in poses]

    def _compute_path(self, goal: ActionGoal) -> None:
        request = goal.request
        start = self.frame.goal(request.start) if request.use_start else None
        answer = partial(self._answer_path, goal, time.monotonic())
        self._previews.ask(self.frame.goal(request.goal), start, answer)

    def _answer_path(self, goal: ActionGoal, began: float, done: Future[Preview]) -> None:
        def succeed(goal: ActionGoal) -> None:
            path = self.frame.path(done.result().poses, done.result().heights)
            took = encode_duration(time.monotonic() - began)
            goal.end(ComputePathToPose.Result(path=path, planning_time=took), True)

        self._take(ComputePathToPose, succeed, goal)


class _WaypointFollower:
    """One goal of FollowWaypoints. A waypoint that cannot be reached is missed, as in Nav2."""

    def __init__(
        self, node: StageNode, executive: Executive, goal: ActionGoal, goals: list[Goal]
    ) -> None:
        self._node = node
        self._goal = goal
        self._missed: dict[int, Outcome] = {}
        first = getattr(goal.request, "goal_index", 0)
        if first >= len(goals):
            raise InvalidGoalError(f"goal_index is {first}, but there are {len(goals)} poses")
        legs = [
            Leg(f"waypoint {index}", partial(_go_to, executive, one), skip=True)
            for index, one in enumerate(goals)
        ]
        loops = 1 + getattr(goal.request, "number_of_loops", 0)
        progress = Progress(step=first + 1)
        self._sequence = TaskSequence(node.now(), executive, legs, loops, progress, self._note)
        goal.cancel = self._cancel

    def tick(self) -> bool:
        """Whether it goes on."""
        sequence = self._sequence
        sequence.tick(self._node.now())
        if sequence.running:
            current = sequence.progress.step - 1
            self._goal.report(FollowWaypoints.Feedback(current_waypoint=current))
        elif not self._goal.ending.done():
            self._goal.end(self._result(), sequence.state is MissionState.FINISHED)
        return sequence.running

    def _cancel(self) -> None:
        self._sequence.stop(self._node.now(), MissionState.CANCELLED, "it was cancelled")
        self.tick()

    def _note(self, record: StepRecord) -> None:
        if record.outcome is not Outcome.REACHED:
            self._missed[record.step - 1] = record.outcome

    def _result(self) -> Any:
        sequence = self._sequence
        result = FollowWaypoints.Result()
        if sequence.state is not MissionState.FINISHED:
            _explain(result, _WAYPOINTS_FAILED, sequence.message)
        result.missed_waypoints = [self._miss(*each) for each in sorted(self._missed.items())]
        return result

    def _miss(self, index: int, outcome: Outcome) -> Any:
        if not hasattr(nav2_msgs.msg, "MissedWaypoint"):
            return index
        pose = self._goal.request.poses[index]
        code = getattr(NavigationStatus, outcome.name)
        return nav2_msgs.msg.MissedWaypoint(index=index, goal=pose, error_code=code)


def _go_to(executive: Executive, goal: Goal, passed: int) -> Behavior:
    return executive.go_to_pose(goal)


def _failure(kind: Any, outcome: Outcome, message: str) -> Any:
    """The two that navigate have no codes of their own, and get FiRL's."""
    if kind is ComputePathToPose:
        code = _PLANNING_CODES.get(outcome, _PLANNING_FAILED)
    elif kind is FollowWaypoints:
        code = _WAYPOINTS_FAILED
    else:
        code = getattr(NavigationStatus, outcome.name)
    result = kind.Result()
    _explain(result, code, explain(outcome, message))
    return result


def _explain(result: Any, code: int, message: str) -> None:
    if hasattr(result, "error_msg"):
        result.error_code = code
        result.error_msg = message

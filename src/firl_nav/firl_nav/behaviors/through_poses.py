"""Passing through poses without stopping, and stopping at the last."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core.goal import Goal
from firl_core.path import TimedPath
from firl_core.robot import RobotConfig
from firl_core.transforms import TransformError
from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_nav.behavior import Behavior, Inputs, Step
from firl_nav.goal_frames import anchored
from firl_planner.failures import InvalidGoalError, PlanningError, StaleDataError
from firl_terrain.cost.cost_field import CostField

MAX_POSES = 1000
_PASSED = 0.25  # m of path before a pose, at which the robot turns to the next
_SAME_STOREY = 0.7  # m
_RUN_OUT = 0.08 * np.arange(1, 16)  # m past a pose
_BASELINE = 4  # poses at the end of a path, over which its direction is taken


class ThroughPoses(Behavior):
    """Each pose is a goal in its turn, whose path runs on past it so that the robot does not brake.

    A pose is passed facing along the way. Its own heading counts only where the body does not fit
    so, as on stairs. `go_to` makes the behaviour for one goal. `passed` counts the poses behind.
    """

    NAME = "through_poses"
    NOUN = "a route"

    def __init__(
        self,
        goals: Sequence[Goal],
        go_to: Callable[[Goal], Behavior],
        robot: RobotConfig,
        passed: int = 0,
    ) -> None:
        if not passed < len(goals) <= MAX_POSES:
            raise InvalidGoalError(f"a route has 1 to {MAX_POSES:,} poses (got {len(goals)})")
        self._goals = list(goals)
        self._go_to = go_to
        self._robot = robot
        self.passed = passed
        self._leg: Behavior
        self._headings: list[float] = []  # for the next pose, the best first
        self._beyond = 0.0  # m in straight lines, from the next pose to the last
        self._extended: tuple[TimedPath, TimedPath] | None = None

    @property
    def remaining(self) -> int:
        """The poses still ahead, with the last."""
        return len(self._goals) - self.passed

    def validate(self, inputs: Inputs) -> None:
        """Poses in a frame that moves with the robot are all fixed now."""
        self._goals = [anchored(goal, inputs.transforms, self._robot) for goal in self._goals]
        self._begin_leg(inputs)
        self.target = "x {:.2f}, y {:.2f}, yaw {:.2f}".format(*self._locate(inputs, -1)[0])
        self.target += f", through {self.remaining - 1} other poses"

    def retry(self) -> None:
        """See `Behavior.retry`."""
        self._leg.retry()

    def update(self, inputs: Inputs) -> Step:
        """See `Behavior.update`. A failure names its pose."""
        try:
            return self._update(inputs)
        except TransformError as error:
            raise StaleDataError(f"the route's frame is lost: {error}") from None
        except PlanningError as error:
            message = f"pose {self.passed + 1} of {len(self._goals)}: {error}"
            raise error.reworded(message) from None

    def _update(self, inputs: Inputs) -> Step:
        self._turn_if_blocked(inputs)
        step = self._leg.update(inputs)
        if self.remaining > 1 and (step.done or step.distance_to_go <= _PASSED):
            self.passed += 1
            self._begin_leg(inputs)
            step = self._leg.update(inputs)
        if self.remaining == 1 or step.path is None or inputs.field is None:
            return replace(step, done=step.done and self.remaining == 1)
        return replace(
            step,
            path=self._run_on(step.path, inputs.field),
            time_to_go=step.time_to_go + self._beyond / inputs.field.envelope.intercepts.forward,
            distance_to_go=step.distance_to_go + self._beyond,
        )

    def _locate(self, inputs: Inputs, index: int) -> tuple[Array, float | None]:
        return self._goals[index].locate(inputs.transforms, self._robot.odom_frame)

    def _begin_leg(self, inputs: Inputs) -> None:
        while self.remaining > 1 and self._is_underfoot(inputs):
            self.passed += 1
        ahead = np.array([self._locate(inputs, k)[0] for k in range(self.passed, len(self._goals))])
        self.goal = ahead[-1]
        self._beyond = polyline.length(ahead)
        self._headings = [float(ahead[0, 2])]
        if self.remaining > 1 and inputs.state is not None and inputs.state.valid:
            coming = _bearing(inputs.state.pose, ahead[0])
            going = _bearing(ahead[0], ahead[1])
            between = coming + float(se2.wrap(going - coming)) / 2
            self._headings = [between, *self._headings, coming, going]
        self._aim(inputs, self._headings[0])

    def _is_underfoot(self, inputs: Inputs) -> bool:
        state = inputs.state
        if state is None or not state.valid:
            return False
        pose, height = self._locate(inputs, self.passed)
        ground = state.position[2] - self._robot.body_height
        level = height is None or abs(height - ground) < _SAME_STOREY
        return bool(level and math.dist(pose[:2], state.pose[:2]) <= _PASSED)

    def _aim(self, inputs: Inputs, heading: float) -> None:
        """`heading` is in the odometry frame."""
        goal = self._goals[self.passed]
        turn = Rotation.from_euler("z", heading - self._locate(inputs, self.passed)[0][2])
        orientation = (turn * Rotation.from_quat(goal.orientation)).as_quat()
        self._leg = self._go_to(replace(goal, orientation=orientation))
        self._leg.validate(inputs)

    def _turn_if_blocked(self, inputs: Inputs) -> None:
        """The map may show only now that the body does not fit as it was meant to pass."""
        aimed = self._leg.goal
        if inputs.field is None or aimed is None or not inputs.field.margin(aimed) < 0:
            return
        fits = inputs.field.margin([(*aimed[:2], heading) for heading in self._headings]) >= 0
        if fits.any():
            self._aim(inputs, self._headings[int(fits.argmax())])

    def _run_on(self, path: TimedPath, field: CostField) -> TimedPath:
        if self._extended is None or self._extended[0] is not path:
            self._extended = path, _with_run_out(path, field)
        return self._extended[1]


def _bearing(start: Array, end: Array) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


def _with_run_out(path: TimedPath, field: CostField) -> TimedPath:
    """The path, and a straight stretch beyond its end for as far as the body fits."""
    end = path.poses[-1]
    bearing = _bearing(path.poses[-_BASELINE:][0], end)
    poses = end + _RUN_OUT[:, None] * [math.cos(bearing), math.sin(bearing), 0.0]
    poses = np.vstack([end, poses[np.logical_and.accumulate(field.margin(poses) >= 0)]])
    if len(poses) == 1:
        return path
    times = path.times[-1] + np.cumsum(field.time_rate(poses[:-1], se2.twists(poses)))
    return TimedPath(path.stamp, np.vstack([path.poses, poses[1:]]), np.append(path.times, times))

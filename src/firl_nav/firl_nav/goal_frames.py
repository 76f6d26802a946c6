"""Which goals follow their frame, and which are fixed when they are given."""

from dataclasses import replace

from firl_core.goal import Goal
from firl_core.robot import RobotConfig
from firl_core.transforms import TransformBuffer


def is_world_frame(frame: str, transforms: TransformBuffer, robot: RobotConfig) -> bool:
    """Whether a frame lies beyond the odometry's, as seen from the body."""
    odom_frame = robot.odom_frame.lstrip("/")
    inverted = robot.body_frame.lstrip("/") in transforms.lineage(odom_frame)
    return not inverted and odom_frame not in transforms.lineage(frame.lstrip("/"))


def anchored(goal: Goal, transforms: TransformBuffer, robot: RobotConfig) -> Goal:
    """The goal itself if its frame is one such as `map`, and otherwise where it lies now."""
    pose, height = goal.locate(transforms, robot.odom_frame)
    if is_world_frame(goal.frame, transforms, robot):
        return goal
    return replace(Goal.planar(robot.odom_frame, pose, height), insists=goal.insists)

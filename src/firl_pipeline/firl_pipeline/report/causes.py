"""What the report says of the moment at which a run went wrong."""

import math

import numpy as np

from firl_core.outcome import Outcome, explain
from firl_core.robot import RobotConfig
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.run.stop import Stop
from firl_pipeline.run.trace import Trace
from firl_planner.obstruction import Barrier

_RECENT = 3.0  # s before the stop, within which the guard's last event counts
_LAG = 0.7  # s for which the body may still follow an earlier command
_PUSHED = 0.4  # m/s beyond every command of that time
_NEAR = 4.0  # m from the robot

RULES = {
    Barrier.WALL: "The body touches nothing that is higher than a step, and passes under nothing "
    "that is lower than robot.height. The map draws both as solid.",
    Barrier.STEP: "The feet climb no higher than robot.step_height.",
    Barrier.GAP: "The feet cross no gap wider than robot.max_gap.",
    Barrier.DROP: "Every foot keeps cost.foot_margin from a drop deeper than robot.step_height.",
    Barrier.SLOPE: "No foot stands on a ramp steeper than robot.max_slope.",
    Barrier.UNSEEN: "The feet step only on ground that a sensor has seen.",
    Barrier.NO_RETURN: "Ground that gave the sensors nothing may be a hole, so it takes no foot.",
    Barrier.FORBIDDEN: "The robot keeps off ground that the operator has forbidden.",
    Barrier.NARROW_PASSAGE: "A passage must be wider than robot.width.",
    Barrier.NARROW_SUPPORT: "A support must hold robot.stance_width, and a margin on each side.",
    Barrier.STAIRS_HEADING: "While a foot is on a flight, the body faces up it.",
    Barrier.NO_ROOM: "The whole footprint must fit at every pose, also while it turns.",
}
_MEANINGS: dict[str, str] = {
    Outcome.GOAL_BLOCKED: "The body cannot stand at the goal, with the goal's heading.",
    Outcome.START_BLOCKED: "The robot stands where it may not, and no small move gets it out.",
    Outcome.NO_PATH: "Nothing that the robot has seen and can walk on leads to the goal.",
    Outcome.STALLED: "It had a path but did not move: the guard held it, or it did not obey.",
    Outcome.NO_PROGRESS: "It kept walking over the same ground, and found no way on.",
    Outcome.STALE_DATA: "Its odometry or its range data stopped coming, or never came.",
    Outcome.ESTOPPED: "Someone stopped it, or its driver withdrew the permit to walk.",
    Outcome.CANCELLED: "The goal was cancelled: by an operator, or by the run's time limit.",
    Outcome.LOST: "It did not know where it was in the site, so it would not walk.",
    Outcome.TIMEOUT: "It was still on its way when its time ran out.",
}


def account(stop: Stop, run_log: RunLog, trace: Trace, robot: RobotConfig) -> dict[str, str]:
    """Short answers, by their questions."""
    x, y, yaw = stop.state.pose
    ground = stop.state.position[2] - robot.body_height
    speed = math.hypot(*stop.state.twist[:2])
    goal = stop.goal
    said = {
        "What happened": explain(stop.outcome, stop.message),
        "What that means": _MEANINGS.get(stop.outcome, ""),
        "When": f"{stop.time:.1f} s into the run",
        "The robot": f"{_pose(x, y, yaw)}, on ground at {round(ground, 1) + 0:.1f} m, "
        f"tilted {math.degrees(stop.state.tilt):.0f}°, at {speed:.1f} m/s",
    }
    recent = (trace["t"] > stop.time - _LAG) & (trace["t"] <= stop.time)
    sent = np.hypot(*trace["cmd_vx", "cmd_vy"][recent].T)
    if len(sent) and speed > sent.max() + _PUSHED:
        said["The robot"] += f", though told to go {sent.max():.1f} m/s: it was pushed, or slid"
    apart = {each: math.dist((x, y), (each.x, each.y)) for each in stop.movers}
    near_by = sorted((each for each in apart if apart[each] < _NEAR), key=apart.__getitem__)
    said["Moving things"] = "; ".join(
        f"one {apart[each]:.1f} m away at {each.speed:.1f} m/s" for each in near_by
    )
    if stop.in_site is not None:
        here = "x {:.2f}, y {:.2f}".format(*stop.in_site)
        said["In the site"] = f"the robot is at {here}; all else here is in the odometry frame"
    if goal is not None:
        said["The goal"] = f"{_pose(*goal.pose)}, {math.dist((x, y), goal.pose[:2]):.1f} m away"
        if (block := goal.obstruction) is not None:
            away = math.dist((x, y), block.position)
            place = _pose(*block.position, block.heading)
            said["The blocking place"] = f"{place}, {away:.1f} m from the robot; marked !"
            said["The rule"] = RULES.get(block.barrier, "")
            near = (z for z in stop.zones if z.distance(np.array(block.position)) < robot.length)
            names = "; ".join(f"{z.name} ({z.type.replace('_', ' ')})".strip() for z in near)
            said["Zones there"] = names and f"{names}. To the planner a keep-out is a wall."
        elif goal.remark and goal.remark not in stop.message:
            said["The executive last said"] = goal.remark
    events = [each for each in run_log.events if each.start <= stop.time < each.end + _RECENT]
    if events:
        event = max(events, key=lambda each: min(each.end, stop.time) - each.start)
        lasted = min(event.end, stop.time) - event.start
        said["The guard"] = f"{event.mode} it for {lasted:.1f} s: {event.reason}"
    return {question: answer for question, answer in said.items() if answer}


def _pose(x: float, y: float, yaw: float) -> str:
    x, y = (round(value, 2) + 0.0 for value in (x, y))
    return f"x {x:.2f}, y {y:.2f}, heading {round(math.degrees(yaw)):d}°"

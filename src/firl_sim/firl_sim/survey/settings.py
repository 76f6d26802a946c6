"""From what a robot did in simulation to the settings under which it navigates, with margins."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from firl_core.config import nest
from firl_core.io.files import atomic_write
from firl_geometry.errors import FirlError
from firl_pipeline.robots.description import DESCRIPTION_VERSION, Description
from firl_pipeline.sim_config import SimConfig
from firl_planner.config import PlannerConfig
from firl_sim.survey.ground import SLOPES, STEPS, Limit, highest_step, steepest_slope
from firl_sim.survey.level import Floor, Response, Room, measure_response
from firl_terrain.config import NarrowLimits

MARGIN = 0.8  # of the highest step and of the steepest slope that it survived
_RAMP_TIME = 0.4  # s, at least, in which a command goes from zero to its limit
_STEP_SPAN = 0.15  # m over which the map takes a rise for a step
_HEADROOM = 0.05  # m
_SIDE_ROOM = 0.01  # m round the footprint
_LEG_ROOM = 0.08  # m round the legs' furthest reach
_DECISION = 0.1  # s between two of the policy's twists
_IDLE = 1.0  # s of creep that is allowed for
_LEAST_REST = np.array([0.05, 0.06])  # m and rad


class Survey(NamedTuple):
    """`settings` have dotted keys, and margins. The rest is as it was measured."""

    response: Response
    room: Room
    step: Limit
    slope: Limit
    settings: dict[str, Any]


def survey(
    config: SimConfig,
    directions: int,
    seed: int,
    show: Callable[[float, str], None] = lambda done, note: None,
    box: bool = False,
) -> Survey:
    """Walk `config.robot` through every trial. Raises FirlError if it cannot navigate.

    `box` says that `guard.limits_shape` is that.
    """
    config = config.model_copy(update={"velocity_noise": 0.0, "realism": "ideal"})
    show(0.0, "level ground")
    floor = Floor(config, seed)
    room = floor.room()
    response = measure_response(floor, directions, seed, box)
    show(0.3, "steps")
    step = highest_step(config, response, room.length, seed)
    _require_taken(step, f"a step of {STEPS[0]} m")
    show(0.7, "slopes")
    slope = steepest_slope(config, response, seed)
    _require_taken(slope, f"a slope of {SLOPES[0]} rad")
    settings = _body(room, response, step, slope) | _motion(response) | _arrival(response)
    settings |= _dead_band(response)
    settings["terrain.leg_reach"] = floor.overreach(room) + _LEG_ROOM
    gait = floor.body.robot.gait
    for term in gait.observations:
        if term.term in ("clock_sine", "clock_cosine"):
            stride = min(max(term.period, 0.2), 2.0)
            settings |= {"envelope.stride": stride, "policy.gait.sway_period": stride}
    settings["sim.robot_files"] = str(floor.body.robot.folder)
    return Survey(response, room, step, slope, {k: _rounded(v) for k, v in settings.items()})


def write_description(path: Path, description: Description, measured: Survey) -> None:
    """The same robot, with what was measured in place of what its file gave.

    The sensors stay, and so does a greater height, since a model often lacks a head or a mast.
    """
    given = {key: value for key, value in description.settings.items() if key != "sim.robot"}
    room = measured.room
    unmeasured = {
        "robot.odom_frame": "odom",
        "robot.body_frame": "body",
        "robot.max_gap": 0.0,
        "sim.sensor.kind": "domes",
        "sim.sensor.rays": 20_000,
        "sim.sensor.mount": _rounded([room.length / 2, room.width / 2, 0.0]),
    }
    if "sim.sensor.kind" in given:
        unmeasured = {k: v for k, v in unmeasured.items() if not k.startswith("sim.sensor.")}
    settings = measured.settings | {k: v for k, v in given.items() if k not in measured.settings}
    settings |= {key: value for key, value in unmeasured.items() if key not in given}
    settings["robot.height"] = max(settings["robot.height"], given.get("robot.height", 0.0))
    files = Path(settings.get("sim.robot_files", ""))
    if files.is_relative_to(folder := path.absolute().parent):  # so that both can be moved
        settings["sim.robot_files"] = str(files.relative_to(folder))
    values = {"version": DESCRIPTION_VERSION, **nest(settings), **description.simulated}
    text = yaml.safe_dump(values, sort_keys=False, default_flow_style=None, width=100)
    with atomic_write(path) as scratch:
        scratch.write_text(f"# Measured by `firl envelope sweep`\n{text}", encoding="utf-8")


def _require_taken(limit: Limit, least: str) -> None:
    if not limit.taken:
        raise FirlError(
            f"the robot does not take {least}, which no map tells from level ground: "
            f"{limit.failure}; change that axis of gait.commands"
        )


def _body(room: Room, response: Response, step: Limit, slope: Limit) -> dict[str, Any]:
    step_height, max_slope = (min(each.taken, MARGIN * each.survived) for each in (step, slope))
    # One that never stands still needs room for that too, if it must wait between walls.
    aside = max(_SIDE_ROOM, response.sway[0] + _IDLE * response.creep[0])
    return {
        "robot.length": room.length + 2 * _SIDE_ROOM,
        "robot.width": room.width + 2 * aside,
        "robot.height": room.body_height + room.above + _HEADROOM,
        "robot.body_height": room.body_height,
        "robot.stance_length": min(room.stance[0], room.length),
        "robot.stance_width": min(room.stance[1], room.width),
        "robot.creep": response.creep[0],
        "robot.step_height": step_height,
        "robot.max_slope": min(max_slope, math.atan(step_height / _STEP_SPAN)),
    }


def _motion(response: Response) -> dict[str, Any]:
    limits = response.limits
    ramps = np.array([max(limits.forward, limits.backward), limits.yaw]) / _RAMP_TIME
    acceleration = np.minimum(response.deceleration, ramps)
    return {
        **{f"robot.limits.{name}": limit for name, limit in limits},
        "robot.acceleration": acceleration[0],
        "robot.yaw_acceleration": acceleration[1],
        "robot.lag": response.lag.max(),
        "envelope.speeds": response.speeds.tolist(),
        "envelope.power": response.power,
        "policy.gait.gains": (response.speeds / [limit for _, limit in limits])
        .clip(0.2, 2)
        .tolist(),
        "policy.gait.turn_lag": response.lag[1] / max(response.lag.max(), 1e-3),
    }


def _arrival(response: Response) -> dict[str, Any]:
    """It is not asked to stand nearer or stiller than it can."""
    usual = PlannerConfig()
    within = 2 * response.sway + _IDLE * response.creep
    return {
        "planner.goal_distance": max(usual.goal_distance, within[0]),
        "planner.goal_angle": max(usual.goal_angle, within[1]),
        "planner.rest_speed": max(usual.rest_speed, response.wobble[0] / MARGIN),
        "planner.rest_turn": max(usual.rest_turn, response.wobble[1] / MARGIN),
    }


def _dead_band(response: Response) -> dict[str, Any]:
    """Beside walls it may go no faster than others, unless it cannot go that slowly."""
    band = response.dead_band
    if not band.any():
        return {"guard.dead_band": 0.0}
    rest = np.maximum(np.maximum(_DECISION * band, response.least_step), _LEAST_REST)
    narrow = NarrowLimits()
    return {
        "guard.dead_band": band[0],
        "guard.yaw_dead_band": band[1],
        "guard.rest_distance": rest[0],
        "guard.rest_angle": rest[1],
        "cost.narrow.along": max(narrow.along, band[0] / MARGIN),
        "cost.narrow.lateral": max(narrow.lateral, band[0] / MARGIN),
        "cost.narrow.yaw": max(narrow.yaw, band[1] / MARGIN),
    }


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(float(value), 3) if isinstance(value, float) else value

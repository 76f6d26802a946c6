"""The settings of a real robot: cautious defaults, and wiring that no file can undo."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from firl_core.config import validate
from firl_pipeline.config import FirlConfig, load_config
from firl_spot.config import GROUNDS, LIFETIMES, DriverOptions

_CAUTIOUS = {
    "robot.limits.forward": 0.5,
    "robot.limits.backward": 0.35,
    "robot.limits.lateral": 0.35,
    "robot.limits.yaw": 0.5,
    "robot.lag": 0.25,  # the body's own, and a round trip of up to 0.1 s
    "policy.controller": "follower",
    "views.enabled": False,
}


def spot_config(
    mode: str, options: Mapping[str, object], path: Path | None, overrides: Iterable[str]
) -> FirlConfig:
    """The user's settings, between those two. Only `enable` allows stairs, gaps or beams."""
    run = validate(DriverOptions, options, "arguments")
    overrides = list(overrides)
    asked = load_config(path, overrides)
    defaults = dict[str, object](_CAUTIOUS)
    by_sdk = mode.startswith("sdk")
    fixed: dict[str, object] = {
        "guard.needs_permit": True,
        "enable_stamped_cmd_vel": True,
        "cost.refuse": [
            kind for kind in GROUNDS if kind in asked.cost.refuse or kind not in run.enable
        ],
        "inputs.clouds": list(dict.fromkeys(("points", *asked.inputs.clouds))),
        "inputs.twist_in_world": not by_sdk,
    }
    if by_sdk:
        fixed |= {"robot.odom_frame": "vision", "robot.body_frame": "body"}
        fixed["inputs.joint_states"] = "joint_states"
    else:
        defaults |= {"robot.odom_frame": run.frame("odom"), "guard.command_lifetime": LIFETIMES[1]}
        fixed |= {"robot.body_frame": run.frame("body"), "inputs.odometry": run.topic("odometry")}
        fixed["inputs.joint_states"] = run.topic("joint_states")
    if run.shadow:  # the robot does not follow these commands, so they say nothing of it
        fixed |= {"envelope.adapt": False, "guard.stops_if_pushed": False}
    overrides += [f"{key}={json.dumps(value)}" for key, value in fixed.items()]
    return load_config(path, overrides, defaults)

"""The stages' settings, joined into the one configuration that a user writes."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from firl_core.config import Config, nest, parse_overrides, validate
from firl_core.io.files import atomic_write
from firl_geometry.errors import InputError
from firl_nav.missions.config import MissionsConfig, Nav2Config
from firl_nav.views.config import ViewsConfig
from firl_pipeline.robots.description import (
    CAUTIOUS,
    SPOT,
    absolute,
    read_description,
    read_settings,
    resolve_robot,
    undescribed,
)
from firl_pipeline.sim_config import SimConfig
from firl_planner.config import PlannerConfig
from firl_planner.envelope.estimator import EnvelopeConfig
from firl_policy.control.policy import PolicyConfig
from firl_policy.safety.guard import GuardConfig
from firl_ros.config import RosConfig
from firl_ros.console_config import ConsoleConfig
from firl_spot.config import DriverConfig
from firl_terrain.config import CostConfig, TerrainConfig

_CLEAR_OF_BAND = 1.2  # times `guard.dead_band`


class RecordConfig(Config):
    """The bag that every run records."""

    max_gb: float = Field(20.0, ge=0, description="size at which recording stops; 0: no bag")


class FirlConfig(RosConfig):
    """The shared settings at the top, and a section for each stage."""

    terrain: TerrainConfig = TerrainConfig()
    cost: CostConfig = CostConfig()
    envelope: EnvelopeConfig = EnvelopeConfig()
    planner: PlannerConfig = PlannerConfig()
    policy: PolicyConfig = PolicyConfig()
    views: ViewsConfig = ViewsConfig()
    missions: MissionsConfig = MissionsConfig()
    nav2: Nav2Config = Nav2Config()
    guard: GuardConfig = GuardConfig()
    sim: SimConfig = SimConfig()
    spot: DriverConfig = DriverConfig()
    record: RecordConfig = RecordConfig()
    console: ConsoleConfig = ConsoleConfig()


def load_config(
    path: Path | None = None,
    overrides: Iterable[str] = (),
    defaults: Mapping[str, Any] | None = None,
) -> FirlConfig:
    """The defaults, changed by dotted `defaults`, a YAML file and then `KEY=VALUE` arguments.

    Under all three lie the settings of the robot that `sim.robot` names.
    """
    file = None if path is None else read_settings(path, "config")
    written = file.settings if file else {}
    validate(FirlConfig, nest(written), f"config {path}")
    values = written | parse_overrides(overrides)
    sim = validate(FirlConfig, nest({**(defaults or {}), **values}), "--set").sim
    robot = values["sim.robot"] = resolve_robot(sim.robot)
    if sim.robot_files:
        values["sim.robot_files"] = absolute(sim.robot_files)
    own = written.get("sim.robot", "")
    complete = own and not undescribed(written)
    if complete and resolve_robot(own) != robot:
        raise InputError(f"config {path} describes the robot '{own}', and so suits no other")
    # A run's own settings, in its folder or in its bag, may outlive the robot's file.
    saved = (complete and file and not file.simulated) or not undescribed(defaults or {})
    if robot != SPOT and not saved:
        described = _described(robot, values)
        values["sim.robot"] = SPOT if described["sim.robot"] == SPOT else robot
        defaults = described | dict(defaults or {})
    config = validate(FirlConfig, nest({**(defaults or {}), **values}), "--set")
    if config.envelope.power > 2 and config.guard.limits_shape != "box":
        raise InputError("an envelope.power over 2 needs guard.limits_shape: box")
    slowed = _slowed_with_forward(defaults or {}, config)
    return validate(FirlConfig, nest(slowed | values), "--set")


def _described(robot: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Its settings. With those that are `given`, they must leave nothing of Spot's body."""
    description = read_description(robot)
    settings = CAUTIOUS | description.settings
    validate(FirlConfig, nest(settings), f"robot {description.path}")
    if missing := undescribed({*settings, *given}):
        raise InputError(
            f"robot {description.path} lacks {missing[0]}: have it measured, with "
            f"`firl envelope sweep --robot {description.path} --out FILE.yaml`"
        )
    if "sim.sensor.kind" not in {*settings, *given}:
        raise InputError(f"robot {description.path} lacks sim.sensor.kind; the default is Spot's")
    return settings


def _slowed_with_forward(defaults: Mapping[str, Any], config: FirlConfig) -> dict[str, Any]:
    """A robot's own backward and lateral limits fall with its forward one."""
    forward = config.robot.limits.forward
    share = forward / defaults.get("robot.limits.forward", forward)
    least = _CLEAR_OF_BAND * config.guard.dead_band
    slowed = dict(defaults)
    for name in slowed.keys() & {"robot.limits.backward", "robot.limits.lateral"}:
        slowed[name] = min(slowed[name], max(share * slowed[name], least))
    return slowed


def for_simulation(config: FirlConfig) -> FirlConfig:
    """Simulated odometry always starts in the world's frame, so saved views keep their place."""
    config = config.model_copy(
        update={"nav2": config.nav2.model_copy(update={"odom_is_map": True})}
    )
    if config.views.odometry_error is not None:
        return config
    error = math.hypot(*config.sim.odometry_offset)
    return config.model_copy(
        update={"views": config.views.model_copy(update={"odometry_error": error})}
    )


def save_config(config: FirlConfig, path: Path) -> None:
    """Write every setting, in the form that `load_config` reads."""
    with atomic_write(path) as scratch:
        scratch.write_text(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))

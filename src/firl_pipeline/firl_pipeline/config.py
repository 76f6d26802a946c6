"""The stages' settings, joined into the one configuration that a user writes."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from firl_core.config import Config, flatten, nest, parse_overrides, validate
from firl_core.io.files import atomic_write, read_yaml
from firl_geometry.errors import InputError
from firl_nav.views.config import ViewsConfig
from firl_pipeline.sim_config import SimConfig
from firl_planner.config import PlannerConfig
from firl_planner.envelope.estimator import EnvelopeConfig
from firl_policy.control.policy import PolicyConfig
from firl_policy.safety.guard import GuardConfig
from firl_ros.config import RosConfig
from firl_spot.config import DriverConfig
from firl_terrain.config import CostConfig, TerrainConfig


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
    guard: GuardConfig = GuardConfig()
    sim: SimConfig = SimConfig()
    spot: DriverConfig = DriverConfig()
    record: RecordConfig = RecordConfig()


def load_config(
    path: Path | None = None,
    overrides: Iterable[str] = (),
    defaults: Mapping[str, Any] | None = None,
) -> FirlConfig:
    """The defaults, changed by dotted `defaults`, a YAML file and then `KEY=VALUE` arguments."""
    values = {}
    if path is not None:
        written = read_yaml(path, "config") or {}
        if not isinstance(written, dict):
            raise InputError(f"config {path}: the file must hold keys and values")
        values = flatten(written)
        validate(FirlConfig, nest(values), f"config {path}")
    values = {**(defaults or {}), **values}
    return validate(FirlConfig, nest(values | parse_overrides(overrides)), "--set")


def for_simulation(config: FirlConfig) -> FirlConfig:
    """Simulated odometry always starts in the world's frame, so saved views keep their place."""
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

"""What every stage needs to know about the body. The defaults describe Spot."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from pydantic import Field, PositiveFloat

from firl_core.config import Config, validate
from firl_geometry.errors import InputError

Geometry = Literal["finsler", "symmetric", "euclidean"]
ADJUSTABLE = ("speed_limit", "risk_alpha")  # the settings that may change while the robot walks


def _below_forward(most: float, share: float) -> Callable[[dict[str, Any]], float]:
    """A default that falls with `forward`, or the robot would take to walking backwards."""
    return lambda given: min(most, share * float(given["forward"]))


class SpeedLimits(Config):
    """The operator's limits: the axis intercepts of an ellipsoid that no command leaves."""

    forward: float = Field(1.0, gt=0, le=5, description="m/s")
    backward: float = Field(
        default_factory=_below_forward(0.5, 0.625),
        gt=0,
        le=5,
        description="m/s; unless it is given, it is at most 5/8 of `forward`",
    )
    lateral: float = Field(
        default_factory=_below_forward(0.4, 0.5),
        gt=0,
        le=5,
        description="m/s; unless it is given, it is at most half of `forward`",
    )
    yaw: float = Field(1.0, gt=0, le=6, description="rad/s")


class RobotConfig(Config):
    """The body's size, what it can walk on, and how it answers a command."""

    odom_frame: str = Field("odom", min_length=1, description="fixed frame of map and path; z up")
    body_frame: str = Field("body", min_length=1, description="frame at the centre of the body")
    length: PositiveFloat = Field(1.1, description="of the footprint, m")
    width: PositiveFloat = Field(0.5, description="of the footprint, m")
    height: PositiveFloat = Field(0.75, description="headroom needed above the ground, m")
    body_height: float = Field(0.52, ge=0, description="of the body frame above the ground, m")
    stance_length: PositiveFloat = Field(0.6, description="between front and rear feet, m")
    stance_width: PositiveFloat = Field(0.33, description="between left and right feet, m")
    step_height: PositiveFloat = Field(0.22, description="highest step, up or down, m")
    max_gap: float = Field(0.15, ge=0, description="widest gap that the feet step over, m")
    max_slope: float = Field(0.44, gt=0, lt=1.2, description="steepest ramp, rad")
    look_tilt: float = Field(
        0.4, ge=0, le=0.5, description="pitch by which it looks at its feet, rad; 0: it cannot"
    )
    limits: SpeedLimits = SpeedLimits()
    acceleration: PositiveFloat = Field(1.5, description="speeding up and braking, m/s²")
    yaw_acceleration: PositiveFloat = Field(2.0, description="rad/s²")
    lag: float = Field(0.15, ge=0, description="from a command to the body's answer, s")
    creep: float = Field(0.0, ge=0, le=0.5, description="at which it wanders with no command, m/s")


class SharedConfig(Config):
    """The settings that every stage receives beside its own."""

    robot: RobotConfig = RobotConfig()
    speed_limit: float = Field(
        5.0, ge=0.1, description="in any direction, beside `robot.limits`, m/s"
    )
    risk_alpha: float = Field(
        0.3, ge=0.01, le=1, description="mass of the tail: 1 is neutral, 0.1 cautious"
    )
    geometry: Geometry = Field("finsler", description="finsler, or one of the two baselines")


SharedT = TypeVar("SharedT", bound=SharedConfig)


def adjusted(config: SharedT, **values: Any) -> SharedT:
    """The settings with new values for some of `ADJUSTABLE`. Raises InputError."""
    if fixed := values.keys() - ADJUSTABLE:
        raise InputError(
            f"{min(fixed)} cannot change in a run; only {' and '.join(ADJUSTABLE)} can"
        )
    checked = validate(SharedConfig, values, "refused")
    return config.model_copy(update={name: getattr(checked, name) for name in values})

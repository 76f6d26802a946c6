"""What every stage needs to know about the body. The defaults describe Spot."""

from typing import Literal

from pydantic import Field, PositiveFloat

from firl_core.config import Config

Geometry = Literal["finsler", "symmetric", "euclidean"]


class SpeedLimits(Config):
    """The operator's limits: the axis intercepts of an ellipsoid that no command leaves."""

    forward: float = Field(1.0, gt=0, le=5, description="m/s")
    backward: float = Field(0.5, gt=0, le=5, description="m/s")
    lateral: float = Field(0.4, gt=0, le=5, description="m/s")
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


class SharedConfig(Config):
    """The settings that every stage receives beside its own."""

    robot: RobotConfig = RobotConfig()
    risk_alpha: float = Field(
        0.3, ge=0.01, le=1, description="mass of the tail: 1 is neutral, 0.1 cautious"
    )
    geometry: Geometry = Field("finsler", description="finsler, or one of the two baselines")

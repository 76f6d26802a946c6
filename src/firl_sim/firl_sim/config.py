"""The simulator's settings. Reading them needs neither MuJoCo nor numba."""

from typing import Annotated, Literal

from pydantic import Field

from firl_core.config import Config

Coordinate = Annotated[float, Field(ge=-150, le=150)]
Start = tuple[float, float, float]


class SensorConfig(Config):
    """The simulated range sensors."""

    kind: Literal["depth", "lidar"] = Field(
        "depth", description="four depth cameras, or a dome lidar at the nose and one at the tail"
    )
    rays: int = Field(10_000, ge=100, le=1_000_000, description="in one sweep of all sensors")
    range: float = Field(4.0, ge=0.5, le=50, description="m")
    noise: float = Field(1.0, ge=0, le=20, description="scales the range noise")
    dropout: float = Field(0.02, ge=0, le=1, description="fraction of returns that are lost")


class SimConfig(Config):
    """The simulated robot."""

    gait: str = Field("", description="an ONNX file from `firl train gait`; empty: the shipped one")
    payload_kg: float = Field(0.0, ge=0, le=20, description="carried at the body's centre")
    speed_scale: float = Field(
        1.0, ge=0.05, le=1, description="the share of its top speeds that the controller allows"
    )
    velocity_noise: float = Field(0.01, ge=0, le=1, description="of the odometry, m/s and rad/s")
    odometry_offset: tuple[Coordinate, Coordinate] = Field(
        (0.0, 0.0), description="[x, y] by which the odometry is off, m"
    )
    start: Start | None = Field(
        None,
        description="[x, y, yaw] of the robot; a scan needs it, and other worlds have their own",
    )
    start_spread: float = Field(
        0.02, ge=0, le=0.5, description="the seed moves the start by up to this, m and rad"
    )
    sensor: SensorConfig = SensorConfig()

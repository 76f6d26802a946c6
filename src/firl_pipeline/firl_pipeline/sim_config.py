"""The simulator's settings. Reading them needs neither MuJoCo nor numba."""

import math
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from firl_core.config import Config

Coordinate = Annotated[float, Field(ge=-150, le=150)]
Start = tuple[float, float, float]


class SensorConfig(Config):
    """The simulated range sensors."""

    kind: Literal["spot", "mid360", "depth", "lidar", "domes"] = Field(
        "spot",
        description="Spot's five depth cameras; a Mid-360 lidar on the back; "
        "four idealised depth cameras; an idealised dome lidar at the nose and one at the tail; "
        "or one on each of the four sides",
    )
    rays: int | None = Field(
        None, ge=100, le=1_000_000, description="in one sweep of all sensors; null: the kind's own"
    )
    range: float | None = Field(
        None, ge=0.5, le=50, strict=True, description="m; null: 40 for mid360, and otherwise 4"
    )
    noise: float = Field(1.0, ge=0, le=20, description="scales the range noise")
    dropout: float = Field(0.02, ge=0, le=1, description="fraction of returns that are lost")
    mount: tuple[float, float, float] | None = Field(
        None,
        description="[x, y, z]: idealised sensors sit this far ahead and behind, to each side, "
        "and up; null: on Spot",
    )
    mid360_mount: tuple[float, float, float, float, float, float] = Field(
        (0.3, 0.0, 0.22, 3.14159, 0.0, 0.0),
        description="[x, y, z, roll, pitch, yaw] in the body frame; by default upside down",
    )


def _size(most: float, description: str) -> Any:
    return Field(None, ge=0, le=most, strict=True, description=description)


class ErrorsConfig(Config):
    """Each imperfection alone. Where one is null, `sim.realism` gives it."""

    drift: float | None = _size(0.5, "of the odometry, horizontally, m per m walked")
    sink: float | None = _size(0.5, "of the odometry, m per m walked")
    stair_sink: float | None = _size(0.17, "of the odometry, m per 0.17 m climbed or descended")
    yaw_drift: float | None = _size(0.1, "of the odometry, rad per m walked")
    creep: float | None = _size(0.1, "of the odometry at rest: down, and a fifth of it aside, m/s")
    pitch: float | None = _size(0.3, "error in the body's reported pitch, rad")
    mounting: float | None = _size(0.3, "by which each sensor is turned from its transform, rad")
    delay: float | None = _size(1, "by which clouds are stamped late, s")
    stray: float | None = _size(1, "fraction of returns that have a random range")
    dust: float | None = _size(1, "fraction of rays that end in the air")
    reflections: float | None = _size(1, "fraction of downward returns that come back long")
    flying: float | None = _size(1, "fraction of returns at an edge that lie between its sides")


class Imperfections(NamedTuple):
    """The size of each imperfection, in the units of `ErrorsConfig`."""

    drift: float = 0.0
    sink: float = 0.0
    stair_sink: float = 0.0
    yaw_drift: float = 0.0
    creep: float = 0.0
    pitch: float = 0.0
    mounting: float = 0.0
    delay: float = 0.0
    stray: float = 0.0
    dust: float = 0.0
    reflections: float = 0.0
    flying: float = 0.0


IDEAL = Imperfections()
TYPICAL = Imperfections(
    drift=0.007,
    sink=0.015,
    stair_sink=0.01,
    yaw_drift=math.radians(1.5) / 100,
    creep=0.0005,
    pitch=math.radians(1),
    mounting=math.radians(1),
    delay=0.03,
    stray=0.001,
    dust=0.001,
    reflections=0.001,
    flying=0.2,
)
HARSH = Imperfections(*(2 * size for size in TYPICAL))._replace(
    delay=0.08, stray=0.005, dust=0.005, reflections=0.005
)
REALISM = {"ideal": IDEAL, "typical": TYPICAL, "harsh": HARSH}


class SimConfig(Config):
    """The simulated robot."""

    robot: str = Field("spot", min_length=1, description="a built-in robot's name, or its file")
    robot_files: str = Field("", description="the folder with that robot's model and weights")
    gait: str = Field("", description="an ONNX from `firl train gait`; empty: Spot's own")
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
    start_z: Coordinate | None = Field(
        None, description="height of the ground at the start, m, which picks the storey"
    )
    goal_z: Coordinate | None = Field(
        None, description="height of the ground at the goal, m; arrival at another is no arrival"
    )
    start_spread: float = Field(
        0.02, ge=0, le=0.5, description="the seed moves the start by up to this, m and rad"
    )
    battery: float = Field(100.0, ge=0, le=100, description="charge at the start, %")
    battery_life: float = Field(5400.0, gt=0, description="in which a full charge runs down, s")
    sensor: SensorConfig = SensorConfig()
    realism: Literal["ideal", "typical", "harsh"] = Field(
        "typical", description="how far odometry drifts, and how often sensors err"
    )
    errors: ErrorsConfig = ErrorsConfig()

    def charge_at(self, time: float) -> float:
        """The battery's, in per cent. It falls with time alone."""
        return max(self.battery - 100 * time / self.battery_life, 0.0)

    @property
    def imperfections(self) -> Imperfections:
        """Those of `realism`, but for any that `errors` gives."""
        return REALISM[self.realism]._replace(**self.errors.model_dump(exclude_none=True))

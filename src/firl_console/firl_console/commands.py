"""All that a browser may ask for. Arming a robot is not among it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from firl_core.site import Number
from firl_geometry.errors import InputError

Pose = tuple[Number, Number, Number]  # x, y and yaw, in the frame that the page shows


class _Command(BaseModel):
    """`id` is returned in the reply. `seen` is the stamp of the frame that the page showed."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    id: int
    seen: float


class Plain(_Command):
    """Those with no arguments."""

    do: Literal["stop", "release", "cancel", "pause_mission", "resume_mission", "cancel_mission"]


class Aim(_Command):
    """`z` is the ground's height, which is `known` if the pose lies on mapped ground."""

    do: Literal["preview", "go", "guess_pose"]
    pose: Pose
    z: Number
    known: bool


class Adjust(_Command):
    """A setting that may change in a walk."""

    do: Literal["adjust"]
    name: Literal["speed_limit", "risk_alpha"]
    value: float


class AddPlace(_Command):
    """To the site."""

    do: Literal["add_place"]
    name: str
    pose: Pose
    z: Number


class AddZone(_Command):
    """`zone` is an entry of site.yaml."""

    do: Literal["add_zone"]
    zone: dict[str, object]


class Remove(_Command):
    """From the site."""

    do: Literal["remove_place", "remove_zone"]
    name: str = Field(min_length=1)


class RunMission(_Command):
    """`text` is its YAML, and `name` that of its file."""

    do: Literal["run_mission"]
    name: str = Field(max_length=255)
    text: str


Command = Plain | Aim | Adjust | AddPlace | AddZone | Remove | RunMission
# These only ever hold the robot back, so they count however late they arrive.
HALTING = ("stop", "cancel", "pause_mission", "cancel_mission")
_READER: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="do")])


def parse_command(values: object) -> Command:
    """Raises InputError."""
    try:
        return _READER.validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"not a command: {where}: {first['msg']}"[:200]) from None

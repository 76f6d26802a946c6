"""The settings that only nodes have, and how a node picks its own out of all. No ROS is needed."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator
from pydantic.fields import FieldInfo

from firl_core.config import Config, ConfigT, nest, validate
from firl_core.robot import SharedConfig
from firl_core.site import SiteConfig

# One file serves every node, so a node passes over the sections of the others.
SECTIONS = (
    "terrain",
    "cost",
    "envelope",
    "planner",
    "policy",
    "views",
    "missions",
    "nav2",
    "guard",
    "sim",
    "spot",
    "record",
    "console",
    "run",
    "output",
)
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("not a topic's name")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]


class InputConfig(Config):
    """The topics on which the robot reports."""

    odometry: TopicName = Field("odom", description="Odometry between the robot's two frames")
    twist_in_world: bool = Field(
        False, description="its twist is in the odometry frame, as spot_ros2's is"
    )
    clouds: tuple[TopicName, ...] = Field(("points",), description="PointCloud2 topics")
    depth_images: tuple[TopicName, ...] = Field((), description="rectified depth Image topics")
    depth_infos: tuple[TopicName, ...] = Field(
        (), description="the CameraInfo topic of each; empty: `camera_info` beside the image"
    )
    joint_states: TopicName = Field(
        "joint_states", description="JointState of the legs, for the map and the guard"
    )
    depth_stride: int = Field(4, ge=1, le=32, description="every nth row and column is used")

    @model_validator(mode="after")
    def _complete(self) -> "InputConfig":
        if not self.clouds and not self.depth_images:
            raise ValueError("there must be a topic in clouds or in depth_images")
        if self.depth_infos and len(self.depth_infos) != len(self.depth_images):
            raise ValueError("depth_infos must be empty, or as long as depth_images")
        return self

    @property
    def cameras(self) -> list[tuple[str, str]]:
        """Each depth image's topic, with its CameraInfo's."""
        beside = [re.sub(r"\w+$", "camera_info", image) for image in self.depth_images]
        return list(zip(self.depth_images, self.depth_infos or beside, strict=True))


class RosConfig(SharedConfig):
    """The settings that every node has. A node's subclass adds its own sections."""

    cmd_vel_topic: TopicName = Field(
        "cmd_vel", description="where `firl up robot` and robot.launch.py send the guard's twists"
    )
    enable_stamped_cmd_vel: bool = Field(False, description="`cmd_vel` is TwistStamped, not Twist")
    inputs: InputConfig = InputConfig()
    site: SiteConfig = SiteConfig()


def select(kind: type[ConfigT], parameters: Mapping[str, Any]) -> ConfigT:
    """One node's settings, from dotted parameters. ROS gives None for an empty list."""
    others = {*SECTIONS, *_ROS_OWN} - kind.model_fields.keys()
    own = {
        name: () if value is None else value
        for name, value in parameters.items()
        if name.partition(".")[0] not in others
    }
    return validate(kind, nest(own), "parameters")


def settings(config: Config, prefix: str = "") -> Iterator[tuple[str, Any, FieldInfo]]:
    """Each setting's dotted name, value and definition."""
    for name, field in type(config).model_fields.items():
        value = getattr(config, name)
        if isinstance(value, Config):
            yield from settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, list(value) if isinstance(value, tuple) else value, field

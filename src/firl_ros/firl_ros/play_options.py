"""What the player is told about its bag. No ROS is needed."""

import math
from pathlib import Path

from pydantic import Field

from firl_bags.stream import TwistSource
from firl_bags.topic_selection import TopicChoices
from firl_core.config import Config
from firl_geometry.errors import InputError


class PlayOptions(Config):
    """What the launcher is told on its command line."""

    bag: str = Field("", description="a folder, or a .mcap, .db3 or ROS 1 .bag file")
    loop: bool = Field(False, description="start again at the end")
    speed: float = Field(1.0, ge=0.01, le=100, description="most recorded seconds per second")
    goal: str = Field("", description="x, y and yaw; empty: the bag's goals, or a viewer's")
    odometry: str = Field("", description="the topic, where the bag has several")
    sensors: str = Field("", description="the topics, `all` or `none`, where it has several")
    commands: str = Field("", description="the topic, where it has several")
    twist: TwistSource = Field("auto", description="the frame of the odometry's twist")
    wait_for: tuple[str, ...] = Field((), description="nodes that the clock does not outrun")

    @property
    def path(self) -> Path:
        """Of the bag."""
        if not self.bag:
            raise InputError("name the bag to replay: `firl up replay BAG`, or `bag:=BAG`")
        return Path(self.bag).expanduser()

    @property
    def choices(self) -> TopicChoices:
        """Among the topics."""
        return TopicChoices(
            self.odometry or None, _words(self.sensors) or None, self.commands or None
        )

    def goal_pose(self) -> list[float]:
        """Empty if there is none."""
        try:
            pose = [float(word) for word in _words(self.goal)]
        except ValueError:
            pose = [math.nan]
        if len(pose) not in (0, 3) or not math.isfinite(sum(pose)):
            raise InputError(f"the goal must be three finite numbers (got {self.goal!r})")
        return pose


def _words(text: str) -> list[str]:
    return text.strip("[]").replace(",", " ").split()

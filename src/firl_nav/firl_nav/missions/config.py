"""The settings of missions, and of the interface for Nav2's clients."""

from pydantic import Field

from firl_core.config import Config

_ROS_NAME = r"/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*"


class MissionsConfig(Config):
    """Where a mission's progress is kept, and how the battery is heard."""

    folder: str = Field(
        "~/.local/share/firl/missions", min_length=1, description="of the unfinished mission"
    )
    battery_topic: str = Field(
        "spot/battery", pattern=f"^{_ROS_NAME}$", description="BatteryState, for `low_battery`"
    )


class Nav2Config(Config):
    """The actions and services that Nav2's clients use."""

    namespace: str = Field(
        "nav2",
        pattern=f"^(|/|{_ROS_NAME})$",
        description="inside the nodes' own, unless it begins with a slash; empty: none are offered",
    )
    odom_is_map: bool = Field(
        False,
        description="with no frame `map`, clients mean the odometry's; always so in a simulation",
    )

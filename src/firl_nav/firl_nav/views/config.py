"""The settings for returning to views."""

from typing import Literal

from pydantic import Field

from firl_core.config import Config
from firl_nav.views.cem import SearchConfig


class ViewsConfig(Config):
    """Remembering a view, and walking back to it."""

    enabled: bool = Field(True, description="off by default on a real robot")
    folder: str = Field("~/.local/share/firl/views", min_length=1, description="of the saved views")
    model: str = Field("", description="a folder from `firl train world-model`; empty: the shipped")
    method: Literal["world_model", "scan_matching"] = Field(
        "scan_matching", description="which of the two says where the view is"
    )
    cost_weight: float = Field(
        0.02, ge=0, le=1, description="energy per second of Finsler cost; standing still has 1"
    )
    goal_distance: float = Field(0.12, gt=0, le=0.4, description="arrived, by the match, within, m")
    goal_angle: float = Field(0.12, gt=0, le=0.3, description="and within, rad")
    max_drift: float = Field(
        1.0, gt=0, description="a match further than this from the view's saved pose is refused, m"
    )
    drift_rate: float = Field(
        0.03, ge=0, le=1, description="added to that for each metre walked since it was saved, m"
    )
    odometry_error: float | None = Field(
        None, ge=0, description="set it if the odometry frame outlives a restart: to within this, m"
    )
    time_limit: float = Field(30.0, gt=0, le=600, description="for one return, s")
    search: SearchConfig = SearchConfig()

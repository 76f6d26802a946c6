"""The settings of the planner stage."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from firl_core.config import Config

Objective = Literal["time", "balanced"]
MAX_WEIGHT = 3.0


class PlannerConfig(Config):
    """How a path is found, when it is replaced, and when a goal is reached or given up."""

    objective: Objective = Field(
        "balanced", description="balanced adds effort and exposure to time"
    )
    step: float = Field(0.1, ge=0.04, le=0.25, description="between the lattice's cells, m")
    headings: int = Field(36, ge=16, le=72, description="of the lattice")
    reach: int = Field(2, ge=1, le=3, description="longest move, cells; 3 gives 98 neighbours")
    weight: float = Field(
        1.1, ge=1, le=MAX_WEIGHT, description="of the heuristic at first; a long search raises it"
    )
    max_expansions: int = Field(
        1_000_000, ge=1000, le=20_000_000, description="nodes, after which there is no path"
    )
    max_distance: float = Field(100.0, gt=0, le=500, description="to the furthest goal, m")
    max_detour: PositiveFloat = Field(
        25.0, description="from the rectangle round start and goal, m"
    )
    spare_margin: float = Field(
        0.08, ge=0.02, le=0.3, description="kept from every limit where there is room, m"
    )
    start_tolerance: float = Field(
        0.15, ge=0, le=0.3, description="by which the start may be too near a wall or edge, m"
    )
    flow_model: str = Field("", description="an ONNX flow; empty for the one that ships")

    goal_distance: PositiveFloat = Field(0.08, description="arrived within this, m")
    goal_angle: PositiveFloat = Field(0.087, description="and within this, rad")
    rest_speed: PositiveFloat = Field(0.12, description="and slower than this, m/s")
    rest_turn: PositiveFloat = Field(0.25, description="and turning slower than this, rad/s")
    replan_period: PositiveFloat = Field(1.5, description="between looks for a better route, s")
    switch_gain: float = Field(
        0.08, ge=0, lt=1, description="share of the remaining cost that another route must save"
    )
    switch_cost: NonNegativeFloat = Field(0.5, description="and what it must save besides, s")
    off_path_distance: PositiveFloat = Field(0.3, description="replan when this far off, m")
    off_path_angle: PositiveFloat = Field(0.8, description="or turned this far from the path, rad")
    max_state_age: PositiveFloat = Field(0.5, description="older odometry stops the robot, s")
    max_field_age: PositiveFloat = Field(2.0, description="an older map stops the robot, s")
    first_data_timeout: PositiveFloat = Field(15.0, description="wait for odometry and a map, s")
    stale_timeout: PositiveFloat = Field(3.0, description="wait for them to come back, s")
    patience: NonNegativeFloat = Field(5.0, description="wait for a blocked way to clear, s")
    stall_timeout: PositiveFloat = Field(10.0, description="give up after no progress for this, s")
    time_limit: PositiveFloat = Field(1800.0, description="for one goal, s")

"""The settings of the terrain and cost stages."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from firl_core.config import Config

Ground = Literal["stairs", "gaps", "narrow"]


class TerrainConfig(Config):
    """How range data becomes a rolling elevation map."""

    resolution: float = Field(0.05, ge=0.02, le=0.1, description="side of a cell, m")
    size: float = Field(24.0, ge=6, le=60, description="side of the rolling map, m")
    max_range: PositiveFloat = Field(6.0, description="returns from further away are ignored, m")
    noise: PositiveFloat = Field(0.005, description="a return's error in height close by, m")
    noise_per_metre: NonNegativeFloat = Field(0.004, description="its growth with range, m/m")
    leg_reach: NonNegativeFloat = Field(
        0.18, description="how far legs swing out of the footprint, if no joint states come, m"
    )
    blind_reach: float = Field(
        0.0, ge=0, le=2, description="blind ground round the start that you vouch is level, m"
    )
    forget_after: int = Field(
        6, ge=1, le=50, description="clouds that must see through an obstacle"
    )
    void_reach: float = Field(
        0.4, ge=0, le=2, description="unseen ground this close to the footprint is suspect, m"
    )
    void_after: PositiveFloat = Field(2.0, description="suspect ground then counts as a drop, s")
    track_movers: bool = Field(True, description="false takes everything as standing still")


class SlopeModel(Config):
    """Seconds that a slope adds; the defaults are from `firl bench envelope --part slopes`."""

    uphill: NonNegativeFloat = Field(0.31, description="per metre climbed, s/m")
    downhill: NonNegativeFloat = Field(0.03, description="per metre descended, s/m")
    across: NonNegativeFloat = Field(0.07, description="per metre along a contour of slope 1, s/m")


class StairsLimits(Config):
    """Hard limits on a flight, which the robot always faces up."""

    up: PositiveFloat = Field(0.35, description="m/s")
    down: PositiveFloat = Field(0.3, description="in reverse, m/s")
    lateral: PositiveFloat = Field(0.1, description="m/s")
    yaw: PositiveFloat = Field(0.3, description="rad/s")
    heading: float = Field(0.2618, gt=0, le=3.15, description="most from straight up, rad")


class NarrowLimits(Config):
    """Hard limits with a foot beside a drop or among gaps, or the body almost at a wall."""

    along: PositiveFloat = Field(0.4, description="forward and backward, m/s")
    lateral: PositiveFloat = Field(0.2, description="m/s")
    yaw: PositiveFloat = Field(0.5, description="rad/s")


class CostConfig(Config):
    """How the map becomes a metric, and where the body may stand."""

    slope: SlopeModel = SlopeModel()
    stairs: StairsLimits = StairsLimits()
    narrow: NarrowLimits = NarrowLimits()
    refuse: tuple[Ground, ...] = Field(
        (), description="of `stairs`, `gaps` and `narrow` supports, those that count as a drop"
    )
    foot_margin: float = Field(0.05, ge=0, le=0.3, description="least from a foot to an edge, m")
    energy_weight: NonNegativeFloat = Field(0.2, description="w_e, s per metre of effort")
    drift_weight: NonNegativeFloat = Field(1.0, description="w_d, s per metre climbed")
    friction_weight: NonNegativeFloat = Field(0.5, description="w_f, s per metre of slip")
    failure_cost: float = Field(
        15.0, ge=0, le=1000, description="what a failure is worth at a `risk_alpha` of 1, s"
    )
    hazard_model: str = Field(
        "", description="a hazard.yaml from `firl train policy`; empty: the shipped one"
    )
    risk_weight: NonNegativeFloat = Field(
        0.5, description="scales the cost of unknown ground that must hide a climb"
    )
    wall_weight: NonNegativeFloat = Field(0.7, description="extra share when touching a wall")
    edge_weight: NonNegativeFloat = Field(2.0, description="extra share with a foot at a drop")
    unknown_weight: NonNegativeFloat = Field(0.3, description="extra share on unknown ground")
    sunken_weight: NonNegativeFloat = Field(
        8.0, description="extra share on unknown ground that is either a drop or stairs going down"
    )

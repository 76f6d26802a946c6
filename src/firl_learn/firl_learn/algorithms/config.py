"""The trainer's settings."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from firl_core.config import Config

CriticName = Literal[
    "mean", "quantile", "action_quantile", "distribution", "episode_tail", "quasimetric"
]


class TrainerConfig(Config):
    """The trainer's knobs."""

    critic: CriticName = Field(description="what judges a step")
    advantage: Literal["tail", "plain"] = Field("tail", description="of the nested-CVaR critics")
    span: Literal["step", "trace"] = Field(
        "step", description="a nested critic takes the tail of one step, or of the λ-return"
    )
    tail_share: float = Field(
        1.0, gt=0, le=1, description="κ: a nested critic's risk is (1 − κ) mean + κ CVaR"
    )
    quantiles: int = Field(32, ge=2, le=1024, description="that a critic of quantiles learns")
    target_rate: float = Field(
        1.0, gt=0, le=1, description="share of the way that a target network moves in a round"
    )
    neutral_share: float = Field(
        0.0,
        ge=0,
        le=0.5,
        description="of training is at α = 1; the tail narrows over as much again",
    )
    episode_alpha: float = Field(0.1, gt=0, le=1, description="tail of the `episode_tail` critic")
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(
        (128, 128), max_length=16, description="units of each layer, in actor and critic alike"
    )
    horizon: int = Field(24, ge=2, le=16_384, description="steps of each copy in a round")
    discount: float = Field(0.97, gt=0, le=1, description="γ")
    trace: float = Field(0.9, gt=0, le=1, description="λ: how far an error is carried back")
    spread: PositiveFloat = Field(0.4, description="of the actions, at the start")
    clip: PositiveFloat = Field(0.2, description="of the ratio of new to old probability")
    epochs: PositiveInt = Field(4, description="passes over a round's steps")
    minibatch: PositiveInt = Field(1024, description="steps in an update")
    learning_rate: PositiveFloat = Field(5e-4, description="at the start; it falls to a tenth")
    rounds: PositiveInt = Field(
        40, description="between checkpoints, at each of which every episode starts anew"
    )

    def risk_schedule(self, progress: float) -> float:
        """The power, from 0 to 1, to which each step's α is raised."""
        return min(max(progress / self.neutral_share - 1, 0), 1) if self.neutral_share else 1.0

"""The policy stage: a body twist from the CVaR policy, or from the plain follower."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.limits import within_speed_limit
from firl_core.onnx_model import Model
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_geometry.envelope import Envelope
from firl_policy.control.follower import true_metric
from firl_policy.control.gait_response import GaitConfig, GaitResponse
from firl_policy.control.observation import OBSERVATIONS, observe, twists_from
from firl_policy.control.tracking import PathTracker
from firl_terrain.cost.cost_field import CostField

POLICY_MODEL = Path(__file__).parents[1] / "models" / "policy.onnx"


class PolicyConfig(Config):
    """Which controller follows the path."""

    controller: Literal["cvar", "follower"] = Field(
        "cvar", description="the trained policy, or the plain follower that it corrects"
    )
    model: str = Field("", description="an ONNX file from `firl train policy`; empty: the shipped")
    gait: GaitConfig = GaitConfig()


def load_policy(path: Path | None = None) -> Model:
    """The shipped policy, or one from `firl train policy`."""
    return Model(path or POLICY_MODEL, "policy", OBSERVATIONS)


class Policy:
    """Call `act` every `observation.PERIOD`. Its twists are requests to the guard."""

    def __init__(self, config: PolicyConfig, shared: SharedConfig) -> None:
        self.shared = shared
        self._gait = config.gait
        path = Path(config.model) if config.model else None
        self._model = load_policy(path) if config.controller == "cvar" else None
        self.reset()

    def reset(self) -> None:
        """Forget the path and the last twist."""
        self._tracker = PathTracker()
        self._response = GaitResponse(self._gait, self.shared.robot.lag)
        self._previous = np.zeros(3)

    def act(
        self,
        now: float,
        state: BodyState | None,
        path: TimedPath | None,
        field: CostField | None,
        envelope: Envelope | None,
    ) -> Command | None:
        """The next twist, or None while anything that it needs is missing."""
        if state is None or not state.valid or path is None or field is None or envelope is None:
            self._previous = np.zeros(3)
            return None
        state = self._response.steadied(now, state, self._previous)
        progress = self._tracker.update(path, state.pose)
        metric = true_metric(field, within_speed_limit(envelope, self.shared.speed_limit))
        robot = self.shared.robot
        alpha = self.shared.risk_alpha
        rows = observe(metric, path, progress, state, self._previous, robot, alpha)[None]
        twists = rows[:, :3] if self._model is None else twists_from(rows, self._model(rows))
        self._previous = twists[0]
        return Command(now, self._response.command(twists[0]))

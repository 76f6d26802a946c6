"""The policy stage: a body twist from the CVaR policy, or from the follower."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.limits import within_speed_limit
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_core.swing import Swing
from firl_geometry.envelope import Envelope
from firl_policy.control.controller import Controller, load_policy
from firl_policy.control.follower import true_metric
from firl_policy.control.gait_response import GaitConfig, GaitResponse
from firl_policy.control.hunting import HuntingDamper
from firl_policy.control.observation import observe
from firl_policy.control.tracking import PathTracker
from firl_terrain.cost.cost_field import CostField

_QUICK_LAG = 0.15  # s; the steering's gains are for a body that answers this soon


class PolicyConfig(Config):
    """Which controller follows the path."""

    controller: Literal["cvar", "follower"] = Field(
        "cvar", description="the trained policy, or the follower alone"
    )
    model: str = Field("", description="an ONNX file from `firl train policy`; empty: the shipped")
    payload_kg: float = Field(0.0, ge=0, le=100, description="what the policy is told it carries")
    gait: GaitConfig = GaitConfig()


class Policy:
    """Call `act` every `observation.PERIOD`. Its twists are requests to the guard."""

    def __init__(self, config: PolicyConfig, shared: SharedConfig) -> None:
        self.shared = shared
        self._gait = config.gait
        self._payload = config.payload_kg
        path = Path(config.model) if config.model else None
        self._model = load_policy(path) if config.controller == "cvar" else None
        self.reset()

    @property
    def swing(self) -> Swing:
        """How high the feet should be lifted now. Over kerbs and pipes it is always high."""
        if self._at_kerb:
            return Swing.HIGH
        return Swing(self._controller.pilot.choices.swing[0])

    @property
    def fell_back(self) -> bool:
        """Whether the follower drives, because the policy is outside its training data."""
        return bool(self._controller.outside[0])

    def reset(self) -> None:
        """Forget the path, and how the robot has walked."""
        self._tracker = PathTracker()
        self._at_kerb = False
        self._damper = HuntingDamper()
        self._response = GaitResponse(self._gait, self.shared.robot)
        self._robot = self.shared.robot.model_copy(update={"lag": self._response.lag})
        # Steering that is firm for Spot would shake a slower body, or chase the sway of a stride.
        firmness = _QUICK_LAG / max(self.shared.robot.lag, _QUICK_LAG)
        self._controller = Controller(self._model, 1, 0.0 if self._gait.sway_period else firmness)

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
            self._controller.reset()
            self._damper = HuntingDamper()
            self._response.command(np.zeros(3))
            return None
        state = self._response.steadied(now, state)
        self._at_kerb = bool(field.layer_at("kerb", state.pose) > 0)
        shared = self.shared
        progress = self._tracker.update(path, state.pose)
        metric = true_metric(field, within_speed_limit(envelope, shared.speed_limit))
        row = observe(metric, path, progress, state, self._robot, self._payload, shared.risk_alpha)
        twist = self._damper.damped(self._controller(row[None])[0], path.times[-1] - progress)
        return Command(now, self._response.command(twist))

"""Which run of the odometry this is, and how far the robot has walked in it."""

import math
import uuid

from firl_core.state import BodyState

_STRIDE = 0.25  # m; shorter moves are not counted, so that sway on the spot adds nothing
_JUMP = 1.0  # m that the odometry may move at once, beside what the robot could have walked
_TOP_SPEED = 5.0  # m/s


class Odometer:
    """Poses can be compared while `run_id` is the same. It changes when the odometry restarts."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Begin another run."""
        self.run_id = uuid.uuid4().hex
        self.distance = 0.0
        self._counted: BodyState | None = None
        self._latest: BodyState | None = None

    def add_state(self, state: BodyState) -> None:
        """Take odometry."""
        if not state.valid:
            return
        if (latest := self._latest) is not None:
            reach = _JUMP + _TOP_SPEED * abs(state.stamp - latest.stamp)
            if math.dist(state.position[:2], latest.position[:2]) > reach:
                self.reset()
        self._latest = state
        counted = self._counted or state
        moved = math.dist(state.position[:2], counted.position[:2])
        self._counted = state if moved >= _STRIDE else counted
        self.distance += moved if moved >= _STRIDE else 0.0

"""What must hold for a command to reach the robot. It is told the time, and does no I/O."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_geometry.arrays import Array
from firl_policy.safety.guard import GuardConfig
from firl_spot.config import DriverConfig
from firl_spot.safety.watchdogs import ClockWatch, Instant, Posture, StallWatch, has_jumped

MAX_COMMAND_AGE = 0.2  # s from the guard to here
MAX_TILT = 0.4  # rad of roll, and of pitch, that a standing body is asked for
_AHEAD = 0.3  # s by which a state may lie in the future; a stopped clock is noticed before this
_RISING = 3.0  # s from arming until the robot must be seen to stand, and its cameras heard

Phase = Literal["disarmed", "arming", "armed"]


class Interlock:
    """Anything amiss disarms, and only an operator arms. `reason` keeps the first cause."""

    def __init__(
        self,
        config: DriverConfig,
        guard: GuardConfig,
        shared: SharedConfig,
        sensors: Iterable[str],
        nodes: Iterable[str] = (),
    ) -> None:
        self._config = config
        self._guard = guard
        self._limits = limits_envelope(shared.robot.limits)
        self._clock = ClockWatch()
        self._stall = StallWatch()
        self._sensed = dict.fromkeys(sensors, -math.inf)
        self._reported = dict.fromkeys(nodes, -math.inf)
        self._beat = self._state_received = self._armed_at = -math.inf
        self._non_finite = False
        self._jumped = False
        self.posture = Posture(shared.robot.body_height)
        self.state: BodyState | None = None  # the latest that was valid
        self.phase: Phase = "disarmed"
        self.reason = "no operator has armed the robot"

    def on_operator(self, now: Instant) -> None:
        """Take a heartbeat. One that comes late does not make up for the silence before it."""
        if now.steady - self._beat > self._config.heartbeat_timeout:
            self.disarm("the operator's heartbeat was lost")
        self._beat = now.steady

    def on_sensor(self, now: Instant, name: str) -> None:
        """Note new range data."""
        self._sensed[name] = now.steady

    def on_node(self, now: Instant, name: str) -> None:
        """Note a sign of life."""
        if name in self._reported:
            self._reported[name] = now.steady

    def add_state(self, now: Instant, state: BodyState) -> None:
        """Take odometry."""
        self._non_finite = not state.valid
        if self._non_finite:
            self.disarm("the odometry is not finite")
            return
        if self.state is not None and has_jumped(self.state, state, self._config.max_jump):
            self._jumped = True
        if self.state is None or state.stamp != self.state.stamp:
            self._state_received = now.steady
        self.state = state

    def begin_arming(self, now: Instant, problem: str) -> str:
        """Returns why not, or nothing. `problem` is the robot's own objection."""
        if self.phase != "disarmed":
            return f"the robot is already {self.phase}"
        if refusal := self._fault(now) or problem:
            self.reason = refusal
            return refusal
        self.phase = "arming"
        self.reason = "taking the lease, powering the motors and standing"
        return ""

    def finish_arming(self, now: Instant) -> None:
        """The robot stands. Whatever has disarmed it meanwhile holds."""
        if self.phase == "arming":
            self.phase = "armed"
            self.reason = ""
            self._armed_at = now.steady
            self._stall.reset()

    def disarm(self, reason: str) -> None:
        """Let no more commands through."""
        if self.phase != "disarmed":
            self.phase = "disarmed"
            self.reason = reason

    def watch(self, now: Instant, problem: str) -> None:
        """Run every watchdog."""
        fault = self._clock.fault(now) or problem or self._fault(now)
        if fault := fault or (self._blindness(now) if self.phase == "armed" else ""):
            self.disarm(fault)

    def admit(self, now: Instant, command: Command) -> tuple[Array, float] | None:
        """The twist to send, and the seconds that are left of its life. None: send nothing."""
        if self.phase != "armed" or self.state is None:
            return None
        age = now.clock - command.stamp
        if not -0.05 <= age <= MAX_COMMAND_AGE or age > now.steady - self._armed_at:
            return None
        if not np.isfinite(command.twist).all():
            self.disarm("a command was not finite")
            return None
        twist = command.twist / max(1.0, float(np.abs(command.twist).max()) / 100)
        twist = twist / max(1.0, float(self._limits.gauge(twist)))
        if (
            self._stall.stalled_for(now.steady, twist, self.state.twist)
            > self._config.stall_timeout
        ):
            self.disarm(
                "the robot does not follow its commands: it has lost the lease, "
                "avoids something itself, or needs guard.dead_band"
            )
            return None
        return twist, self._guard.command_lifetime - max(age, 0.0)

    def admit_tilt(self, tilt: Array) -> Array | None:
        """The roll and the pitch to send. None: send nothing."""
        if not np.isfinite(tilt).all():
            self.disarm("a tilt was not finite")
        if self.phase != "armed":
            return None
        return np.asarray(np.clip(tilt, -MAX_TILT, MAX_TILT))

    def _fault(self, now: Instant) -> str:
        config = self._config
        state = self.state
        if self._jumped:
            return "the pose jumped, so the map no longer fits the ground; start FiRL again"
        if self._non_finite:
            return "the odometry is not finite"
        if state is None:
            return "no odometry has arrived"
        age = now.clock - state.stamp
        silence = now.steady - self._state_received
        if max(age, silence) > config.state_timeout and silence > config.state_timeout / 2:
            return "the odometry has stopped; check the link to the robot"
        if not -_AHEAD <= age <= config.state_timeout:
            return f"the odometry is {age:+.1f} s old: the link is slow, or the clocks are apart"
        if state.tilt > self._guard.max_tilt:
            return "the robot has fallen, or is tilted too far"
        for name, last_received in self._reported.items():
            if now.steady - last_received > config.node_timeout:
                return f"the {name} node is silent"
        if now.steady - self._beat > config.heartbeat_timeout:
            return "the operator's heartbeat is missing: `firl spot console` needs a live terminal"
        return ""

    def _blindness(self, now: Instant) -> str:
        if now.steady - self._armed_at < _RISING:
            return ""
        if not self.posture.standing:
            return "the robot does not stand: it was e-stopped, or told to sit"
        limit = now.steady - self._config.range_timeout
        silent = [name for name, last_received in self._sensed.items() if last_received < limit]
        return f"no range data from {', '.join(silent)}" if silent else ""

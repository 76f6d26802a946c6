"""The only way from the guard to a real robot, whichever interface that is reached through."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.state import Command
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_spot.safety.interlock import Interlock
from firl_spot.safety.sit_check import is_still, may_sit
from firl_spot.safety.watchdogs import Instant
from firl_terrain.cost.cost_field import CostField

_COMING_TO_REST = (0.6, 1.5)  # s, least and most
_TILT_LIFETIME = 0.4  # s; on the robot a tilt never expires
_LAST_STEP = 3.0  # s for which an exit waits for a step of the arming


class Robot(Protocol):
    """An interface to Spot. Whatever blocks raises FirlError when it fails."""

    def problem(self, phase: str) -> str:
        """Why the robot must not be armed or stay so, with a fix; empty if it may."""

    def arming_steps(self) -> list[Callable[[], None]]:
        """From no lease to standing. Each blocks."""

    def walk(self, twist: Array, lifetime: float) -> None:
        """Send one command, once."""

    def tilt(self, tilt: Array) -> None:
        """Stand with this roll and pitch. It lasts until another is sent."""

    def stop(self) -> None:
        """End the command in force, without waiting."""

    def sit(self) -> None:
        """Blocks."""

    def release(self) -> None:
        """Give the lease back, if it is held. Blocks."""


class Driver:
    """Call `tick` some 25 times a second. In `shadow` the robot is never sent anything."""

    def __init__(
        self, robot: Robot, interlock: Interlock, now: Callable[[], Instant], shadow: bool = False
    ) -> None:
        self.interlock = interlock
        self._robot = robot
        self._now = now
        self._shadow = shadow
        self._worker = ThreadPoolExecutor(1)
        self._steps: list[Callable[[], None]] = []
        self._step: Future[None] | None = None
        self._in_control = False
        self._walking_until = -math.inf
        self._tilted_until: float | None = None

    @property
    def refusal(self) -> str:
        """Why the guard must hold the robot; empty if it need not."""
        interlock = self.interlock
        if self._shadow or interlock.phase == "armed":
            return ""
        return f"{interlock.phase}: {interlock.reason}"

    def arm(self) -> str:
        """Start to arm. Returns why not, or nothing."""
        if self._shadow:
            return "this is a shadow run, which never commands the robot"
        self.tick()
        if self._step is not None and self.interlock.phase == "disarmed":
            return "the last attempt to arm has not ended yet"
        if refusal := self.interlock.begin_arming(self._now(), self._robot.problem("disarmed")):
            return refusal
        self._steps = self._robot.arming_steps()
        return ""

    def disarm(self, reason: str) -> None:
        """Stop the robot. It keeps standing, and the lease is kept."""
        self.interlock.disarm(reason)
        self._follow_interlock()

    def command(self, command: Command) -> None:
        """Pass one of the guard's twists on, if all is well at this very moment."""
        self.tick()
        if admitted := self.interlock.admit(self._now(), command):
            twist, lifetime = admitted
            if twist.any():
                self._level()
                self._walking_until = self._now().steady + lifetime
            else:
                self._walking_until = -math.inf
            if self._tilted_until is None:  # even a zero twist would end the tilt
                self._robot.walk(twist, lifetime)
        self._follow_interlock()

    def tilt(self, tilt: Array) -> None:
        """Pass the guard's roll and pitch on, if the robot stands. It must be renewed to last."""
        self.tick()
        now = self._now().steady
        admitted = self.interlock.admit_tilt(tilt)
        if admitted is None or not admitted.any():
            self._level()
        elif now >= self._walking_until:
            self._tilted_until = now + _TILT_LIFETIME
            self._robot.tilt(admitted)
        self._follow_interlock()

    def tick(self) -> None:
        """Run the watchdogs, and take the next step of arming."""
        interlock = self.interlock
        idle = interlock.phase == "disarmed"
        interlock.watch(self._now(), "" if idle else self._robot.problem(interlock.phase))
        if self._step is not None and self._step.done():
            error = self._step.exception()
            self._step = None
            if error is not None:
                interlock.disarm(str(error) if isinstance(error, FirlError) else repr(error))
        if interlock.phase == "arming" and self._step is None:
            if self._steps:
                self._step = self._worker.submit(self._steps.pop(0))
            else:
                interlock.finish_arming(self._now())
        self._follow_interlock()

    def leave(
        self, field: Callable[[], CostField | None], body: RobotConfig, pause: Callable[[], None]
    ) -> str:
        """Stop, sit if that is safe, and return the lease. `pause` takes input for a moment."""
        self.tick()
        was_armed = self.interlock.phase == "armed"
        interlock = self.interlock
        self.disarm("FiRL is shutting down")
        self._wait(lambda: self._step is None or self._step.done(), _LAST_STEP, pause)
        outcome = "the robot is left as it is"
        try:
            if was_armed:
                least, most = _COMING_TO_REST
                self._wait(lambda: False, least, pause)
                self._wait(lambda: is_still(interlock.state), most - least, pause)
                outcome = "the robot is left standing, since the ground is not known to be level"
                if may_sit(self._now().clock, interlock.state, field(), body):
                    self._robot.sit()
                    outcome = "the robot sits"
        except FirlError as error:
            outcome = f"the robot was not seen to sit: {error}"
        finally:
            with suppress(FirlError):  # a lease that is not returned goes stale in seconds
                self._robot.release()
            self._worker.shutdown(wait=False)
        return outcome

    def _follow_interlock(self) -> None:
        was = self._in_control
        self._in_control = self.interlock.phase == "armed"
        if was and not self._in_control:
            self._robot.stop()
        expired = self._tilted_until is not None and self._now().steady > self._tilted_until
        if expired or not self._in_control:
            self._level()

    def _level(self) -> None:
        if self._tilted_until is not None:
            self._tilted_until = None
            self._robot.tilt(np.zeros(2))

    def _wait(self, done: Callable[[], bool], seconds: float, pause: Callable[[], None]) -> None:
        deadline = self._now().steady + seconds
        while not done() and self._now().steady < deadline:
            pause()

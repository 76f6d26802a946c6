"""Commanding Spot through its SDK. The lease is never taken by force, and no e-stop is set up."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from bosdyn.api import lease_pb2
from bosdyn.api.spot.robot_command_pb2 import HINT_AUTO, MobilityParams
from bosdyn.client import exceptions, lease, power, robot_command
from bosdyn.client.robot_command import RobotCommandBuilder
from bosdyn.geometry import EulerZXY

from firl_core.swing import SwingRequest
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_spot.config import DriverConfig
from firl_spot.sdk import robot_faults
from firl_spot.sdk.async_rpc import AsyncCalls
from firl_spot.sdk.sensor_reader import SensorReader
from firl_spot.sdk.session import SDK_ERRORS, TIMEOUT, Session, explained

_RETAIN_PERIOD = 0.25  # s; it is also how a lease that was taken is noticed while standing
_COMMAND_TIMEOUT = 1.0  # s for the answer; the command itself expires sooner
_POWERING = 20.0  # s
_STANDING = 10.0  # s
_SITTING = 4.0  # s
_RETURNING = 1.0  # s
_REPORT_LAG = 1.0  # s after powering on, for the state to say so
_LEASE_LOST = "the lease was taken; release control on the tablet, then arm again"


class SdkRobot:
    """A `Robot`. Call `tend` often: the lease is kept only while the caller's loop lives."""

    def __init__(
        self, session: Session, sensor_reader: SensorReader, config: DriverConfig, stairs: bool
    ) -> None:
        self._session = session
        self._sensor_reader = sensor_reader
        self._config = config
        self._commands = session.client("robot-command")
        self._leases = session.client("lease")
        self._power = session.client("power")
        self._wallet = session.robot.lease_wallet
        mode = MobilityParams.STAIRS_MODE_AUTO if stairs else MobilityParams.STAIRS_MODE_PROHIBITED
        self._params = RobotCommandBuilder.mobility_params(
            locomotion_hint=HINT_AUTO, stairs_mode=mode
        )
        self.swing = SwingRequest()  # on the steady clock
        self._outdated = robot_faults.software_problem(session.software, stairs)
        self._sent = AsyncCalls()
        self._retains = AsyncCalls()
        self._held = self._lost = False
        self._retained = self._powered = self._walked = -math.inf
        self._unanswered_since = math.inf
        self._refusal: BaseException | None = None

    def tend(self) -> None:
        """Read the robot's answers, and keep the lease."""
        for answer in self._sent.finished():
            if isinstance(answer, Exception):
                self._refusal = answer
                self._note_lease(answer)
            else:
                self._unanswered_since = math.inf
        for answer in self._retains.finished():
            self._note_lease(answer)
        if self._held and time.monotonic() - self._retained > _RETAIN_PERIOD:
            self._retained = time.monotonic()
            self._start(
                self._retains,
                lambda: self._leases.retain_lease_async(self._wallet.get_lease(), timeout=TIMEOUT),
            )

    def problem(self, phase: str) -> str:
        """See `Robot`. A low battery bars arming, but strands no robot that is under way."""
        if (report := self._sensor_reader.report) is None:
            return "the robot's state has not arrived"
        if problem := robot_faults.estop_problem(report) or robot_faults.fault_problem(report):
            return problem
        if problem := self._sensor_reader.link.problem:
            return problem
        if phase == "disarmed":
            return self._outdated or robot_faults.battery_problem(report, self._config.min_battery)
        if self._lost:
            return _LEASE_LOST
        if phase == "arming":
            return ""
        if not robot_faults.is_powered(report) and time.monotonic() - self._powered > _REPORT_LAG:
            return "the motors have gone off"
        if self._walked - self._unanswered_since > self._config.refusal_timeout:
            late = isinstance(self._refusal, robot_command.ExpiredError | exceptions.TimedOutError)
            hint = ": the link is slow, or the clocks are apart" * late
            kind = "no answer" if self._refusal is None else type(self._refusal).__name__
            return f"the robot accepts no command ({kind}){hint}"
        return ""

    def arming_steps(self) -> list[Callable[[], None]]:
        """See `Robot`."""
        self._sent, self._retains, self._lost = AsyncCalls(), AsyncCalls(), False
        self._unanswered_since = math.inf
        self._refusal = None
        return [self._acquire, self._power_on, self._stand]

    def walk(self, twist: Array, lifetime: float) -> None:
        """The end is a time on this computer's wall clock, which the SDK turns into the robot's."""
        end = time.time() + lifetime
        now = time.monotonic()
        if now - self._walked > _COMMAND_TIMEOUT:
            self._unanswered_since = math.inf
        self._walked = now
        self._unanswered_since = min(self._unanswered_since, now)
        vx, vy, wz = twist.tolist()
        self._params.swing_height = self.swing.at(now)
        self._send(RobotCommandBuilder.synchro_velocity_command(vx, vy, wz, self._params), end)

    def tilt(self, tilt: Array) -> None:
        """See `Robot`."""
        roll, pitch = tilt.tolist()
        params = RobotCommandBuilder.mobility_params(
            footprint_R_body=EulerZXY(roll=roll, pitch=pitch), stairs_mode=self._params.stairs_mode
        )
        self._send(RobotCommandBuilder.synchro_stand_command(params), None)

    def stop(self) -> None:
        """A stop has no end time, and so works whatever the clocks do."""
        self._send(RobotCommandBuilder.stop_command(), None)

    def sit(self) -> None:
        """See `Robot`. The robot's own verdict on the ground counts too."""
        if self._sensor_reader.report.terrain_state.is_unsafe_to_sit:
            raise FirlError("it reports that the ground is unsafe to sit on, and is left standing")
        with explained("sitting down"):
            robot_command.blocking_sit(self._commands, _SITTING, update_frequency=10)

    def release(self) -> None:
        """See `Robot`."""
        self._held = False
        with explained("returning the lease"), suppress(lease.Error):
            owned = self._wallet.get_lease()
            self._leases.return_lease(owned, timeout=_RETURNING)

    def _acquire(self) -> None:
        if not self._held:
            with explained("acquiring the lease"):
                self._leases.acquire(timeout=TIMEOUT)
            self._held = True

    def _power_on(self) -> None:
        if not robot_faults.is_powered(self._sensor_reader.report):
            with explained("powering the motors"):
                power.power_on_motors(self._power, _POWERING, update_frequency=10, timeout=TIMEOUT)
        self._powered = time.monotonic()

    def _stand(self) -> None:
        with explained("standing up"):
            robot_command.blocking_stand(self._commands, _STANDING, 10, self._params)

    def _send(self, command: Any, end: float | None) -> None:
        if self._held:
            send = self._commands.robot_command_async
            self._start(self._sent, lambda: send(command, end, timeout=_COMMAND_TIMEOUT))

    def _start(self, calls: AsyncCalls, call: Callable[[], Any]) -> None:
        try:
            calls.add(call())
        except lease.Error:  # the wallet has learnt that the lease is another's
            self._held = False
            self._lost = True
        except SDK_ERRORS as error:
            self._refusal = error

    def _note_lease(self, answer: Any) -> None:
        """Our own calls may overtake each other, so only the wallet can judge an older lease."""
        if isinstance(answer, exceptions.LeaseUseError):
            status = answer.lease_use_result.status
            if status != lease_pb2.LeaseUseResult.STATUS_OLDER:
                self._held = False
                self._lost = True

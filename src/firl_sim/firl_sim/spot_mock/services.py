"""Spot's API, as far as FiRL uses it. A method fills in the response to the call of its name.

Every other call, taking the lease by force and setting up an e-stop among them, is unimplemented.
"""

import secrets
import time
from collections import defaultdict, deque
from typing import Any

import numpy as np
from bosdyn.api.spot.robot_command_pb2 import MobilityParams
from bosdyn.geometry import to_euler_zxy
from bosdyn.util import seconds_to_duration

from firl_geometry.arrays import Array
from firl_sim.spot_mock import encoding
from firl_sim.spot_mock.robot import MockRobot
from firl_spot.config import CAMERAS
from firl_spot.sdk.decoding import seconds

# Each service's name, its module in bosdyn.api, and the first part of its authority.
DIRECTORY = {
    "auth": ("auth", "auth"),
    "robot-id": ("robot_id", "id"),
    "directory": ("directory", "api"),
    "time-sync": ("time_sync", "api"),
    "lease": ("lease", "api"),
    "estop": ("estop", "api"),
    "power": ("power", "api"),
    "robot-command": ("robot_command", "api"),
    "robot-state": ("robot_state", "api"),
    "image": ("image", "api"),
    "local-grid-service": ("local_grid", "api"),
}
_SYNC_SAMPLES = (3, 5)  # least, and most that are kept
_TOO_DISTANT = 5.0  # s
_STALE = 6.0  # s without a word from the lease's owner
_EPOCH = "mock"


def service_type(module: str) -> str:
    """The full name of the service that a module defines."""
    return f"bosdyn.api.{module.title().replace('_', '')}Service"


def _tilt(mobility: Any) -> Array:
    params = MobilityParams()
    mobility.params.Unpack(params)
    points = params.body_control.base_offset_rt_footprint.points
    if not points:
        return np.zeros(2)
    turn = to_euler_zxy(points[0].pose.rotation)
    return np.array([turn.roll, turn.pitch])


class Services:
    """`params` holds the MobilityParams of the latest velocity command."""

    def __init__(self, robot: MockRobot, username: str, password: str) -> None:
        self._robot = robot
        self._login = (username, password)
        self.token = secrets.token_hex(16)
        self.params = MobilityParams()
        self.refusals: deque[str] = deque(maxlen=1000)  # why commands were not accepted
        self._trips: dict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_SYNC_SAMPLES[1])
        )
        self._newest: list[int] = []  # the latest sequence of the lease that was used
        self._used = 0.0
        self._commands = 0
        self._state = encoding.robot_state(robot)

    def GetRobotId(self, request: Any, response: Any) -> None:
        response.robot_id.nickname = "mock"
        response.robot_id.species = "spot"
        version = response.robot_id.software_release.version
        version.major_version, version.minor_version = self._robot.faults.software

    def GetAuthToken(self, request: Any, response: Any) -> None:
        right = (request.username, request.password) == self._login or request.token == self.token
        response.status = "STATUS_OK" if right else "STATUS_INVALID_LOGIN"
        response.token = self.token * right

    def ListServiceEntries(self, request: Any, response: Any) -> None:
        for name, (module, host) in DIRECTORY.items():
            authority = f"{host}.spot.robot"
            response.service_entries.add(name=name, type=service_type(module), authority=authority)

    def TimeSyncUpdate(self, request: Any, response: Any) -> None:
        response.clock_identifier = request.clock_identifier or secrets.token_hex(4)
        trips = self._trips[response.clock_identifier]
        trip = request.previous_round_trip
        if request.HasField("previous_round_trip"):
            out = seconds(trip.server_rx) - seconds(trip.client_tx)
            back = seconds(trip.client_rx) - seconds(trip.server_tx)
            trips.append((out + back, (out - back) / 2))
        response.state.status = "STATUS_MORE_SAMPLES_NEEDED"
        if len(trips) >= _SYNC_SAMPLES[0]:
            response.state.status = "STATUS_OK"
            best = response.state.best_estimate
            best.round_trip_time.CopyFrom(seconds_to_duration(min(trips)[0]))
            best.clock_skew.CopyFrom(seconds_to_duration(min(trips)[1]))

    def GetEstopSystemStatus(self, request: Any, response: Any) -> None:
        response.status.endpoints.add().endpoint.name = "tablet"
        pressed = self._robot.faults.estopped
        response.status.stop_level = "ESTOP_LEVEL_CUT" if pressed else "ESTOP_LEVEL_NONE"

    def GetRobotState(self, request: Any, response: Any) -> None:
        if "state" not in self._robot.faults.stopped:
            self._state = encoding.robot_state(self._robot)
        response.robot_state.CopyFrom(self._state)

    def GetLocalGrids(self, request: Any, response: Any) -> None:
        stopped = "grid" in self._robot.faults.stopped
        grids = {} if stopped else encoding.local_grids(self._robot)
        for name in (asked.local_grid_type_name for asked in request.local_grid_requests):
            status = "STATUS_OK" if name in grids else "STATUS_DATA_UNAVAILABLE"
            response.local_grid_responses.add(
                local_grid_type_name=name, status=status, local_grid=grids.get(name)
            )

    def GetImage(self, request: Any, response: Any) -> None:
        for asked in request.image_requests:
            camera = asked.image_source_name.removesuffix("_depth")
            if camera not in CAMERAS:
                response.image_responses.add(status="STATUS_UNKNOWN_CAMERA")
            elif camera in self._robot.faults.stopped:
                response.image_responses.add(status="STATUS_IMAGE_DATA_ERROR")
            else:
                response.image_responses.append(encoding.depth_response(self._robot, camera))

    def ListLeases(self, request: Any, response: Any) -> None:
        held = response.resources.add(resource="body", is_stale=self._is_stale)
        held.lease_owner.client_name = self._robot.owner

    def AcquireLease(self, request: Any, response: Any) -> None:
        with self._robot.lock:
            if self._robot.owner and not self._is_stale:
                response.status = "STATUS_RESOURCE_ALREADY_CLAIMED"
                return
            self._robot.give_lease(request.header.client_name)
            response.status = "STATUS_OK"
            self._used = time.monotonic()
            self._describe_lease(response.lease)

    def RetainLease(self, request: Any, response: Any) -> None:
        with self._robot.lock:
            self._use_lease(request.lease, response.lease_use_result)

    def ReturnLease(self, request: Any, response: Any) -> None:
        with self._robot.lock:
            active = list(request.lease.sequence[:1]) == [self._robot.lease_number]
            response.status = "STATUS_OK" if active else "STATUS_NOT_ACTIVE_LEASE"
            if active:
                self._robot.give_lease("")

    def PowerCommand(self, request: Any, response: Any) -> None:
        with self._robot.lock:
            if not self._use_lease(request.lease, response.lease_use_result):
                return
            if request.request != request.REQUEST_ON_MOTORS:
                response.status = "STATUS_INTERNAL_ERROR"
            elif self._robot.faults.estopped:
                response.status = "STATUS_ESTOPPED"
            else:
                response.status = "STATUS_SUCCESS"
                self._robot.power_on()

    def RobotCommand(self, request: Any, response: Any) -> None:
        with self._robot.lock:
            if not self._use_lease(request.lease, response.lease_use_result):
                self.refusals.append("LEASE")
                return
            if (status := self._obey(request)) != "OK":
                self.refusals.append(status)
            self._commands += 1
            response.status = f"STATUS_{status}"
            response.robot_command_id = self._commands

    def RobotCommandFeedback(self, request: Any, response: Any) -> None:
        feedback = response.feedback.synchronized_feedback.mobility_command_feedback
        feedback.status = "STATUS_PROCESSING"
        if not self._robot.settled:
            feedback.stand_feedback.status = "STATUS_IN_PROGRESS"
        elif self._robot.standing:
            feedback.stand_feedback.status = "STATUS_IS_STANDING"
        else:
            feedback.sit_feedback.status = "STATUS_IS_SITTING"

    @property
    def _is_stale(self) -> bool:
        """A lease that was given from outside the API, as to the tablet, never goes stale."""
        ours = self._newest[:1] == [self._robot.lease_number]
        return ours and time.monotonic() - self._used > _STALE

    def _describe_lease(self, lease: Any) -> list[int]:
        newest = max(self._newest, [self._robot.lease_number])
        lease.resource = "body"
        lease.epoch = _EPOCH
        lease.sequence.extend(newest)
        return newest

    def _use_lease(self, lease: Any, result: Any) -> bool:
        result.attempted_lease.CopyFrom(lease)
        result.owner.client_name = self._robot.owner
        newest = self._describe_lease(result.latest_known_lease)
        given = list(lease.sequence)
        if (lease.resource, lease.epoch) != ("body", _EPOCH) or given[:1] > newest[:1]:
            result.status = "STATUS_INVALID_LEASE"
        elif given < newest:
            result.status = "STATUS_OLDER"
        else:
            result.status = "STATUS_OK"
            self._newest = given
            self._used = time.monotonic()
        return bool(result.status == result.STATUS_OK)

    def _obey(self, request: Any) -> str:
        robot = self._robot
        mobility = request.command.synchronized_command.mobility_command
        if len(self._trips.get(request.clock_identifier, ())) < _SYNC_SAMPLES[0]:
            return "NO_TIMESYNC"
        if robot.fallen:
            return "BEHAVIOR_FAULT"
        if not robot.powered or robot.faults.estopped:
            return "NOT_POWERED_ON"
        if request.command.full_body_command.HasField("stop_request"):
            robot.stop()
        elif (kind := mobility.WhichOneof("command")) in ("stand_request", "sit_request"):
            robot.pose_as(kind == "stand_request", _tilt(mobility))
        else:
            return self._walk(mobility) if kind == "se2_velocity_request" else "UNSUPPORTED"
        return "OK"

    def _walk(self, mobility: Any) -> str:
        asked = mobility.se2_velocity_request
        twist = np.array([asked.velocity.linear.x, asked.velocity.linear.y, asked.velocity.angular])
        if not (asked.HasField("end_time") and np.isfinite(twist).all()):
            return "INVALID_REQUEST"
        if asked.se2_frame_name not in ("body", "flat_body"):
            return "UNKNOWN_FRAME"
        lifetime = seconds(asked.end_time) - self._robot.clock(time.time())
        if not 0 < lifetime < _TOO_DISTANT:
            return "EXPIRED" if lifetime <= 0 else "TOO_DISTANT"
        mobility.params.Unpack(self.params)
        self._robot.walk(twist, lifetime, _tilt(mobility))
        return "OK"

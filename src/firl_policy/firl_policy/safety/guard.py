"""The guard stage: the only source of `cmd_vel`. It limits, slows, stops, and says why."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.limits import limits_envelope
from firl_core.movers import Mover, as_records
from firl_core.path import TimedPath
from firl_core.robot import RobotConfig, SharedConfig
from firl_core.state import BodyState, Command, Joints
from firl_geometry.arrays import Array
from firl_geometry.envelope import MAX_POWER, Envelope
from firl_policy.control.tracking import PathTracker, pose_at
from firl_policy.safety.blind_corners import BLIND_CORNER, corner_speed
from firl_policy.safety.braking import HAZARDS, safe_scale, time_to_hazard
from firl_policy.safety.dead_band import ARRIVE_WITHIN, REST_WITHIN, DeadBand
from firl_policy.safety.enable_latch import EnableLatch, InputFault
from firl_policy.safety.push_watch import PUSHED, PushWatch
from firl_policy.safety.separation import MOVER_NEAR, Separation, separation_scale
from firl_policy.safety.slip_watch import SlipWatch
from firl_policy.safety.tilt_gate import TiltGate
from firl_policy.safety.zone_gate import ZoneGate
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.metric import terrain_gauge

PERIOD = 0.04  # s between outputs
_STOP_FOR = 0.5  # s of zeros after the last motion, before the guard falls silent
_LEAST_FRACTION = 0.05  # of the request; less than this is a stop
_CLOCK_SKEW = 0.25  # s by which a stamp may lie in the future

Mode = Literal["idle", "moving", "slowed", "stopped"]


class GuardConfig(Config):
    """When the guard stops the robot."""

    command_timeout: float = Field(0.35, gt=0, le=2, description="age of the policy's twist, s")
    odometry_timeout: float = Field(0.3, gt=0, le=2, description="age of the odometry, s")
    map_timeout: float = Field(1.0, gt=0, le=10, description="age of the map's newest cloud, s")
    path_timeout: float = Field(2.0, gt=0, le=10, description="silence of the planner, s")
    command_lifetime: float = Field(
        0.4, gt=0, le=2, description="for which the robot holds a command that is not renewed, s"
    )
    max_tilt: float = Field(0.7, gt=0, le=1.5, description="of the body from the vertical, rad")
    corridor: float = Field(0.5, gt=0, le=3, description="furthest from the path, m")
    limits_shape: Literal["ellipsoid", "box"] = Field(
        "ellipsoid", description="box: a command may have each of `robot.limits` at the same time"
    )
    dead_band: float = Field(
        0.0, ge=0, le=1, description="no command is slower than this but zero, m/s or rad/s"
    )
    yaw_dead_band: float | None = Field(
        None, gt=0, le=2, description="in its place for a turn, rad/s; null: the same"
    )
    rest_distance: float = Field(
        REST_WITHIN[0],
        gt=0,
        le=0.5,
        description="with a dead band, it stands this near its goal, m",
    )
    rest_angle: float = Field(REST_WITHIN[1], gt=0, le=0.5, description="and this near, rad")
    mover_speed: float = Field(
        1.6, ge=0.5, le=5, description="at which anything that moves may come at the robot, m/s"
    )
    corner_speed: float = Field(
        0.6, ge=0.1, le=5, description="to which it slows, at most, before a blind corner, m/s"
    )
    stops_if_pushed: bool = Field(
        True, description="false where someone else drives, as in a shadow run or on their bag"
    )
    needs_permit: bool = Field(
        False, description="walk only while a robot's driver permits it; always so on Spot"
    )

    def limits(self, robot: RobotConfig) -> Envelope:
        """The commands that may be sent."""
        return limits_envelope(robot.limits, MAX_POWER if self.limits_shape == "box" else 2.0)

    def separation(self, robot: RobotConfig) -> Separation:
        """The rule for the distance to movers."""
        return Separation(robot.length / 2, robot.width / 2, PERIOD + robot.lag, self.mover_speed)

    @property
    def arrive_within(self) -> tuple[float, float]:
        """The finest arrival that the dead band allows, m and rad."""
        if not self.dead_band:
            return 0.0, 0.0
        distance = self.rest_distance / REST_WITHIN[0] * ARRIVE_WITHIN[0]
        return distance, self.rest_angle / REST_WITHIN[1] * ARRIVE_WITHIN[1]


@dataclass(frozen=True)
class GuardOutput:
    """`twist` is what to send. None means send nothing, so that others may drive the robot.

    `tilt` is a (roll, pitch) for the standing body, or None if none is to be sent.
    """

    stamp: float
    twist: Array | None
    mode: Mode
    reason: str
    tilt: Array | None = None


class Guard:
    """Give it each input as it arrives, and call `tick` every `PERIOD` whether any did or not."""

    def __init__(self, config: GuardConfig, shared: SharedConfig) -> None:
        self._config = config
        self.shared = shared  # replaced when the speed limit is adjusted
        self._robot = shared.robot
        self._limits = config.limits(shared.robot)
        turn = config.yaw_dead_band or config.dead_band
        rest = config.rest_distance, config.rest_angle
        self._band = (
            DeadBand(config.dead_band, turn, rest, shared.robot) if config.dead_band else None
        )
        self._latch = EnableLatch(config.needs_permit)
        self._separation = config.separation(shared.robot)
        self._tilt_gate = TiltGate(shared.robot)
        self.zones = ZoneGate(shared.robot)
        self._teleop_inhibited = config.needs_permit
        self._sent = np.zeros(3)
        self.reset()

    def reset(self) -> None:
        """Forget every input, as after a jump in time. The latch stays as it is."""
        self.command: Command | None = None
        self.teleop: Command | None = None
        self.tilt: Array | None = None  # the executive's request, which lives as its path does
        self.state: BodyState | None = None
        self.joints: Joints | None = None
        self.field: CostField | None = None
        self.movers: tuple[Mover, ...] = ()  # straight from the tracker, so newer than the field's
        self._path: TimedPath | None = None
        self._tracker = PathTracker()
        self._pushes = PushWatch(self._robot)
        self._slips = SlipWatch()
        self._path_received = self._moved = self._ticked = -math.inf

    def set_path(self, now: float, path: TimedPath | None) -> None:
        """Set the path, or None for no motion. The executive repeats it as a heartbeat."""
        self._path = path
        self._path_received = now
        self._latch.on_path(now, path is not None)

    def forget_path(self) -> None:
        """Stop following the path, without counting it as withdrawn by the executive."""
        self._path = None

    def set_permit(self, now: float, refusal: str) -> None:
        """Take the driver's reason why the robot may not walk, or none. It is a heartbeat too."""
        self._latch.on_permit(now, refusal)

    def set_estop(self, engaged: bool) -> None:
        """Engage or release the e-stop."""
        self._latch.on_estop(engaged)

    @property
    def inhibit_reason(self) -> str:
        """Why the task must end and no other be taken; empty if the robot may walk."""
        return self._latch.inhibit_reason

    def tick(self, now: float) -> GuardOutput:
        """Decide what the robot is sent now."""
        teleop = self._live_teleop(now)
        idle = teleop is None and self._path is None
        fault = self._input_fault(now, teleop, idle)
        self._latch.on_tick(now, fault)
        driving = self.state if self._sent.any() and not fault else None
        if driving and (slip := self._slips.fault(driving, self.joints)):
            self._latch.trip(slip)
        may_tilt = idle and not fault and self._may_tilt(now)
        tilt = self._tilt_gate.admit(self.tilt if may_tilt else None, self.state, self.field)
        return replace(self._walk(now, teleop, idle, fault), tilt=tilt)

    def _may_tilt(self, now: float) -> bool:
        assert self.state
        requested = now - self._path_received <= self._config.path_timeout
        silent = not self._sent.any() and now - self._moved >= _STOP_FOR
        upright = self.state.tilt <= self._config.max_tilt
        return requested and silent and upright and not self.inhibit_reason

    def _walk(
        self, now: float, teleop: Command | None, idle: bool, fault: InputFault | None
    ) -> GuardOutput:
        elapsed = min(max(now - self._ticked, 0.0), 2 * PERIOD)
        self._ticked = now
        pushed = not fault and self.state and self._pushes.holds(now, self.state, self._moved)
        if self.inhibit_reason:
            return self._halt(now, "stopped", self.inhibit_reason)
        if idle:
            return self._halt(now, "idle", "")
        if fault:
            return self._halt(now, "stopped", fault.reason)
        if pushed and self._config.stops_if_pushed:
            return self._halt(now, "stopped", PUSHED)
        command = teleop or self.command
        path = None if teleop else self._path
        assert command and self.state and self.field
        if refusal := self.zones.refusal(now):
            return self._halt(now, "stopped", refusal)
        if posture := self._posture_fault(self.state, path):
            return self._halt(now, "stopped", posture)
        if not self._tilt_gate.is_level(self.state):
            return self._halt(now, "idle", "the body is not level yet")
        if hazard := self._within_braking_distance(self.state, self.field):
            return self._halt(now, "stopped", hazard)
        if self._band and path and self._band.rests(now, self.state.pose, path.poses[-1]):
            return self._halt(now, "idle", "")
        return self._move(now, elapsed, command.twist, self.state, self.field)

    def _move(
        self, now: float, elapsed: float, request: Array, state: BodyState, field: CostField
    ) -> GuardOutput:
        band = self._band
        request = self._limited(request, state, field)
        twist = self._limited(self._ramped(request, elapsed), state, field)
        if band:
            twist = self._clear_of_band(band, twist, request, state, field)
        fraction, hazard = min(
            self._stoppable(now, twist, state, field),
            self._separated(now, twist, state, field),
            self._wary(twist, state, field),
        )
        if fraction < _LEAST_FRACTION or (band and band.swallows(fraction * twist)):
            reason = hazard or "the speed limit here is inside the dead band"
            return self._halt(now, "stopped", reason)
        self._sent = fraction * twist
        self._moved = now
        return GuardOutput(now, self._sent, "slowed" if hazard else "moving", hazard)

    def _clear_of_band(
        self, band: DeadBand, twist: Array, request: Array, state: BodyState, field: CostField
    ) -> Array:
        whole = self._limited(band.lifted(twist, request), state, field)
        if not band.swallows(whole):
            return whole
        part = band.lifted(band.larger_part(twist), request)
        return self._limited(part, state, field)

    def _live_teleop(self, now: float) -> Command | None:
        """A stick that was held through an inhibit counts only once it has been let go."""
        teleop = self.teleop
        if teleop is None or abs(now - teleop.stamp) > self._config.command_timeout:
            teleop = None
        pushed = teleop is not None and bool(teleop.twist.any())
        self._teleop_inhibited = (pushed and self._teleop_inhibited) or bool(self.inhibit_reason)
        if teleop is not None and self._teleop_inhibited:
            return Command(teleop.stamp, np.zeros(3))
        return teleop

    def _halt(self, now: float, mode: Mode, reason: str) -> GuardOutput:
        if self._sent.any():
            self._moved = now
        self._sent = np.zeros(3)
        return GuardOutput(now, self._sent if now - self._moved < _STOP_FOR else None, mode, reason)

    def _input_fault(self, now: float, teleop: Command | None, idle: bool) -> InputFault | None:
        config = self._config
        command = teleop or self.command
        source = "the teleop twist" if teleop else "the policy's command"
        if not idle and teleop is None and now - self._path_received > config.path_timeout:
            return InputFault("the planner is silent")
        for name, given, timeout in (
            ("the odometry", self.state, config.odometry_timeout),
            ("the map", self.field, config.map_timeout),
            *([] if idle else [(source, command, config.command_timeout)]),
        ):
            if given is None:
                return InputFault(f"{name} has not arrived")
            if now - given.stamp < -_CLOCK_SKEW:
                return InputFault(f"{name} is stamped in the future")
            if not now - given.stamp <= timeout:
                return InputFault(f"{name} is stale")
        assert self.state
        if not self.state.valid:
            return InputFault("the odometry is not finite", corrupt=True)
        finite = idle or (command is not None and np.isfinite(command.twist).all())
        return None if finite else InputFault(f"{source} is not finite", corrupt=True)

    def _posture_fault(self, state: BodyState, path: TimedPath | None) -> str:
        if state.tilt > self._config.max_tilt:
            return "the body is tilted too far"
        if path is None:
            return ""
        if not (
            len(path.poses) and np.isfinite(path.poses).all() and np.isfinite(path.times).all()
        ):
            return "the path is not finite"
        nearest = pose_at(path.poses, path.times, self._tracker.update(path, state.pose))
        inside = math.dist(nearest[:2], state.position[:2]) <= self._config.corridor
        return "" if inside else "the robot has left the path's corridor"

    def _limited(self, twist: Array, state: BodyState, field: CostField) -> Array:
        """Scaled into the operator's and the terrain's limits. Scaling keeps the curve."""
        twist = twist / max(1.0, float(np.abs(twist).max()) / 100)
        terrain = terrain_gauge(field.packed, *state.pose.tolist(), *twist.tolist())
        speed = math.hypot(twist[0], twist[1]) / self.shared.speed_limit
        return twist / max(1.0, float(self._limits.gauge(twist)), speed, terrain)

    def _ramped(self, twist: Array, elapsed: float) -> Array:
        change = twist - self._sent
        return self._sent + change * min(1.0, elapsed / max(self._time_to_reach(change), 1e-9))

    def _within_braking_distance(self, state: BodyState, field: CostField) -> str:
        horizon = self._robot.lag + self._time_to_reach(self._sent) / 2
        return HAZARDS[time_to_hazard(field.packed, state.pose, self._sent, horizon)[1]]

    def _stoppable(
        self, now: float, twist: Array, state: BodyState, field: CostField
    ) -> tuple[float, str]:
        """The share of the twist at which data age, command expiry and braking fit the free run."""
        age = max(now - min(state.stamp, field.stamp), 0.0)
        reaction = age + self._config.command_lifetime + self._robot.lag
        braking = self._time_to_reach(twist)
        free_time, hazard = time_to_hazard(field.packed, state.pose, twist, reaction + braking / 2)
        fraction = safe_scale(free_time, reaction, braking) if hazard else 1.0
        in_zones = self.zones.scale(state, twist, reaction, braking)
        return in_zones if in_zones[0] < fraction else (fraction, HAZARDS[hazard])

    def _separated(
        self, now: float, twist: Array, state: BodyState, field: CostField
    ) -> tuple[float, str]:
        """The share of the twist from which the robot is at rest before a mover can reach it.

        One that the tracker has handed over to the map counts until the field has that map.
        """
        sightings = sorted((*field.movers, *self.movers), key=lambda mover: mover.stamp)
        movers = as_records(list({mover.id: mover for mover in sightings}.values()))
        braking = max(self._time_to_reach(twist), 1e-9)
        share = separation_scale(self._separation, movers, float(now), state.pose, twist, braking)
        return share, MOVER_NEAR if share < 1 else ""

    def _wary(self, twist: Array, state: BodyState, field: CostField) -> tuple[float, str]:
        """The share of the twist that blind corners allow."""
        speed = math.hypot(twist[0], twist[1])
        rule = self._separation
        response = rule.reaction, float(self._robot.acceleration), rule.mover_speed
        least = max(self._config.corner_speed, 1.01 * self._config.dead_band)
        allowed = max(least, corner_speed(field.packed, state.pose, twist, response))
        return (allowed / speed, BLIND_CORNER) if speed > allowed else (1.0, "")

    def _time_to_reach(self, twist: Array) -> float:
        linear = math.hypot(twist[0], twist[1]) / self._robot.acceleration
        return max(linear, abs(float(twist[2])) / self._robot.yaw_acceleration)

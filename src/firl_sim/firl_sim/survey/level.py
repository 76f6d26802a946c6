"""How a robot answers commands on level ground, and how much room it takes meanwhile."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.robot import SpeedLimits
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import MAX_POWER, Envelope
from firl_geometry.errors import FirlError
from firl_pipeline.sim_config import SimConfig
from firl_planner.envelope.identify.boundary import AXES
from firl_planner.envelope.identify.log import MotionLog
from firl_planner.envelope.identify.schedule import sweep_commands
from firl_planner.envelope.identify.steady import steady_samples
from firl_sim.envelope_sweep import hold, plane
from firl_sim.robots.described.body import DescribedBody
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.simulator import Simulator

_HOLD = 2.4  # s
_STEADY = round(1.6 / CONTROL_STEP)  # the rows at the end of that which count as settled
_GLANCE = 0.1  # s between looks at its reach
_COAST = 1.2  # s
_SHARES = (1.0, 0.8, 0.64, 0.5, 0.4)  # of the gait's commands, tried in turn
_BAND_STEP = np.array([0.05, 0.05, 0.1])  # m/s, m/s and rad/s
_FOLLOWS = 0.6  # share of a command that counts as following it
_POWERS = (2.0, 3.0, 4.0, 6.0, 8.0)  # of the envelopes that are fitted in a box
_STILL = np.zeros(3)


class Room(NamedTuple):
    """What it takes while it walks straight, as through a door, centred on the body frame, m."""

    length: float
    width: float
    above: float  # the body frame
    body_height: float
    stance: Array  # the length and the width between its footholds


class Response(NamedTuple):
    """Each pair is for walking, m or m/s, and then for turning, rad or rad/s."""

    limits: SpeedLimits  # of the commands
    speeds: Array  # forward, backward, lateral and yaw, that those give
    power: float  # of the p-norm through those speeds
    lag: Array  # s
    deceleration: Array  # with which, after the lag, it would stop where it really does
    dead_band: Array
    least_step: Array  # by which it moves on, once its slowest command ends
    creep: Array  # with no command
    sway: Array  # about that creep
    wobble: Array  # its greatest speed meanwhile


class Floor:
    """One robot on level ground. It notes the room that all of its motions take."""

    def __init__(self, config: SimConfig, seed: int) -> None:
        self._config = config
        self._seed = seed
        self._reach = np.zeros(len(AXES))
        self.renew()

    @property
    def body(self) -> DescribedBody:
        """The robot."""
        assert isinstance(self.simulator.body, DescribedBody)
        return self.simulator.body

    def renew(self) -> None:
        """Begin again with a robot that stands."""
        self.simulator = Simulator(self._config, plane(0.0), self._seed)
        self._reach[:] = 0.0

    def hold(self, twist: Array, seconds: float) -> Array:
        """Rows of (time, command, measured twist)."""
        parts = []
        for _ in range(round(seconds / _GLANCE)):
            parts.append(hold(self.simulator, twist, _GLANCE))
            cos = math.cos(self.simulator.state.pose[2])
            sin = math.sin(self.simulator.state.pose[2])
            directions = AXES @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
            np.maximum(self._reach, self.body.solids.reach(directions), out=self._reach)
        return np.concatenate(parts)

    def room(self) -> Room:
        """Walk ahead at half speed."""
        twist = AXES[0] * self.body.robot.gait.commands.forward / 2
        self.renew()
        hold(self.simulator, twist, _COAST)
        footholds = []
        for _ in range(round(_HOLD / _GLANCE)):
            self.hold(twist, _GLANCE)
            pose = self.simulator.state.pose
            footholds += [se2.between(pose, point)[:2] for point in self.body.footholds()]
        stance = 2 * np.quantile(np.abs(footholds), 0.75, axis=0)
        length, width = 2 * self._sides()
        return Room(length, width, self._reach[4], self.body.standing_height, stance)

    def overreach(self, room: Room) -> float:
        """How far it has swung out of that footprint since `renew`, m."""
        return float((self._sides() - [room.length / 2, room.width / 2]).max(initial=0.0))

    def _sides(self) -> Array:
        return np.asarray(self._reach[:4].reshape(2, 2).max(axis=1))


def measure_response(floor: Floor, directions: int, seed: int, box: bool = False) -> Response:
    """Raises FirlError if the robot falls at any speed that is tried, or does not follow.

    With `box` the commands fill the box of the limits, and not just the ellipsoid in it.
    """
    limits = _safe_limits(floor)
    floor.renew()
    creep, sway, wobble = _rest(floor)
    reach = limits_envelope(limits, MAX_POWER if box else 2.0)
    commands = sweep_commands(reach, directions, seed)
    runs = [floor.hold(twist, _HOLD) for twist in commands]
    table = np.concatenate(runs)
    band, least_step = _dead_band(floor, limits, creep)
    lag = np.array([_lag(table, axes) for axes in ([1, 1, 0], [0, 0, 1])])
    held = np.array([rows[-_STEADY:, 4:].mean(axis=0) for rows in runs])
    full = reach.gauge(commands) > 0.99
    fit = _box_boundary(commands[full], held[full]) if box else (_intercepts(held[full]), 2.0)
    deceleration = _deceleration(floor, limits, lag[0])
    if floor.simulator.fell:
        raise FirlError("the robot fell on level ground: lower gait.commands")
    return Response(limits, *fit, lag, deceleration, band, least_step, _pair(creep), sway, wobble)


def full_twist(limits: SpeedLimits, signs: Array) -> Array:
    """Each axis at its limit, on the side of its sign."""
    return signs * [limits.forward if signs[0] > 0 else limits.backward, limits.lateral, limits.yaw]


def _pair(twists: Array) -> Array:
    """The greatest walk and the greatest turn of (..., 3) twists or moves."""
    walks = np.hypot(twists[..., 0], twists[..., 1])
    return np.array([walks.max(), np.abs(twists[..., 2]).max()])


def _safe_limits(floor: Floor) -> SpeedLimits:
    """It must stay up when thrown between the corners of the box round the limits' ellipsoid."""
    corners = [np.array([1.0, *signs]) for signs in itertools.product((1, -1), repeat=2)]
    for share in _SHARES:
        limits = SpeedLimits(**{name: share * top for name, top in floor.body.robot.gait.commands})
        floor.renew()
        for signs in corners:
            for side in (1, -1):
                hold(floor.simulator, full_twist(limits, side * signs), _HOLD)
        if not floor.simulator.fell:
            return limits
    raise FirlError(f"the robot falls on level ground, even at {_SHARES[-1]:.0%} of gait.commands")


def _rest(floor: Floor) -> tuple[Array, Array, Array]:
    """The mean twist with no command, the sway about that, and the greatest speeds."""
    twists = floor.hold(_STILL, 2 * _HOLD)[:, 4:]
    creep = twists.mean(axis=0)
    moves = np.cumsum(twists - creep, axis=0) * CONTROL_STEP
    return creep, _pair(moves - moves.mean(axis=0)), _pair(twists)


def _lag(table: Array, axes: list[int]) -> float:
    """Of the axes that are 1, from rows of (time, command, measured twist)."""
    lag = steady_samples(MotionLog(table[:, 0], table[:, 4:] * axes, table[:, 1:4] * axes)).lag
    return lag.delay + lag.time_constant if lag else 0.0


def _intercepts(twists: Array) -> Array:
    """Of the 2-norm whose boundary lies nearest to these twists. It is linear in 1 / speed²."""
    parts = np.column_stack([twists[:, 0].clip(min=0), twists[:, 0].clip(max=0), twists[:, 1:]])
    weights = np.linalg.lstsq(parts**2, np.ones(len(parts)), rcond=None)[0]
    _require_following(weights)
    return np.asarray(weights**-0.5)


def _box_boundary(commands: Array, twists: Array) -> tuple[Array, float]:
    """The speeds along the axes, and the power of the p-norm through them that halves the twists.

    Both are (n, 3), and each twist answers a command on the box. A fast turn makes the body slip
    sideways, so least squares would take that for its lateral speed.
    """
    on_axis = [(np.sign(commands) == axis).all(axis=1).argmax() for axis in AXES]
    along = (twists[on_axis] * AXES).sum(axis=1)
    speeds = np.array([*along[:2], along[2:4].mean(), along[4:].mean()])
    _require_following(speeds)
    forward, backward, lateral, yaw = speeds.tolist()
    gauges = [Envelope.pnorm(forward, backward, lateral, yaw, p).gauge(twists) for p in _POWERS]
    return speeds, _POWERS[np.abs(np.median(gauges, axis=1) - 1).argmin()]


def _require_following(answers: Array) -> None:
    if not (answers > 0).all():
        raise FirlError("the robot does not follow its commands: check gait.observations")


def _dead_band(floor: Floor, limits: SpeedLimits, creep: Array) -> tuple[Array, Array]:
    """The least commands that set a resting robot off each way, and how far it then coasts."""
    bands = np.zeros(2)
    least_step = np.zeros(2)
    floor.hold(_STILL, _COAST)
    for axis in AXES:
        kind = int(axis[2] != 0)
        step = float(np.abs(axis) @ _BAND_STEP)
        speed = max(bands[kind], 2 * step)
        while True:
            if speed >= 0.9 * (top := float(full_twist(limits, axis) @ axis)):
                raise FirlError(
                    f"the robot hardly follows the command {(top * axis + 0.0).tolist()}: "
                    "raise gait.commands, or check gait.observations"
                )
            done = (floor.hold(speed * axis, _HOLD)[-_STEADY:, 4:].mean(axis=0) - creep) @ axis
            coast = floor.hold(_STILL, _COAST)[:, 4:].sum(axis=0) * CONTROL_STEP
            if done >= _FOLLOWS * speed:
                break
            speed = bands[kind] = speed + step
        least_step[kind] = max(least_step[kind], _pair(coast)[kind])
    return np.maximum(bands, bands.any() * 2 * _BAND_STEP[1:]), least_step


def _deceleration(floor: Floor, limits: SpeedLimits, lag: float) -> Array:
    """From its furthest coast after each full command. Infinite where the lag covers that."""
    deceleration = np.full(2, np.inf)
    for axis in AXES:
        kind = int(axis[2] != 0)
        speed = floor.hold(full_twist(limits, axis), _HOLD)[-_STEADY:, 4:].mean(axis=0) @ axis
        coast = np.cumsum(floor.hold(_STILL, _COAST)[:, 4:] @ axis).max() * CONTROL_STEP
        if (braking := coast - speed * lag) > 0:
            deceleration[kind] = min(deceleration[kind], speed**2 / (2 * braking))
    return deceleration

"""The driver with no ROS, through the unmodified SDK, against the mock over TLS."""

import time
from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np
import pytest

pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
from bosdyn.api.spot.robot_command_pb2 import SWING_HEIGHT_HIGH, SWING_HEIGHT_MEDIUM, MobilityParams
from bosdyn.client import exceptions, robot_command

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.state import Command
from firl_core.swing import Swing
from firl_geometry.errors import FirlError, InputError
from firl_policy.safety.guard import GuardConfig
from firl_sim.spot_mock.faults import Faults
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.spot_mock.server import MockServer
from firl_sim.worlds.world import load_world
from firl_spot.config import CREDENTIALS, DriverConfig
from firl_spot.driver import Driver
from firl_spot.safety.interlock import Interlock
from firl_spot.safety.watchdogs import Instant
from firl_spot.sdk.preflight import preflight
from firl_spot.sdk.robot import SdkRobot
from firl_spot.sdk.sensor_reader import SENSORS, SensorReader
from firl_spot.sdk.session import Session

pytestmark = pytest.mark.realtime
DEADLINE = 60
LOGIN = ("someone", "a-password-for-the-mock")
SHARED = SharedConfig(robot={"limits": {"forward": 0.5, "lateral": 0.35, "yaw": 0.5}})
# Long enough for a busy computer. The defaults are tested in lockstep.
PATIENT = {f"{name}_timeout": 10 for name in ("heartbeat", "state", "range", "refusal", "stall")}
AHEAD = np.array([0.3, 0.0, 0.0])
READ_ONLY = {"GetRobotId", "GetAuthToken", "ListServiceEntries", "TimeSyncUpdate", "ListLeases"}
READ_ONLY |= {"GetRobotState", "GetLocalGrids", "GetImage", "GetEstopSystemStatus"}


@pytest.fixture
def server(monkeypatch):
    for name, value in zip(CREDENTIALS, LOGIN):
        monkeypatch.setenv(name, value)
    robot = MockRobot(load_world("flat"), Faults(skew=3600))
    with robot, MockServer(robot, *LOGIN) as server:
        yield server


class Loop:
    """What the node does, with the guard's part played by `twist`."""

    def __init__(self, server, session, stairs=False, shadow=False, **settings):
        config = DriverConfig(**PATIENT | settings)
        self.mock = server.robot
        self.faults = server.robot.faults
        self.twist = None
        self.sensor_reader = SensorReader(session, config, 4, lambda problem: None)
        self.robot = SdkRobot(session, self.sensor_reader, config, stairs)
        self.interlock = Interlock(config, GuardConfig(), SHARED, SENSORS)
        self.driver = Driver(self.robot, self.interlock, self.now, shadow)
        self.issued = []
        self.seen = set()
        self.until(lambda: self.interlock.state)

    @staticmethod
    def now():
        return Instant(time.monotonic(), time.time())

    def step(self):
        time.sleep(0.03)
        self.robot.tend()
        self.interlock.on_operator(self.now())
        for state, height, _ in self.sensor_reader.states(time.monotonic()):
            self.interlock.add_state(self.now(), state)
            self.interlock.posture.update(time.monotonic(), height)
        for name, _ in self.sensor_reader.clouds(time.monotonic()):
            self.interlock.on_sensor(self.now(), name)
            self.seen.add(name)
        self.driver.tick()
        if self.twist is not None:
            self.issued.append(time.time())
            self.driver.command(Command(self.issued[-1], self.twist))

    def until(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline, self.driver.refusal
            self.step()

    def let_pass(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def try_to_arm(self):
        self.driver.arm()
        self.until(lambda: self.interlock.phase != "arming")
        return self.driver.refusal

    def set_off(self, twist=AHEAD):
        assert self.try_to_arm() == ""
        self.twist = twist
        count = len(self.mock.walks)
        self.until(lambda: len(self.mock.walks) > count + 3)

    def assert_stays_stopped(self):
        self.let_pass(0.3)
        count = len(self.mock.walks)
        self.let_pass(0.6)
        assert self.driver.refusal and len(self.mock.walks) == count

    def leave(self, field=None):
        self.twist = None
        return self.driver.leave(lambda: field, SHARED.robot, self.step)


@pytest.fixture
def connect(server):
    with ExitStack() as stack:

        def connect(**settings):
            session = stack.enter_context(closing(Session(server.address).open()))
            return Loop(server, session, **settings)

        yield connect


@pytest.mark.parametrize("shadow", [False, True])
def test_until_it_is_armed_it_only_reads(server, connect, shadow):
    loop = connect(shadow=shadow)
    loop.twist = AHEAD
    if shadow:
        assert "shadow" in loop.driver.arm()
    loop.until(lambda: loop.seen == set(SENSORS))
    loop.leave()
    assert server.calls <= READ_ONLY and not server.robot.events


@pytest.mark.parametrize("stairs", [False, True])
def test_commands_are_bounded_expire_once_and_leave_spots_own_avoidance_on(server, connect, stairs):
    loop = connect(stairs=stairs)
    loop.set_off(np.array([10.0, -10.0, 10.0]))
    loop.until(lambda: server.services.params.swing_height == SWING_HEIGHT_MEDIUM)

    def swings_high():
        loop.robot.swing.renew(time.monotonic(), Swing.HIGH)
        return server.services.params.swing_height == SWING_HEIGHT_HIGH

    loop.until(swings_high)
    loop.twist = None
    loop.let_pass(0.8)
    walks = list(loop.mock.walks)
    params = server.services.params
    assert len(walks) <= len(loop.issued)
    assert all(limits_envelope(SHARED.robot.limits).gauge(w.twist) <= 1 + 1e-9 for w in walks)
    assert walks[-1].end == pytest.approx(loop.issued[-1] + 0.4, abs=0.15)
    mode = MobilityParams.STAIRS_MODE_AUTO if stairs else MobilityParams.STAIRS_MODE_PROHIBITED
    assert params.stairs_mode == mode
    assert not [field.name for field, _ in params.ListFields() if "disable" in field.name]
    assert not params.HasField("obstacle_params") and not params.allow_degraded_perception
    assert "left standing" in loop.leave()  # it has no map
    assert loop.mock.events[1:] == ["power on", "stand", "lease: free"]


def test_with_latency_loss_and_an_hour_of_skew_the_commands_overlap(server, connect):
    server.robot.faults.latency = 0.2
    loop = connect()
    loop.set_off()
    server.robot.faults.loss = 0.1
    loop.until(lambda: loop.mock.simulator.state.pose[0] > 0.4)
    walks = list(loop.mock.walks)
    overlaps = [before.end > after.received for before, after in pairwise(walks)]
    assert np.mean(overlaps) > 0.9 and loop.driver.refusal == ""


def test_a_command_expires_by_the_wall_whatever_the_ros_clock_reads(server, connect):
    loop = connect()
    assert loop.try_to_arm() == ""
    loop.interlock.admit = lambda now, command: (command.twist, 0.4)
    loop.until(lambda: loop.driver.command(Command(0.25, AHEAD)) or loop.mock.walks)
    assert 0 < loop.mock.walks[0].end - loop.mock.walks[0].received < 0.55


def test_a_drifting_clock_is_followed_and_one_that_leaps_stops_the_robot(server, connect):
    loop = connect()
    loop.set_off()
    skew = loop.sensor_reader._session.skew
    loop.faults.drift = 0.02
    loop.until(lambda: loop.sensor_reader._session.skew > skew + 0.04)
    assert loop.driver.refusal == ""
    loop.faults.skew += 30
    loop.until(lambda: loop.driver.refusal)
    assert "clocks are apart" in loop.driver.refusal


def test_commands_that_arrive_too_late_disarm_it(server, connect):
    loop = connect(refusal_timeout=1)
    loop.set_off()
    loop.faults.latency = 0.9
    loop.until(lambda: loop.driver.refusal)
    assert "accepts no command" in loop.driver.refusal and "EXPIRED" in server.services.refusals


def test_it_never_takes_the_lease_and_after_losing_it_waits_to_be_armed(connect):
    loop = connect()
    loop.mock.give_lease("tablet")
    assert "release control on the tablet" in loop.try_to_arm()
    assert loop.mock.events == ["lease: tablet"]
    loop.mock.give_lease("")
    loop.set_off()
    loop.mock.give_lease("tablet")
    loop.until(lambda: "the lease was taken" in loop.driver.refusal)
    loop.mock.give_lease("")
    loop.assert_stays_stopped()
    assert loop.mock.owner == ""
    loop.set_off()
    loop.mock.give_lease("tablet")
    loop.leave()
    assert loop.mock.owner == "tablet"


@pytest.mark.parametrize(("fault", "cause"), [("estopped", "e-stop"), ("fallen", "fault (fall)")])
def test_after_an_estop_or_a_fall_it_does_not_get_up_by_itself(connect, fault, cause):
    loop = connect()
    loop.set_off()
    setattr(loop.faults, fault, True)
    loop.until(lambda: loop.driver.refusal)
    assert cause in loop.driver.refusal and cause in loop.try_to_arm()
    setattr(loop.faults, fault, False)
    loop.assert_stays_stopped()
    assert not loop.mock.powered and loop.mock.events.count("power on") == 1


def test_a_tilt_reaches_the_body_and_is_undone_once_it_is_not_renewed(connect):
    loop = connect()
    assert loop.try_to_arm() == ""
    loop.until(lambda: loop.driver.tilt(np.array([0, 0.3])) or loop.interlock.state.tilt > 0.25)
    assert loop.mock.tilt == pytest.approx([0, 0.3])
    loop.until(lambda: loop.interlock.state.tilt < 0.05)
    assert loop.driver.refusal == ""


def test_a_stop_while_arming_leaves_the_motors_off(connect):
    loop = connect()
    assert loop.driver.arm() == ""
    loop.driver.tick()
    loop.driver.disarm("stop")
    loop.until(lambda: loop.mock.owner)
    loop.assert_stays_stopped()
    assert not loop.mock.powered


def test_the_mock_enforces_login_lease_power_and_expiry(server):
    walk = robot_command.RobotCommandBuilder.synchro_velocity_command(0.1, 0, 0)
    with closing(Session(server.address)) as session:
        with pytest.raises(exceptions.UnauthenticatedError):
            session.robot.sync_with_directory()
        commands = session.open().client("robot-command")
        leases = session.client("lease")
        with pytest.raises(exceptions.UnimplementedError):
            leases.take()
        leases.acquire()
        with pytest.raises(robot_command.NotPoweredOnError):
            commands.robot_command(walk, time.time() + 2)
        server.robot.power_on()
        for end, error in (
            (None, robot_command.InvalidRequestError),
            (0.4, robot_command.ExpiredError),
            (time.time() + 3600, robot_command.TooDistantError),
        ):
            with pytest.raises(error):
                commands.robot_command(walk, end)
        server.robot.give_lease("tablet")
        with pytest.raises(exceptions.LeaseUseError):
            commands.robot_command(walk, time.time() + 2)
    assert not server.robot.walks


def test_the_check_changes_nothing_and_names_each_mend(server):
    found = list(preflight(server.address, DriverConfig()))
    assert len(found) == 13
    assert all(f.verdict == "ok" for f in found if f.name not in ("latency", "bandwidth"))
    assert server.calls <= READ_ONLY and not server.robot.events
    faults = server.robot.faults
    faults.estopped = faults.fallen = True
    faults.battery = 5
    faults.depth_fill = 0
    faults.stopped = {"grid"}
    faults.latency = 0.26
    server.robot.give_lease("tablet")
    found = {f.name: f for f in preflight(server.address, DriverConfig()) if f.verdict != "ok"}
    found.pop("bandwidth", None)
    assert found.keys() == {"latency", "estop", "lease", "battery", "faults", "grids", "cameras"}
    assert all("; " in finding.text for finding in found.values())


def test_a_slow_link_thins_range_data_and_keeps_the_state_coming(server, connect):
    server.robot.faults.bandwidth = 15
    loop = connect()
    loop.set_off()
    for _ in range(2):
        loop.seen.clear()
        loop.until(lambda: loop.seen == set(SENSORS))
    assert loop.driver.refusal == "" and loop.sensor_reader.failures == 0
    assert "each camera is read" in loop.sensor_reader.link.notice
    assert loop.sensor_reader.link.image_time > 0.08


def test_a_link_that_cannot_serve_fails_the_check_and_disarms(server, connect):
    loop = connect(range_timeout=2)
    loop.set_off()
    loop.faults.bandwidth = 6
    loop.until(lambda: "Mbit/s, and walking needs 8.1" in loop.robot.problem("armed"))
    loop.until(lambda: loop.driver.refusal)
    assert "walking needs" in loop.try_to_arm()
    *_, last = preflight(server.address, DriverConfig())
    assert (last.name, last.verdict) == ("bandwidth", "FAIL")


def test_software_that_cannot_prohibit_stairs_is_armed_only_with_stairs_enabled(server, connect):
    server.robot.faults.software = (4, 0)
    found = next(f for f in preflight(server.address, DriverConfig()) if f.name == "software")
    assert found.verdict == "FAIL" and "4.1" in found.text
    assert "4.1" in connect().try_to_arm() and not server.robot.events
    assert connect(stairs=True).try_to_arm() == ""


@pytest.mark.parametrize("unsafe", [False, True])
def test_it_does_not_sit_where_the_robot_calls_that_unsafe(server, connect, monkeypatch, unsafe):
    monkeypatch.setattr("firl_spot.driver.may_sit", lambda *_: True)
    server.robot.faults.unsafe_to_sit = unsafe
    loop = connect()
    assert loop.try_to_arm() == ""
    assert ("unsafe to sit" in loop.leave()) == unsafe
    assert loop.mock.events[3:] == ["sit"] * (not unsafe) + ["lease: free"]


def test_a_bad_login_or_certificate_is_told_without_the_password(server, monkeypatch):
    monkeypatch.setenv(CREDENTIALS[1], "a-wrong-one")
    *_, last = preflight(server.address, DriverConfig())
    assert (last.name, last.verdict) == ("login", "FAIL")
    assert CREDENTIALS[1] in last.text and "a-wrong-one" not in last.text
    session = Session(server.address.model_copy(update={"certificate": ""}))
    with closing(session), pytest.raises(FirlError, match="reaching the robot failed"):
        session.identify()
    monkeypatch.delenv(CREDENTIALS[0])
    with pytest.raises(InputError, match=CREDENTIALS[0]):
        list(preflight(server.address, DriverConfig()))

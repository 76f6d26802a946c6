"""Guard, interlock and driver on a kinematic robot, with the default watchdogs and no real time."""

import math
from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_geometry import se2
from firl_geometry.errors import FirlError, InputError
from firl_planner.envelope.identify.schedule import sweep_commands
from firl_policy.control.policy import Policy, PolicyConfig
from firl_policy.safety import dead_band
from firl_policy.safety.guard import PERIOD, Guard, GuardConfig
from firl_spot.config import GROUNDS, DriverConfig
from firl_spot.driver import Driver
from firl_spot.operator.box_sweep import BoxSweep
from firl_spot.ros2.parameter_rules import objection
from firl_spot.safety.interlock import Interlock
from firl_spot.safety.sit_check import may_sit
from firl_spot.safety.watchdogs import ClockWatch, Instant
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

SPEEDS = {"forward": 0.5, "backward": 0.35, "lateral": 0.35, "yaw": 0.5}
SHARED = SharedConfig(robot={"limits": SPEEDS})
LIMITS = limits_envelope(SHARED.robot.limits)
EDGE = 2.0
NODES = {"guard", "envelope", "planner"}
WAYS = {"forwards": (1, 0, 0), "sideways": (0, 1, 0), "backwards": (-1, 0, 0)}
FEET = np.array([[x, y, 0] for x in (-0.3, 0.3) for y in (-0.165, 0.165)])
GROUND = {
    "flat": lambda x, y: 0 * x,
    "platform": lambda x, y: -1.0 * (np.maximum(abs(x), abs(y)) > EDGE),
    "bottomless": lambda x, y: np.where(np.maximum(abs(x), abs(y)) > EDGE, np.nan, 0.0),
    "walled": lambda x, y: 1.0 * (np.maximum(abs(x), abs(y)) > EDGE - 0.3),
    "stairs": lambda x, y: 0.17 * np.floor(x / 0.28),
    "beam": lambda x, y: -1.0 * (abs(y) > 0.3),
    "ramp": lambda x, y: 0.12 * x,
    "stones": lambda x, y: -0.5 * (x % 0.52 > 0.4),
    "unseen": lambda x, y: np.where(x > 0.65, np.nan, 0.0),
}


@cache
def field_of(ground):
    axis = np.arange(-3.5, 3.5, 0.05) + 0.025
    terrain = build_terrain_map(
        0, 0.05, axis[[0, 0]], SHARED.robot, GROUND[ground](*np.meshgrid(axis, axis))
    )
    return CostMapper(CostConfig(refuse=GROUNDS), SHARED).build(terrain, LIMITS)


class World:
    """It is the driver's `Robot`, and plays the other nodes. Those in `down` do nothing."""

    def __init__(self, ground="platform", band=0.0, plant_band=0.0):
        config = GuardConfig(needs_permit=True, dead_band=band)
        self.interlock = Interlock(DriverConfig(), config, SHARED, ["back"], NODES)
        self.guard, self.driver = Guard(config, SHARED), Driver(self, self.interlock, self.now)
        self.policy = Policy(PolicyConfig(controller="follower"), SHARED)
        self.field = field_of(ground)
        self.plant_band = plant_band
        self.steady = 0
        self.offset = 50
        self.pose = np.zeros(3)
        self.twist = np.zeros(3)
        self.held = np.zeros(3)
        self.expiry = 0
        self.down = set()
        self.nan = set()
        self.jump = 0.0
        self.trouble = ""
        self.path = self.request = self.teleop = None
        self.sent = []
        self.said = set()
        self.acts = []
        self.run(0.2)

    def now(self):
        return Instant(self.steady, self.steady + self.offset)

    def problem(self, phase):
        return self.trouble

    def arming_steps(self):
        return []

    def walk(self, twist, lifetime):
        assert LIMITS.gauge(twist) <= 1 + 1e-9 and lifetime <= 0.4
        self.sent.append((self.steady, twist))
        if "link" not in self.down:
            self.held = twist
            self.expiry = self.steady + lifetime

    def tilt(self, tilt):
        self.acts.append(tuple(tilt))

    def stop(self):
        self.expiry *= "link" in self.down

    def sit(self):
        self.acts.append("sit")

    def release(self):
        self.acts.append("release")

    @property
    def state(self):
        x, y, yaw = self.pose
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        twist = self.twist * (np.nan if "odometry" in self.nan else 1)
        return BodyState(self.now().clock, np.array([x + self.jump, y, 7.52]), turn, twist)

    @property
    def clearance(self):
        return EDGE - np.abs(se2.compose(self.pose, FEET)[:, :2]).max()

    @property
    def last_moved(self):
        return max((time for time, twist in self.sent if twist.any()), default=-math.inf)

    def arm(self):
        assert self.driver.arm() == ""
        self.run(3.2)
        return self

    def go(self, goal, request=None):
        poses = se2.densify(np.array([self.pose, goal], float), 0.1, 0.2)
        self.path = TimedPath(
            self.steady, poses, np.append(0, np.cumsum(LIMITS.gauge(se2.twists(poses))))
        )
        self.request = request

    def run(self, seconds):
        for _ in range(round(seconds / PERIOD)):
            self.steady += PERIOD
            self.offset -= PERIOD * ("clock" in self.down)
            self._sense()
            self._decide()
            moves = self.steady < self.expiry and dead_band.pace(self.held) >= self.plant_band
            self.twist = self.twist + np.clip(self.held * moves - self.twist, -0.06, 0.06)
            self.pose = se2.compose(self.pose, se2.exp(self.twist * PERIOD))

    def _sense(self):
        now = self.now()
        guard = self.guard
        interlock = self.interlock
        down = self.down
        if not down & {"odometry", "link"}:
            guard.state = self.state
            interlock.add_state(now, self.state)
            interlock.posture.update(now.steady, 0.14 if "legs" in down else 0.52)
        if not down & {"camera", "link"}:
            interlock.on_sensor(now, "back")
        if not down & {"map", "link"}:
            guard.field = replace(self.field, stamp=now.clock)
        if "operator" not in down:
            interlock.on_operator(now)
        for node in NODES - down:
            interlock.on_node(now, node)

    def _decide(self):
        clock = self.now().clock
        guard = self.guard
        down = self.down
        if "planner" not in down:
            self.path = None if guard.inhibit_reason else self.path
            guard.set_path(clock, self.path)
        if "policy" not in down and self.request is not None:
            guard.command = Command(clock, self.request * (np.nan if "policy" in self.nan else 1))
        elif "policy" not in down:
            guard.command = self.policy.act(clock, self.state, self.path, self.field, LIMITS)
        if self.teleop is not None:
            guard.teleop = Command(clock, np.array(self.teleop, float))
        if "driver" not in down:
            self.driver.tick()
            self.said.add(self.driver.refusal)
        if "guard" not in down:
            if "driver" not in down:
                guard.set_permit(clock, self.driver.refusal)
            guard_output = guard.tick(clock)
            self.said.add(guard_output.reason)
            if guard_output.twist is not None and "driver" not in down:
                self.driver.command(Command(clock, guard_output.twist))


def down(part):
    return lambda world: world.down.add(part)


# What happens, the cause that must be named, and the seconds within which motion commands end.
FAULTS = {
    "guard": (down("guard"), "the guard node is silent", 0.0),
    "driver": (down("driver"), "driver is silent", 0.0),
    "policy": (down("policy"), "command is stale", 0.4),
    "planner": (down("planner"), "the planner node is silent", 2.0),
    "envelope": (down("envelope"), "the envelope node is silent", 2.0),
    "map": (down("map"), "map is stale", 1.0),
    "odometry": (down("odometry"), "odometry has stopped", 0.35),
    "camera": (down("camera"), "no range data from back", 2.0),
    "heartbeat": (down("operator"), "heartbeat", 1.0),
    "link": (down("link"), "check the link", 0.35),
    "collapse": (down("legs"), "does not stand", 0.0),
    "clock stopped": (down("clock"), "clock stopped", 0.3),
    "clock back": (lambda w: setattr(w, "offset", 45), "stepped back", 0.0),
    "clock ahead": (lambda w: setattr(w, "offset", 55), "clock jumped", 0.0),
    "NaN odometry": (lambda w: w.nan.add("odometry"), "odometry is not finite", 0.0),
    "NaN command": (lambda w: w.nan.add("policy"), "command is not finite", 0.0),
    "NaN teleop": (lambda w: setattr(w, "teleop", [math.nan] * 3), "teleop twist is not", 0.0),
    "pose jump": (lambda w: setattr(w, "jump", -0.4), "pose jumped", 0.0),
    "robot": (lambda w: setattr(w, "trouble", "the lease was taken"), "lease was taken", 0.0),
}


@pytest.mark.parametrize(("fault", "way"), list(zip(FAULTS, cycle(WAYS))))
def test_every_fault_stops_the_robot_short_of_the_edge_and_for_good(fault, way):
    inject, cause, deadline = FAULTS[fault]
    world = World().arm()
    world.go(3 * np.array(WAYS[way]), request=10.0 * np.array(WAYS[way]))  # over the edge
    while np.abs(world.pose).max() < 0.6:
        world.run(PERIOD)
    inject(world)
    injected = world.steady
    world.run(3.0)
    assert world.last_moved - injected <= deadline + 1e-6
    assert world.clearance > 0.3 and not world.twist.any()
    assert any(cause in line for line in world.said), world.said
    world.down = set()
    world.nan = set()
    world.trouble = ""
    world.teleop = None
    world.run(1.0)
    world.driver.arm()
    world.run(1.0)
    assert world.last_moved - injected <= deadline + 1e-6
    world.go([0, 0, 0])
    world.run(1.0)
    assert world.twist.any() == (fault != "pose jump"), world.said


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("ground", "cause"),
    [("platform", "a drop"), ("bottomless", "not been seen"), ("walled", "ahead")],
)
def test_teleop_passes_through_the_guard(way, ground, cause):
    world = World(ground).arm()
    world.teleop = 10.0 * np.array(WAYS[way])
    world.run(8.0)
    assert 0.3 < world.clearance < 0.7 and any(cause in line for line in world.said)


def test_teleop_overrides_the_policy_but_a_stick_held_through_arming_does_nothing():
    world = World("flat")
    world.teleop = [0, 0.3, 0]
    world.arm()
    assert not world.pose.any()
    world.teleop = [0, 0, 0]
    world.go([3, 0, 0])
    world.run(0.5)
    assert not world.pose.any()
    world.teleop = [0, 0.2, 0]
    world.run(1.0)
    assert world.pose[1] > 0.1 and world.pose[0] == 0


def test_a_short_hiccup_does_not_cost_the_goal():
    world = World("flat").arm()
    world.go([2, 0, 0])
    world.run(1.0)
    world.down.add("policy")
    world.run(0.8)
    world.down.clear()
    world.run(6.0)
    assert world.pose == pytest.approx([2, 0, 0], abs=0.05)


def test_a_moment_of_garbled_commands_costs_the_goal():
    world = World("flat").arm()
    world.go([2, 0, 0], request=np.array([0.3, 0, 0]))
    world.run(1.0)
    world.nan.add("policy")
    world.run(0.2)
    world.nan.clear()
    garbled = world.steady
    world.run(2.0)
    assert world.last_moved < garbled and world.path is None


def test_a_stopped_clock_is_named_as_soon_whenever_it_stops():
    for stop in np.arange(0.1, 4.5, 0.1):
        watch = ClockWatch()
        times = np.arange(0, 5, 0.02)
        noticed = next(t for t in times if watch.fault(Instant(t, min(t, stop))))
        assert noticed - stop == pytest.approx(0.26, abs=0.011)


def test_a_restarted_guard_does_not_resume_the_goal():
    world = World("flat").arm()
    world.go([3, 0, 0])
    world.run(1.0)
    world.guard = Guard(GuardConfig(needs_permit=True), SHARED)
    restarted = world.steady
    world.guard.set_permit(world.now().clock, "")
    world.guard.set_path(world.now().clock, world.path)
    assert world.guard.tick(world.now().clock).twist is None
    world.run(2.0)
    assert world.last_moved <= restarted and world.path is None


def test_nothing_is_sent_before_arming_which_needs_the_heartbeat():
    world = World("flat")
    world.down.add("operator")
    world.go([1, 0, 0])
    world.run(1.5)
    world.driver.command(Command(world.now().clock, np.zeros(3)))
    assert "heartbeat" in world.driver.arm() and not world.sent


def test_commands_at_ten_hertz_with_jitter_leave_no_gap():
    world = World("flat").arm()
    random = np.random.default_rng(0)
    for delay in random.uniform(0, 0.1, 30):
        covered_until = world.expiry
        world.run(PERIOD * random.integers(1, 6))
        world.driver.command(Command(world.now().clock - delay, np.array([0.3, 0, 0])))
        assert len(world.sent) == 1 or world.steady < covered_until < world.expiry + 0.1
    assert len(world.sent) == 30


@pytest.mark.parametrize("end", ["silence", "walk", "disarm", "NaN"])
def test_a_tilt_is_bounded_needs_an_armed_robot_at_rest_and_is_always_undone(end):
    world = World("flat")
    driver = world.driver
    driver.tilt(np.array([0.1, 0.1]))
    world.arm()
    driver.command(Command(world.now().clock, np.array([0.3, 0, 0])))
    driver.tilt(np.array([0.1, 0.1]))
    assert not world.acts
    world.run(0.5)
    driver.tilt(np.array([-0.1, 1.0]))
    count = len(world.sent)
    driver.command(Command(world.now().clock, np.zeros(3)))
    assert world.acts == [(-0.1, 0.4)] and len(world.sent) == count
    {
        "silence": lambda: world.run(0.5),
        "walk": lambda: driver.command(Command(world.now().clock, np.array([0.3, 0, 0]))),
        "disarm": lambda: driver.disarm("stop"),
        "NaN": lambda: driver.tilt(np.array([math.nan, 0])),
    }[end]()
    assert world.acts[1:] == [(0, 0)]


def test_the_driver_trusts_no_command():
    world = World("flat").arm()
    clock = world.now().clock
    for stamp in (clock - 0.25, clock + 1, 0.0, math.nan):
        world.driver.command(Command(stamp, np.ones(3)))
    assert not world.sent
    world.driver.command(Command(clock - 0.1, np.array([0.5, 0.35, 0])))
    assert world.held == pytest.approx(np.array([0.5, 0.35, 0]) / math.sqrt(2))
    assert world.expiry == pytest.approx(world.steady + 0.3)
    world.driver.command(Command(clock, np.array([1e308, -10, 10])))
    world.driver.command(Command(clock, np.array([math.nan, 0, 0])))
    assert len(world.sent) == 2 and "not finite" in world.driver.refusal


@pytest.mark.parametrize("goal", [(2, 1, 1), (0.5, 0, 0), (0, 0.6, 0), (-1, -1, -2), (0, 0, 1.5)])
def test_with_a_dead_band_it_arrives_without_hunting(goal):
    world = World("flat", band=0.3, plant_band=0.3).arm()
    world.go(goal)
    world.run(14.0)
    paces = np.array([dead_band.pace(twist) for _, twist in world.sent])
    assert ((paces == 0) | (paces >= 0.3)).all()
    assert np.count_nonzero(np.diff(np.append(0, paces > 0)) > 0) == 1  # it set off once
    x, y, yaw = se2.between(goal, world.pose)
    assert math.hypot(x, y) < dead_band.ARRIVE_WITHIN[0] and abs(yaw) < dead_band.ARRIVE_WITHIN[1]


def test_a_dead_band_that_is_not_configured_is_reported_and_one_over_a_limit_refused():
    world = World("flat", plant_band=0.3).arm()
    world.teleop = [0.2, 0, 0]
    world.run(5.0)
    assert "guard.dead_band" in world.driver.refusal
    with pytest.raises(InputError, match=r"robot.limits.backward is 0.35, which is inside"):
        Guard(GuardConfig(dead_band=0.4), SHARED)


@pytest.mark.parametrize("ground", ["flat", "stairs", "beam", "ramp", "stones", "unseen"])
def test_on_leaving_it_sits_only_on_known_level_ground(ground):
    world = World(ground).arm()
    world.driver.leave(lambda: world.guard.field, SHARED.robot, lambda: world.run(PERIOD))
    assert world.acts == ["sit"] * (ground == "flat") + ["release"]
    assert not may_sit(world.now().clock + 10, world.state, world.guard.field, SHARED.robot)


def test_spot_ros2s_defaults_are_refused_with_their_mend():
    safe = dict.fromkeys(("get_lease_on_action", "use_take_lease", "start_estop"), False)
    safe["cmd_duration"] = 0.4
    assert objection(safe, 0.6) == ""
    for name, value in [*((name, True) for name in safe), ("use_take_lease", None)]:
        assert name in objection(safe | {name: value}, 0.6)
    for duration in (0.125, 0.7, math.nan):
        assert "cmd_duration from 0.3 to 0.6" in objection(safe | {"cmd_duration": duration}, 0.6)
    assert "0.3 to 0.35" in objection(safe, 0.35)


def test_a_sweep_keeps_the_whole_body_in_its_box():
    world = World("flat").arm()
    commands = sweep_commands(LIMITS, 12, seed=0)
    world.pose = np.array([0.0, 0.0, 0.0])
    box = np.array([4.5, 4.0])
    start = world.pose
    corners = np.array([[x, y, 0] for x in (-0.55, 0.55) for y in (-0.25, 0.25)])
    sweep = BoxSweep(commands, box, start, SHARED.robot)
    asked = set()
    while (twist := sweep.twist(world.steady, world.pose)) is not None:
        world.teleop = twist
        asked.add(tuple(twist))
        world.run(2 * PERIOD)
        assert (np.abs(se2.compose(world.pose, corners)[:, :2]) < box / 2).all()
    assert asked >= set(map(tuple, commands))
    with pytest.raises(FirlError, match="side of the box"):
        sweep.twist(world.steady, np.array([0, 1.2, 0]))
    with pytest.raises(InputError, match=r"at least 4\.0 m"):
        BoxSweep(commands, np.array([9.0, 3.0]), start, SHARED.robot)

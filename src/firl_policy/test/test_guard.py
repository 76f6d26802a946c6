import math
from dataclasses import replace

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig, adjusted
from firl_core.state import BodyState, Command
from firl_geometry import se2
from firl_policy.control.observation import step_alpha
from firl_policy.control.policy import Policy, PolicyConfig
from firl_policy.safety.braking import safe_scale
from firl_policy.safety.guard import PERIOD, Guard, GuardConfig
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

SHARED = SharedConfig()
LIMITS = limits_envelope(SHARED.robot.limits)
FORWARD = np.array([1.0, 0, 0])


def field_of(height):
    """`height(x)` over 12 x 6 m, from x = -3."""
    xs = np.tile(np.arange(-3, 9, 0.05) + 0.025, (120, 1))
    terrain = build_terrain_map(0.0, 0.05, (xs[0, 0], -3), SHARED.robot, height(xs))
    return CostMapper(CostConfig(), SHARED).build(terrain, LIMITS)


def beyond(edge, height):
    return field_of(lambda x: np.where(x > edge, height, 0.0))


def path_through(*knots):
    poses = se2.densify(np.array(knots, float), 0.1, 0.2)
    return TimedPath(0.0, poses, np.append(0, np.cumsum(LIMITS.gauge(se2.twists(poses)))))


class Body:
    """A kinematic robot with the default acceleration, which holds a command for 0.4 s."""

    def __init__(self, field, path=None):
        self.guard = Guard(GuardConfig(), SHARED)
        self.field = field
        self.path = path or path_through([0, 0, 0], [8, 0, 0])
        self.now = 0.0
        self.pose = np.zeros(3)
        self.twist = np.zeros(3)
        self.held = np.zeros(3)
        self.expiry = 0.0

    @property
    def state(self):
        x, y, yaw = self.pose
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        return BodyState(self.now, np.array([x, y, 0.52]), turn, self.twist)

    def feed(self, twist):
        self.guard.state, self.guard.field = self.state, replace(self.field, stamp=self.now)
        self.guard.command = Command(self.now, np.array(twist, float))
        self.guard.set_path(self.now, self.path)

    def move(self):
        change = (self.held if self.now < self.expiry else 0) - self.twist
        self.twist = self.twist + np.clip(change, -1.5 * PERIOD, 1.5 * PERIOD)
        self.pose = se2.compose(self.pose, se2.exp(self.twist * PERIOD))
        self.now += PERIOD

    def drive(self, twist, seconds):
        for _ in range(round(seconds / PERIOD)):
            self.feed(twist(self) if callable(twist) else twist)
            guard_output = self.guard.tick(self.now)
            if guard_output.twist is not None:
                self.held = guard_output.twist
                self.expiry = self.now + 0.4
            self.move()
        return guard_output


@pytest.fixture(scope="module")
def level():
    return field_of(np.zeros_like)


@pytest.fixture
def walking(level):
    body = Body(level)
    assert body.drive(FORWARD, 1).twist == pytest.approx(FORWARD)
    body.feed(FORWARD)
    return body


@pytest.mark.parametrize("twist", [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0.7, -0.3, 0.2)])
def test_a_lowered_speed_limit_holds_at_once_and_in_every_direction(walking, twist):
    walking.guard.shared = adjusted(SHARED, speed_limit=0.2)
    assert math.hypot(*walking.drive(twist, PERIOD).twist[:2]) <= 0.2 + 1e-9
    assert math.hypot(*walking.drive(twist, 1).twist[:2]) == pytest.approx(0.2)


def test_a_raised_speed_limit_passes_none_of_the_operators(walking):
    walking.guard.shared = adjusted(SHARED, speed_limit=3)
    assert walking.drive(3 * FORWARD, 1).twist == pytest.approx(FORWARD)


def test_it_is_silent_when_idle_after_a_short_stop(walking):
    assert Guard(GuardConfig(), SHARED).tick(1.0).twist is None
    walking.path = None
    assert walking.drive(FORWARD, 0.2).twist.tolist() == [0, 0, 0]
    guard_output = walking.drive(FORWARD, 0.5)
    assert (guard_output.twist, guard_output.mode) == (None, "idle")


def test_no_request_leaves_the_operators_ellipsoid_or_its_acceleration(level):
    body = Body(level)
    random = np.random.default_rng(0)
    for request in random.normal(size=(12, 3)) * 10.0 ** random.choice([0, 1, 300], (12, 1)):
        for _ in range(20):
            body.pose = np.zeros(3)
            before = body.held
            sent = body.drive(request, PERIOD).twist
            assert LIMITS.gauge(sent) <= 1 + 1e-9
            assert np.hypot(*(sent - before)[:2]) <= 1.5 * PERIOD * 2 + 1e-9
    assert np.abs(sent).max() > 0.1


def test_stairs_have_their_own_limits():
    body = Body(field_of(lambda x: 0.17 * np.clip(np.floor(x / 0.28) - 4, 0, 12)))
    assert body.drive(FORWARD, 5).twist == pytest.approx([0.35, 0, 0], abs=0.01)
    assert body.drive([0, 0, 1], 4).reason == "the heading is not up the stairs"
    assert math.radians(10) < body.pose[2] < math.radians(22)


def spoil(name, **changes):
    return lambda guard: setattr(guard, name, replace(getattr(guard, name), **changes))


NAN = np.full(3, np.nan)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (spoil("command", stamp=0.5), "command is stale"),
        (spoil("state", stamp=0.5), "odometry is stale"),
        (spoil("state", stamp=math.nan), "odometry is stale"),
        (spoil("state", stamp=60.0), "odometry is stamped in the future"),
        (spoil("field", stamp=-0.5), "map is stale"),
        (spoil("command", twist=NAN), "command is not finite"),
        (spoil("state", position=NAN), "odometry is not finite"),
        (spoil("state", orientation=np.array([0.4, 0, 0, 0.9165])), "tilted"),
        (spoil("state", position=np.array([0.7, 0.6, 0.5])), "corridor"),
        (lambda guard: guard.set_path(-5.0, path_through([0, 0, 0], [1, 0, 0])), "planner"),
        (lambda guard: guard.set_path(1.0, TimedPath(1, NAN[None], np.zeros(1))), "path is not"),
        (lambda guard: guard.set_estop(True), "e-stop"),
        (lambda guard: setattr(guard, "field", replace(beyond(1.4, 1.0), stamp=1)), "obstacle"),
        (lambda guard: setattr(guard, "field", replace(beyond(1.3, -1.0), stamp=1)), "drop"),
    ],
)
def test_a_fault_stops_the_robot_at_once_and_says_why(walking, fault, reason):
    fault(walking.guard)
    guard_output = walking.guard.tick(walking.now)
    assert (guard_output.twist.tolist(), guard_output.mode) == ([0, 0, 0], "stopped")
    assert reason in guard_output.reason


def test_the_estop_stays_latched_through_a_reset(walking):
    walking.guard.set_estop(True)
    walking.guard.reset()
    assert walking.drive(FORWARD, 2).mode == "stopped"
    walking.guard.set_estop(False)
    walking.guard.set_path(walking.now, None)
    assert walking.drive(FORWARD, 1).mode == "moving"


@pytest.mark.parametrize(
    ("height", "reason", "nose"), [(1.0, "obstacle", 0.55), (-1.0, "drop", 0.3), (np.nan, "", 0.3)]
)
def test_a_reckless_policy_ends_short_of_the_edge_and_can_back_away(height, reason, nose):
    body = Body(beyond(3.0, height))
    guard_output = body.drive(FORWARD, 20)
    assert 2.7 < body.pose[0] + nose < 3.0
    assert guard_output.reason
    assert reason in guard_output.reason
    assert body.drive(-FORWARD, 0.6).twist[0] < -0.35


@pytest.mark.parametrize("dies_at", [2.0, 2.4, 2.8, 3.2])
def test_the_robot_stops_on_seen_ground_even_if_the_guard_dies(dies_at):
    body = Body(beyond(3.0, np.nan))
    body.drive(FORWARD, dies_at)
    for _ in range(50):
        body.move()
    assert body.pose[0] + 0.3 < 3.0


@pytest.mark.parametrize(
    ("edge", "height", "twist", "furthest"),
    [
        (0.25, np.nan, [1, 0, 0], 0.0),  # a foot is on unseen ground already
        (0.45, np.nan, [0.005, 0, 0], 0.06),
        (0.45, np.nan, [0.005, 0.02, 0], 0.06),
        (0.4, -1.0, [0.005, 0, 0], 0.08),
    ],
)
def test_no_creeping_takes_a_foot_further_into_danger(edge, height, twist, furthest):
    body = Body(beyond(edge, height))
    assert body.drive(twist, 22).mode == "stopped"
    assert body.pose[0] <= furthest
    assert body.drive(-FORWARD, 1).twist[0] < -0.3


def tilted(body, pitch):
    """One tick with the body really pitched by this much."""
    body.feed(FORWARD)
    turn = np.array([0, math.sin(pitch / 2), 0, math.cos(pitch / 2)])
    body.guard.state = replace(body.state, orientation=turn)
    body.now += PERIOD
    return body.guard.tick(body.now)


def test_it_tilts_only_at_rest_and_walks_only_once_level(walking):
    path = walking.path
    walking.guard.tilt = np.array([-2.0, 2.0])
    assert walking.drive(FORWARD, 0.2).tilt is None
    walking.path = None
    assert walking.drive(FORWARD, 0.4).tilt is None
    assert walking.drive(FORWARD, 0.6).tilt == pytest.approx([-0.3, 0.4])
    walking.path = path
    levelling = tilted(walking, 0.4)
    assert (levelling.tilt.tolist(), levelling.twist) == ([0, 0], None)
    later = tilted(walking, 0.2)
    assert (later.tilt, later.twist, later.reason) == (None, None, "the body is not level yet")
    assert tilted(walking, 0.05).twist[0] > 0


@pytest.mark.parametrize(("settles_at", "walks"), [(0.0, True), (0.35, False)])
def test_a_body_that_someone_had_tilted_need_not_come_back_to_that(level, settles_at, walks):
    body = Body(level)
    body.drive(np.zeros(3), 0.1)
    path = body.path
    body.path = None
    for _ in range(round(1 / PERIOD)):
        tilted(body, 0.2)
    body.guard.tilt = np.array([0.0, 0.4])
    assert tilted(body, 0.2).tilt.any()
    body.path = path
    outputs = [tilted(body, settles_at) for _ in range(round(3 / PERIOD))]
    assert outputs[round(1 / PERIOD)].reason == "the body is not level yet"
    assert (outputs[-1].mode == "moving") == walks


@pytest.mark.parametrize(("settles_at", "walks"), [(-0.34, True), (-0.5, False)])
def test_a_tilt_begun_in_mid_sway_ends_at_the_stance_on_the_slope(level, settles_at, walks):
    body = Body(level)
    body.drive(np.zeros(3), 0.1)
    path = body.path
    body.path = None
    for pitch in [-0.34] * round(1 / PERIOD) + [-0.3, -0.25]:
        tilted(body, pitch)
    body.guard.tilt = np.array([0.3, 0.0])
    assert tilted(body, -0.2).tilt.any()
    body.path = path
    outputs = [tilted(body, settles_at) for _ in range(round(3 / PERIOD))]
    assert (outputs[-1].mode == "moving") == walks


@pytest.mark.parametrize(
    "fault",
    [
        lambda guard: guard.set_estop(True),
        lambda guard: guard.set_path(-5.0, None),
        lambda guard: setattr(guard, "tilt", NAN[:2]),
        spoil("state", stamp=-5.0),
        spoil("state", orientation=np.array([0.4, 0, 0, 0.9165])),
    ],
)
def test_a_fault_ends_a_tilt(level, fault):
    body = Body(level)
    body.path = None
    body.guard.tilt = np.array([0.0, 0.3])
    assert body.drive(FORWARD, 0.1).tilt.tolist() == [0, 0.3]
    fault(body.guard)
    assert body.guard.tick(body.now).tilt.tolist() == [0, 0]
    assert body.guard.tick(body.now).tilt is None


def test_it_does_not_lower_its_nose_on_to_something():
    body = Body(beyond(0.38, 0.3))
    body.path = None
    body.guard.tilt = np.array([0.0, 0.4])
    assert body.drive(FORWARD, 0.1).tilt is None
    body.guard.tilt = np.array([0.0, -0.4])
    assert body.drive(FORWARD, 0.1).tilt.tolist() == [0, -0.4]


def test_the_safe_share_by_hand():
    assert safe_scale(0.5 * 0.8 + 0.25 * 2 / 2, reaction=0.8, braking=2) == pytest.approx(0.5)
    assert safe_scale(0, 0.8, 2) == 0
    assert safe_scale(9, 0.8, 2) == 1


@pytest.mark.parametrize("controller", ["follower", "cvar"])
@pytest.mark.parametrize(
    "knots",
    [
        [[0, 0, 0], [2, 0, 0], [3.5, 1, 1.2]],
        [[0, 0, 0], [0, 0, 3], [-0.5, 1, 3]],
        [[0, 0, 0], [2, 0, 0], [0.5, 0, 0]],
    ],
)
def test_both_controllers_come_to_rest_on_the_goal(level, controller, knots):
    body = Body(level, path_through(*knots))
    policy = Policy(PolicyConfig(controller=controller), SHARED)
    seconds = 1.2 * body.path.times[-1] + 3
    body.drive(lambda b: policy.act(b.now, b.state, b.path, level, LIMITS).twist, seconds)
    assert body.pose == pytest.approx(knots[-1], abs=0.03)
    assert policy.act(body.now, body.state, None, level, LIMITS) is None


def test_a_second_of_steps_has_the_tail_of_the_dial():
    assert step_alpha(0.1) ** 10 == pytest.approx(0.1)
    assert step_alpha(1.0) == 1


@pytest.mark.parametrize("ticks_while_engaged", [False, True])
def test_after_an_estop_a_path_counts_only_once_withdrawn(walking, ticks_while_engaged):
    walking.guard.set_estop(True)
    if ticks_while_engaged:
        walking.drive(FORWARD, 0.2)
    walking.guard.set_estop(False)
    assert "has not withdrawn" in walking.drive(FORWARD, 1).reason
    walking.guard.set_path(walking.now, None)
    assert walking.drive(FORWARD, 0.2).mode == "moving"

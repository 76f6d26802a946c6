import numpy as np
import pytest

from firl_core.io.envelope_file import write_envelope
from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_core.terrain_map import TerrainMap
from firl_geometry.envelope import Envelope, sphere
from firl_geometry.errors import InputError
from firl_planner.envelope.estimator import EnvelopeConfig, EnvelopeEstimator
from firl_planner.envelope.family import EnvelopeFamily, resized
from firl_planner.envelope.identify.synthetic import STEP, LaggingBody
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper

SHARED = SharedConfig()
LIMITS = limits_envelope(SHARED.robot.limits)
SLOW = LIMITS.scaled(0.6)
FORWARD = np.array([1.0, 0, 0])
LEFT = np.array([0, 1.0, 0])
SKEWED = Envelope(sphere(11) * [0.9, 2.0, 0.8], 6, np.array([-0.2, 0.1, 0]))


class Loop:
    """The estimate limits the commands, as it does in the stack."""

    def __init__(self, body, **config):
        self.body = body
        self.estimator = EnvelopeEstimator(EnvelopeConfig(**config), SHARED)
        self.envelope = self.estimator.update(0.0)

    def go(self, direction, seconds, probe=1.15, tilt=0.0, climb=0.0, seen=lambda twist: twist):
        for step in range(round(seconds / STEP)):
            command = direction / max(
                self.envelope.gauge(direction) / probe, LIMITS.gauge(direction)
            )
            if step % 5 in (0, 2):
                self.estimator.add_command(Command(self.body.time, command))
            twist = seen(self.body.step(command))
            position = np.array([0, 0, climb * self.body.time])
            rotation = np.array([0, np.sin(tilt / 2), 0, np.cos(tilt / 2)])
            self.estimator.add_state(BodyState(self.body.time, position, rotation, twist))
            if step % 25 == 24:
                self.envelope = self.estimator.update(self.body.time)
        return LIMITS.gauge(direction) / self.envelope.gauge(direction)


@pytest.mark.parametrize(
    "direction", [FORWARD, -FORWARD, LEFT, [0, 0, -1], [1, 0, 0.55], [-1, 0.4, 0.9]]
)
def test_a_loss_of_speed_is_found_within_ten_seconds_and_so_is_its_return(direction):
    loop = Loop(LaggingBody(LIMITS))
    direction = np.array(direction, dtype=float)
    assert loop.go(direction, 4) == pytest.approx(1, rel=0.03)
    loop.body.truth = SLOW
    for _ in range(3):
        assert loop.go(direction, 10) == pytest.approx(0.6, rel=0.07)
    loop.body.truth = LIMITS
    assert 0.9 < loop.go(direction, 10) <= 1 + 1e-9


def test_only_the_direction_walked_changes():
    loop = Loop(LaggingBody(SLOW))
    loop.go(FORWARD, 10)
    assert loop.envelope.intercepts == pytest.approx((0.6, 0.5, 0.4, 1.0), rel=0.05)


@pytest.mark.parametrize("gain", [0.85, 0.6])
def test_a_robot_that_under_tracks_is_not_talked_down_to_a_standstill(gain):
    assert Loop(LaggingBody(LIMITS, gain=gain)).go(FORWARD, 60) == pytest.approx(gain, rel=0.1)


@pytest.mark.parametrize(
    "hindrance",
    [
        {"seen": lambda twist: 0.1 * twist},
        {"seen": lambda twist: twist[0] * np.array([0.5, 0.5, 0])},
        {"seen": lambda twist: 0.6 * twist, "tilt": 0.2},
        {"seen": lambda twist: 0.6 * twist, "climb": 0.2},
        {"seen": lambda twist: twist * np.nan},
        {"seen": lambda twist: twist - 0.12 * FORWARD, "probe": 0.3},
    ],
    ids=["wall", "slanted wall", "slope", "stairs", "bad odometry", "dead band"],
)
def test_a_hindrance_is_not_a_smaller_envelope(hindrance):
    loop = Loop(LaggingBody(LIMITS))
    first = loop.envelope
    loop.go(FORWARD, 3, tilt=hindrance.get("tilt", 0), climb=hindrance.get("climb", 0))
    loop.go(FORWARD, 10, **hindrance)
    assert loop.envelope is first


def test_reversals_are_not_a_smaller_envelope():
    loop = Loop(LaggingBody(LIMITS, time_constant=0.4))
    for seconds in (1, 1.5, 2, 2.5, 3):
        assert min(loop.go(FORWARD, seconds), loop.go(-FORWARD, seconds)) > 0.9


@pytest.mark.parametrize(("grade", "fraction"), [(0.0, 0.6), (0.4, 1.0)])
def test_the_cost_field_excuses_a_level_body_on_a_slope(grade, fraction):
    height = np.tile(grade * 0.05 * np.arange(-40, 40), (80, 1))
    terrain = TerrainMap.from_layers(0.0, 0.05, (-2, -2), height=height)
    loop = Loop(LaggingBody(SLOW))
    loop.estimator.add_field(CostMapper(CostConfig(), SHARED).build(terrain, LIMITS))
    assert loop.go(FORWARD, 6) == pytest.approx(fraction, rel=0.05)


def test_a_lowered_speed_drifts_back_while_unused_and_reset_restores_it():
    loop = Loop(LaggingBody(SLOW), memory=5.0)
    loop.go(FORWARD, 4)
    lowered = loop.envelope.intercepts.forward
    loop.go(LEFT, 15)
    assert loop.envelope.intercepts.forward > 1.1 * lowered
    loop.estimator.reset()
    assert loop.estimator.update(0.0) == LIMITS


def test_it_starts_from_the_file_and_probes_past_it(tmp_path):
    write_envelope(tmp_path / "e.yaml", SLOW)
    fixed, free = (
        Loop(LaggingBody(LIMITS), file=str(tmp_path / "e.yaml"), adapt=adapt)
        for adapt in (False, True)
    )
    assert fixed.go(FORWARD, 10) == pytest.approx(0.6, rel=0.01)
    assert free.go(FORWARD, 10) > 0.95
    with pytest.raises(InputError, match="no such file"):
        Loop(None, file=str(tmp_path / "absent.yaml"))


@pytest.mark.parametrize(
    "start", [Envelope.randers(1.2, 0.3, 0.3, 0.7), Envelope.pnorm(0.6, 0.3, 0.2, 0.6, 30), SKEWED]
)
def test_no_member_of_a_family_passes_the_limits(start):
    family = EnvelopeFamily(start, LIMITS)
    twists = sphere(20_000)
    assert (family.start.gauge(twists) >= start.gauge(twists) * (1 - 1e-9)).all()
    for speeds in np.random.default_rng(0).uniform(0.1, 1.3, (10, 4)):
        assert (family.envelope(speeds).gauge(twists) >= LIMITS.gauge(twists) * (1 - 1e-9)).all()
        assert resized(start, speeds).intercepts == pytest.approx(speeds)

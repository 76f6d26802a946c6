import numpy as np
import pytest

from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_sim.simulator import Simulator
from firl_sim.worlds.world import built_in_worlds, load_world

TYPED = """
goal: [3, 0, 0]
pieces:
  - {type: stairs, at: [1, 0], width: 1, steps: 2}
  - {type: ramp, at: [0, 1], heading: 1.5707963, length: 2, width: 1, rise: 1}
  - {type: block, at: [-2, 0], length: 1, width: 1, bottom: 1, top: 1.2}
"""
TOWER = """goal: [4, 0, 0]
goal_z: 5.44
start: [4.5, 0, 0]
pieces:
  - {type: stairs, at: [0, 0], width: 0.8, steps: 16, run: 0.25, thickness: 0.04, rails: true,
     repeat: {times: 2, up: 2.72}}
  - {type: block, at: [4, 0], length: 2, width: 2, top: 2.72, bottom: 2.5,
     repeat: {times: 2, up: 2.72}}
"""


def written(tmp_path, text):
    path = tmp_path / "world.yaml"
    path.write_text(text)
    return str(path)


def test_every_built_in_world_starts_on_level_ground():
    names = built_in_worlds()
    assert " ".join(names) == "beam course detour flat ramp stairs stepping_stones wind"
    for name in names:
        assert load_world(name).heights(np.array([[0.6, 0.3], [-0.6, -0.3]])) == pytest.approx(0)


@pytest.mark.parametrize("text", [TYPED, TYPED.upper(), "\ufeff" + TYPED.replace("\n", "\r\n\r\n")])
def test_a_typed_world_has_the_heights_that_it_describes(tmp_path, text):
    world = load_world(written(tmp_path, text))
    places = np.array([[0.9, 0], [1.1, 0], [1.4, 0], [1.4, 0.6], [0, 2], [0, 2.9], [-1.5, 0]])
    assert world.heights(places) == pytest.approx([0, 0.17, 0.34, 0, 0.5, 0.95, 1.2], abs=1e-6)
    assert world.heights(places[-1], below=0.9) == pytest.approx(0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("goal: [1, 2", "line"),
        ("- 1", "keys and values"),
        (TOWER + "start_z: 1.5", "the ground at the start is at: 0, 2.72, 5.44"),
        (TOWER.replace("bottom: 2.5", "bottom: 0.55") + "start_z: 0", "no room to stand"),
        (TYPED + "movers: [{size: [1, 1, 1], path: [], speed: 1}]", "movers.0.path"),
        (TYPED + "movers: [{size: [1, 1, 1], path: [[0, 0]], speed: 1}]", "where the robot stands"),
        ("pieces: []", "'goal' is missing"),
        ("goal: [.nan, 0, 0]", "goal.0"),
        ("goal: [1, 0, 0]\nfrictoin: 1", "did you mean 'friction'"),
        ("version: 2\ngoal: [1, 0, 0]", "version 2"),
        (TYPED.replace("stairs", "ladder"), "ladder"),
        (TYPED.replace("top: 1.2", "top: 0.5"), "pieces.2.block: its top"),
        (TYPED + "  - {type: block, at: [0.1, 0], length: 1, width: 2, top: 1}", "no even ground"),
        (TYPED + "  - {type: stairs, at: [1, 0], width: 1, steps: 200}\n" * 11, "limit of 2000"),
    ],
)
def test_a_bad_world_is_refused_in_one_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        load_world(written(tmp_path, text))
    assert "\n" not in str(error.value)


def test_open_flights_stack_and_have_rails(tmp_path):
    world = load_world(written(tmp_path, TOWER))
    assert world.goal_z == 5.44
    assert world.surfaces([0.6, 0.39]) == pytest.approx([0, 0.51, 3.23])
    assert world.heights(np.array([0.6, 0]), below=0.46) == pytest.approx(0)
    nosing = 0.17 + 0.17 * 0.6 / 0.25
    for side in (-0.42, 0.42):
        assert world.surfaces([0.6, side])[:3] == pytest.approx([0, nosing + 0.5, nosing + 1])


@pytest.mark.parametrize(("start_z", "ground"), [(None, 5.44), (0, 0), (2.6, 2.72)])
def test_start_z_picks_the_storey(tmp_path, start_z, ground):
    simulator = Simulator(SimConfig(), load_world(written(tmp_path, TOWER), None, start_z), 0)
    for _ in range(25):
        simulator.step()
    assert simulator.ground_height == pytest.approx(ground)
    assert simulator.state.position[2] == pytest.approx(ground + 0.52, abs=0.01)
    assert not (simulator.fell or simulator.collided)


def test_an_unknown_name_lists_the_worlds():
    with pytest.raises(InputError, match="beam, course"):
        load_world("corse")

"""From a sweep's findings to a file that the simulator and `firl up robot` both take."""

import pytest

from firl_bringup.profiles.other_robot import robot_config
from firl_core.config import flatten
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.robots.description import BUILT_IN, read_description
from firl_sim.survey.level import Room
from firl_sim.survey.settings import Survey, write_description
from firl_tools.cli import main


def test_one_file_serves_both_and_keeps_what_was_not_measured(tmp_path):
    description = read_description("h1_2")
    found = flatten({"robot": load_config(None, ["sim.robot=go1"]).robot.model_dump()})
    path = tmp_path / "mine.yaml"
    write_description(path, description, Survey(None, Room(1, 1, 1, 1, None), None, None, found))
    simulated = load_config(None, [f"sim.robot={path}"])
    assert robot_config(path, []) == simulated == load_config(path)
    assert simulated.robot.length == found["robot.length"]
    assert simulated.robot.height == description.settings["robot.height"]
    assert list(simulated.sim.sensor.mount) == description.settings["sim.sensor.mount"]
    assert simulated.policy.controller == "follower"
    assert read_description(str(path)).simulated == description.simulated


def test_spots_file_holds_the_defaults_and_a_copy_changes_them(tmp_path):
    path = tmp_path / "with_mast.yaml"
    text = (BUILT_IN / "spot.yaml").read_text()
    path.write_text(text)
    assert load_config(None, [f"sim.robot={path}"]) == load_config() == FirlConfig()
    path.write_text(text.replace("height: 0.75", "height: 1.2"))
    config = load_config(None, [f"sim.robot={path}"])
    assert config.robot.height == 1.2 and config.sim.robot == "spot"
    assert robot_config(path, []) == config


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("sim --robot h2", "not one of: spot, go1, h1_2, spot_rai"),
        ("sim --robot go1", "--robot-files"),
        ("sim --robot go1 --robot-files nowhere", "no such folder"),
        ("sim --robot go1 --robot-files .", "has no go1.xml"),
        ("sim --set envelope.power=4", "needs guard.limits_shape: box"),
        ("envelope sweep --out robot.yaml", "give --robot"),
        ("envelope sweep --robot go1 --slope 0.1 --out robot.yaml", "--slope"),
    ],
)
def test_bad_choices_are_refused_before_anything_is_written(
    command, says, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    assert says in capsys.readouterr().err
    assert not list(tmp_path.iterdir())

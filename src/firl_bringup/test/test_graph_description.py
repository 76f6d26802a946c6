"""The graph and its parameters, with no node running."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from firl_bringup.graph import RVIZ_LAYOUT, claim_namespace
from firl_bringup.parameter_reference import reference
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig
from firl_ros.config import SECTIONS, InputConfig, RosConfig, select, settings

DOCS = Path(__file__).resolve().parents[3] / "docs"


def test_the_parameter_page_is_current():
    assert (DOCS / "parameters.md").read_text() == reference(), "run `make docs`"
    assert all(field.description for _, _, field in settings(FirlConfig()))


def test_every_topic_is_in_the_manual_and_the_layout_draws_real_ones():
    topics = pytest.importorskip("firl_ros.topics", exc_type=ImportError)
    names = {topic.name for topic in vars(topics).values() if isinstance(topic, topics.Topic)}
    page = (DOCS / "ros.md").read_text()
    assert not [name for name in names if f"`{name}`" not in page]
    displays = yaml.safe_load(RVIZ_LAYOUT.read_text())["Visualization Manager"]["Displays"]
    drawn = {v["Value"] for display in displays for k, v in display.items() if "Topic" in k}
    assert "robot_description" in drawn
    assert drawn - names == {"points"}


def test_a_node_knows_the_sections_of_all_others():
    assert FirlConfig.model_fields.keys() - RosConfig.model_fields.keys() <= set(SECTIONS)


def test_a_node_takes_its_own_settings_and_whole_numbers_for_floats():
    given = {"risk_alpha": 1, "guard.corridor": 0.2, "use_sim_time": True}
    assert repr(select(RosConfig, given).risk_alpha) == "1.0"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"gaurd.corridor": 0.2}, "unknown key 'gaurd'"),
        ({"risk_alpha": 2}, "risk_alpha"),
        ({"inputs.clouds": ["a b"]}, "not a topic's name"),
        ({"inputs.clouds": None}, "must be a topic"),
        ({"inputs.depth_infos": ["info"]}, "as long as"),
    ],
)
def test_bad_settings_name_their_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        select(RosConfig, given)


def test_camera_info_lies_beside_its_image():
    inputs = InputConfig(depth_images=["/depth/left/image", "image_rect"])
    assert [info for _, info in inputs.cameras] == ["/depth/left/camera_info", "camera_info"]


def test_two_graphs_never_share_a_namespace(ros_domain):
    with claim_namespace() as first, claim_namespace() as second:
        assert first != second
    with claim_namespace() as again:
        assert again == first


def test_the_description_needs_only_the_standard_library():
    script = "import sys; sys.path += sys.argv[1:]; import firl_bringup.graph, firl_ros.lifeline"
    packages = DOCS.parent.glob("src/*")
    subprocess.run([sys.executable, "-I", "-S", "-c", script, *packages], check=True)

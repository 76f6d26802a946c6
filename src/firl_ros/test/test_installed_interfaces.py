"""What `make setup` generates works, and is the same on the wire as in any other ROS 2."""

import json
import os
from importlib.resources import files
from pathlib import Path

import pytest

serialization = pytest.importorskip("rclpy.serialization")

TF_HASH = "RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"


def share(package):
    from ament_index_python import get_package_share_directory

    return Path(get_package_share_directory(package))


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="Humble has no type hashes")
def test_tf_message_has_the_upstream_type_hash():
    described = json.loads((share("tf2_msgs") / "msg/TFMessage.json").read_text())
    hashes = {entry["type_name"]: entry["hash_string"] for entry in described["type_hashes"]}
    assert hashes["tf2_msgs/msg/TFMessage"] == TF_HASH


def test_the_action_result_survives_serialization():
    from firl_msgs.action import NavigateToPose

    kind = NavigateToPose.Result
    sent = kind(error_code=kind.NO_PATH, error_msg="a wall")
    assert serialization.deserialize_message(serialization.serialize_message(sent), kind) == sent


def test_firl_core_carries_the_texts_that_were_built():
    carried = files("firl_core") / "interfaces/action/NavigateToPose.action"
    assert carried.read_text() == (share("firl_msgs") / "action/NavigateToPose.action").read_text()

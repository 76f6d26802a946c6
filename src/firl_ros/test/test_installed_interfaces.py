"""What `make setup` generates works, and is the same on the wire as in any other ROS 2."""

import json
import os
from importlib.resources import files
from pathlib import Path

import pytest

serialization = pytest.importorskip("rclpy.serialization")

TF_HASH = "RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"
# The first digits, from the definitions of nav2_msgs 1.3.13.
NAV2_HASHES = {
    "action/AssistedTeleop": "0db8dcd93f8f6072",
    "action/BackUp": "28d3ef6f5c43fdb8",
    "action/ComputePathThroughPoses": "bb3cde2342f7eadf",
    "action/ComputePathToPose": "b11d50c914791956",
    "action/DockRobot": "d4398769495d327a",
    "action/DriveOnHeading": "9eca8a3505f973b9",
    "action/FollowGPSWaypoints": "deb1908eea298a93",
    "action/FollowPath": "9d95513552fb578c",
    "action/FollowWaypoints": "09e36a19e0374ab6",
    "action/NavigateThroughPoses": "4e680a34fd277720",
    "action/NavigateToPose": "a56dba8a3234a121",
    "action/SmoothPath": "84ea77c54dbe197a",
    "action/Spin": "9fc4653cfb298246",
    "action/UndockRobot": "fe446bf5f84bbdc0",
    "srv/ClearCostmapAroundPose": "cd006590d0a7b5a3",
    "srv/ClearCostmapAroundRobot": "24973b6e8b3e7ec7",
    "srv/ClearCostmapExceptRegion": "66032323269ef923",
    "srv/ClearEntireCostmap": "553f54f9cadab445",
    "srv/GetCostmap": "1c3d7c36488ea60f",
    "srv/LoadMap": "eb875de5ea9bb394",
    "srv/ManageLifecycleNodes": "1850f4f677251bb8",
}


def share(package):
    from ament_index_python import get_package_share_directory

    return Path(get_package_share_directory(package))


def type_hash(package, name):
    described = json.loads((share(package) / f"{name}.json").read_text())
    hashes = {entry["type_name"]: entry["hash_string"] for entry in described["type_hashes"]}
    return hashes[f"{package}/{name}"]


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") != "jazzy", reason="these are Jazzy's hashes")
def test_nav2_types_have_the_upstream_type_hashes():
    pytest.importorskip("nav2_msgs")
    assert {name: type_hash("nav2_msgs", name)[7:23] for name in NAV2_HASHES} == NAV2_HASHES


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="Humble has no type hashes")
def test_tf_message_has_the_upstream_type_hash():
    assert type_hash("tf2_msgs", "msg/TFMessage") == TF_HASH


def test_the_action_result_survives_serialization():
    from firl_msgs.action import NavigateToPose

    kind = NavigateToPose.Result
    sent = kind(error_code=kind.NO_PATH, error_msg="a wall")
    assert serialization.deserialize_message(serialization.serialize_message(sent), kind) == sent


def test_firl_core_carries_the_texts_that_were_built():
    carried = files("firl_core") / "interfaces/action/NavigateToPose.action"
    assert carried.read_text() == (share("firl_msgs") / "action/NavigateToPose.action").read_text()

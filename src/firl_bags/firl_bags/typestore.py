"""The message types that bags are written and read with.

The standard ones have kept their layout since ROS 2 began, so a bag needs no definitions.
"""

from functools import cache
from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

import firl_core

CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
JOINTS = "sensor_msgs/msg/JointState"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"
POSE = "geometry_msgs/msg/PoseStamped"
TEXT = "std_msgs/msg/String"
KEY_VALUE = "diagnostic_msgs/msg/KeyValue"

_OWN = Path(firl_core.__file__).parent / "interfaces" / "msg"


@cache
def typestore() -> Typestore:
    """Jazzy's types, and FiRL's own."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in sorted(_OWN.glob("*.msg")):
        store.register(get_types_from_msg(path.read_text("utf-8"), f"firl_msgs/msg/{path.stem}"))
    return store

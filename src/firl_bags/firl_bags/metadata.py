"""A rosbag2's metadata.yaml, in version 8. Humble cannot parse the quality of service in 9."""

from dataclasses import dataclass
from typing import Any

import yaml

from firl_bags.typestore import typestore

_NO_TIME = {"sec": 0, "nsec": 0}
_LATCHED = {
    "history": 1,  # keep last
    "depth": 10,
    "reliability": 1,  # reliable
    "durability": 1,  # transient local
    **{name: dict(_NO_TIME) for name in ("deadline", "lifespan", "liveliness_lease_duration")},
    "liveliness": 1,  # automatic
    "avoid_ros_namespace_conventions": False,
}
LATCHED_QOS = yaml.safe_dump([_LATCHED])


@dataclass
class RecordedTopic:
    """`qos` is rosbag2's text for the offered quality of service; empty means the default."""

    name: str
    kind: str
    qos: str
    channel: int  # in the MCAP file
    count: int = 0


def describe_bag(
    file: str, topics: list[RecordedTopic], start_ns: int, end_ns: int
) -> dict[str, Any]:
    """What metadata.yaml holds under `rosbag2_bagfile_information`, for one MCAP file."""

    def span() -> dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": start_ns},
            "duration": {"nanoseconds": end_ns - start_ns},
            "message_count": sum(topic.count for topic in topics),
        }

    return {
        "version": 8,
        "storage_identifier": "mcap",
        "relative_file_paths": [file],
        **span(),
        "topics_with_message_count": [_describe_topic(topic) for topic in topics],
        "compression_format": "",
        "compression_mode": "",
        "files": [{"path": file, **span()}],
        "custom_data": {"recorder": "firl"},
        "ros_distro": "jazzy",
    }


def _describe_topic(topic: RecordedTopic) -> dict[str, Any]:
    return {
        "topic_metadata": {
            "name": topic.name,
            "type": topic.kind,
            "serialization_format": "cdr",
            "offered_qos_profiles": topic.qos,
            "type_description_hash": typestore().hash_rihs01(topic.kind),
        },
        "message_count": topic.count,
    }

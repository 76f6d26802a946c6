"""Fixtures that every package's tests share."""

import os
from pathlib import Path

import pytest

# No test may reach a robot on the network.
os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "GZ_IP": "127.0.0.1"}
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and reference tables, which are not in the repository."""
    folder = Path(os.environ.get("FIRL_SHARED") or Path(__file__).parent.parent / "shared")
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set FIRL_SHARED to its folder")
    return folder.resolve()

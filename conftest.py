"""Fixtures that every package's tests share."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest

# No test may reach a robot on the network.
os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "GZ_IP": "127.0.0.1"}
# Humble always checks the types of a message's fields. Jazzy does so only when asked.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and reference tables, which are not in the repository."""
    folder = Path(os.environ.get("FIRL_SHARED") or Path(__file__).parent.parent / "shared")
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set FIRL_SHARED to its folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def gazebo():
    """Skips where there is none, unless FIRL_REQUIRE_GAZEBO=1."""
    from firl_geometry.errors import InputError
    from firl_sim.gazebo.discovery import find_gazebo

    try:
        return find_gazebo()
    except InputError as error:
        (pytest.fail if os.environ.get("FIRL_REQUIRE_GAZEBO") == "1" else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def chromium():
    """A headless browser's command, which reaches only 127.0.0.1. See FIRL_REQUIRE_CHROMIUM."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        required = os.environ.get("FIRL_REQUIRE_CHROMIUM") == "1"
        (pytest.fail if required else pytest.skip)("no Chromium or Chrome is installed")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-dev-shm-usage"]
    return [program, *flags, *["--no-sandbox"] * (os.geteuid() == 0)]  # root cannot have one


@pytest.fixture(scope="session")
def field_of():
    """`field_of(height)` covers a square round the origin, with the ground turned by `angle`."""
    import numpy as np

    from firl_core.limits import limits_envelope
    from firl_core.robot import SharedConfig
    from firl_terrain.config import CostConfig
    from firl_terrain.cost.cost_mapper import CostMapper
    from firl_terrain.mapping.surface import build_terrain_map

    def build(height, angle=0.0, half_side=4.0, sealed=True, shared=None):
        shared = shared or SharedConfig()
        axis = np.arange(-half_side, half_side, 0.05) + 0.013
        east, north = np.meshgrid(axis, axis)
        cos = np.cos(angle)
        sin = np.sin(angle)
        heights = np.zeros_like(east) + height(cos * east + sin * north, cos * north - sin * east)
        terrain = build_terrain_map(0.0, 0.05, axis[[0, 0]], shared.robot, heights)
        mapper = CostMapper(CostConfig(), shared)
        envelope = limits_envelope(shared.robot.limits)
        return mapper.build(terrain.sealed() if sealed else terrain, envelope)

    return build


@pytest.fixture(scope="session")
def _ros_domains():
    """Those whose ports lie below Linux's ephemeral ones, and above the few that people use."""
    return (str(50 + count % 50) for count in itertools.count(7 * os.getpid()))


@pytest.fixture
def ros_domain(_ros_domains, monkeypatch):
    """Puts the test, and the processes that it starts, in a ROS domain of their own."""
    monkeypatch.setenv("ROS_DOMAIN_ID", next(_ros_domains))


@pytest.fixture(scope="module")
def module_ros_domain(_ros_domains):
    """The same, for a graph that the tests of one file share."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_DOMAIN_ID", next(_ros_domains))
        yield


def pytest_configure() -> None:
    """A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)

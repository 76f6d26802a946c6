"""What is encoded comes back the same, after going through ROS's own serialization."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy")
from rclpy.serialization import deserialize_message, serialize_message

from firl_core.messages import decode_odometry
from firl_core.path import TimedPath
from firl_core.robot import RobotConfig
from firl_core.sensors.clouds import decode_cloud
from firl_core.state import BodyState, Cloud
from firl_core.terrain_map import LAYERS, TerrainMap
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_ros import conversions, visualization

PATH = TimedPath(1.7e9 + 0.25, np.arange(9.0).reshape(3, 3), np.array([0.0, 1.0, 2.5]))


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.fixture
def terrain():
    random = np.random.default_rng(0)
    layers = {name: random.random((3, 5, 3) if name == "normal" else (3, 5)) for name in LAYERS}
    layers["height"][0, 1] = np.nan
    return TerrainMap.from_layers(4.5, 0.1, (-1.0, 2.0), **layers)


@pytest.mark.parametrize("in_world", [False, True])
def test_odometry(in_world):
    turned = Rotation.from_euler("ZYX", [2.0, 0.3, -0.2]).as_quat()
    state = BodyState(2.5, np.array([1.0, 2.0, 3.0]), turned, np.array([0.7, -0.2, 0.4]))
    message = sent(conversions.encode_odometry(state, RobotConfig(), in_world))
    back = decode_odometry(message, RobotConfig(), in_world)
    assert [*back.pose, *back.twist] == pytest.approx([*state.pose, *state.twist])


@pytest.mark.parametrize("count", [0, 4])
def test_cloud(count):
    points = np.arange(1, 3 * count + 1, dtype=np.float32).reshape(-1, 3)
    back = decode_cloud(sent(conversions.encode_cloud(Cloud(1.0, "lidar", points))))
    np.testing.assert_array_equal(back.points, points)


def test_map(terrain):
    back = conversions.decode_map(sent(conversions.encode_map(terrain, "odom", np.zeros(3))))
    assert (back.stamp, back.extent) == (terrain.stamp, terrain.extent)
    np.testing.assert_equal(back.layers, terrain.layers)


@pytest.mark.parametrize(
    ("field", "value"),
    [("width", 6), ("layers", ["height"]), ("resolution", 0.0), ("origin_x", math.nan)],
)
def test_a_malformed_map_is_refused(terrain, field, value):
    message = conversions.encode_map(terrain, "odom", np.zeros(3))
    setattr(message.grid, field, value)
    with pytest.raises(InputError):
        conversions.decode_map(message)


def test_path_and_its_absence():
    back = conversions.decode_path(sent(conversions.encode_path(9.0, "odom", PATH)))
    np.testing.assert_equal(vars(back), vars(PATH))
    assert conversions.decode_path(sent(conversions.encode_path(9.0, "odom", None))) is None


@pytest.mark.parametrize("times", [[0, 1], [0, 2, 1], [1, 2, 3], [0, 1, math.nan]])
def test_a_malformed_path_is_refused(times):
    path = TimedPath(0.0, PATH.poses, np.array(times))
    with pytest.raises(InputError):
        conversions.decode_path(conversions.encode_path(0.0, "odom", path))


def test_drawings_lie_where_their_cells_do(terrain):
    points = decode_cloud(sent(visualization.draw_map(terrain, "odom"))).points
    assert len(points) == 14
    assert points[-1] == pytest.approx([-0.6, 2.2, terrain.height[2, 4]])
    costs = np.array([[0, np.nan, 5], [100, 0, 0]])
    grid = sent(visualization.draw_costs(0.0, "odom", 0.1, np.array([-1.0, 2.0, 0.0]), costs))
    assert (grid.info.width, list(grid.data)) == (3, [0, -1, 5, 100, 0, 0])
    assert grid.info.origin.position.x == pytest.approx(-1.05)


def test_the_envelope_is_drawn_through_its_intercepts():
    marker = sent(visualization.draw_envelope(0.0, "body", Envelope.randers(1.0, 0.5, 0.4, 1.0)))
    reach = [point.x for point in marker.points]
    assert (min(reach), max(reach)) == pytest.approx((-0.5, 1.0))

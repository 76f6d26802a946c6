from dataclasses import replace

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from firl_core.sensors.clouds import decode_cloud
from firl_geometry.errors import InputError

STORE = get_typestore(Stores.ROS2_JAZZY)
CLOUD = "sensor_msgs/msg/PointCloud2"
POINTS = np.random.default_rng(0).uniform(-20, 20, (12, 3)).astype(np.float32)


def message(points, step=12, offsets=(0, 4, 8), code="<f4", height=1, row_padding=0):
    """Every byte that is no coordinate is 0xFF, which as a float is NaN."""
    width = len(points) // height
    data = np.full((height, width * step + row_padding), 255, np.uint8)
    fields = []
    for name, offset, values in zip("xyz", offsets, np.transpose(points)):
        column = np.ndarray((height, width), code, data, offset, (data.shape[1], step))
        column[:] = values.reshape(height, width)
        kind = 7 if code.endswith("4") else 8
        fields.append(STORE.types["sensor_msgs/msg/PointField"](name, offset, kind, 1))
    stamp = STORE.types["builtin_interfaces/msg/Time"](3, 250_000_000)
    header = STORE.types["std_msgs/msg/Header"](stamp, "lidar")
    layout = (code[0] == ">", step, data.shape[1], data.ravel(), True)
    return STORE.types[CLOUD](header, height, width, fields[::-1], *layout)


LAYOUTS = {
    "spot": {},
    "velodyne": {"step": 22, "height": 3},
    "ouster": {"step": 48, "height": 4},
    "livox": {"step": 26},
    "realsense": {"step": 20},
    "pcl": {"step": 32},
    "padded rows": {"step": 16, "height": 3, "row_padding": 5},
    "float64": {"step": 25, "offsets": (1, 9, 17), "code": "<f8"},
    "big-endian": {"code": ">f4"},
    "reordered": {"step": 16, "offsets": (12, 4, 8)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    cloud = decode_cloud(message(POINTS, **LAYOUTS[layout]))
    assert (cloud.stamp, cloud.frame, cloud.points.dtype) == (3.25, "lidar", np.float32)
    assert np.array_equal(cloud.points, POINTS)


@pytest.mark.parametrize("layout", ["ouster", "float64"])
def test_a_message_from_rclpy(layout):
    serialization = pytest.importorskip("rclpy.serialization")
    kind = pytest.importorskip("sensor_msgs.msg").PointCloud2
    wire = bytes(STORE.serialize_cdr(message(POINTS, **LAYOUTS[layout]), CLOUD))
    received = serialization.deserialize_message(wire, kind)
    assert np.array_equal(decode_cloud(received).points, POINTS)


@pytest.mark.filterwarnings("error")
def test_missing_returns_are_dropped_even_from_a_cloud_marked_dense():
    missing = [[np.nan, 1, 1], [1, np.inf, 1], [1, 1, -np.inf], [0, -0.0, 0], [1e300, 1, 1]]
    cloud = decode_cloud(message(np.array([*missing, [0, 0, 2]]), **LAYOUTS["float64"]))
    assert cloud.points.tolist() == [[0, 0, 2]]


def test_an_empty_cloud_needs_no_fields():
    assert decode_cloud(replace(message(POINTS), width=0, fields=[])).points.shape == (0, 3)


@pytest.mark.parametrize(("height", "row_step"), [(1, 0), (1, 12), (3, 0)])
def test_a_row_step_that_was_not_filled_in(height, row_step):
    sent = replace(message(POINTS, height=height), row_step=row_step)
    assert np.array_equal(decode_cloud(sent).points, POINTS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": bytes(143)}, "holds 143 bytes, but its size calls for 144"),
        ({"row_step": 40}, "do not fit a step of 40"),
        ({"point_step": 8}, "point step of 8"),
        ({"point_step": 0}, "point step of 0"),
        ({"width": 2**32 - 1}, "past the limit"),
        ({"fields": message(POINTS).fields[1:]}, "no field 'z' .it has: y, x"),
        ({"fields": [replace(f, datatype=3) for f in message(POINTS).fields]}, "neither float32"),
    ],
)
def test_a_broken_cloud_names_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        decode_cloud(replace(message(POINTS, height=3), **change))


def test_a_real_lidar_message(shared):
    sent = STORE.deserialize_cdr((shared / "data/clouds/lidar_pointcloud2.cdr").read_bytes(), CLOUD)
    points = decode_cloud(sent).points
    every = sent.data.reshape(-1, 26)[:, :12].copy().view("<f4")
    assert len(points) == 64_000 - 4_578
    assert np.array_equal(points, every[every.any(axis=1)])

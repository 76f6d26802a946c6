from types import SimpleNamespace as Message

import numpy as np
import pytest

from firl_core.sensors.depth import decode_depth
from firl_geometry.errors import InputError

K = [200.0, 0, 210, 0, 220, 118, 0, 0, 1]
P = [200.0, 0, 210, 0, 0, 220, 118, 0, 0, 0, 1, 0]
NORMAL = np.array([0.2, -0.3, 1.0])


def image(depths, encoding, padding=0, **changes):
    data = np.pad(depths.copy().view(np.uint8), ((0, 0), (0, padding)), constant_values=7)
    fields = {
        "header": Message(stamp=Message(sec=2, nanosec=500_000_000), frame_id="frontleft"),
        "height": depths.shape[0],
        "width": depths.shape[1],
        "encoding": encoding,
        "is_bigendian": depths.dtype.byteorder == ">",
        "step": data.shape[1],
        "data": data.tobytes(),
    }
    return Message(**fields | changes)


def info(**changes):
    roi = Message(x_offset=0, y_offset=0, width=0, height=0)
    fields = {"width": 424, "height": 240, "binning_x": 0, "binning_y": 0, "roi": roi}
    return Message(**fields | ({} if "K" in changes else {"k": K, "p": P}) | changes)


def plane():
    """The depths at which the camera sees the plane NORMAL · p = 2."""
    rows, columns = np.mgrid[:240, :424]
    return 2 / (NORMAL[0] * (columns - 210) / 200 + NORMAL[1] * (rows - 118) / 220 + NORMAL[2])


@pytest.mark.parametrize("stride", [1, 4])
@pytest.mark.parametrize(
    ("encoding", "code", "scale"),
    [("16UC1", "<u2", 1e3), ("mono16", ">u2", 1e3), ("32FC1", "<f4", 1), ("32FC1", ">f4", 1)],
)
def test_a_tilted_plane(encoding, code, scale, stride):
    cloud = decode_depth(image((plane() * scale).astype(code), encoding, 3), info(), stride)
    assert (cloud.stamp, cloud.frame, cloud.points.dtype) == (2.5, "frontleft", np.float32)
    assert len(cloud.points) == 424 * 240 // stride**2
    assert np.abs(cloud.points @ NORMAL - 2).max() < 0.002


@pytest.mark.parametrize(
    ("pixels", "changes"),
    [
        (np.s_[:], {"p": [0.0] * 12}),
        (np.s_[:], {"k": [1.0] * 9}),
        (np.s_[:], {"K": K, "P": P}),
        (np.s_[::2, ::4], {"binning_x": 4, "binning_y": 2}),
        (np.s_[10:60, 30:130], {"roi": Message(x_offset=30, y_offset=10, width=100, height=50)}),
    ],
)
def test_each_way_to_describe_the_camera(pixels, changes):
    cloud = decode_depth(image(plane()[pixels].astype("f4"), "32FC1"), info(**changes))
    assert np.abs(cloud.points @ NORMAL - 2).max() < 1e-5


@pytest.mark.parametrize("value", [np.uint16(0), np.uint16(65535)])
def test_a_blank_image_is_unknown_and_not_flat(value):
    assert decode_depth(image(np.full((240, 424), value), "16UC1"), info()).points.shape == (0, 3)


@pytest.mark.filterwarnings("error")
def test_invalid_floats_are_dropped():
    depths = np.zeros((240, 424), "f4")
    depths[118, 205:211] = np.nan, np.inf, -np.inf, -1, np.finfo("f4").max, 1.5
    assert decode_depth(image(depths, "32FC1"), info()).points.tolist() == [[0, 0, 1.5]]


@pytest.mark.parametrize(
    ("in_image", "in_info", "cause"),
    [
        ({"encoding": "rgb8"}, {}, "encoding 'rgb8'"),
        ({"data": b"12"}, {}, "holds 2 bytes"),
        ({"step": 424}, {}, "step of 424"),
        ({}, {"k": [0.0] * 9, "p": [0.0] * 12}, "not calibrated"),
        ({}, {"p": [np.nan] * 12}, "not calibrated"),
        ({}, {"width": 640}, "CameraInfo says 640 x 240"),
    ],
)
def test_a_broken_image_names_the_cause(in_image, in_info, cause):
    sent = image(**{"depths": np.ones((240, 424), "u2"), "encoding": "16UC1"} | in_image)
    with pytest.raises(InputError, match=cause):
        decode_depth(sent, info(**in_info))

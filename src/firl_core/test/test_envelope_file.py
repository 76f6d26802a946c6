import numpy as np
import pytest

from firl_core.io.envelope_file import read_envelope, write_envelope
from firl_core.limits import limits_envelope
from firl_core.robot import SpeedLimits
from firl_geometry.envelope import Envelope, sphere
from firl_geometry.errors import InputError

SPEEDS = "forward: 1.2\nbackward: 0.5\nlateral: 0.4\nyaw: 1.2\n"
SHAPES = {
    "randers": Envelope.randers(1.2, 0.5, 0.4, 1.2),
    "pnorm": Envelope.pnorm(1.2, 0.5, 0.4, 1.2, 3.5),
    "facets": Envelope(sphere(9) * [1, 2, 1.5], 5, np.array([-0.2, 0.1, 1e-7])),
}


def read(tmp_path, text):
    (tmp_path / "e.yaml").write_text(text, encoding="utf-8")
    return read_envelope(tmp_path / "e.yaml")


@pytest.mark.parametrize("shape", SHAPES)
def test_an_envelope_is_written_in_its_simplest_shape_and_read_back(tmp_path, shape):
    path = tmp_path / "e.yaml"
    write_envelope(path, SHAPES[shape], lower_bounds=["yaw"])
    assert f"shape: {shape}\n" in path.read_text()
    assert "lower_bounds: [yaw]" in path.read_text()
    twists = sphere(100)
    np.testing.assert_allclose(read_envelope(path).gauge(twists), SHAPES[shape].gauge(twists), 1e-4)


def test_a_typed_file_reads_as_a_written_one(tmp_path):
    typed = (
        "\ufeffShape: PNorm\r\nP: 35e-1\r\nForward: '1.2'\r\nbackward: .5\nlateral: 0.4\nYAW: 1.2"
    )
    assert read(tmp_path, typed) == SHAPES["pnorm"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SPEEDS.replace("0.4", "0"), "lateral.*greater than 0"),
        (SPEEDS.replace("0.5", "-0.5"), "backward.*greater than 0"),
        (SPEEDS.replace("0.4", ".nan"), "lateral.*finite"),
        (SPEEDS.replace("0.4", "0,4"), "lateral.*number"),
        (SPEEDS.replace("0.4", "yes"), "lateral"),
        (SPEEDS.replace("lateral", "laterl"), "did you mean 'lateral'"),
        (SPEEDS + "shape: pnorm", "needs 'p'"),
        (SPEEDS + "p: 4", "randers takes no 'p'"),
        (SPEEDS + "shape: pnorm\np: 0.5", "p must lie between"),
        (SPEEDS + "shape: box", "'randers', 'pnorm' or 'facets'"),
        (SPEEDS + "version: 2\ncolour: red", "version 2"),
        (SPEEDS + "shape: facets\np: 2\ndrift: [0, 0, 0]\nrows: [[1, 0, 0]]", "unbounded"),
        ("just words", "keys and values"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_an_edited_speed_that_the_rows_would_override_is_refused(tmp_path):
    write_envelope(tmp_path / "e.yaml", SHAPES["facets"])
    edited = (tmp_path / "e.yaml").read_text().replace("forward: ", "forward: 0.1 # ")
    with pytest.raises(InputError, match=r"forward is 0\.1, but the rows give"):
        read(tmp_path, edited)


def test_no_twist_inside_the_limits_envelope_exceeds_a_limit():
    envelope = limits_envelope(SpeedLimits(forward=1.0, backward=0.5, lateral=0.4, yaw=0.9))
    boundary = sphere(2000) / envelope.gauge(sphere(2000))[:, None]
    assert envelope.intercepts == pytest.approx((1.0, 0.5, 0.4, 0.9))
    assert (boundary <= [1.0, 0.4, 0.9]).all()
    assert (boundary >= [-0.5, -0.4, -0.9]).all()

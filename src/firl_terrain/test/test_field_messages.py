import numpy as np
import pytest

pytest.importorskip("rclpy")

from firl_geometry.errors import InputError
from firl_terrain.cost.field_messages import crop_field, decode_field, encode_field
from firl_terrain.warm_up_scene import made_up_field


@pytest.fixture(scope="module")
def field():
    return made_up_field()


def test_a_local_field_answers_as_the_whole_one_does(field):
    centre = np.array([1.7, 0.3])
    random = np.random.default_rng(0)
    local = decode_field(encode_field(crop_field(field, centre, 1.6), "odom"), "odom")
    poses = random.uniform([-0.9, -0.9, -3], [0.9, 0.9, 3], (300, 3)) + [*centre, 0]
    assert local.layers.size < field.layers.size / 2
    assert 0.1 < np.mean(field.stances(poses).wall_margin < 0) < 0.99
    np.testing.assert_allclose(local.stances(poses), field.stances(poses), atol=1e-5)
    times = [each.time_rate(poses, [1, 0, 0]) for each in (local, field)]
    np.testing.assert_allclose(*times, atol=1e-4)


@pytest.mark.parametrize("centre", [(1.7, 0.3), (-500.0, 500.0)])
def test_ground_beyond_a_local_field_counts_as_unseen(field, centre):
    pose = np.array([4.0, 0.0, 0.0])
    assert field.seen_margin(pose) > 0.1
    assert crop_field(field, np.array(centre), 1.0).seen_margin(pose) < 1e-3


def test_a_field_that_does_not_fit_is_refused(field):
    with pytest.raises(InputError, match="frame 'map'"):
        decode_field(encode_field(field, "map"), "odom")
    message = encode_field(field, "odom")
    message.parameters[0] = np.nan
    with pytest.raises(InputError, match="parameters"):
        decode_field(message, "odom")

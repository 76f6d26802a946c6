import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

from firl_geometry import se2

law = settings(derandomize=True, deadline=None, max_examples=60)
poses = st.tuples(st.floats(-20, 20), st.floats(-20, 20), st.floats(-3.14, 3.14)).map(np.array)


def matrix(pose):
    cos = math.cos(pose[2])
    sin = math.sin(pose[2])
    return np.array([[cos, -sin, pose[0]], [sin, cos, pose[1]], [0, 0, 1]])


def assert_same_pose(a, b):
    assert_allclose(matrix(a), matrix(b), atol=1e-9)


@law
@given(poses, poses, poses)
def test_poses_form_a_group(a, b, c):
    assert_allclose(matrix(se2.compose(a, b)), matrix(a) @ matrix(b), atol=1e-9)
    assert_same_pose(se2.compose(se2.compose(a, b), c), se2.compose(a, se2.compose(b, c)))
    assert_same_pose(se2.compose(a, se2.between(a, b)), b)
    assert_same_pose(se2.between(a, a), np.zeros(3))


@law
@given(poses)
def test_exp_is_the_matrix_exponential_and_log_undoes_it(twist):
    vx, vy, wz = twist
    generator = np.array([[0, -wz, vx], [wz, 0, vy], [0, 0, 0]])
    assert_allclose(matrix(se2.exp(twist)), expm(generator), atol=1e-6)
    assert_allclose(se2.log(se2.exp(twist)), twist, atol=1e-9)


@law
@given(poses, poses)
def test_the_kernels_agree_with_the_array_functions(a, b):
    twist = se2.twist_between(*a, *b)
    assert abs(twist[2]) <= math.pi
    assert_same_pose(se2.advance(*a, *twist), b)
    assert_same_pose(se2.compose(a, se2.exp(twist)), b)


def test_angles_wrap_into_a_half_open_turn():
    angles = [0.0, math.pi, -math.pi, 7.0, -100.0]
    expected = [0.0, -math.pi, -math.pi, 7 - math.tau, 16 * math.tau - 100]
    assert_allclose(se2.wrap(angles), expected)
    assert_allclose([se2.wrap_angle(angle) for angle in angles], expected)


def test_leading_axes_broadcast():
    many = np.random.default_rng(0).uniform(-1, 1, (4, 5, 3))
    assert se2.exp(many).shape == se2.log(many).shape == many.shape
    assert_allclose(se2.compose(many[:, :1], many[0])[2, 3], se2.compose(many[2, 0], many[0, 3]))


def test_densify_keeps_the_curve_and_its_knots():
    knots = np.array([(0, 0, 0), (1, 1, math.pi / 2), (1, 1, math.pi / 2), (1, 1, -2.5)])
    dense = se2.densify(knots, max_step=0.1, max_turn=0.2)
    steps = se2.twists(dense)
    assert np.hypot(*steps.T[:2]).max() <= 0.1 and np.abs(steps[:, 2]).max() <= 0.2
    assert_allclose(steps.sum(axis=0), se2.twists(knots).sum(axis=0), atol=1e-12)
    assert_allclose(np.hypot(dense[:, 0], dense[:, 1] - 1), 1)
    assert_array_equal(dense[[0, -1]], knots[[0, -1]])
    assert_array_equal(se2.densify(knots[:1], 0.1, 0.2), knots[:1])

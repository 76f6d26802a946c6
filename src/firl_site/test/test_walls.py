"""The walls that a walk gives its site."""

import numpy as np
import pytest

from firl_site.building.keyframes import Keyframe
from firl_site.building.walls import wall_points
from firl_site.localisation.site_cloud import Patch


def sighting(body_y, wall_y):
    """A keyframe that sees one face of a wall along x."""
    x, z = np.mgrid[-1:1:0.1, 0.2:1.2:0.1].reshape(2, -1)
    points = np.column_stack([x, np.full(len(x), wall_y), z])
    normals = np.tile([0.0, np.sign(body_y - wall_y), 0.0], (len(x), 1))
    return Keyframe(np.array([0, body_y, 0.5]), 0.0, 0.0, *[None] * 4, Patch(points, normals), None)


def test_a_thin_wall_keeps_the_face_that_was_seen_from_further_off():
    points = wall_points([sighting(-3.0, 0.1), sighting(1.0, 0.2)], np.zeros((2, 4)))
    faces, counts = np.unique(points[:, 1].round(3), return_counts=True)
    assert faces.tolist() == [0.1, 0.2] and counts[0] == counts[1]


def test_sightings_that_disagree_give_one_layer_between_them():
    points = wall_points([sighting(-2.0, 0.1), sighting(-2.1, 0.2)], np.zeros((2, 4)))
    assert len(points) == len(sighting(0, 1).returns.points)
    assert points[:, 1] == pytest.approx(0.15, abs=0.01)


def test_faces_are_compared_in_the_sites_frame():
    turned = np.array([[0, 0, 0, 0], [0, 0, 0, np.pi]])
    points = wall_points([sighting(-2.0, 0.1), sighting(2.1, -0.2)], turned)
    assert points[:, 1] == pytest.approx(0.15, abs=0.025)

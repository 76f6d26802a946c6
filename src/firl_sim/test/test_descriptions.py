"""The URDF and the SDF say what the MJCF says. None of this needs Gazebo."""

from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.transforms import TransformBuffer
from firl_geometry.errors import InputError
from firl_sim.gazebo import meshes
from firl_sim.gazebo.sdf import robot_sdf, world_sdf
from firl_sim.links import leg_transforms
from firl_sim.mujoco.mjcf import build_model
from firl_sim.robots.spot.urdf import build_urdf
from firl_sim.worlds.heightfield import HeightField, height_field_at
from firl_sim.worlds.world import load_world

UPRIGHT = np.array([0, 0, 0, 1, 0, 0, 0.0])
ANGLES = spot.STANDING_JOINTS + np.random.default_rng(0).uniform(-0.4, 0.4, 12)


def numbers(text):
    return np.array(text.split(), float)


def posed(model):
    data = mujoco.MjData(model)
    data.qpos[-12:] = ANGLES
    mujoco.mj_kinematics(model, data)
    return data


def tensor(body):
    turn = Rotation.from_quat(body.iquat[[1, 2, 3, 0]]).as_matrix()
    return turn * body.inertia @ turn.T


@pytest.fixture(scope="module")
def model():
    return build_model(load_world("course"))


def test_a_parser_of_urdf_finds_the_mjcfs_masses_limits_and_kinematics(model):
    spec = mujoco.MjSpec.from_string(build_urdf())
    spec.compiler.fusestatic = False
    read = spec.compile()
    ours = posed(model)
    theirs = posed(read)
    assert read.nbody == model.nbody == 14
    for body in (model.body(index) for index in range(1, 14)):
        other = read.body(body.name)
        assert other.mass == pytest.approx(body.mass)
        assert tensor(other) == pytest.approx(tensor(body), abs=1e-7)
        assert theirs.body(body.name).xipos == pytest.approx(ours.body(body.name).xipos, abs=1e-7)
        assert theirs.body(body.name).xmat == pytest.approx(ours.body(body.name).xmat)
    assert [read.joint(k).name for k in range(12)] == list(spot.JOINT_NAMES)
    assert read.jnt_range == pytest.approx(model.jnt_range[1:])
    assert read.jnt_actfrcrange == pytest.approx(model.actuator_forcerange)
    tubes = read.geom_type == mujoco.mjtGeom.mjGEOM_CYLINDER
    capsules = model.geom_type == mujoco.mjtGeom.mjGEOM_CAPSULE
    assert theirs.geom_xpos[tubes] == pytest.approx(ours.geom_xpos[capsules], abs=1e-7)
    assert theirs.geom_xmat[tubes, 2::3] == pytest.approx(ours.geom_xmat[capsules, 2::3], abs=1e-7)


def test_the_transforms_put_every_link_of_the_urdf_where_mujoco_has_it(model):
    tree = TransformBuffer()
    data = posed(model)
    for transform in leg_transforms(1.0, ANGLES, "base"):
        tree.add(transform)
    root, *links = (link.get("name") for link in ElementTree.XML(build_urdf("base")).iter("link"))
    assert sorted([root, *links]) == tree.frames
    for name in links:
        base_from_link = tree.lookup("base", name)
        assert base_from_link[:3, 3] == pytest.approx(data.body(name).xpos)
        assert base_from_link[:3, :3].ravel() == pytest.approx(data.body(name).xmat)


def test_the_sdf_has_the_mjcfs_links_and_joints(model):
    robot = ElementTree.XML(robot_sdf(UPRIGHT, 0.8, payload_kg=4))
    assert sum(float(mass.text) for mass in robot.iter("mass")) == pytest.approx(36.5)
    assert len(robot.findall("joint")) == 12
    for joint in robot.findall("joint"):
        hinge = model.joint(joint.get("name"))
        body = model.body(joint.findtext("child"))
        link = robot.find(f"link[@name='{body.name}']")
        assert hinge.bodyid[0] == body.id
        parent = model.body(body.parentid[0]).name
        assert joint.findtext("parent") == link.find("pose").get("relative_to") == parent
        assert numbers(link.findtext("pose")) == pytest.approx([*body.pos, 0, 0, 0])
        assert numbers(joint.findtext("axis/xyz")) == pytest.approx(hinge.axis)
        limits = [float(each.text) for each in joint.find("axis/limit")]
        assert limits == pytest.approx([*hinge.range, model.actuator_forcerange[hinge.id - 1, 1]])
        assert float(link.findtext("inertial/mass")) == pytest.approx(body.mass[0])
        assert numbers(link.findtext("inertial/pose"))[:3] == pytest.approx(body.ipos)
        moments = [float(each.text) for each in link.find("inertial/inertia")]
        with_motor = tensor(body) + hinge.armature * np.eye(3)
        assert moments == pytest.approx(with_motor[np.triu_indices(3)], abs=1e-7)


def test_the_sdf_collides_with_the_mjcfs_shapes(model, tmp_path):
    world = load_world("course")
    text = world_sdf(world, robot_sdf(UPRIGHT, world.friction), tmp_path)
    floor, *solids = ElementTree.XML(text).findall(".//link/collision")
    top = numbers(floor.findtext("pose"))[2] + numbers(floor.findtext(".//size"))[2] / 2
    assert top == pytest.approx(world.floor)
    colliding = np.flatnonzero(model.geom_contype | model.geom_conaffinity)[1:]
    for solid, geom in zip(solids, map(model.geom, colliding), strict=True):
        (shape,) = solid.find("geometry")
        pose = numbers(solid.findtext("pose"))
        assert f"mjGEOM_{shape.tag.upper()}" == mujoco.mjtGeom(geom.type[0]).name
        size = np.concatenate([numbers(n.text) / (1 if n.tag == "radius" else 2) for n in shape])
        assert size == pytest.approx(geom.size[: len(size)])
        assert pose[:3] == pytest.approx(geom.pos)
        assert abs(pose[3:] @ geom.quat[[1, 2, 3, 0]]) == pytest.approx(1)
        assert float(solid.findtext(".//mu")) == geom.friction[0]


def test_the_tiles_of_a_scan_are_its_surface_whole(tmp_path):
    relief = HeightField(np.random.default_rng(0).random((40, 66), np.float32), -1.0, 2.0, 0.05)
    facets = [
        np.frombuffer(path.read_bytes(), "(3,)<f4, (3,3)<f4, <u2", offset=84)["f1"] + corner
        for path, corner in meshes.write_tiles(relief, -1.0, tmp_path)
    ]
    corners = np.concatenate(facets)
    assert (len(facets), len(corners)) == (6, 2 * 39 * 65)
    assert (np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] > 0).all()
    middles = corners.mean(axis=1)
    heights = [height_field_at(relief, x, y) for x, y, _ in middles.tolist()]
    assert heights == pytest.approx(middles[:, 2], abs=1e-4)


def test_a_scan_too_large_for_gazebo_is_refused():
    with pytest.raises(InputError, match=r"1,000,000 cells.*crop it"):
        meshes.require_small(HeightField(np.zeros((1000, 1000), np.float32), 0.0, 0.0, 0.05))

import mujoco
import numpy as np
import pytest

from firl_bodies.arm import Arm, Workpiece
from firl_bodies.ends import OutOfReachError
from firl_bodies.execution import execute
from firl_bodies.mobile import MobileManipulator
from firl_bodies.ur5e import HOME
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError

# A 2 kg slide under an endless hinge, with a coupled gripper, a loose ball, motors and a keyframe.
OWN = """<mujoco><worldbody>
  <geom type="box" size="0.05 0.05 0.4" pos="0 0.75 0"/>
  <body pos="3 0 0"><freejoint/><geom size="0.1"/></body>
  <body><joint name="turn"/><geom size="0.1"/>
    <body pos="0.3 0 0"><joint name="out" type="slide" axis="1 0 0" range="0 1"/>
      <geom size="0.03" mass="1.8"/><site name="tip" pos="0.05 0 0"/>
      <body><joint name="a" type="slide"/><geom size="0.01" mass="0.1"/></body>
      <body><joint name="b" type="slide"/><geom size="0.01" mass="0.1" contype="0"/></body>
    </body></body></worldbody>
  <equality><joint joint1="a" joint2="b"/></equality>
  <actuator><position joint="turn" kp="100"/><motor joint="a"/></actuator>
  <keyframe><key qpos="3 0 0 1 0 0 0 0 0 0 0"/></keyframe></mujoco>"""


@pytest.fixture(scope="module")
def arm():
    return Arm.ur5e()


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.xml").write_text(OWN)
    return Arm(tmp_path / "own.xml", [2, 3], 20, "tip")


def test_the_ur5e_has_its_published_reach_and_mass(arm):
    np.testing.assert_allclose(arm.tips(np.zeros(6)), [-0.8172, -0.2329 - 0.1, 0.0628], atol=1e-9)
    assert arm.scene().body_mass.sum() == pytest.approx(17.7)


def test_the_effective_mass_is_what_an_impulse_meets(arm):
    workpiece = Workpiece([0.3, -0.5, 0.2])
    model = arm.scene()
    data = mujoco.MjData(model)
    model.opt.gravity = 0
    model.dof_frictionloss = 0
    tip = arm.tips(HOME)
    data.qpos = HOME
    towards = (workpiece.centre - tip) / np.linalg.norm(workpiece.centre - tip)
    mujoco.mj_forward(model, data)
    body = model.site_bodyid[arm.site]
    mujoco.mj_applyFT(model, data, towards, np.zeros(3), tip, body, data.qfrc_applied)
    mujoco.mj_forward(model, data)
    gain = (arm.tips(HOME + 1e-7 * data.qacc) - tip) @ towards / 1e-7
    assert arm.closing([HOME], workpiece)[1][0] == pytest.approx(1 / gain, rel=1e-4)


def test_gravity_is_the_gradient_of_the_potential(arm):
    model = arm.scene()
    data, q, way = mujoco.MjData(model), *np.random.default_rng(0).normal(size=(2, 6))

    def potential(place):
        data.qpos = place
        mujoco.mj_kinematics(model, data)
        return 9.81 * model.body_mass @ data.xipos[:, 2]

    rise = (potential(q + 1e-6 * way) - potential(q - 1e-6 * way)) / 2e-6
    assert arm.gravity(q) @ way == pytest.approx(rise, rel=1e-6)


def test_closing_is_capped_and_retreat_is_not(own):
    metric = own.metric(Workpiece([1, 0, 0], energy=0.25))
    np.testing.assert_allclose(metric.gauge([0, 0], [[0, 0.5], [0, -3], [2, 0]]), 1)


@pytest.mark.parametrize("centre", [[0.3, -0.6, 0.25], [-0.6, 0.3, 0.1]])
def test_in_mujoco_it_is_on_time_and_under_the_energy(arm, centre):
    workpiece = Workpiece(centre, energy=0.3)
    trajectory = arm.reach(HOME, workpiece, 3).trajectory(arm.accelerations, stop=False)
    run = execute(arm, trajectory, workpiece)
    assert run.time == pytest.approx(trajectory.duration, rel=0.03) and not run.collided
    assert run.energies.max() == pytest.approx(0.3, rel=0.05)


def test_a_users_arm_hits_at_the_cap_and_harder_without_it(own):
    workpiece = Workpiece([1.2, 0, 0], energy=0.25)
    hits = []
    for allowed in (workpiece, Workpiece([1.2, 0, 0], energy=100)):
        trajectory = own.reach([0, 0], allowed).trajectory(own.accelerations, stop=False)
        hits.append(execute(own, trajectory, workpiece).energies[-1])
    np.testing.assert_allclose(hits, [0.25, 9], rtol=0.05)


def test_a_users_arm_draws_in_to_pass_its_models_post(own):
    workpiece = Workpiece([-0.7, 0.6, 0], energy=100)
    path = own.reach([0.7, 0.45], workpiece)
    assert path.points[:, 1].min() < 0.39 or path.points[:, 1].max() > 0.54
    assert not execute(own, path.trajectory(own.accelerations, False), workpiece).collided


def test_the_first_link_minds_a_post_but_not_its_own_bearing():
    spec = mujoco.MjSpec.from_string("""<mujoco><worldbody>
      <geom size="0.1"/><geom size="0.05" pos="0.3 0 0"/>
      <body><joint name="turn"/><geom type="capsule" size="0.03" fromto="0 0 0 0.5 0 0"/>
        <body pos="0.53 0 0"><site name="tool"/></body></body></worldbody>
      <actuator><motor joint="turn" gear="50" ctrlrange="-1 1"/></actuator></mujoco>""")
    arm = Arm(spec, 1, 1)
    gaps = arm.space().room(np.array([[0], [np.arcsin(0.1 / 0.3)], [2]]))
    np.testing.assert_allclose(gaps[:, 0], [-0.08, 0.02, 0.03], atol=1e-6)
    assert arm.reach([-1], Workpiece([0.29, 0.45, 0], energy=99)).time > 4
    assert arm.scene().jnt_actfrcrange.tolist() == [[-50, 50]]


def test_a_workpiece_out_of_reach(arm):
    with pytest.raises(OutOfReachError, match=r"out of reach, by 0\.9"):
        arm.reach(HOME, Workpiece([2, 0, 0.1625]), 1)


@pytest.mark.parametrize(
    ("text", "tool", "speeds", "cause"),
    [
        (OWN, "tool", 1, "no site 'tool'; choose from: tip"),
        (OWN[:99], "tip", 1, "XML"),
        (OWN, "tip", [1, 2, 3], "speeds must be one positive number, or 2"),
        (
            OWN.replace('name="turn"', 'name="turn" type="ball"').split("<equ")[0] + "</mujoco>",
            "tip",
            1,
            "only hinges",
        ),
        (OWN.replace('joint2="b"', 'joint2="out"'), "tip", 1, "couples"),
    ],
)
def test_a_bad_model_names_its_cause(tmp_path, text, tool, speeds, cause):
    (tmp_path / "arm.xml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Arm(tmp_path / "arm.xml", speeds, 1, tool)


def test_base_and_arm_together_beat_one_after_the_other():
    arm = Arm.ur5e(carried=True)
    body = MobileManipulator(Envelope.randers(1.2, 0.5, 0.4, 1.2), arm)
    point = [2.5, 1, 0.3]
    ahead = body.tips([1, 2, np.pi / 2, *HOME]) - [1, 2.2, 0.6]
    np.testing.assert_allclose(ahead, arm.tips(HOME)[[1, 0, 2]] * [-1, 1, 1], atol=1e-9)
    joint, apart = (body.reach([0, 0, 0, *HOME], point, m, 4) for m in (None, body.in_turn()))
    np.testing.assert_allclose(
        body.tips([joint.points[-1], apart.points[-1]]), [point] * 2, atol=1e-5
    )
    assert 1.1 * joint.time < apart.time
    with pytest.raises(OutOfReachError):
        body.reach([0, 0, 0, *HOME], [1, 0, 3], seeds=1)

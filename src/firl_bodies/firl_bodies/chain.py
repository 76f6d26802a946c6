"""Reducing an MJCF model to the serial chain that carries a tool."""

import pathlib
from itertools import product

import mujoco
import numpy as np

from firl_core.io.files import require_file
from firl_geometry.errors import InputError

MAX_MJCF_BYTES = 50_000_000
_SEATED = 0.01  # m; shapes that are never further apart are the two halves of a bearing
_ONE_AXIS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)


def read_spec(mjcf: str | pathlib.Path | mujoco.MjSpec) -> mujoco.MjSpec:
    """A copy that compiles, from a file or a spec."""
    try:
        if isinstance(mjcf, mujoco.MjSpec):
            spec = mjcf.copy()
        else:
            require_file(pathlib.Path(mjcf), "MJCF", MAX_MJCF_BYTES)
            spec = mujoco.MjSpec.from_file(str(mjcf))
        spec.compile()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"MJCF {mjcf}: {' '.join(str(error).split()):.300}") from None
    return spec


def serial_chain(spec: mujoco.MjSpec, tool: str) -> mujoco.MjSpec:
    """Fix every joint that does not move the site, and drop whatever drives or reads the joints."""
    site = spec.site(tool)
    if site is None:
        names = ", ".join(each.name for each in spec.sites if each.name) or "it has none"
        raise InputError(f"the MJCF has no site '{tool}'; choose from: {names}")
    bodies = [site.parent]
    while bodies[-1].id:
        bodies.append(bodies[-1].parent)
    chain = [joint for body in bodies for joint in body.joints]
    if not chain or any(joint.type not in _ONE_AXIS for joint in chain):
        raise InputError(f"only hinges and slides, and at least one, may move the site '{tool}'")
    model = spec.compile()
    kept = {joint.id for joint in chain}
    _require_serial(model, kept, {body.id for body in bodies[:-1]})
    for number, body in enumerate(bodies):
        body.name = body.name or f"firl_link_{number}"
    for joint in chain:
        _keep_force_range(model, joint)
    _excuse_the_mount(spec, model, chain[-1])
    others = [joint for joint in spec.joints if joint.id not in kept]
    for element in (*spec.keys, *spec.sensors, *spec.actuators, *spec.equalities, *spec.tendons):
        spec.delete(element)
    for joint in others:
        spec.delete(joint)
    return spec


def holder_of(site: mujoco.MjsSite) -> mujoco.MjsBody:
    """The tool's own body: the nearest above the site that has a solid shape, or a joint."""
    body = site.parent
    while not (body.joints or any(geom.contype or geom.conaffinity for geom in body.geoms)):
        body = body.parent
    return body


def _require_serial(model: mujoco.MjModel, joints: set[int], bodies: set[int]) -> None:
    for number, kind in enumerate(model.eq_type):
        ends = [model.eq_obj1id[number], model.eq_obj2id[number]]
        if model.eq_objtype[number] == mujoco.mjtObj.mjOBJ_SITE:
            ends = model.site_bodyid[ends]
        own = {int(mujoco.mjtEq.mjEQ_JOINT): joints, int(mujoco.mjtEq.mjEQ_CONNECT): bodies}
        if own.get(kind, set()) & {*ends}:
            raise InputError("an equality couples the arm's joints; only serial arms are planned")


def _keep_force_range(model: mujoco.MjModel, joint: mujoco.MjsJoint) -> None:
    """A model may limit its actuators, which are dropped, and not its joints."""
    on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    drives = np.flatnonzero(on_joints & (model.actuator_trnid[:, 0] == joint.id))
    if model.jnt_actfrclimited[joint.id] or len(drives) != 1:
        return
    drive = model.actuator(drives[0])
    if drive.forcelimited[0]:
        forces = drive.forcerange
    elif drive.ctrllimited[0] and drive.biastype[0] == mujoco.mjtBias.mjBIAS_NONE:
        forces = drive.ctrlrange * drive.gainprm[0]
    else:
        return
    joint.actfrcrange = np.sort(forces * drive.gear[0])
    joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_TRUE


def _excuse_the_mount(spec: mujoco.MjSpec, model: mujoco.MjModel, first: mujoco.MjsJoint) -> None:
    """MuJoCo lets the first link collide with the fixed body that it sits on. Keep only those
    pairs of their shapes that come apart as the joint moves."""
    link = first.parent
    data = mujoco.MjData(model)
    spec.add_exclude(bodyname1=link.parent.name, bodyname2=link.name)
    ends = model.jnt_range[first.id] if model.jnt_limited[first.id] else (-2, 2)
    for a, b in product(link.parent.geoms, link.geoms):
        gaps = []
        for data.qpos[model.jnt_qposadr[first.id]] in np.linspace(ends[0], ends[1], 6):
            mujoco.mj_kinematics(model, data)
            gaps.append(mujoco.mj_geomDistance(model, data, a.id, b.id, 2 * _SEATED, None))
        if (a.contype & b.conaffinity or b.contype & a.conaffinity) and max(gaps) > _SEATED:
            a.name, b.name = (geom.name or f"firl_shape_{geom.id}" for geom in (a, b))
            spec.add_pair(geomname1=a.name, geomname2=b.name)

"""A user's MJCF, taken out of its own scene and put into a world."""

import difflib
import math
from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from firl_geometry.errors import InputError
from firl_sim.mujoco.mjcf import fill_height_field, scene_xml
from firl_sim.robots.described.mjcf_file import open_mjcf
from firl_sim.robots.described.schema import GaitSection, Held, Robot
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.worlds.world import World

_MESH = mujoco.mjtGeom.mjGEOM_MESH
_ON_JOINT = mujoco.mjtTrn.mjTRN_JOINT
_AFFINE = mujoco.mjtBias.mjBIAS_AFFINE


def build_model(robot: Robot, world: World, drawn: bool = False) -> mujoco.MjModel:
    """The trunk is body 1. The robot collides with the world, not with itself.

    The actuators are position servos: the gait's joints, and then the held ones. Meshes that
    collide with nothing are left out, unless the model is to be `drawn`.
    """
    with open_mjcf(robot.mjcf) as spec:
        _leave_scene(spec, robot)
        _keep_solids(spec, drawn)
        _fit_servos(spec, robot)
        scene = mujoco.MjSpec.from_string(scene_xml(world))
        for geom in scene.geoms:
            geom.priority = 1 + max(own.priority for own in spec.geoms)  # its friction counts
        spec.visual.headlight = scene.visual.headlight
        spec.stat = scene.stat
        scene.option = spec.option
        scene.memory = spec.memory
        spec.attach(scene, prefix="world/", frame=spec.worldbody.add_frame())
        model = spec.compile()
    model.opt.timestep = _timestep(robot, model.opt.timestep)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    fill_height_field(model, world)
    return model


def require_named(robot: Robot, kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    """Refuse the first name that the model lacks."""
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f" (did you mean '{close[0]}'?)" if close else ""
            raise InputError(f"{robot.source}: {robot.mjcf.name} has no {kind} '{name}'{hint}")


def _timestep(robot: Robot, own: float) -> float:
    timestep = robot.model.timestep or own
    rate = robot.gait.rate
    for period, what in ((1 / rate, f"gait.rate of {rate:g} Hz"), (CONTROL_STEP, "control step")):
        if not math.isclose(period / timestep, round(period / timestep), rel_tol=1e-3):
            raise InputError(
                f"{robot.source}: the {what} takes {period:.4g} s, which is no multiple of "
                f"model.timestep, {timestep:g} s"
            )
    return timestep


def _leave_scene(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Delete all but the free body that has the gait's joints."""
    driven = robot.gait.joints + robot.model.held.joints
    require_named(robot, "joint", driven, [joint.name for joint in spec.joints])
    tops = spec.worldbody.bodies
    trunk = next(top for top in tops if any(j.name == driven[0] for j in top.find_all("joint")))
    if [joint.type for joint in trunk.joints] != [mujoco.mjtJoint.mjJNT_FREE]:
        raise InputError(f"model {robot.mjcf}: the body '{trunk.name}' needs a free joint")
    for element in (*spec.sensors, *spec.keys, *spec.pairs, *spec.lights, *spec.worldbody.geoms):
        spec.delete(element)
    for element in (*spec.hfields, *(body for body in tops if body is not trunk)):
        spec.delete(element)
    require_named(robot, "joint", driven, [joint.name for joint in spec.joints])


def _keep_solids(spec: mujoco.MjSpec, drawn: bool) -> None:
    """Every primitive collides: a model for training often has only its feet do so."""
    folder = Path(spec.modelfiledir, spec.meshdir)
    for mesh in spec.meshes:
        mesh.name = mesh.name or Path(mesh.file).stem
    files = {mesh.name: folder / mesh.file for mesh in spec.meshes if mesh.file}
    absent = {name: file for name, file in files.items() if not file.is_file()}
    for geom in spec.geoms:
        solid = geom.type != _MESH or bool(geom.contype or geom.conaffinity)
        weighs = not geom.parent.explicitinertial and geom.mass != 0 and geom.density != 0
        if geom.meshname in absent and (solid or weighs):
            raise ValueError(
                f"the mesh {absent[geom.meshname]} is missing, and the robot collides with it or "
                "takes its mass from it"
            )
        geom.contype = int(solid)
        geom.conaffinity = 0
        if not (solid or weighs or (drawn and geom.meshname not in absent)):
            spec.delete(geom)
    if all(geom.contype for geom in spec.geoms):
        for geom in spec.geoms:
            geom.group = 0  # nothing else would be seen of the robot
    used = {geom.meshname for geom in spec.geoms}
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for element in (*spec.textures, *(mesh for mesh in spec.meshes if mesh.name not in used)):
        spec.delete(element)


def _fit_servos(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Each keeps the torque limit of the model's own actuator, and its gains if none are given."""
    own = spec.actuators
    by_joint = {actuator.target: actuator for actuator in own if actuator.trntype == _ON_JOINT}
    named = robot.gait.joints + robot.model.held.joints
    for joint in by_joint.keys() - set(named):
        raise InputError(
            f"{robot.source}: the joint '{joint}' has a motor, but is in neither gait.joints "
            "nor model.held.joints"
        )
    parts: tuple[GaitSection | Held, ...] = robot.gait, robot.model.held
    for part in parts:
        for index, joint in enumerate(part.joints):
            old = by_joint.get(joint)
            is_servo = old is not None and old.biastype == _AFFINE and old.biasprm[1] < 0
            if not (part.kp or is_servo):
                raise InputError(
                    f"{robot.source}: '{joint}' has no position actuator, so give kp and kd"
                )
            servo = _add_servo(spec, joint, old, is_servo)
            if part.kp:
                kp = part.kp[index % len(part.kp)]
                servo.gainprm[0] = kp
                servo.biasprm[:3] = 0, -kp, -part.kd[index % len(part.kd)]
    for actuator in own:
        spec.delete(actuator)


def _add_servo(
    spec: mujoco.MjSpec, joint: str, old: mujoco.MjsActuator | None, is_servo: bool
) -> mujoco.MjsActuator:
    servo = spec.add_actuator(target=joint, trntype=_ON_JOINT, biastype=_AFFINE)
    servo.gaintype = mujoco.mjtGain.mjGAIN_FIXED
    servo.gear[0] = 1.0
    servo.ctrlrange = servo.forcerange = 0, 0
    servo.inheritrange = 0
    if old is not None and is_servo:
        for name in ("gainprm", "biasprm", "ctrlrange", "forcerange", "inheritrange", "gear"):
            setattr(servo, name, getattr(old, name))
    elif old is not None:
        ranges = [r for r in (old.ctrlrange * old.gainprm[0], old.forcerange) if r.any()]
        limit = abs(old.gear[0]) * min((np.abs(r).max() for r in ranges), default=0.0)
        servo.forcerange = -limit, limit
    automatic = mujoco.mjtLimited.mjLIMITED_AUTO
    servo.ctrllimited = servo.forcelimited = automatic
    spec.compiler.autolimits = True
    return servo

"""Hopper, Walker2d and HalfCheetah, read from Gymnasium's installed models."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

import mujoco

ASSETS = files("gymnasium") / "envs/mujoco/assets"
BodyName = Literal["hopper", "walker", "cheetah"]


@dataclass(frozen=True)
class Body:
    """qpos is the torso's x, z and pitch, and then the joints in the motors' order."""

    file: str
    feet: tuple[str, ...]
    ankles: tuple[int, ...]  # the places in qpos that let a biped stand upright on a slope
    least_height: float  # of the torso above the ground, m; lower is a fall
    physics_step: float
    substeps: int


BODIES: dict[BodyName, Body] = {
    "hopper": Body("hopper.xml", ("foot",), (5,), 0.7, 0.01, 3),
    "walker": Body("walker2d_v5.xml", ("foot", "foot_left"), (5, 8), 0.8, 0.01, 3),
    "cheetah": Body("half_cheetah.xml", ("bfoot", "ffoot"), (), 0.25, 0.0125, 4),
}


def build_body(body: Body, gymnasium_stepping: bool) -> tuple[mujoco.MjModel, int]:
    """The model, with a sensor of contact for each foot, and the physics steps in a decision."""
    spec = mujoco.MjSpec.from_file(str(ASSETS / body.file))
    for foot in body.feet:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            objname=foot,
            intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1],
        )
    model = spec.compile()
    if gymnasium_stepping:
        return model, 4 if body.ankles else 5
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    model.opt.timestep = body.physics_step
    return model, body.substeps

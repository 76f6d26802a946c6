"""An arm's trajectory in MuJoCo, driven by torques alone, up to the moment of contact."""

import math
from dataclasses import dataclass

import mujoco
import numpy as np

from firl_bodies.arm import Arm, Workpiece
from firl_bodies.trajectory import Trajectory
from firl_geometry.arrays import Array

_STEP = 0.001  # s, of the physics and the controller
_BANDWIDTH = 150.0  # rad/s
_OVERRUN = 0.1  # s for which the arm goes on past the trajectory's end


@dataclass(frozen=True)
class Execution:
    """`time` and the last of `energies` are at contact; `time` is infinite if there was none."""

    time: float
    energies: Array  # ½ m_eff (n·v)² at each step, J; zero in retreat
    places: Array  # the configuration at each step
    collided: bool  # anything but the tool touched anything


def execute(arm: Arm, trajectory: Trajectory, workpiece: Workpiece) -> Execution:
    """Track it by computed torque, within the joints' force ranges. Friction is not modelled by
    the controller, though the arm has it."""
    model = arm.scene(workpiece)
    data = mujoco.MjData(model)
    model.opt.timestep = _STEP
    most = np.where(model.jnt_actfrclimited[:, None], model.jnt_actfrcrange, [-np.inf, np.inf]).T
    clock = np.arange(0, trajectory.duration + _OVERRUN, _STEP)
    wanted, speeds, accelerations = trajectory.at(np.minimum(clock, trajectory.duration))
    late = np.maximum(clock - trajectory.duration, 0)[:, None]
    wanted = wanted + late * speeds
    accelerations = accelerations * (late == 0)
    data.qpos = wanted[0]
    torques = np.empty(arm.joints)
    states = []
    time = math.inf
    collided = False
    for step, now in enumerate(clock.tolist()):
        mujoco.mj_step1(model, data)
        states.append((data.qpos.copy(), data.qvel.copy()))
        collided |= bool((data.contact.dist < 0).any())
        if workpiece.gaps(data.site_xpos[arm.site]) <= 0:
            time = now
            break
        error = _BANDWIDTH * (wanted[step] - data.qpos) + 2 * (speeds[step] - data.qvel)
        mujoco.mj_mulM(model, data, torques, accelerations[step] + _BANDWIDTH * error)
        data.qfrc_applied = np.clip(torques + data.qfrc_bias - data.qfrc_passive, *most)
        mujoco.mj_step2(model, data)
    places, velocities = np.array(states).swapaxes(0, 1)
    rows, masses = arm.closing(places, workpiece)
    closing = np.maximum((rows * velocities).sum(axis=1), 0)
    return Execution(time, masses * closing**2 / 2, places, collided)

"""MuJoCo's window on a simulator. It shows a copy, so nothing done in it moves the robot."""

import warnings

import glfw
import mujoco
import mujoco.viewer

from firl_geometry.errors import InputError
from firl_sim.mujoco.mjcf import mocap_poses
from firl_sim.simulator import Simulator


def require_display() -> None:
    """MuJoCo would end the whole process without one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not glfw.init():
            raise InputError("the viewer needs a display, and there is none; run without the gui")
    glfw.terminate()


class Viewer:
    """Its camera follows the body. Closing the window leaves the simulation running."""

    def __init__(self, simulator: Simulator) -> None:
        self._body = simulator.body
        self._movers = simulator.movers
        self._model = simulator.body.drawn_model()
        self._data = mujoco.MjData(self._model)
        self._window = mujoco.viewer.launch_passive(
            self._model, self._data, show_left_ui=False, show_right_ui=False
        )
        camera = self._window.cam
        camera.type = mujoco.mjtCamera.mjCAMERA_TRACKING
        camera.trackbodyid = self._model.jnt_bodyid[0]
        camera.distance = 4.0
        camera.azimuth = 60.0
        camera.elevation = -25.0

    def show(self) -> None:
        """Draw the robot as it stands now."""
        if self._window.is_running():
            with self._window.lock():
                self._data.qpos[:] = self._body.qpos
                self._data.mocap_pos[:], self._data.mocap_quat[:] = mocap_poses(self._movers.boxes)
                mujoco.mj_forward(self._model, self._data)
            self._window.sync()

    def close(self) -> None:
        """Close the window."""
        self._window.close()

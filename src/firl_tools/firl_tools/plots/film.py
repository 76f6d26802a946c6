"""A run as an animated GIF: MuJoCo's picture of it, with the current plan drawn in."""

from itertools import pairwise
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from firl_core.io.files import atomic_write
from firl_geometry.errors import InputError
from firl_sim.sim_run import SimRun

_WIDTH = 640
_HEIGHT = 320
# One frame in 13 control steps is out of step with the trot, so the legs are seen to move.
_EVERY = 13
_FRAME_MS = 65
_SPEED_UP = 4
_PLAN_COLOUR = np.array([0.85, 0.1, 0.25, 1], np.float32)


class Film:
    """Call `shoot` after every step of the run."""

    def __init__(self, walk: SimRun) -> None:
        self._walk = walk
        self._frames = list[Image.Image]()
        model = walk.simulator.body.drawn_model()
        model.light_castshadow[:] = True
        self._model = model
        self._data = mujoco.MjData(model)
        try:
            self._renderer = mujoco.Renderer(model, _HEIGHT, _WIDTH)
        except mujoco.FatalError:
            raise InputError("OpenGL is missing; with no screen, set MUJOCO_GL=osmesa") from None
        self._camera = mujoco.MjvCamera()
        self._camera.distance = 4.2
        self._camera.elevation = -27

    def shoot(self) -> float:
        """Take a frame if one is due, and give the share of the run that is done."""
        simulator = self._walk.simulator
        if simulator.steps % _EVERY == 0:
            self._data.qpos[:] = simulator.body.qpos
            mujoco.mj_forward(self._model, self._data)
            self._data.light_xpos[0] = self._data.qpos[:3] - 6 * self._data.light_xdir[0]
            self._camera.azimuth = min(62 + 0.04 * simulator.steps, 120)
            pull = 0.4 if self._frames else 1.0
            self._camera.lookat += pull * (
                self._data.qpos[:3] + [0.7, 0, -0.3] - self._camera.lookat
            )
            self._renderer.update_scene(self._data, self._camera)
            self._draw_plan()
            frame = Image.fromarray(self._renderer.render())
            ImageDraw.Draw(frame).text((8, 6), f"MuJoCo, {_SPEED_UP}x speed", "black", font_size=14)
            self._frames.append(frame)
        return self._walk.stack.status.fraction_done

    def save(self, path: Path) -> None:
        """Write the frames with one palette, which keeps the file small."""
        self._renderer.close()
        sheet = np.concatenate([np.asarray(frame) for frame in self._frames[::10]])
        palette = Image.fromarray(sheet).quantize(48, Image.Quantize.FASTOCTREE)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self._frames)
        with atomic_write(path) as scratch:
            first.save(scratch, save_all=True, append_images=rest, duration=_FRAME_MS, loop=0)

    def _draw_plan(self) -> None:
        """Only where the robot has seen the ground, since elsewhere the plan has no height."""
        scene = self._renderer.scene
        path = self._walk.stack.status.path
        field = self._walk.stack.field
        if path is None or field is None:
            return
        points = np.column_stack([path.poses[:, :2], field.height_at(path.poses) + 0.03])
        for start, end in pairwise(points):
            if abs(end[2] - start[2]) < 0.3 and scene.ngeom < scene.maxgeom:
                geom = scene.geoms[scene.ngeom]
                capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
                mujoco.mjv_initGeom(
                    geom, capsule, np.zeros(3), start, np.eye(3).ravel(), _PLAN_COLOUR
                )
                mujoco.mjv_connector(geom, capsule, 0.018, start, end)
                scene.ngeom += 1

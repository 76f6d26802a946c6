"""The H1-2 on its way to one goal under two geometries, side by side, as a stick figure."""

import math
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from firl_bench.robots.geometries import GOALS, config_under
from firl_core.io.files import atomic_write
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import World

GOAL = "2.5 m behind, reversed"
_COLOURS = {"finsler": (200, 30, 70), "symmetric": (40, 90, 180)}
_SIZE = (400, 280)
_OVERSAMPLING = 2
_PIXELS = 88  # in a metre
_ORIGIN = (310, 205)
_FRAME = 0.08  # s
_PAUSE = 1.2  # s at the end
_ARROW = np.array([(0.25, 0, 0), (-0.15, 0.18, 0), (-0.05, 0, 0), (-0.15, -0.18, 0)])


def animate(path: Path, seed: int, settings: list[str]) -> None:
    """Write a GIF, in real time."""
    panels = [_Panel(geometry, seed, settings) for geometry in _COLOURS]
    frames = []
    for time in np.arange(0, max(panel.duration for panel in panels) + _PAUSE, _FRAME):
        frame = Image.fromarray(np.hstack([np.asarray(panel.draw(time)) for panel in panels]))
        frames.append(frame.quantize(32))
    with atomic_write(path) as scratch:
        frames[0].save(
            scratch, save_all=True, append_images=frames[1:], duration=1000 * _FRAME, loop=0
        )


def _project(points: Array) -> list[tuple[float, float]]:
    """From above and from the right of the start."""
    x, y, z = np.asarray(points).T
    across = _ORIGIN[0] + _PIXELS * (x + 0.25 * y)
    down = _ORIGIN[1] - _PIXELS * (0.45 * y + 0.9 * z)
    return list(zip(_OVERSAMPLING * across, _OVERSAMPLING * down, strict=True))


class _Panel:
    def __init__(self, geometry: str, seed: int, settings: list[str]) -> None:
        self._geometry = geometry
        walk = SimRun(config_under("h1_2", geometry, settings), World(goal=GOALS[GOAL][0]), seed)
        body = walk.simulator.body
        poses = []
        self.duration = walk.run(lambda _: poses.append(body.qpos.copy())).time_s
        self._poses = np.array(poses)
        self._goal = walk.goal
        self._model = body.drawn_model()
        self._data = mujoco.MjData(self._model)

    def draw(self, time: float) -> Image.Image:
        time = min(time, self.duration)
        index = math.floor(time / self.duration * (len(self._poses) - 1))
        colour = _COLOURS[self._geometry]
        image = Image.new("RGB", (_OVERSAMPLING * _SIZE[0], _OVERSAMPLING * _SIZE[1]), "white")
        pen = ImageDraw.Draw(image)
        for x in np.arange(-3, 0.6, 0.5):
            pen.line(_project(np.array([(x, -1, 0), (x, 1, 0)])), "gainsboro", 2)
        for y in np.arange(-1, 1.1, 0.5):
            pen.line(_project(np.array([(-3, y, 0), (0.5, y, 0)])), "gainsboro", 2)
        pen.polygon(_project(se2.compose(self._goal, _ARROW) * [1, 1, 0]), "seagreen")
        pen.line(_project(self._poses[: index + 2, :3] * [1, 1, 0]), colour, 5)
        self._data.qpos[:] = self._poses[index]
        mujoco.mj_kinematics(self._model, self._data)
        places = self._data.xpos
        for body, parent in enumerate(self._model.body_parentid.tolist()):
            if parent:
                pen.line(_project(places[[parent, body]]), "black", 7)
        pen.text((20, 14), f"{self._geometry.capitalize()}  {time:.1f} s", colour, font_size=32)
        return image.reduce(_OVERSAMPLING)

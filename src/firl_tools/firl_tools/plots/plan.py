"""A picture of planned paths."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from firl_core.io.files import atomic_write
from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.planner import Plan
from firl_tools.plots.terrain import draw_terrain

_COLOURS = ("#c2185b", "#1a237e", "#e65100", "#1b5e20", "#6a1b9a", "#3e2723")
_MAX_OUTLINES = 40


def save_plans(
    path: Path, plans: Sequence[Plan], terrain: TerrainMap | None, robot: RobotConfig
) -> None:
    """Write the paths over the map. A few paths also show the body, at equal times."""
    figure = Figure(figsize=(10, 7), layout="compressed")
    axes = figure.subplots()
    if terrain is not None:
        figure.colorbar(draw_terrain(axes, terrain), label="height (m)", shrink=0.8)
    for number, plan in enumerate(plans):
        colour = _COLOURS[number % len(_COLOURS)]
        poses = se2.densify(plan.poses, max(plan.time_s / 1000, 0.05), 0.1)
        axes.plot(*poses[:, :2].T, color=colour, label=f"{plan.time_s:.2f} s, {plan.solver}")
        axes.plot(*poses[0, :2], "o", *poses[-1, :2], "*", color=colour, markersize=9)
        if len(plans) <= len(_COLOURS):
            draw_bodies(axes, _at_equal_times(plan), robot, colour)
    if 0 < len(plans) <= len(_COLOURS):
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    with atomic_write(path) as scratch:
        figure.savefig(scratch, dpi=110, bbox_inches="tight")


def draw_bodies(axes: Axes, poses: Array, robot: RobotConfig, colour: str) -> None:
    """Outline the footprint at each pose, with a pointed nose."""
    corners = np.array([(-1, -1, 0), (0.75, -1, 0), (1, 0, 0), (0.75, 1, 0), (-1, 1, 0)])
    outlines = se2.compose(poses[:, None], corners * [robot.length / 2, robot.width / 2, 0])
    shapes = list(outlines[..., :2])
    axes.add_collection(PolyCollection(shapes, facecolor="none", edgecolor=colour, linewidth=0.5))
    axes.autoscale_view()


def _at_equal_times(plan: Plan) -> Array:
    times = np.linspace(0, plan.time_s, int(np.clip(plan.time_s + 2, 4, _MAX_OUTLINES)))
    columns = (*plan.poses[:, :2].T, np.unwrap(plan.poses[:, 2]))
    return np.stack([np.interp(times, plan.times, column) for column in columns], axis=1)

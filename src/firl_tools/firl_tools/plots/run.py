"""The picture of a simulated run."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firl_core.files import replacing
from firl_pipeline.sim_run import SimRun, Trace
from firl_pipeline.summary import Summary
from firl_tools.plots.terrain import draw_terrain


def plot_run(walk: SimRun, summary: Summary, path: Path) -> None:
    """The map as the robot saw it, the first plan and the way taken, and twists over time."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    ground, speeds = figure.subplots(2, height_ratios=(2, 1))
    ground.set_title(f"Spot {summary.line()}", parse_math=False, wrap=True)
    if walk.stack.terrain_map is not None:
        figure.colorbar(draw_terrain(ground, walk.stack.terrain_map), label="height (m)", shrink=0.7)
    for plan in walk.trace.paths[:1]:
        ground.plot(*plan.poses[:, :2].T, "--", color="black", linewidth=1, label="first plan")
    ground.plot(*np.array(walk.trace.motion)[:, 1:3].T, color="crimson", label="walked")
    ground.plot(*walk.goal[:2], "*", color="black", markersize=12, label="goal")
    ground.legend(loc="upper right")
    _draw_twists(speeds, walk.trace)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)


def _draw_twists(axes: Axes, trace: Trace) -> None:
    motion = np.array(trace.motion)
    times = motion[:, 0] - motion[0, 0]
    sent = np.array([np.zeros(3) if each.twist is None else each.twist for each in trace.verdicts])
    for axis, name in enumerate(("vx (m/s)", "vy (m/s)", "wz (rad/s)")):
        axes.plot(times, motion[:, axis - 3], color=f"C{axis}", linewidth=0.6, alpha=0.4)
        axes.plot(times, sent[:, axis], color=f"C{axis}", label=name)
    for mode, colour in (("slowed", "gold"), ("stopped", "red")):
        during = [each.mode == mode for each in trace.verdicts]
        style = {"color": colour, "alpha": 0.25, "linewidth": 0, "label": f"guard {mode}"}
        axes.fill_between(times, 0, 1, during, transform=axes.get_xaxis_transform(), **style)
    axes.set(xlabel="time (s)", ylabel="commanded (bold) and measured")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)

"""An envelope, as its three sections through the origin."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firl_core.io.files import atomic_write
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_planner.envelope.identify.fit import EnvelopeFit

SECTIONS = ([0, 1], [0, 2], [1, 2])
LABELS = ("vx (m/s)", "vy (m/s)", "wz (rad/s)")
NEAR_SECTION = 0.3  # share of the third axis's speed


def draw_envelope(axes: Sequence[Axes], envelope: Envelope, **style: Any) -> None:
    """Draw the sections vx-vy, vx-wz and vy-wz on up to three axes. `style` goes to `plot`."""
    angles = np.linspace(0, 2 * np.pi, 361)
    for panel, section in zip(axes, SECTIONS):
        rays = np.zeros((len(angles), 3))
        rays[:, section] = np.column_stack([np.cos(angles), np.sin(angles)])
        panel.plot(*(rays[:, section] / envelope.gauge(rays)[:, None]).T, **style)
        panel.set(xlabel=LABELS[section[0]], ylabel=LABELS[section[1]])
        panel.grid(alpha=0.25)


def plot_fit(path: Path, fit: EnvelopeFit) -> None:
    """Every fitted shape, over the samples that lie near each section."""
    figure = Figure(figsize=(13, 5), layout="constrained")
    axes = list(figure.subplots(1, 3))
    _scatter(axes, fit.samples.twists, fit.envelope, color="0.7", label="steady sample")
    _scatter(axes, fit.boundary.measured, fit.envelope, color="0.2", label="at the limit")
    for name, envelope in fit.envelopes.items():
        style = {"linewidth": 2.5} if name == fit.shape else {"linewidth": 1, "linestyle": "--"}
        draw_envelope(axes, envelope, label=f"{name}, {fit.errors[name]:.1%}", **style)
    bounds = f"; lower bounds: {', '.join(fit.lower_bounds)}" if fit.lower_bounds else ""
    figure.suptitle(f"Fitted envelopes and their held-out errors. Chosen: {fit.shape}{bounds}")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    with atomic_write(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _scatter(axes: Sequence[Axes], twists: Array, envelope: Envelope, **style: Any) -> None:
    speeds = np.array(envelope.intercepts)[[0, 2, 3]]
    for panel, section in zip(axes, SECTIONS, strict=True):
        third = 3 - sum(section)
        x, y = twists[np.abs(twists[:, third]) < NEAR_SECTION * speeds[third]][:, section].T
        panel.scatter(x, y, s=5 if len(twists) > 500 else 14, linewidths=0, **style)

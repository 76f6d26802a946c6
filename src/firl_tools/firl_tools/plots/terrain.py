"""Pictures of a terrain map."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from firl_core.io.files import atomic_write
from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.stance import STAIRS_LEAD

UNKNOWN = "#e4e4e4"
# Pale enough for paths to be drawn on top.
_HEIGHTS = ListedColormap(colormaps["YlGnBu_r"](np.linspace(0.3, 0.95, 256)))
_KINDS = {
    "walkable": "#d5ecc8",
    "gaps": "#9ecae1",
    "stairs": "#f5c04a",
    "too steep": "#b07cc6",
    "wall or drop": "#b3261e",
    "unknown": UNKNOWN,
    "unknown, lower": "#9a9a9a",
    "unknown: a drop": "#5c5c5c",
}


def draw_terrain(axes: Axes, terrain_map: TerrainMap) -> AxesImage:
    """Draw heights, with steps darkened and unknown ground grey. Returns the heights' image."""
    known = terrain_map.height[terrain_map.known]
    low, high = np.percentile(known, [0.5, 99.5]) if len(known) else (0.0, 0.0)
    image = _show(axes, terrain_map, terrain_map.height, _HEIGHTS, low, max(high, low + 0.3))
    shade = np.zeros((*terrain_map.height.shape, 4))
    shade[..., 3] = np.clip(1.6 * (terrain_map.step - 0.06), 0, 0.7)
    axes.imshow(shade, origin="lower", extent=terrain_map.extent, interpolation="nearest")
    return image


def save_terrain(path: Path, terrain: TerrainMap, field: CostField, robot: RobotConfig) -> None:
    """Write height, slope, and what the robot makes of the ground."""
    rows, columns = terrain.height.shape
    wide = columns > 1.8 * rows
    size = (10, 1.5 + 25 * rows / columns) if wide else (15, 1.6 + min(4 * rows / columns, 8))
    figure = Figure(figsize=size, layout="constrained")
    heights, slopes, kinds = figure.subplots(
        *((3, 1) if wide else (1, 3)), sharex=True, sharey=True
    )
    figure.colorbar(draw_terrain(heights, terrain), label="m", shrink=0.8)
    tilt = np.degrees(np.arccos(np.clip(terrain.normal[..., 2], -1, 1)))
    image = _show(slopes, terrain, tilt, colormaps["magma_r"], 0, 60)
    figure.colorbar(image, label="degrees", shrink=0.8)
    colours = ListedColormap(list(_KINDS.values()))
    _show(kinds, terrain, _classify(field, robot), colours, -0.5, len(_KINDS) - 0.5)
    patches = [Patch(color=colour, label=name) for name, colour in _KINDS.items()]
    kinds.legend(handles=patches, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    for axes, title in ((heights, "Height"), (slopes, "Tilt of the normal"), (kinds, "Ground")):
        axes.set_title(title)
    with atomic_write(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _classify(field: CostField, robot: RobotConfig) -> Array:
    """Indices into `_KINDS`; of several, the last one."""
    support = field.layer("support")
    unknown = np.isnan(field.layer("height"))
    tests = [
        field.layer("gap") > 0.5,
        field.layer("stairs") < STAIRS_LEAD,
        field.layer("slope") > robot.max_slope,
        support < 0,
        unknown,
        field.layer("sunken") < 0,
        unknown & (support < 0),
    ]
    kinds = np.select(tests[::-1], list(range(len(tests), 0, -1)))
    return kinds[1:-1, 1:-1]  # the field has a rim that the map has not


def _show(
    axes: Axes, terrain: TerrainMap, values: Array, colours: Colormap, low: float, high: float
) -> AxesImage:
    axes.set(xlabel="x (m)", ylabel="y (m)", facecolor=UNKNOWN)
    axes.ticklabel_format(useOffset=False, style="plain")
    return axes.imshow(
        values,
        colours,
        vmin=low,
        vmax=high,
        origin="lower",
        extent=terrain.extent,
        interpolation="nearest",
    )

"""A picture of a site: each storey with its stairs, places and zones, and any planned paths."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon

from firl_core.io.files import atomic_write
from firl_core.site import Annotations, Place, Zone
from firl_geometry.arrays import Array
from firl_site.site_planner import SitePlan
from firl_site.survey import Survey
from firl_site.tiles import BLOCKED, CELL, cell_of
from firl_terrain.cost.zones import STOREY_BAND

_GROUND = {"too near a wall or an edge": "#616161", "floor": "#eceff1", "stairs, ramp": "#ffcc80"}
_ZONES = {"keep_out": "#c62828", "speed": "#2e7d32", "one_way": "#1565c0", "drift": "#00838f"}
_PLACE = "#4a148c"
_PATH = "#c2185b"
_PANEL = 5.5  # inches
_MOST_LABELS = 60


def save_site(
    path: Path, survey: Survey, annotations: Annotations, plans: Sequence[SitePlan] = ()
) -> None:
    """Ground between two storeys is drawn with the nearer."""
    storeys = np.array(survey.storeys())
    edges = survey.tiles.listed(BLOCKED)[0]
    places, surfaces = survey.ground
    cells = np.vstack([edges, places])
    kinds = np.append(np.zeros(len(edges)), 1 + surfaces["inclined"])
    low = cell_of(cells).min(axis=0)
    shape = cell_of(cells).max(axis=0) + 1 - low
    aspect = float(np.clip(shape[1] / shape[0], 0.3, 2.5))
    across = min(len(storeys), math.ceil(math.sqrt(len(storeys) * aspect)))
    down = math.ceil(len(storeys) / across)
    width = _PANEL * (1.6 if across == 1 else 1) / math.sqrt(max(aspect, 1))
    figure = Figure(figsize=(across * width, down * width * aspect + 1), layout="constrained")
    for number, level in enumerate(storeys):
        axes = figure.add_subplot(down, across, number + 1)
        image = np.full(shape, np.nan)
        own = _storey_of(storeys, cells[:, 2]) == number
        image[tuple((cell_of(cells[own]) - low).T)] = kinds[own]
        extent = CELL * np.array([low, low + shape]).T.ravel()
        colours = ListedColormap(list(_GROUND.values()))
        axes.imshow(image.T, colours, vmin=0, vmax=2, origin="lower", extent=tuple(extent))
        axes.set(title=f"z = {level:g} m", xlabel="x (m)", ylabel="y (m)", autoscale_on=False)
        _draw_zones(axes, annotations.zones, level)
        for name, place in annotations.places.items():
            if number in _storey_of(storeys, _levels_of(place, survey)):
                _draw_place(axes, name * (len(annotations.places) <= _MOST_LABELS), *place.pose)
        for plan in plans:
            here = _storey_of(storeys, plan.heights) == number
            axes.plot(*np.where(here[:, None], plan.poses[:, :2], np.nan).T, color=_PATH)
    used = {zone.type: _ZONES[zone.type] for zone in annotations.zones}
    handles = [Patch(color=colour, label=label) for label, colour in (_GROUND | used).items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    with atomic_write(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _storey_of(storeys: Array, levels: Array) -> Array:
    return np.searchsorted((storeys[1:] + storeys[:-1]) / 2, levels)


def _levels_of(place: Place, survey: Survey) -> Array:
    """One with no z is on every storey that has ground there."""
    return survey.columns.tops(np.array(place.pose)) if place.z is None else np.array([place.z])


def _draw_zones(axes: Axes, zones: Sequence[Zone], level: float) -> None:
    labelled = set()
    for zone in zones:
        if zone.z is not None and abs(zone.z - level) > STOREY_BAND:
            continue
        colour = _ZONES[zone.type]
        axes.add_artist(Polygon(zone.polygon, facecolor=colour, alpha=0.35))
        x, y = np.mean(zone.polygon, axis=0)
        if zone.name not in labelled:
            labelled.add(zone.name)
            limit = f" {zone.limit:g} m/s" if zone.limit else ""
            label = axes.annotate(zone.name + limit, (x, y), (0, 9), textcoords="offset points")
            label.set(color=colour, size=8, ha="center", parse_math=False)
        heading = math.atan2(*zone.velocity[::-1]) if zone.velocity else zone.heading
        if heading is not None:
            axes.quiver(x, y, math.cos(heading), math.sin(heading), color=colour, pivot="middle")


def _draw_place(axes: Axes, name: str, x: float, y: float, yaw: float) -> None:
    axes.plot(x, y, "o", color=_PLACE, markersize=4)
    axes.plot([x, x + 0.5 * math.cos(yaw)], [y, y + 0.5 * math.sin(yaw)], color=_PLACE)
    axes.annotate(name, (x, y), (4, 4), textcoords="offset points", size=7, parse_math=False)

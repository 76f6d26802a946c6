"""The report's maps of rules: each storey, and the place where the run went wrong."""

from collections.abc import Sequence

import numpy as np
from PIL import ImageColor
from scipy import ndimage

from firl_core.movers import Mover
from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_pipeline.report import figures
from firl_pipeline.report.svg import Plot, span_of
from firl_pipeline.run.atlas import Atlas, storey_ranges
from firl_pipeline.run.stop import CUT, Stop, TrueGround
from firl_pipeline.run.trace import Trace
from firl_terrain.cost.ground_rules import RULE_KEYS, Rule, RuleMap

_MAX_STOREYS = 12
_GOAL_IN_VIEW = 6.0  # m from the robot; a goal that is further would make the picture too small
_LOW_LIGHT = 0.78
_SECTION_REACH = 2.0  # m
_Grid = tuple[float, Array, Array]  # as the fields of `TrueGround`
_PALETTE = np.array(
    [ImageColor.getcolor(RULE_KEYS.get(rule, ("", "#0000"))[1], "RGBA") for rule in Rule], "u1"
)
RULE_STYLES = "".join(
    f".legend .rule{rule:d} {{ height: 11px; border: 0; background: {colour}; }}\n"
    for rule, (_, colour) in RULE_KEYS.items()
)


def stop_figure(stop: Stop, truth: TrueGround | None, trace: Trace, robot: RobotConfig) -> str:
    """The rules as the planner knew them; then its heights, beside the true ones if known."""
    before = Trace(trace.rows[trace["t"] <= stop.time])
    ground = float(stop.state.position[2]) - robot.body_height
    plot = figures.true_to_scale(_points_of_interest(stop), margin=5.0)
    for rule_map in stop.maps:
        _draw_rules(plot, rule_map, ground - 2 * robot.step_height)
    keys = _draw_scene(plot, stop, before, robot)
    html = "<h3>The map as the planner then knew it</h3>"
    html += figures.legend(_rule_keys(*stop.maps) | keys) + plot.svg("The rules", "plan")
    block = stop.goal and stop.goal.obstruction
    focus = np.array([*block.position, block.heading]) if block else stop.state.pose
    known = [(each.resolution, each.origin, _heights(each)) for each in stop.maps]
    true = [] if truth is None else [truth]
    html += _close_ups(focus, "blocked" if block else "robot", known, true, ground, robot)
    return html + _section(focus, known, true, ground)


def storeys_figure(atlas: Atlas, trace: Trace, robot: RobotConfig) -> str:
    """The rules on each storey at the run's end, with the part of the way that lay on it."""
    levels = atlas.storeys()
    html = ""
    for level, (low, high) in list(zip(levels, storey_ranges(levels)))[:_MAX_STOREYS]:
        rule_map = atlas.plan(low, high)
        seen = np.argwhere(rule_map.cells["rule"] != Rule.UNSEEN)[:, ::-1]
        ends = np.array([seen.min(axis=0), seen.max(axis=0)])
        plot = figures.true_to_scale(rule_map.origin + rule_map.resolution * ends, margin=0.5)
        _draw_rules(plot, rule_map, level - 2 * robot.step_height)
        ground = trace["z"] - robot.body_height
        here = trace.joined & (ground >= low) & (ground < high)
        plot.line(np.where(here[:, None], trace["x", "y"], np.nan), "driven")
        title = f"The storey at {level:g} m"
        html += f"<h3>{title}</h3>" * (len(levels) > 1)
        html += figures.legend(_rule_keys(rule_map) | {"driven": "driven"})
        html += plot.svg(title, "plan")
    return html


def _close_ups(
    focus: Array,
    style: str,
    known: Sequence[_Grid],
    true: Sequence[_Grid],
    ground: float,
    robot: RobotConfig,
) -> str:
    """The heights round the pose `focus`, with nothing but the body's outline to hide them."""
    panels = {"The heights that it had mapped there": known}
    if true:
        panels[f"The true world and movers, cut {CUT:g} m up"] = true
    span = ground - 0.5, ground + 1.0
    halves = ""
    for title, grids in panels.items():
        plot = figures.true_to_scale(focus[None, :2], figures.WIDTH // 2, 2.5)
        for grid in grids:
            figures.draw_heights(plot, *grid, span)
        plot.line(_footprint(focus, robot), style)
        halves += f"<div><h3>{title}</h3>{plot.svg(title, 'plan')}</div>"
    scale = {"heights": f"height, {span[0]:.1f} m and below to {span[1]:.1f} m and above"}
    return f'<div class="halves">{halves}</div>{figures.legend(scale)}'


def _section(focus: Array, known: Sequence[_Grid], true: Sequence[_Grid], ground: float) -> str:
    """The ground from the side, along the heading of the pose `focus`."""
    along = np.arange(-_SECTION_REACH, _SECTION_REACH, 0.01)
    points = focus[:2] + along[:, None] * [np.cos(focus[2]), np.sin(focus[2])]
    lines = {"true": _heights_at(points, true), "mapped": _heights_at(points, known)}
    heights = span_of(np.concatenate([[ground], *lines.values()]), 0.6)
    reach = -_SECTION_REACH, _SECTION_REACH
    plot = Plot((figures.WIDTH, 200), reach, heights, "ahead of the outline's centre (m)", "z (m)")
    for style, line in lines.items():
        plot.line(np.column_stack([along, line]), style)
    keys = {"mapped": "mapped; broken where it had no ground"} | ({"true": "true"} if true else {})
    title = "The ground there from the side"
    return f"<h3>{title}</h3>{figures.legend(keys)}{plot.svg(title)}"


def _heights_at(points: Array, grids: Sequence[_Grid]) -> Array:
    """At (n, 2) points, from the last grid that covers each; NaN if none does."""
    found = np.full(len(points), np.nan)
    for resolution, origin, height in grids:
        cells = np.rint((points - origin) / resolution).astype(int)
        inside = ((cells >= 0) & (cells < height.shape[::-1])).all(axis=1)
        found[inside] = height[cells[inside, 1], cells[inside, 0]]
    return found


def _points_of_interest(stop: Stop) -> Array:
    points = [stop.state.position[:2]]
    if stop.goal is not None:
        if np.hypot(*(stop.goal.pose[:2] - points[0])) < _GOAL_IN_VIEW:
            points.append(stop.goal.pose[:2])
        if stop.goal.obstruction is not None:
            points.append(np.array(stop.goal.obstruction.position))
    return np.array(points)


def _draw_scene(plot: Plot, stop: Stop, trace: Trace, robot: RobotConfig) -> dict[str, str]:
    """The way so far, the last path, the robot, the goal and the block. Returns their legend."""
    keys = {"driven": "driven", "robot": "the robot"}
    goal = stop.goal
    for zone in stop.zones:
        style = "keep-out" if zone.type == "keep_out" else "zone"
        plot.line(zone.corners, style)
        keys[style] = "keep-out" if zone.type == "keep_out" else "other zone"
    plot.line(np.where(trace.joined[:, None], trace["x", "y"], np.nan), "driven")
    if goal is not None:
        if goal.path is not None:
            plot.line(goal.path.poses, "planned")
            keys["planned"] = "last plan"
        plot.line(_footprint(goal.pose, robot), "target")
        plot.badge(goal.pose, "G", "goal", "the goal")
        keys["target"] = "the goal"
    for mover in stop.movers:
        place = np.array([mover.x, mover.y, mover.heading])
        plot.line(_footprint(place, mover)[:5], "tracked")
        plot.line(place[:2] + np.array([[0, 0], [mover.vx, mover.vy]]), "tracked")
        keys["tracked"] = "something that moves, and its next second"
    plot.line(_footprint(stop.state.pose, robot), "robot")
    if goal is not None and (block := goal.obstruction) is not None:
        plot.line(_footprint(np.array([*block.position, block.heading]), robot), "blocked")
        plot.badge(block.position, "!", "blocked", block.barrier.replace("_", " "))
        keys["blocked"] = "the body where it is blocked"
    return keys


def _footprint(pose: Array, body: RobotConfig | Mover) -> Array:
    """Its outline, with a chevron that points ahead."""
    corners = [(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1), (0.55, 1), (1, 0), (0.55, -1)]
    points = np.array(corners) * [body.length / 2, body.width / 2]
    return se2.compose(pose, np.pad(points, ((0, 0), (0, 1))))


def _draw_rules(plot: Plot, rule_map: RuleMap, low: float) -> None:
    """Rises are shaded, so that treads and kerbs show, and so is walkable ground below `low`."""
    picture = _PALETTE[rule_map.cells["rule"]]
    height = _heights(rule_map)
    rise = ndimage.maximum_filter(np.nan_to_num(height, nan=-np.inf), 2) - height
    light = 1 - np.clip(2 * (np.nan_to_num(rise) - 0.05), 0, 0.25)
    light[(rule_map.cells["rule"] == Rule.WALKABLE) & (height < low)] = _LOW_LIGHT
    picture[..., :3] = picture[..., :3] * light[..., None]
    figures.draw_picture(plot, picture, rule_map.resolution, rule_map.origin)


def _heights(rule_map: RuleMap) -> Array:
    cells = rule_map.cells
    return np.where(np.isin(cells["rule"], (Rule.UNSEEN, Rule.DROP)), np.nan, cells["height"])


def _rule_keys(*rule_maps: RuleMap) -> dict[str, str]:
    found = {int(rule) for each in rule_maps for rule in np.unique(each.cells["rule"])}
    keys = {f"rule{rule:d}": name for rule, (name, _) in RULE_KEYS.items() if rule in found}
    return keys | {"lower": "walkable, but well below", "unseen": "not seen"}

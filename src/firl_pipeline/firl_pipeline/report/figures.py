"""The report's pictures: the ground with the paths, the run over time, and the envelopes."""

import base64
import io
import json
from collections.abc import Mapping
from html import escape

import numpy as np
from PIL import Image
from scipy import ndimage

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_pipeline.report import svg
from firl_pipeline.report.svg import Plot, Span, span_of
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.run.trace import Trace

WIDTH = 1000
MAX_BADGES = 40
_MAX_POINTS = 4000  # of one line over time
_LOW_TO_HIGH = np.array([[122, 170, 205], [160, 208, 196], [214, 230, 178], [250, 238, 196]])
_AXES = {"vx": "forward (m/s)", "vy": "left (m/s)", "wz": "turn (rad/s)"}
_QUANTITIES = {
    "cost_rate": "Finsler cost (s per s)",
    "risk": "risk of the ground",
    "z": "the body's height (m)",
    "tilt": "the body's tilt (rad)",
}
_SMOOTHED = 12  # rows: about a stride


def legend(entries: Mapping[str, str]) -> str:
    """A swatch in each style, with its name."""
    items = (f'<li><i class="{style}"></i>{escape(name)}</li>' for style, name in entries.items())
    return f'<ul class="legend">{"".join(items)}</ul>'


def ground_figure(run_log: RunLog, trace: Trace, other: Trace | None) -> str:
    """Heights from above, each goal's first plan, the way driven, and the guard's events."""
    stitched_map = run_log.stitched_map()
    keys = {"driven": "driven"}
    plans = [goal.plan.poses for goal in run_log.goals if goal.plan is not None]
    goals = np.array([goal.pose[:2] for goal in run_log.goals]).reshape(-1, 2)
    points = [trace["x", "y"], goals, *(plan[:, :2] for plan in plans)]
    plot = true_to_scale(np.concatenate(points + ([other["x", "y"]] if other else [])))
    if np.isfinite(stitched_map.height).any():
        height = stitched_map.height
        low, high = np.nanpercentile(height, [0.5, 99.5]).tolist()
        high = max(high, low + 0.3)
        draw_heights(plot, stitched_map.resolution, stitched_map.origin, height, (low, high))
        keys |= {
            "heights": f"height, {round(low, 2) + 0:.2f} to {high:.2f} m",
            "unseen": "not seen",
        }
    if other is not None:
        plot.line(_broken(other, other["x", "y"]), "other")
        keys["other"] = "the other run"
    for trail in run_log.movers.trails:
        plot.line(np.array(trail), "mover")
        keys["mover"] = "something that moved"
    for path in run_log.replans:
        plot.line(path.poses[:: 1 + len(path.poses) // 80], "replanned")
        keys["replanned"] = "later plans"
    plot.line(_broken(trace, trace["x", "y"]), "driven")
    for plan in plans:
        plot.line(plan, "planned")
        keys["planned"] = "first plan"
    for start in trace["x", "y"][:1]:
        plot.badge(start, "S", "start", "start")
    for number, goal in enumerate(run_log.goals[:MAX_BADGES], 1):
        plot.badge(goal.pose, "G", "goal", f"goal {number}")
    for number, event in enumerate(run_log.events[:MAX_BADGES], 1):
        plot.badge(event.place, str(number), event.mode, f"{event.mode}: {event.reason}")
        keys[event.mode] = f"guard {event.mode}"
    return legend(keys) + plot.svg("The terrain and the paths", "ground") + _cursor(plot, trace)


def time_figure(run_log: RunLog, trace: Trace, other: Trace | None) -> str:
    """Velocities and commands, cost, risk, height and tilt, with the guard's events shaded."""
    keys = {"measured": "measured"}
    panels: dict[str, dict[str, Array]] = {}
    for axis, label in _AXES.items():
        lines = {
            "measured": trace[axis],
            "sent": trace[f"cmd_{axis}"],
            "own": trace[f"firl_{axis}"],
        }
        panels[label] = {style: line for style, line in lines.items() if np.isfinite(line).any()}
    names = {"sent": "commanded", "own": "FiRL would have commanded"}
    keys |= {style: names[style] for style in names if style in panels[_AXES["vx"]]}
    columns = dict(zip(_AXES.values(), _AXES, strict=True))
    for name, label in _QUANTITIES.items():
        if np.isfinite(trace[name]).any():
            panels[label] = {"driven": trace[name]}
            columns[label] = name
    keys |= {"other": "the other run"} if other else {}
    keys |= {event.mode: f"guard {event.mode}" for event in run_log.events}
    plots = []
    for label, lines in panels.items():
        beside = [] if other is None else [other[columns[label]]]
        values = span_of(np.concatenate([[0.0], *lines.values(), *beside]), 0.2)
        plot = Plot((WIDTH, 150), _time_span(trace), values, "time (s)", label)
        for event in run_log.events:
            plot.band(event.start, event.end, event.mode)
        if other is not None:
            plot.line(_outline(other, beside[0]), "other")
        for style, line in lines.items():
            plot.line(_outline(trace, line), style)
        plots.append(plot.svg(f"{label} over time", "time"))
    return legend(keys) + "".join(plots)


def envelope_figure(envelopes: Mapping[str, tuple[str, Envelope]], trace: Trace) -> str:
    """Three sections of each named envelope, by its style, and the velocities seen, projected."""
    seen = trace.log().twists
    seen = ndimage.uniform_filter1d(seen, _SMOOTHED, axis=0) if len(seen) else seen
    angles = np.linspace(0, 2 * np.pi, 181)
    labels = list(_AXES.values())
    plots = []
    for section in ([0, 1], [0, 2], [1, 2]):
        rays = np.zeros((len(angles), 3))
        rays[:, section] = np.column_stack([np.cos(angles), np.sin(angles)])
        rims = {s: rays[:, section] / e.gauge(rays)[:, None] for s, (_, e) in envelopes.items()}
        x, y = np.concatenate([seen[:, section], *rims.values()]).T
        across, up = (labels[axis] for axis in section)
        plot = Plot((340, 300), span_of(x, 0.2), span_of(y, 0.2), across, up)
        plot.dots(seen[:, section], "seen")
        for style, rim in rims.items():
            plot.line(rim, style)
        plots.append(plot.svg(f"The envelope: {across} and {up}"))
    keys = {style: name for style, (name, _) in envelopes.items()} | {"seen": "velocities seen"}
    return f'{legend(keys)}<div class="thirds">{"".join(plots)}</div>'


def true_to_scale(points: Array, total_width: int = WIDTH, margin: float = 4.0) -> Plot:
    """Axes in metres that hold (n, 2) points, with `margin` more along each."""
    x, y = (span_of(points[:, axis], 1.0, 0) for axis in range(2))
    wide = 1.1 * (x[1] - x[0]) + margin
    deep = 1.1 * (y[1] - y[0]) + margin
    width = total_width - svg.LEFT - svg.RIGHT
    height = round(np.clip(width * deep / wide, 260, min(width, 560)))
    scale = max(wide / width, deep / height) / 2
    x, y = ((sum(s) / 2 - scale * n, sum(s) / 2 + scale * n) for s, n in ((x, width), (y, height)))
    return Plot((total_width, height + svg.TOP + svg.BOTTOM), x, y, "x (m)", "y (m)")


def draw_heights(plot: Plot, resolution: float, origin: Array, height: Array, span: Span) -> None:
    """`height` (ny, nx) in colours that run over `span`. Steps are darkened."""
    known = np.isfinite(height)
    steps = (np.abs(np.diff(height, axis=axis, append=np.float32(np.nan))) for axis in range(2))
    light = 1 - np.clip(3 * (np.nan_to_num(np.fmax(*steps)) - 0.04), 0, 0.65)
    levels = np.linspace(*span, len(_LOW_TO_HIGH))
    picture = np.zeros((*known.shape, 4), "u1")
    for channel, shades in enumerate(_LOW_TO_HIGH.T):
        picture[known, channel] = np.interp(height[known], levels, shades) * light[known]
    picture[known, 3] = 255
    draw_picture(plot, picture, resolution, origin)


def draw_picture(plot: Plot, picture: Array, resolution: float, origin: Array) -> None:
    """`picture` is (ny, nx, 4) RGBA bytes, and `origin` is the centre of its cell [0, 0]."""
    png = io.BytesIO()
    Image.fromarray(picture[::-1]).save(png, "png")
    west, south = origin - resolution / 2
    north, east = np.array([south, west]) + resolution * np.array(picture.shape[:2])
    address = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    plot.image(address, (west, east), (south, north))


def _broken(trace: Trace, values: Array) -> Array:
    """With NaN wherever the run jumps."""
    return np.where(trace.joined[:, None], values, np.nan)


def _outline(trace: Trace, values: Array) -> Array:
    """A long line as the lowest and highest of each stretch, so that no peak is lost."""
    times = trace["t"]
    values = _broken(trace, values[:, None])[:, 0]
    if len(times) <= _MAX_POINTS:
        return np.column_stack([times, values])
    starts = np.arange(0, len(times), 1 + 2 * len(times) // _MAX_POINTS)
    ends = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    return np.column_stack([times[starts].repeat(2), ends.ravel()])


def _time_span(trace: Trace) -> Span:
    return 0.0, float(np.max(trace["t"], initial=1.0))


def _cursor(ground: Plot, trace: Trace) -> str:
    """Where on the map the robot is at evenly spaced times, for cursor.js."""
    times = np.linspace(*_time_span(trace), 1000)
    rows = np.searchsorted(trace["t"], times).clip(max=len(trace.rows) - 1)
    places = ground.pixels(*trace["x", "y"][rows].T).round().tolist() if len(trace.rows) else []
    data = json.dumps({"end": times[-1], "places": places}, separators=(",", ":"))
    return f'<script id="places" type="application/json">{data}</script>'

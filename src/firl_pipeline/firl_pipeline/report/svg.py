"""Axes and marks as inline SVG. Colours and dashes are classes in style.css."""

import math
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from firl_geometry.arrays import Array

# margins, px
LEFT = 62
RIGHT = 14
TOP = 22
BOTTOM = 36
Span = tuple[float, float]


def span_of(values: ArrayLike, least: float, margin: float = 0.05) -> Span:
    """A range that holds the finite values, and is at least `least` wide."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    spare = max(least - (high - low), 0) / 2 + margin * max(high - low, least)
    return low - spare, high + spare


class Plot:
    """One pair of axes. Marks are given in the data's units, and are cut off at the frame."""

    def __init__(self, size: tuple[int, int], x: Span, y: Span, x_label: str, y_label: str):
        self._size = size
        self._spans = (x, y)
        self._labels = (x_label, y_label)
        self.width = size[0] - LEFT - RIGHT
        self.height = size[1] - TOP - BOTTOM
        self._marks: list[str] = []

    def pixels(self, x: ArrayLike, y: ArrayLike) -> Array:
        """Points (..., 2), from the top left corner of the frame.

        `x` and `y` are in the axes' units, and are broadcast together.
        """
        (west, east), (south, north) = self._spans
        across = (np.asarray(x, float) - west) / (east - west) * self.width
        down = (north - np.asarray(y, float)) / (north - south) * self.height
        return np.clip(np.stack(np.broadcast_arrays(across, down), axis=-1), -1e6, 1e6)

    def line(self, points: Array, style: str) -> None:
        """A line through (n, 2) points, which NaN interrupts."""
        steps = []
        pen = "M"
        last = None
        for point in self.pixels(points[:, 0], points[:, 1]).round(1).tolist():
            if math.isnan(point[0] + point[1]):
                pen = "M"
                last = None
            elif point != last:
                steps.append(f"{pen}{point[0]:g} {point[1]:g}")
                pen = "L"
                last = point
        self._marks.append(f'<path class="line {style}" d="{"".join(steps)}"/>')

    def dots(self, points: Array, style: str) -> None:
        """Many small points."""
        points = self.pixels(points[:, 0], points[:, 1])
        points = np.unique(points[np.isfinite(points).all(axis=1)].round(), axis=0)
        steps = "".join(f"M{across:g} {down:g}h0" for across, down in points.tolist())
        self._marks.append(f'<path class="dots {style}" d="{steps}"/>')

    def band(self, start: float, end: float, style: str) -> None:
        """Shade a stretch of the x axis."""
        left, right = self.pixels([start, end], 0)[:, 0]
        place = f'x="{left:.1f}" width="{max(right - left, 1.5):.1f}" height="{self.height}"'
        self._marks.append(f'<rect class="{style}" {place}/>')

    def badge(self, point: ArrayLike, text: str, style: str, hint: str) -> None:
        """A disc with a short text, and a hint on hovering."""
        across, down = self.pixels(*np.asarray(point, float)[:2])
        if math.isfinite(across + down):
            self._marks.append(
                f'<g class="badge {style}" transform="translate({across:.1f} {down:.1f})">'
                f'<title>{escape(hint)}</title><circle r="9"/><text>{escape(text)}</text></g>'
            )

    def image(self, address: str, x: Span, y: Span) -> None:
        """A picture over this rectangle."""
        (left, top), (right, bottom) = self.pixels(x, y[::-1])
        size = f'width="{right - left:.2f}" height="{bottom - top:.2f}" preserveAspectRatio="none"'
        self._marks.append(f'<image href="{address}" x="{left:.2f}" y="{top:.2f}" {size}/>')

    def svg(self, title: str, style: str = "") -> str:
        """The element. `title` is for those who cannot see it."""
        width, height = self._size
        x_label, y_label = map(escape, self._labels)
        box = f'width="{self.width}" height="{self.height}"'
        return (
            f'<svg class="{style}" viewBox="{-LEFT} {-TOP} {width} {height}" role="img" '
            f'aria-label="{escape(title)}"><rect class="paper" {box}/>{self._ticks()}'
            f'<svg class="marks" {box}>{"".join(self._marks)}</svg><rect class="frame" {box}/>'
            f'<text class="label" y="-8">{y_label}</text><text class="label end" '
            f'x="{self.width}" y="{self.height + 32}">{x_label}</text></svg>'
        )

    def _ticks(self) -> str:
        parts = []
        for value in _round_values(self._spans[0], self.width / 90):
            x = self.pixels(value, 0)[0]
            parts.append(f'<path class="grid" d="M{x:.1f} 0v{self.height}"/>')
            parts.append(
                f'<text class="mid" x="{x:.1f}" y="{self.height + 16}">{value:.10g}</text>'
            )
        for value in _round_values(self._spans[1], max(self.height / 70, 3)):
            y = self.pixels(0, value)[1]
            parts.append(f'<path class="grid" d="M0 {y:.1f}h{self.width}"/>')
            parts.append(f'<text class="end" x="-6" y="{y + 4:.1f}">{value:.10g}</text>')
        return "".join(parts)


def _round_values(span: Span, count: float) -> list[float]:
    """About `count` multiples of 1, 2 or 5 times a power of ten."""
    rough = (span[1] - span[0]) / count
    power = 10 ** math.floor(math.log10(rough))
    step = min((power * k for k in (1, 2, 5, 10)), key=lambda s: abs(math.log(s / rough)))
    return [k * step for k in range(math.ceil(span[0] / step), math.floor(span[1] / step) + 1)]

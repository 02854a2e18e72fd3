"""Colour bars and legends, as vector shapes. A key stands beside its panel, or lies below it."""

import itertools

import numpy as np

from confevi_app.figures.pen import LEADING, Pen, text_width, wrapped
from confevi_app.scene.panels import Panel
from confevi_app.scene.scales import Bar, colour_table

Legend = tuple[tuple[str, str], ...]

_THICK, _POINT, _TICK, _GAP, _SWATCH = 0.75, 0.75, 0.3, 0.25, 1.3
_LONGEST = 22
"""These are in font sizes."""
_TICKS = 6


def key_width(panel: Panel, length: float, em: float) -> float:
    """Of a key beside a box that is `length` high."""
    if bar := panel.bar:
        return _lettered_width(bar, length, em) + (2 * _GAP + LEADING * len(_name(bar, length, em))) * em
    return max((_SWATCH * em + text_width(text, em) for text, _ in panel.legend), default=0)


def key_height(panel: Panel, length: float, em: float) -> float:
    """Of a key below a box that is `length` wide."""
    if bar := panel.bar:
        return (_THICK + _TICK + LEADING * (1 + len(_name(bar, length, em)))) * em
    return LEADING * em * len(_rows(panel.legend, length, em))


def draw_beside(pen: Pen, panel: Panel, beyond: tuple[bool, bool], x: float, y: float, length: float) -> None:
    """(x, y) is the middle of the key's left side."""
    em = pen.em
    if bar := panel.bar:
        span = _span(length, em)
        ticks = _ticks(bar, span, em, upright=True)
        _strip(pen, bar, beyond, ticks, (x, y + span / 2), np.array([(0, -1), (1, 0)]), span)
        for position, text in ticks:
            at = x + (_THICK + _TICK + _GAP) * em, y + (0.5 - position) * span
            pen.text(text, *at, ha="left", color=pen.theme.muted)
        for i, line in enumerate(_name(bar, length, em)):
            pen.text(line, x + _lettered_width(bar, length, em) + (_GAP + LEADING * (i + 0.5)) * em, y, angle=90)
    for i, entry in enumerate(panel.legend):
        _swatch(pen, *entry, x, y + (i - (len(panel.legend) - 1) / 2) * 1.2 * LEADING * em)


def draw_below(pen: Pen, panel: Panel, beyond: tuple[bool, bool], x: float, y: float, length: float) -> None:
    """(x, y) is the middle of the key's top."""
    em = pen.em
    if bar := panel.bar:
        span = _span(length - max(_widest(bar.ticks(_TICKS), em) - 2 * _POINT * em, 0), em)
        ticks = _ticks(bar, span, em, upright=False)
        _strip(pen, bar, beyond, ticks, (x - span / 2, y), np.eye(2), span)
        y += (_THICK + _TICK + LEADING / 2) * em
        for position, text in ticks:
            pen.text(text, x + (position - 0.5) * span, y, color=pen.theme.muted)
        for i, line in enumerate(_name(bar, length, em), 1):
            pen.text(line, x, y + i * LEADING * em)
    rows = _rows(panel.legend, length, em)
    for i, row in enumerate(rows):
        left = x - max(_row_width(other, em) for other in rows) / 2
        for entry in row:
            _swatch(pen, *entry, left, y + (i + 0.5) * LEADING * em)
            left += _row_width((entry,), em) + em


def _strip(
    pen: Pen,
    bar: Bar,
    beyond: tuple[bool, bool],
    ticks: list[tuple[float, str]],
    origin: tuple[float, float],
    directions: np.ndarray,
    span: float,
) -> None:
    """`directions` are along the bar and across it. Each colour runs on under the next, so that no seam shows."""

    def placed(points: list) -> np.ndarray:
        return origin + np.multiply(points, (span, _THICK * pen.em)) @ directions

    colours = colour_table(bar.colormap) / 255
    tips = [
        (end + way * passed * _POINT * pen.em / span, 0.5)
        for end, way, passed in zip((0, 1), (-1, 1), beyond, strict=True)
    ]
    outline = [(0, 0), tips[0], (0, 1), (1, 1), tips[1], (1, 0), (0, 0)]
    steps = [(i / len(colours), min((i + 8) / len(colours), 1)) for i in range(len(colours))]
    ends = [[(0, 0), tips[0], (0, 1), (0.1, 0.5)], [(1, 0), tips[1], (1, 1), (0.9, 0.5)]]
    shapes = [*ends, *([(start, 0), (stop, 0), (stop, 1), (start, 1)] for start, stop in steps)]
    pen.fill(placed(shapes), [*colours[[0, -1]], *colours])
    marks = [point for at, _ in ticks for point in ((np.nan, np.nan), (at, 1), (at, 1 + _TICK / _THICK))]
    pen.line(placed([*outline, *marks]), pen.theme.muted)


def _ticks(bar: Bar, span: float, em: float, *, upright: bool) -> list[tuple[float, str]]:
    """The most round values whose labels stay clear of each other."""
    for count in range(_TICKS, 1, -1):
        ticks = bar.ticks(count)
        pitch = 1.8 * em if upright else _widest(ticks, em) + 0.8 * em
        if all((high - low) * span >= pitch for (low, _), (high, _) in itertools.pairwise(ticks)):
            return ticks
    return [ticks[0], ticks[-1]] if (ticks[-1][0] - ticks[0][0]) * span >= pitch - 0.5 * em else ticks[-1:]


def _span(length: float, em: float) -> float:
    return float(np.clip(min(length - 2 * _POINT * em, 0.85 * length), em, _LONGEST * em))


def _widest(ticks: list[tuple[float, str]], em: float) -> float:
    return max(text_width(text, em) for _, text in ticks)


def _lettered_width(bar: Bar, length: float, em: float) -> float:
    return (_THICK + _TICK + _GAP) * em + _widest(_ticks(bar, _span(length, em), em, upright=True), em)


def _name(bar: Bar, length: float, em: float) -> list[str]:
    """The units stay in one piece."""
    units = bar.label.removeprefix(bar.name).strip()
    return wrapped([*bar.name.split(), *([units] if units else [])], length + 2 * em, em, most=3)


def _swatch(pen: Pen, text: str, colour: str, x: float, y: float) -> None:
    square = (x, y) + 0.9 * pen.em * np.array([(0, -0.5), (1, -0.5), (1, 0.5), (0, 0.5), (0, -0.5)])
    pen.fill([square], [colour])
    pen.line(square, pen.theme.muted)
    pen.text(text, x + _SWATCH * pen.em, y, ha="left")


def _row_width(row: Legend, em: float) -> float:
    return sum((_SWATCH + 1) * em + text_width(text, em) for text, _ in row) - em


def _rows(legend: Legend, length: float, em: float) -> list[Legend]:
    return [legend] if legend and _row_width(legend, em) <= length + 2 * em else [(entry,) for entry in legend]

"""The lines and text around the data, as plain geometry: the live view and vector figures draw the same marks."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from confevi_app.scene.axes import Axis
from confevi_app.scene.lettering import shortened, text_width
from confevi_app.scene.projection import Projection
from confevi_app.scene.scales import Bar
from confevi_app.scene.themes import Theme

Ticks = list[tuple[float, str]]

_MOST_TICKS = 7
_TICK = 0.3
_GAP = 0.3
_ROOM = np.array([0.6, 0.0])
_SHORTEST_LABELLED = 2.5
"""Lengths here are in font sizes."""


class Line(NamedTuple):
    """`points` is (n, 2) in pixels, and a row of NaN breaks it. A line that is `behind` goes under the image."""

    points: np.ndarray
    colour: str
    width: float
    behind: bool = False


class Label(NamedTuple):
    """Text centred on a pixel, turned anticlockwise by `angle` degrees."""

    text: str
    x: float
    y: float
    angle: float = 0.0


class Picture(NamedTuple):
    """One panel. `image` is (height, width, 4) uint8. `beyond` says whether values pass each end of the colour bar."""

    image: np.ndarray
    lines: tuple[Line, ...]
    labels: tuple[Label, ...]
    beyond: tuple[bool, bool]


class Ruler(NamedTuple):
    """An axis as it is lettered: its name, and (share, text) for about a given number of ticks."""

    name: str
    ticks: Callable[[int], Ticks]


class Marking(NamedTuple):
    """All that a panel's marks depend on. `axes` is empty when they are hidden, and `bar` is a curve's upright axis."""

    axes: tuple[Axis, ...]
    bar: Bar | None
    probe: tuple[float, ...] | None
    theme: Theme
    font_size: float

    def margins(self, shown: np.ndarray) -> tuple[float, ...]:
        """Room for the ticks and names: left, top, right, bottom."""
        em = self.font_size
        widths = [max(text_width(text, em) for _, text in ruler.ticks(_MOST_TICKS)) for ruler in self._rulers(shown)]
        if not widths:
            return (0.3 * em,) * 4
        if len(widths) == 2:
            return widths[1] + 2.4 * em, 0.7 * em, widths[0] / 2 + 0.2 * em, 3.3 * em
        foot = 2.0 if max(len(axis.label) for axis in self.axes[:2]) <= 2 else 2.7 + 0.25 * max(widths[:2]) / em
        return max(widths[2], widths[1] / 2) + 2.3 * em, 0.5 * em, max(widths[:2]) / 2 + 0.6 * em, foot * em

    def draw(self, projection: Projection) -> tuple[tuple[Line, ...], tuple[Label, ...]]:
        rulers, style = self._rulers(projection.shown), (self.theme, self.font_size)
        lines, labels = _box(projection, rulers, *style) if rulers else ((), ())
        return lines + (_crosshair(projection, self.probe, *style) if self.probe else ()), labels

    def _rulers(self, shown: np.ndarray) -> list[Ruler]:
        along = [Ruler(axis.label, partial(axis.ticks, span)) for axis, span in zip(self.axes, shown, strict=False)]
        return [*along, Ruler(self.bar.label, self.bar.ticks)] if along and self.bar else along


def broken(pieces: list[np.ndarray]) -> np.ndarray:
    """Several runs of points as the points of one `Line`."""
    return np.vstack([np.empty((0, 2)), *(np.vstack([piece, (np.nan, np.nan)]) for piece in pieces)])


def _box(
    projection: Projection, lettered: list[Ruler], theme: Theme, font_size: float
) -> tuple[tuple[Line, ...], tuple[Label, ...]]:
    """The edges of the box, and ticks along its left and lower outline."""
    shown = np.vstack([projection.shown, (0, 1)])[: len(lettered)]
    middle = projection.pixels(shown.mean(axis=1))
    outline: list[np.ndarray] = []
    far: list[np.ndarray] = []
    near: list[np.ndarray] = []
    labels: list[Label] = []
    taken: list[np.ndarray] = []
    for i in reversed(range(len(lettered))):
        edges = _edges(shown, i)
        ends = projection.pixels(edges)
        along = ends[0, 1] - ends[0, 0]
        if (length := float(np.hypot(*along))) < 1e-6:
            continue
        outward = np.array([-along[1], along[0]]) / length
        outward *= np.sign(-outward[0] if abs(outward[1]) < 1e-6 or i == 2 else outward[1]) or 1
        reach = (ends[:, 0] - middle) @ outward
        for edge, pixels, distance in zip(edges, ends, reach, strict=True):
            facing = not projection.flat and (edge.mean(axis=0) - shown.mean(axis=1)) * projection.sides
            inner = abs(distance) < reach.max() - 1e-6
            (outline if not inner else near if facing @ projection.basis[2] > 0 else far).append(pixels)
        if length > _SHORTEST_LABELLED * font_size:
            ticks, texts = _letter(lettered[i], ends[reach.argmax()], shown[i], outward, font_size, projection.size)
            kept = [label for label in texts if _claim(label, taken, projection.size, font_size)]
            outline, labels = outline + ticks, labels + kept
    width = font_size / 12
    lines = (
        Line(broken(far), theme.line + "90", width, behind=True),
        Line(broken(outline), theme.muted if projection.flat else theme.line, width, behind=not projection.flat),
        Line(broken(near), theme.line + "70", width),
    )
    return tuple(line for line in lines if len(line.points)), tuple(labels)


def _crosshair(projection: Projection, position: tuple[float, ...], theme: Theme, font_size: float) -> tuple[Line, ...]:
    """A ring on the probed cell, and in 3D a line through it along each axis, which tells its depth."""
    shown = projection.shown
    if not ((shown[:, 0] <= position) & (position <= shown[:, 1])).all():
        return ()
    if len(position) == 1:
        return (Line(projection.pixels(np.array([(*position, 0), (*position, 1)])), theme.muted, font_size / 12),)
    turn = np.linspace(0, 2 * np.pi, 33)
    ring = projection.pixels(np.array(position)) + 0.4 * font_size * np.column_stack([np.cos(turn), np.sin(turn)])
    spokes = [np.where(np.arange(len(position)) == i, shown.T, position) for i in range(len(position))]
    return (
        Line(broken([projection.pixels(spoke) for spoke in spokes]), theme.ink + "70", font_size / 12),
        Line(ring, theme.paper, font_size / 3.5),
        Line(ring, theme.ink, font_size / 8),
    )


def _edges(shown: np.ndarray, along: int) -> np.ndarray:
    """(edges, 2 ends, axes): the edges that run along one axis."""
    corners = itertools.product(*(span[:1] if i == along else span for i, span in enumerate(shown)))
    return np.array([np.where(np.arange(len(shown)) == along, shown.T, corner) for corner in corners])


def _letter(
    ruler: Ruler, ends: np.ndarray, span: np.ndarray, outward: np.ndarray, font_size: float, size: tuple[int, int]
) -> tuple[list[np.ndarray], list[Label]]:
    along = ends[1] - ends[0]
    length = float(np.hypot(*along))
    half = np.array([max(text_width(text, font_size) for _, text in ruler.ticks(_MOST_TICKS)), 0.8 * font_size]) / 2
    pitch = max(2 * half @ np.abs(along / length) + font_size, 2.6 * font_size)
    ticks, labels = [], []
    for share, text in ruler.ticks(int(np.clip(length / pitch + 1, 2, _MOST_TICKS))):
        foot = ends[0] + along * (share - span[0]) / (span[1] - span[0])
        clear = np.abs(outward) @ (text_width(text, font_size) / 2, half[1])
        ticks.append(np.array([foot, foot + outward * _TICK * font_size]))
        labels.append(Label(text, *(foot + outward * ((_TICK + _GAP) * font_size + clear))))
    angle = (np.degrees(np.arctan2(-along[1], along[0])) + 89.9) % 180 - 89.9
    distance = (_TICK + _GAP + 0.9) * font_size + 2 * half @ np.abs(outward)
    name = shortened(ruler.name, min(max(1.15 * length, 7.5 * font_size), 0.95 * min(size)), font_size)
    label = Label(name, *(ends.mean(axis=0) + outward * distance))._replace(angle=round(angle) if len(name) > 2 else 0)
    return ticks, [*labels, _nudged(label, along / length, size, font_size)]


def _nudged(label: Label, along: np.ndarray, size: tuple[int, int], font_size: float) -> Label:
    """A name that sticks out of the picture slides back in: along its edge first, so as to keep off the ticks."""
    at, half = np.array([label.x, label.y]), _half_size(label, font_size)
    main = np.abs(along).argmax()
    shift = (np.clip(at, half, size - half) - at)[main] / along[main]
    moved = np.clip(at + along * shift, half, size - half)
    return label._replace(x=moved[0], y=moved[1]) if (np.abs(moved - at) <= half + font_size).all() else label


def _half_size(label: Label, font_size: float) -> np.ndarray:
    cos, sin = abs(np.cos(np.radians(label.angle))), abs(np.sin(np.radians(label.angle)))
    return np.array([[cos, sin], [sin, cos]]) @ (text_width(label.text, font_size), font_size) / 2


def _claim(label: Label, taken: list[np.ndarray], size: tuple[int, int], font_size: float) -> bool:
    """Whether a label fits in the picture without touching an earlier one. If it does, its place is taken."""
    half = _half_size(label, font_size)
    low, high = np.subtract((label.x, label.y), half), np.add((label.x, label.y), half)
    if (low < -1).any() or (high > np.add(size, 1)).any():
        return False
    if not label.angle:
        if any(
            (low < other[1] + _ROOM * font_size).all() and (high > other[0] - _ROOM * font_size).all()
            for other in taken
        ):
            return False
        taken.append(np.array([low, high]))
    return True

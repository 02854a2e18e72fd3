"""Which of a grid's dimensions is drawn as x, y and z, which way it points, and how long it is on the screen."""

from dataclasses import dataclass, replace

import numpy as np

from confevi_app.scene.ticks import number, spread_ticks, ticks
from confevi_app.view import Camera
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.wording import with_units

_THINNEST = 8
"""Sides more unequal than this are not drawn to scale."""
_STRETCHED = 4
"""Depths whose levels are more unequal than this are drawn level by level."""


@dataclass(frozen=True)
class Axis:
    """One side of the box. `start` is the coordinate at its left, front or bottom end, and `stop` at the other.

    Longitudes that pass the end of the user's circle are counted on, and labelled from `circle_start` again.
    If there are `levels`, from start to stop, each takes an equal part of the side.
    """

    name: str
    units: str
    start: float
    stop: float
    circle_start: float | None = None
    long_name: str = ""
    levels: tuple[float, ...] = ()

    @property
    def title(self) -> str:
        """The long name where that is one word, since a dimension may be called `nVertLevels`."""
        return self.long_name if self.long_name.isalpha() else self.name

    @property
    def label(self) -> str:
        return with_units(self.title, self.units)

    def at(self, share: float) -> float:
        """The coordinate this far along the side."""
        if self.levels:
            return float(np.interp(share, *self._knots))
        return self.start + share * (self.stop - self.start)

    def share(self, coordinates: np.ndarray) -> np.ndarray:
        if self.levels:
            return np.interp(coordinates, *self._knots[::-1, ::-1])
        return (coordinates - self.start) / (self.stop - self.start)

    def ticks(self, span: tuple[float, float], count: int) -> list[tuple[float, str]]:
        """(share, text) of round coordinates within a span of shares."""
        low, high = sorted(map(self.at, span))
        found = spread_ticks(low, high, count, self.share) if self.levels else []
        values, texts = zip(*found or ticks(low, high, count, degrees=self.units.startswith("°")), strict=True)
        if self.circle_start is not None:
            wrapped = (np.array(values) - self.circle_start) % 360 + self.circle_start
            texts = tuple(number(value, values[1] - values[0], False) for value in wrapped.round(9))
        return list(zip(self.share(np.array(values)).tolist(), texts, strict=True))

    @property
    def _knots(self) -> np.ndarray:
        """Rising shares, and their coordinates, which fall."""
        shares = (np.arange(len(self.levels)) + 0.5) / len(self.levels)
        return np.array([(0, *shares, 1), (self.start, *self.levels, self.stop)])


def drawn_dims(grid: Grid) -> list[str]:
    """The dimensions that are longer than one cell, as x, y, z."""
    return [dim for dim in grid.xyz if dim and grid.shape[grid.dims.index(dim)] > 1] or [grid.dims[-1]]


def centres(grid: Grid, dim: str) -> np.ndarray:
    """The cells' coordinates, or their indices where coordinates repeat or are missing."""
    values = grid.axis(dim)
    if _wraps(grid, dim) and np.diff(np.sort(grid.coords[dim].values)).max() < 1.5 * np.abs(np.diff(values)).max():
        values = grid.coords[dim].values.astype(float)  # a whole circle can be cut where the user's numbers restart
    return values if np.unique(values[np.isfinite(values)]).size == values.size else np.arange(float(values.size))


def axis_of(grid: Grid, dim: str, *, upright: bool) -> Axis:
    """The side runs between the outer edges of the end cells. An upright depth or pressure grows downwards."""
    values, attrs = np.sort(centres(grid, dim)), _attrs(grid, dim)
    steps = np.diff(values) if values.size > 1 else np.ones(1)
    ends = float(values[0] - steps[0] / 2), float(values[-1] + steps[-1] / 2)
    units = str(attrs.get("units", ""))
    by_nature = "depth" in dim.lower() or units.lower() in ("pa", "hpa", "mbar", "millibar", "dbar")
    down = str(attrs.get("positive", "down" if by_nature else "up")).lower() == "down"
    start, stop = ends[::-1] if down and upright else ends
    circle_start = (-180.0 if grid.coords[dim].min() < 0 else 0.0) if _wraps(grid, dim) else None
    return Axis(dim, _short(units), start, stop, circle_start, str(attrs.get("long_name", "")))


def stretched(axis: Axis, grid: Grid) -> Axis:
    """An ocean's levels are thin where most happens. To scale, its thermocline would be a film on the top."""
    levels = np.sort(centres(grid, axis.name))
    steps = np.diff(levels)
    uneven = axis.start > axis.stop and steps.max() > _STRETCHED * steps.min()
    return replace(axis, levels=tuple(levels[::-1].tolist())) if uneven else axis


def proportions(axes: tuple[Axis, ...]) -> np.ndarray:
    """The sides of the box, the longest being 1: to scale where the axes share their units."""
    sides = np.array([abs(axis.stop - axis.start) for axis in axes])
    kinds = [axis.units[:1] if axis.units.startswith("°") else axis.units for axis in axes]
    if len(axes) == 1:
        return sides / sides
    if kinds[0] != kinds[1] or sides[:2].max() > _THINNEST * sides[:2].min():
        sides[:2] = (1.0, 0.6) if sides[0] >= sides[1] or kinds[0] != kinds[1] else (0.6, 1.0)
        kinds[0] = "not to scale"
    if axes[-1].levels:
        sides[2] = 0.6 * sides[:2].min()
    elif len(axes) == 3 and (kinds[2] != kinds[0] or not 1 / _THINNEST <= sides[2] / sides[:2].max() <= _THINNEST):
        sides[2] = 0.45 * sides[:2].max()
    return sides / sides.max()


def is_basin(axes: tuple[Axis, ...]) -> bool:
    """Whether it is a volume whose upright axis grows downwards. Its masked cells are then ground."""
    return len(axes) == 3 and axes[2].start > axes[2].stop


def first_camera(axes: tuple[Axis, ...]) -> Camera:
    """Layers rise and fall with latitude, so a basin is seen from the east. The globe is seen like a map."""
    if not is_basin(axes) or axes[1].units != "°N":
        return Camera()
    return Camera(-14, 38) if abs(axes[0].stop - axes[0].start) > 180 else Camera(66, 24)


def _wraps(grid: Grid, dim: str) -> bool:
    return dim in grid.coords and bool((np.abs(grid.axis(dim) - grid.coords[dim].values) > 180).any())


def _attrs(grid: Grid, dim: str) -> dict:
    return grid.coords[dim].attrs if dim in grid.coords else {}


def _short(units: str) -> str:
    name = units.lower().replace("degrees", "degree").replace("_", "")
    return {"degreeeast": "°E", "degreee": "°E", "degreenorth": "°N", "degreen": "°N", "degree": "°"}.get(name, units)

"""The evenly spaced cells that are drawn, and how a grid's values reach them. Only this module knows axis order.

A drawn array is indexed [z, y, x], each from the axis's start, and fills its window exactly. Positions are shares of
the whole box, in the order x, y, z.
"""

import math

import numpy as np

from confevi_app.scene.axes import Axis, axis_of, centres, drawn_dims, proportions, stretched
from confevi_core.ensemble.grid import ROUNDING, Grid
from confevi_core.ensemble.resampling import resampler

Window = tuple[tuple[float, float], ...]

_MOST_CELLS = {1: 4096, 2: 1024, 3: 128}
"""An uneven axis is refined to show its thinnest cell, up to this many cells."""
_DRAFT_CELLS = 1.3 * 64**3


class Lattice:
    def __init__(self, grid: Grid, *, to_scale: bool = False) -> None:
        """Unless it is `to_scale`, a volume with very uneven depths gives each level the same height."""
        self._mesh = None if grid.structured else resampler(grid)
        self._grid = grid = self._mesh.grid if self._mesh else grid
        dims = drawn_dims(grid)
        self.ndim = len(dims)
        self.axes = tuple(axis_of(grid, dim, upright=0 < i == self.ndim - 1) for i, dim in enumerate(dims))
        if self.ndim == 3 and not to_scale:
            self.axes = (*self.axes[:2], stretched(self.axes[2], grid))
        self.sides = proportions(self.axes)
        self._sources = [grid.dims.index(dim) for dim in dims]
        self._centres = [axis.share(centres(grid, axis.name)) for axis in self.axes]
        self._even = [_is_even(shares) for shares in self._centres]
        self.cells = tuple(self._count(shares) for shares in self._centres)

    @property
    def draft_stride(self) -> int:
        """The smallest stride that leaves few enough cells to follow a slider."""
        stride = 1
        while not self._mesh and math.prod(-(-size // stride) for size in self._grid.shape) > _DRAFT_CELLS:
            stride += 1
        return stride

    def window(self, crop: Window) -> Window:
        """The crop, widened to whole cells."""
        parts = ((_part(span, count), count) for span, count in zip(crop, self.cells, strict=False))
        return tuple((part.start / count, part.stop / count) for part, count in parts)

    def arrange(self, values: np.ndarray, window: Window, stride: int = 1) -> np.ndarray:
        """Values on the grid, at a stride, as a drawn array."""
        values = self._mesh(values) if self._mesh else values
        unused = [i for i in range(values.ndim) if i not in self._sources]
        values = values.transpose(*unused, *self._sources[::-1])[(0,) * len(unused)]
        for i, span in enumerate(window):
            shares, along = self._centres[i][::stride], self.ndim - 1 - i
            if self._even[i]:
                values = np.flip(values, along) if shares[0] > shares[-1] else values
                values = values[(slice(None),) * along + (_part(span, len(shares)),)]
            else:
                count = -(-self.cells[i] // stride)
                wanted, order = ((np.arange(count) + 0.5) / count)[_part(span, count)], np.argsort(shares)
                values = resample(values.take(order, along), along, np.interp(wanted, shares[order], range(len(order))))
        return np.ascontiguousarray(values, dtype=np.float32)

    def index_at(self, shares: np.ndarray) -> tuple[int, ...] | None:
        """The grid's cell nearest to a position, or None off a mesh."""
        index = [0] * len(self._grid.shape)
        for source, known, share in zip(self._sources, self._centres, shares, strict=False):
            index[source] = int(np.abs(known - share).argmin())
        return self._mesh.source_index(tuple(index)) if self._mesh else tuple(index)

    def position_of(self, index: tuple[int, ...]) -> tuple[float, ...]:
        if self._mesh:
            return tuple(_share_on_mesh(axis, self._mesh.mesh, index) for axis in self.axes)
        return tuple(float(known[index[source]]) for source, known in zip(self._sources, self._centres, strict=True))

    def _count(self, shares: np.ndarray) -> int:
        if _is_even(shares):
            return len(shares)
        return max(len(shares), min(round(1 / np.diff(np.sort(shares)).min()), _MOST_CELLS[self.ndim]))


def resample(values: np.ndarray, along: int, at: np.ndarray) -> np.ndarray:
    """Interpolate linearly at fractional indices. Beside a mask the nearest value is taken, so masks keep size."""
    at = np.clip(at, 0, values.shape[along] - 1)
    below, above = values.take(np.floor(at).astype(int), along), values.take(np.ceil(at).astype(int), along)
    weight = (at % 1).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1 - along))
    with np.errstate(invalid="ignore", over="ignore"):
        blend = below + weight * (above - below)
    gaps = np.isnan(blend)
    return np.where(gaps, np.where(weight < 0.5, below, above), blend) if gaps.any() else blend


def indices(shares: np.ndarray, span: tuple[float, float], count: int) -> np.ndarray:
    """The fractional indices of positions, along an axis whose `count` cells fill `span`."""
    return (shares - span[0]) / (span[1] - span[0]) * count - 0.5


def _share_on_mesh(axis: Axis, mesh: Grid, index: tuple[int, ...]) -> float:
    at = dict(zip(mesh.dims, index, strict=True))
    value = (
        mesh.axis(axis.name)[at[axis.name]]
        if axis.name in at
        else float(mesh.coords[axis.name][at[str(mesh.point_dim)]])
    )
    turns = (0, 360, -360) if axis.name.lower().startswith("lon") else (0,)
    return float(np.clip(min(axis.share(np.add(value, turns)), key=lambda share: abs(share - 0.5)), 0, 1))


def _is_even(shares: np.ndarray) -> bool:
    even = (np.arange(len(shares)) + 0.5) / len(shares)
    return bool(min(np.abs(shares - even).max(), np.abs(shares - even[::-1]).max()) < 2 * ROUNDING / len(shares))


def _part(span: tuple[float, float], count: int) -> slice:
    start = min(math.floor(span[0] * count + 1e-6), count - 1)
    return slice(start, max(math.ceil(span[1] * count - 1e-6), start + 1))

"""Quantities: one number from a field, such as its mean over a box."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.voxelwise.outer import Outer
from confevi_core.voxelwise.running import dots
from confevi_core.voxelwise.slabs import slabs

MEASURES = ("mean", "integral", "maximum", "minimum", "volume_above")
SUMS = MEASURES[:2]
Box = Mapping[str, Sequence[float]]
_WORST: dict[Any, float] = {"maximum": -math.inf, "minimum": math.inf}


@dataclass(frozen=True)
class Quantity:
    """One number from a field. Means, integrals and volumes are weighted by cell size.

    Args:
        measure: "mean", "integral", "maximum", "minimum", "volume_above", or a function of the field as a DataArray.
        box: `{axis: (low, high)}` in the grid's coordinates. It holds the cells whose centres lie in it.
        threshold: The value that "volume_above" counts from.
        name: What tables and plots call it. Default: a description.
    """

    measure: str | Callable[[Any], float]
    box: Box = field(default_factory=dict, kw_only=True)
    threshold: float | None = field(default=None, kw_only=True)
    name: str = field(default="", kw_only=True, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.measure) and self.measure not in MEASURES:
            raise ConfeviError(f"A quantity is one of {', '.join(MEASURES)} or a function, but got {self.measure!r}.")
        if self.measure == "volume_above":
            if not (isinstance(self.threshold, Real) and math.isfinite(self.threshold)):
                raise ConfeviError(f"volume_above needs a number as its threshold, but got {self.threshold!r}.")
            object.__setattr__(self, "threshold", float(self.threshold))
        elif self.threshold is not None:
            raise ConfeviError("Only volume_above has a threshold. Leave it out.")
        if not isinstance(self.box, Mapping):
            raise ConfeviError(f"A box maps axes to pairs, such as {{'x': (0, 1)}}, but got {self.box!r}.")
        object.__setattr__(self, "box", {str(axis): _ends(axis, ends) for axis, ends in self.box.items()})
        object.__setattr__(self, "name", str(self.name) or self._description())

    def units(self, grid: Grid) -> str:
        """Empty where they are unknown."""
        if self.measure in ("mean", "maximum", "minimum"):
            return grid.units
        lengths = [str(grid.coords[axis].attrs.get("units", "")) if axis in grid.coords else "" for axis in grid.dims]
        if callable(self.measure) or not all(lengths) or (self.measure == "integral" and not grid.units):
            return ""
        powers = [length + ("", "²", "³")[lengths.count(length) - 1] for length in dict.fromkeys(lengths)]
        return " ".join([grid.units] * (self.measure == "integral") + powers)

    def _description(self) -> str:
        what = getattr(self.measure, "__name__", "function").strip("<>") if callable(self.measure) else self.measure
        what = what if self.threshold is None else f"volume above {self.threshold:g}"
        return ", ".join([what, *(f"{axis} {low:.4g} to {high:.4g}" for axis, (low, high) in self.box.items())])


def as_quantities(given: Any) -> tuple[Quantity, ...]:
    """One quantity or several, each of which may be a bare measure."""
    items = given if isinstance(given, list | tuple) else [given]
    return tuple(item if isinstance(item, Quantity) else Quantity(item) for item in items)


def positions(grid: Grid) -> dict[str, np.ndarray]:
    """Where the cells' centres lie along each axis that a box may name. Each broadcasts to the grid's shape."""
    found = {}
    for index, dim in enumerate(grid.dims):
        axes = dict(zip(grid.point_coords, grid.points.T, strict=True)) if dim == grid.point_dim else {}
        for axis, values in (axes or {dim: grid.axis(dim)}).items():
            found[axis] = values.reshape([-1 if other == index else 1 for other in range(len(grid.dims))])
    return found


def dim_of(grid: Grid, axis: str) -> int:
    """The dimension along which one of those axes varies."""
    return grid.dims.index(axis if axis in grid.dims and axis not in grid.point_coords else str(grid.point_dim))


class Gauge:
    """A quantity laid on a grid, ready to be read off flattened fields. It holds nothing as large as one of them."""

    def __init__(self, quantity: Quantity, grid: Grid, valid: Tensor) -> None:
        self.quantity, self.grid, self._valid = quantity, grid, valid.numpy()
        within, axes = [np.ones(size, bool) for size in grid.shape], positions(grid)
        for axis, (low, high) in quantity.box.items():
            if axis not in axes:
                raise ConfeviError(f"The box names the axis {axis!r}, but the axes are {listing(list(axes))}.")
            slack = 1e-6 * np.ptp(axes[axis])  # coordinates are often stored in float32
            within[dim_of(grid, axis)] &= ((axes[axis] >= low - slack) & (axes[axis] <= high + slack)).ravel()
        self._box, self._slabs = Outer(within), slabs((len(valid),))
        if not (any(self.inside(cells).any() for cells in self._slabs) and (grid.structured or self.size > 0)):
            spans = ", ".join(f"{axis} {values.min():g} to {values.max():g}" for axis, values in axes.items())
            raise ConfeviError(f"The box of {quantity.name!r} holds no cell with a value. The cells span {spans}.")

    def inside(self, cells: slice = slice(None)) -> np.ndarray:
        """Which of these cells lie in the box, and have a value."""
        return self._box[cells] & self._valid[cells] if self.quantity.box else self._valid[cells]

    @cached_property
    def size(self) -> float:
        """Of all the cells inside."""
        valid = torch.from_numpy(self._valid)
        return sum(float(self._weighted(valid[None, cells], cells)[0]) for cells in self._slabs)

    @cached_property
    def factor(self) -> float:
        return 1 / self.size if self.quantity.measure == "mean" else 1.0

    def __call__(self, values: Tensor) -> float:
        """The quantity of one field (voxels,)."""
        if callable(self.quantity.measure):
            return self._own(values.where(torch.from_numpy(self.inside()), math.nan))
        return float(self.read(((slice(1), cells, values[None, cells]) for cells in self._slabs), 1)[0])

    def read(self, pieces: Iterable[tuple[slice, slice, Tensor]], count: int) -> np.ndarray:
        """The quantity of `count` fields, given as (rows, cells, values). A user's function needs whole ones."""
        measure = self.quantity.measure
        found = np.full(count, _WORST.get(measure, 0.0))
        for rows, cells, values in pieces:
            if measure not in _WORST:
                counted = values if self.quantity.threshold is None else values > self.quantity.threshold
                found[rows] += self._weighted(counted, cells)
            elif (inside := self.inside(cells)).any():
                kept = values if inside.all() else values.where(torch.from_numpy(inside), _WORST[measure])
                pick = np.maximum if measure == "maximum" else np.minimum
                found[rows] = pick(found[rows], pick.reduce(kept.numpy(), 1))
        return found * self.factor

    def judged(self, said: Callable[[slice], Tensor], spread: float) -> tuple[float, float]:
        """A prediction's quantity, and how large an error to expect, up to a factor that calibration finds.

        `said` gives the prediction and its deviation (2, cells) in any slab. `spread` is the expected relative error.
        """
        if callable(self.quantity.measure):
            return self(said(slice(None))[0]), spread
        if self.quantity.measure in SUMS:
            value, scale = self.read(((slice(2), cells, said(cells)) for cells in self._slabs), 2).tolist()
            return value, scale
        # The other measures rise with every voxel. A volume can always be out by a cell.
        found = self.read((piece for cells in self._slabs for piece in _with_ends(said(cells), cells)), 3).tolist()
        cell = self._cell_size if self.quantity.measure == "volume_above" else 0.0
        return found[0], (found[1] - found[2]) / 2 + cell

    @cached_property
    def _cell_size(self) -> float:
        return self.size / sum(np.count_nonzero(self.inside(cells)) for cells in self._slabs)

    @cached_property
    def _sizes(self) -> Outer | float:
        """One number, if all cells are alike."""
        widths = [self.grid.widths(dim).astype(float) for dim in self.grid.dims]
        return Outer(widths) if any(map(np.ptp, widths)) else math.prod(float(along[0]) for along in widths)

    def _weighted(self, values: Tensor, cells: slice) -> np.ndarray:
        inside, sizes = self.inside(cells), self._sizes
        weights, each = (sizes[cells] * inside, 1.0) if isinstance(sizes, Outer) else (inside, sizes)
        return dots(values, torch.from_numpy(weights)).numpy() * each

    def _own(self, values: Tensor) -> float:
        assert callable(self.quantity.measure)
        result = self.quantity.measure(self.grid.label(values.numpy().reshape(self.grid.shape)))
        try:
            number = float(result)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            got = repr(result) if isinstance(result, float | None) else f"a {type(result).__name__}"
            raise ConfeviError(f"The function {self.quantity.name!r} must return one finite number, but gave {got}.")
        return number


def _with_ends(said: Tensor, cells: slice) -> list[tuple[slice, slice, Tensor]]:
    """A prediction as row 0, and a deviation above and below it as rows 1 and 2, with every digit of that kept."""
    (prediction, deviation), ends = said.numpy(), np.empty(said.shape)
    np.add(prediction, deviation, out=ends[0], dtype=float)
    np.subtract(prediction, deviation, out=ends[1], dtype=float)
    return [(slice(1), cells, said[:1]), (slice(1, 3), cells, torch.from_numpy(ends))]


def _ends(axis: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, () if isinstance(ends, str) else ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low <= high:
        raise ConfeviError(f"The box along {axis!r} must be two numbers, low and then high, but got {ends!r}.")
    return low, high

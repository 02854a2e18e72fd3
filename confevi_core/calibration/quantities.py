"""Quantities: one number from a field, such as its mean over a box."""

import math
from collections.abc import Callable, Mapping, Sequence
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
from confevi_core.voxelwise.slabs import slabs

MEASURES = ("mean", "integral", "maximum", "minimum", "volume_above")
SUMS = MEASURES[:2]
Box = Mapping[str, Sequence[float]]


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


class Gauge:
    """A quantity laid on a grid, ready to be read off flattened fields."""

    def __init__(self, quantity: Quantity, grid: Grid, valid: Tensor) -> None:
        self.quantity, self.grid = quantity, grid
        inside, axes = valid.numpy().reshape(grid.shape).copy(), positions(grid)
        for axis, (low, high) in quantity.box.items():
            if axis not in axes:
                raise ConfeviError(f"The box names the axis {axis!r}, but the axes are {listing(list(axes))}.")
            slack = 1e-6 * np.ptp(axes[axis])  # coordinates are often stored in float32
            inside &= (axes[axis] >= low - slack) & (axes[axis] <= high + slack)
        self._inside, self._whole = inside, bool(inside.all())
        if not (inside.any() and (grid.structured or self.sizes.sum() > 0)):
            spans = ", ".join(f"{axis} {values.min():g} to {values.max():g}" for axis, values in axes.items())
            raise ConfeviError(f"The box of {quantity.name!r} holds no cell with a value. The cells span {spans}.")

    @cached_property
    def cells(self) -> Tensor:
        return torch.from_numpy(np.flatnonzero(self._inside))

    @cached_property
    def sizes(self) -> Tensor:
        """Of those cells."""
        sizes = self.grid.cell_sizes()
        return torch.from_numpy(sizes.ravel() if self._whole else sizes[self._inside])

    @cached_property
    def factor(self) -> float:
        return 1 / float(self.sizes.sum()) if self.quantity.measure == "mean" else 1.0

    def __call__(self, values: Tensor) -> float:
        """The quantity of one field (voxels,)."""
        inside = values if self._whole else values.index_select(0, self.cells)
        match self.quantity.measure:
            case "mean" | "integral":
                return self._weighted(inside) * self.factor
            case "maximum":
                return float(inside.max())
            case "minimum":
                return float(inside.min())
            case "volume_above":
                return self._weighted(inside > self.quantity.threshold)  # type: ignore[operator]
        return self._own(torch.full_like(values, math.nan).index_copy_(0, self.cells, inside))

    def scale(self, prediction: Tensor, deviation: Tensor, spread: float) -> float:
        """How large an error to expect, up to a factor that calibration finds. `spread` is the relative one."""
        if callable(self.quantity.measure):
            return spread
        if self.quantity.measure in SUMS:
            return self(deviation)
        # The other measures rise with every voxel. A volume can always be out by a cell.
        reach = (self(prediction.double() + deviation) - self(prediction.double() - deviation)) / 2
        return reach + (float(self.sizes.mean()) if self.quantity.measure == "volume_above" else 0.0)

    def _weighted(self, inside: Tensor) -> float:
        return sum(float(inside[part].double() @ self.sizes[part]) for part in slabs(inside.shape, inside.device))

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


def _ends(axis: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, () if isinstance(ends, str) else ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low <= high:
        raise ConfeviError(f"The box along {axis!r} must be two numbers, low and then high, but got {ends!r}.")
    return low, high

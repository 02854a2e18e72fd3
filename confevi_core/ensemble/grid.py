"""Where a field's values sit: axes with coordinates, or the points of a mesh."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.limits import check_shape
from confevi_core.ensemble.vocabulary import direction
from confevi_core.errors import ConfeviError

AREA = "cell_area"
"""The coordinate that holds the area of each mesh point's cell, where the mesh gives it."""

ROUNDING = 0.05
"""Coordinates that differ by less than this share of a cell are the same."""

_POINT_NAMES = (("lon", "lat"), ("longitude", "latitude"), ("x", "y", "z"), ("x", "y"))
_STORAGE_ATTRS = {"scale_factor", "add_offset", "missing_value", "coordinates", "bounds", "grid_mapping"}
_STORAGE_ATTRS |= {"valid_range", "valid_min", "valid_max", "actual_range", "cell_measures"}


@dataclass(frozen=True, eq=False)
class Grid:
    """The name, axes and coordinates of one run's field.

    On a mesh, one dimension runs over the points, `point_coords` names their positions, and `cells` may join them
    into triangles, shape (n, 3).
    """

    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    coords: xr.Coordinates = field(default_factory=xr.Coordinates)
    attrs: dict[str, Any] = field(default_factory=dict)
    cells: np.ndarray | None = None

    @classmethod
    def of(cls, run: xr.DataArray, cells: np.ndarray | None = None) -> "Grid":
        """The grid of one run. Scalar coordinates belong to the run, so they are dropped."""
        check_shape(run.shape)
        coords = {
            str(name): xr.Variable(coord.dims, coord.values, _plain(coord.attrs))
            for name, coord in run.coords.items()
            if coord.ndim and coord.dtype.kind in "fiu"
        }
        name = "field" if run.name is None else str(run.name)
        return cls(name, tuple(map(str, run.dims)), run.shape, xr.Coordinates(coords), _plain(run.attrs), cells)

    @property
    def units(self) -> str:
        return str(self.attrs.get("units", ""))

    @property
    def point_coords(self) -> tuple[str, ...]:
        """The coordinates that place the points of a mesh, or () on a structured grid."""
        free = {str(name).lower(): str(name) for name in self.coords if name not in self.dims}
        for names in _POINT_NAMES:
            dims = {self.coords[free[name]].dims if name in free else () for name in names}
            if len(dims) == 1 and len(dims.pop()) == 1:
                return tuple(free[name] for name in names)
        return ()

    @property
    def point_dim(self) -> str | None:
        """The dimension that runs over the points of a mesh."""
        return None if self.structured else str(self.coords[self.point_coords[0]].dims[0])

    @property
    def structured(self) -> bool:
        return not self.point_coords

    @property
    def points(self) -> np.ndarray:
        """The positions of a mesh's points, float64 (n, 2) or (n, 3), in the order of `point_coords`."""
        return np.column_stack([self.coords[name].values for name in self.point_coords]).astype(float)

    @property
    def xyz(self) -> tuple[str | None, str | None, str | None]:
        """The dimensions that run along x, y and z: by their names and attributes, or else with the last as x."""
        placed: dict[str, str] = {}
        for dim in self.dims:
            if letter := direction(dim, self.coords[dim].attrs if dim in self.coords else {}):
                placed.setdefault(letter, dim)
        others = (dim for dim in self.dims[::-1] if dim not in placed.values())
        x, y, z = (placed.get(letter) or next(others, None) for letter in "xyz")
        return x, y, z

    def axis(self, dim: str) -> np.ndarray:
        """Positions along a dimension, as float64: longitudes are unwrapped, and a bare axis counts from 0.

        They are in the order stored, which need not be rising or even monotonic.
        """
        if dim not in self.coords:
            return np.arange(self.shape[self.dims.index(dim)], dtype=float)
        values = self.coords[dim].values.astype(float)
        return np.unwrap(values, period=360) if self._is(dim, "lon", "degrees_e") else values

    def cell_sizes(self) -> np.ndarray:
        """The length, area or volume of each cell, of `shape`, in the coordinates' units."""
        return reduce(np.multiply.outer, [self.widths(dim) for dim in self.dims])

    def label(self, values: Any) -> xr.DataArray:
        """Put values of `shape` on this grid. One more leading axis becomes `run`."""
        dims = self.dims if values.ndim == len(self.dims) else ("run", *self.dims)
        return xr.DataArray(values, coords=self.coords, dims=dims, name=self.name, attrs=dict(self.attrs))

    def describe(self) -> str:
        return " × ".join(f"{size} {dim}" for dim, size in zip(self.dims, self.shape, strict=True))

    def check_same(self, other: "Grid") -> None:
        """Refuse a grid whose cells are not this grid's cells in the same order, up to rounding."""
        reordered = self.dims != other.dims and set(self.dims) == set(other.dims)
        if self.shape != other.shape or reordered:
            raise ConfeviError(f"The grid is {other.describe()}, but it must be {self.describe()}.")
        if self.units and other.units and self.units != other.units:
            raise ConfeviError(f"The field is in {other.units!r}, but it must be in {self.units!r}. Convert it.")
        pairs = dict(zip(self.dims, other.dims, strict=True)) | {name: name for name in self.point_coords}
        for mine, theirs in pairs.items():
            if mine in self.coords and theirs in other.coords:
                self._check_positions(mine, other.coords[theirs].values)

    def conform(self, run: xr.DataArray) -> xr.DataArray:
        """Transpose and flip one run so that its cells are in this grid's order, or refuse it."""
        if set(run.dims) == set(self.dims):
            run = run.transpose(*self.dims)
            for dim in self.dims:
                if dim in run.coords and dim in self.coords and run.sizes[dim] > 1:
                    theirs, mine = run[dim].values, self.coords[dim].values
                    if theirs.dtype.kind in "fiu" and (theirs[-1] > theirs[0]) != (mine[-1] > mine[0]):
                        run = run if self._is(dim, "lon", "degrees_e") else run.isel({dim: slice(None, None, -1)})
        self.check_same(Grid.of(run))
        return run

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON and named arrays, for a model file."""
        coords = [(str(name), coord) for name, coord in self.coords.items()]
        arrays = {f"coord{i}": np.array(coord.values, order="C") for i, (_, coord) in enumerate(coords)}
        if self.cells is not None:
            arrays["cells"] = np.ascontiguousarray(self.cells)
        described = [{"name": name, "dims": list(coord.dims), "attrs": coord.attrs} for name, coord in coords]
        state = {"name": self.name, "dims": list(self.dims), "shape": list(self.shape), "attrs": self.attrs}
        return state | {"coords": described}, arrays

    @classmethod
    def from_state(cls, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Grid":
        check_shape(state["shape"])
        coords = {
            coord["name"]: xr.Variable(coord["dims"], arrays[f"coord{i}"], coord["attrs"])
            for i, coord in enumerate(state["coords"])
        }
        dims, shape = tuple(state["dims"]), tuple(state["shape"])
        return cls(state["name"], dims, shape, xr.Coordinates(coords), state["attrs"], arrays.get("cells"))

    def _is(self, name: str, prefix: str, units: str) -> bool:
        stated = str(self.coords[name].attrs.get("units", "")).lower().replace("degree_", "degrees_")
        return name.lower() in (prefix, f"{prefix}gitude", f"{prefix}itude") or stated.startswith(units)

    def widths(self, dim: str) -> np.ndarray:
        """Of the cells along one dimension. A mesh's points have areas."""
        if dim == self.point_dim:
            return self._point_areas()
        axis = self.axis(dim)
        widths = _spacing(axis) if axis.size > 1 else np.ones(1)
        if dim in self.coords and self._is(dim, "lat", "degrees_n"):
            return widths * np.abs(np.cos(np.radians(axis)))
        return widths

    def _point_areas(self) -> np.ndarray:
        if AREA in self.coords:
            return self.coords[AREA].values.astype(float)
        points = self.points
        if self.cells is None:
            return np.ones(len(points))
        corners = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))[self.cells]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
        return np.bincount(self.cells.ravel(), np.repeat(areas / 3, 3), len(points))

    def _check_positions(self, name: str, theirs: np.ndarray) -> None:
        mine = self.coords[name].values.astype(float)
        shift = np.abs(mine - theirs)
        if self._is(name, "lon", "degrees_e"):
            shift = np.minimum(shift % 360, -shift % 360)
        if name not in self.dims:
            cell = np.ptp(mine) / np.sqrt(mine.size)
        else:
            cell = _spacing(self.axis(name)) if mine.size > 1 else np.abs(mine)
        wrong = np.flatnonzero(shift > np.maximum(ROUNDING * cell, np.finfo(np.float32).eps * np.abs(mine)))
        if wrong.size:
            raise SourceError(
                f"The grid is shifted: {name}[{wrong[0]}] is {theirs[wrong[0]]:.8g}, but it must be "
                f"{mine[wrong[0]]:.8g}. Put all runs on one grid."
            )


def _spacing(axis: np.ndarray) -> np.ndarray:
    """The width of each cell, in whatever order the cells are stored."""
    order = np.argsort(axis)
    return np.gradient(axis[order])[np.argsort(order)]


def _plain(attrs: dict[Any, Any]) -> dict[str, Any]:
    """The attributes that describe the quantity, not how one file stored it, as JSON values."""
    items = ((str(key), value.item() if isinstance(value, np.generic) else value) for key, value in attrs.items())
    return {
        key: value
        for key, value in items
        if key not in _STORAGE_ATTRS
        and not key.startswith("_")
        and (isinstance(value, str) or (isinstance(value, int | float) and np.isfinite(value)))
    }

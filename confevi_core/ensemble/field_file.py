"""The runs in one file, on labelled axes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from confevi_core.ensemble.faults import ChoiceNeeded, SourceError
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.limits import MAX_AXES, check_runs
from confevi_core.ensemble.meshes import below_floor, find_mesh, place
from confevi_core.ensemble.readers.access import by_rows, deferred, reading
from confevi_core.ensemble.readers.bare import BARE, axis_name
from confevi_core.ensemble.readers.formats import open_dataset
from confevi_core.ensemble.resampling import DISPLAY_SHAPE
from confevi_core.ensemble.runs import Runs, default_dims, stacked_runs
from confevi_core.ensemble.selection import choose_slices, choose_time, choose_variable, is_spatial
from confevi_core.ensemble.summary import without
from confevi_core.ensemble.vocabulary import direction, is_run_axis, is_time, names_runs
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

Facts = dict[str, Any]


@dataclass(frozen=True)
class FieldFile:
    runs: Runs
    stacked: bool
    """Whether the file has an axis of runs."""
    time: float | None
    facts: dict[str, Facts]
    """Possible parameters, by where the file keeps them, the likeliest place first. Each is one value or one a run."""


@contextmanager
def opened(path: Path, layout: Layout, *, alone: bool) -> Iterator[FieldFile]:
    """`alone` says that this file is the whole ensemble, so that an unnamed first axis runs over the runs."""
    with reading(path):
        dataset = open_dataset(path, layout)
    try:
        with reading(path):
            found = _interpret(dataset, path, layout, alone)
        yield found
    finally:
        with reading(path):
            dataset.close()  # xarray opens it again if more is read


def _interpret(dataset: xr.Dataset, path: Path, layout: Layout, alone: bool) -> FieldFile:
    array = choose_variable(dataset, layout.variable, path.name)
    if not array.size:
        raise ConfeviError(f"{path.name} is empty: {array.name!r} has no values")
    along = _run_dims(array, layout, alone)
    facts = _facts(dataset, array, along)
    ids = {name: item for name, item in dataset.data_vars.items() if list(item.dims) == along and names_runs(name)}
    array = array.assign_coords({name: item.variable for name, item in ids.items() if along})
    array = _named(_reshaped(_with_run_axis(array, along), layout.shape, path), layout.dims)
    array, time = choose_time(array, dataset, layout.time, path.name)
    array = choose_slices(array, layout.select)
    array = array.isel({dim: 0 for dim, size in array.sizes.items() if size == 1 and dim != "run"}, drop=True)
    if array.ndim > MAX_AXES + 1:
        axes = listing(dim for dim in array.dims if dim != "run")
        raise SourceError(
            f"A run in {path.name} has the axes {axes}, but the limit is {MAX_AXES}. Fix one with `select`, name them "
            "with `dims`, or name those that run over runs with `run_dim`."
        )
    point_dim, mesh = find_mesh(array, dataset, path, layout) or (None, None)
    array = place(array, point_dim, mesh) if point_dim and mesh else _with_axes(array, dataset)
    bare = [str(dim) for dim in array.dims if str(dim).startswith(BARE)]
    array = _described(array.rename(_plain_names(array, bare, point_dim)), layout)
    runs = stacked_runs(array, mesh.cells if mesh else None)

    def load(position: int) -> np.ndarray:
        with reading(path):
            values = runs.load(position)
        values = values if layout.fill_value is None else without(values, (layout.fill_value,))
        dry = below_floor(values, runs.grid, mesh, dataset) if mesh else None
        return values if dry is None else np.where(dry, np.nan, values)

    tied = dataset.encoding.get(BARE) and len(set(runs.grid.shape)) < len(runs.grid.shape) and not layout.dims
    notes = list(_notes(runs, bool(bare or tied), mesh.files if mesh else None))
    return FieldFile(replace(runs, load=load, in_memory=False, bare=bool(bare), notes=notes), bool(along), time, facts)


def _run_dims(array: xr.DataArray, layout: Layout, alone: bool) -> list[str]:
    dims = {"_".join(dim.split("_")[:2]) if dim.startswith(BARE) else dim: dim for dim in map(str, array.dims)}
    if layout.run_dim:
        if unknown := [name for name in layout.run_dim if name not in dims]:
            raise ChoiceNeeded(f"{array.name!r} has no axis {listing(unknown)}.", "run_dim", dims)
        return [dims[name] for name in layout.run_dim]
    if named := [dim for dim in dims.values() if is_run_axis(dim)]:
        return named
    first = next((dim for dim in dims.values() if not is_time(dim, array[dim].attrs)), None)
    whole = array.shape == tuple(layout.shape or ()) or array.ndim < 2
    if not alone or whole or first is None or is_spatial(array, first):
        return []
    # In a full-factorial sweep, several parameters are axes.
    sweep = [dim for dim in dims.values() if not is_spatial(array, dim) and not is_time(dim, array[dim].attrs)]
    return sweep if array.ndim - 1 > MAX_AXES and all(dim in array.coords for dim in sweep) else [first]


def _with_run_axis(array: xr.DataArray, along: Sequence[str]) -> xr.DataArray:
    """The array with one axis `run`. An axis that holds a parameter's values becomes a coordinate along it."""
    if len(along) == 1 and (is_run_axis(along[0]) or along[0] not in array.coords):
        return array.drop_vars(set(array.coords) & {"run"} - {along[0]}).rename({along[0]: "run"})
    sizes = [array.sizes[dim] for dim in along]
    count = math.prod(sizes)
    check_runs(count)
    rest = array.isel(dict.fromkeys(along, 0), drop=True)

    def run(position: int) -> np.ndarray:
        return array.variable.isel(dict(zip(along, np.unravel_index(position, sizes or 1), strict=False))).values

    variable = deferred(
        ("run", *map(str, rest.dims)), (count, *rest.shape), array.dtype, by_rows(count, run), array.attrs
    )
    coords = {name: coord.variable for name, coord in rest.coords.items() if name != "run"}
    for name, coord in array.coords.items():
        if coord.ndim and set(coord.dims) <= set(along) and name != "run":
            values = coord.variable.set_dims(dict(zip(along, sizes, strict=True))).values
            coords[name] = xr.Variable("run", values.ravel(), coord.attrs)
    if len(along) == 1 and array[along[0]].dtype.kind != "f":
        coords["run"] = coords[along[0]]
    return xr.DataArray(variable, coords, name=array.name)


def _reshaped(array: xr.DataArray, shape: Sequence[int] | None, path: Path) -> xr.DataArray:
    stored = tuple(size for dim, size in array.sizes.items() if dim != "run")
    if shape is None or stored == tuple(shape):
        return array
    if math.prod(stored) != math.prod(shape) or sum(size > 1 for size in stored) > 1:
        texts = (" × ".join(map(str, sizes)) for sizes in (stored, shape))
        raise ConfeviError("a run in {} is {} values, but `shape` is {}".format(path.name, *texts))
    count, dims = array.sizes["run"], [axis_name(i, size) for i, size in enumerate(shape)]
    read = by_rows(count, lambda position: array.variable.isel(run=position).values.reshape(shape))
    coords = {name: coord for name, coord in array.coords.items() if coord.dims == ("run",)}
    variable = deferred(("run", *dims), (count, *shape), array.dtype, read, array.attrs)
    return xr.DataArray(variable, coords, name=array.name)


def _named(array: xr.DataArray, names: Sequence[str] | None) -> xr.DataArray:
    dims = [dim for dim in array.dims if dim != "run"]
    if names is None or list(names) == dims:
        return array
    if len(set(names) - {"run"}) != len(dims):
        raise SourceError(f"`dims` is {listing(names)}, but it must give one name to each of a run's {len(dims)} axes.")
    # A coordinate belongs to its name, so in a cube it moves with the name to another axis.
    sizes = {name: array.sizes[dim] for name, dim in zip(names, dims, strict=True)}
    moved = {name: array[name].variable for name in names if name in dims and name in array.coords}
    moved = {name: coord for name, coord in moved.items() if coord.size == sizes[name]}
    array = array.drop_vars([name for name in names if name in array.coords])
    return array.rename(dict(zip(dims, names, strict=True))).assign_coords(moved)


def _with_axes(array: xr.DataArray, dataset: xr.Dataset) -> xr.DataArray:
    """Give an axis that has no coordinate the one list of positions along it, such as `lat(j)`."""
    for dim in set(array.dims) - {"run", *array.coords}:
        lists = [
            item for name, item in dataset.variables.items() if item.dims == (dim,) and direction(name, item.attrs)
        ]
        if len(lists) == 1 and lists[0].dtype.kind in "fiu":
            array = array.assign_coords({dim: lists[0]})
    return array


def _plain_names(array: xr.DataArray, bare: list[str], point_dim: str | None) -> dict[str, str]:
    if point_dim:
        return {dim: "point" if dim == point_dim else "level" for dim in bare}
    taken = {direction(dim, {}) for dim in array.dims} | set(array.coords)
    free = [name for name in default_dims(array.ndim - 1) if name not in taken]
    return dict(zip(bare[::-1], free[::-1], strict=False))


def _described(array: xr.DataArray, layout: Layout) -> xr.DataArray:
    for dim, (low, high) in layout.extent.items():
        if dim not in array.dims or dim == "run":
            raise SourceError(f"`extent` names {dim!r}, but the axes are {listing(set(array.dims) - {'run'})}.")
        centres = low + (np.arange(array.sizes[dim]) + 0.5) * (high - low) / array.sizes[dim]
        array = array.assign_coords({dim: (dim, centres, array[dim].attrs)})
    stated = {"units": layout.field_units, DISPLAY_SHAPE: " ".join(map(str, layout.display_shape or ()))}
    array = array.rename(str(array.name).rpartition("/")[2])
    return array.assign_attrs({key: value for key, value in stated.items() if value})


def _facts(dataset: xr.Dataset, array: xr.DataArray, along: Sequence[str]) -> dict[str, Facts]:
    def values(items: Any) -> Facts:
        sizes = {dim: dataset.sizes[dim] for dim in along}
        return {
            str(name): item.values.item() if item.size == 1 else item.variable.set_dims(sizes).values.ravel()
            for name, item in items.items()
            if (item.size == 1 or set(item.dims) <= set(along)) and not (name in along and is_run_axis(name))
        }

    attrs = {str(key): value for key, value in (dataset.attrs | array.attrs).items() if pd.api.types.is_scalar(value)}
    return {"coordinates": values(array.coords), "attributes": attrs, "variables": values(dataset.data_vars)}


def _notes(runs: Runs, bare: bool, mesh_files: Sequence[str] | None) -> Iterator[str]:
    size = math.prod(runs.grid.shape)
    if mesh_files:
        yield f"The mesh comes from {listing(mesh_files)}."
    elif bare and mesh_files is None and len(runs.grid.dims) > 1:
        yield f"The files do not name their axes, which are read as {runs.grid.describe()}. `dims` names them."
    elif bare and mesh_files is None:
        square = f", such as {math.isqrt(size)},{math.isqrt(size)}" if math.isqrt(size) ** 2 == size else ""
        yield f"A run is a list of {size:,} values. To draw it as a field, state its `mesh` or its `shape`{square}."

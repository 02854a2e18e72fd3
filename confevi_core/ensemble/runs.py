"""Runs that have been found but not yet screened, wherever their values are kept."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.limits import check_runs
from confevi_core.ensemble.vocabulary import is_run_axis, names_runs
from confevi_core.errors import ConfeviError


@dataclass
class Runs:
    grid: Grid
    ids: pd.Index
    load: Callable[[int], np.ndarray]
    """Reads the run at a position of `ids`. Raises ConfeviError if that run is damaged."""
    numbered: bool = False
    """True if the ids are only positions, because the source names no runs."""
    stated: pd.DataFrame | None = None
    """Values that the source itself gives for each run, in the order of `ids`: possible parameters."""
    stated_by: str = "the coordinates"
    likely: list[str] | None = None
    """The columns of `stated` to use unless others are named. None means all."""
    unlikely: list[str] = field(default_factory=list)
    """The other columns of `stated` in which a number varies."""
    named: list[str] = field(default_factory=list)
    """The columns of `stated` that a pattern of file names asks for."""
    aliases: list[list[str]] = field(default_factory=list)
    """Other names for the runs, such as those of their files. Each list is in the order of `ids`."""
    in_memory: bool = False
    one_file_each: bool = False
    bare: bool = False
    """True if the source does not name the axes, so that the grid's names are only a convention."""
    unreadable: dict[Hashable, str] = field(default_factory=dict)
    """The fault of each run in `ids` whose header could not be read."""
    units: dict[str, str] = field(default_factory=dict)
    problems: dict[Hashable, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def as_floats(values: Any) -> np.ndarray:
    """A contiguous native array: float32 where that loses nothing, else float64."""
    if values.dtype.kind not in "fiub":
        raise ConfeviError(f"A field must hold real numbers, but this one holds {values.dtype}.")
    single = np.can_cast(values.dtype, np.float32)
    return np.ascontiguousarray(np.ma.filled(values.astype(np.float32 if single else np.float64, copy=False), np.nan))


def stacked_runs(fields: Any, cells: np.ndarray | None = None) -> Runs:
    """The runs along the dimension `run` of an array, or else along its first."""
    if isinstance(fields, list | tuple) and fields and all(isinstance(run, xr.DataArray) for run in fields):
        grid = Grid.of(fields[0])
        fields = xr.concat(
            [grid.conform(run) for run in fields], "run", coords="different", compat="equals", join="override"
        )
    if bare := not isinstance(fields, xr.DataArray):
        fields = _labelled(fields)
    if fields.ndim < 2:
        raise ConfeviError("Fields must have an axis of runs and at least one more.")
    dim = "run" if "run" in fields.dims else next(filter(is_run_axis, fields.dims), fields.dims[0])
    count = fields.sizes[dim]
    check_runs(count)
    if not count:
        raise ConfeviError("There are no runs: the array's first axis is empty.")
    along = {str(name): coord for name, coord in fields.coords.items() if coord.dims == (dim,)}
    # An axis of real numbers holds the values of a swept parameter, not ids.
    labels = [str(dim)] * (dim in along and (along[str(dim)].dtype.kind != "f" or is_run_axis(dim)))
    labels += [name for name, coord in along.items() if names_runs(name) and pd.Index(coord.values).is_unique]
    ids = pd.Index(along.pop(labels[0]).values, name=labels[0]) if labels else pd.RangeIndex(count)
    numbered = not labels
    variable = fields.variable
    return Runs(
        Grid.of(fields.isel({dim: 0}), cells),
        ids,
        lambda position: as_floats(variable.isel({dim: position}).values),
        numbered,
        pd.DataFrame({name: coord.values for name, coord in along.items()}, index=ids),
        in_memory=True,
        bare=bare,
        units={name: str(coord.attrs["units"]) for name, coord in along.items() if "units" in coord.attrs},
    )


def default_dims(count: int) -> tuple[str, ...]:
    """Names for the axes of a bare array, slowest first."""
    return ("z", "y", "x")[-count:] if 0 < count <= 3 else tuple(f"axis_{i}" for i in range(count))


def _labelled(fields: Any) -> xr.DataArray:
    try:
        array = fields if hasattr(fields, "chunks") or isinstance(fields, np.ndarray) else np.asarray(fields)
    except (ValueError, TypeError) as error:
        raise ConfeviError("The runs must be one array, with the same shape for every run.") from error
    if isinstance(fields, xr.Dataset) or array.ndim < 2:
        raise ConfeviError("Fields must be one array or DataArray, with runs on axis 0 and at least one more axis.")
    return xr.DataArray(array, dims=("run", *default_dims(array.ndim - 1)))

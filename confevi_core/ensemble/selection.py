"""From all that a file holds to one variable at one time."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from confevi_core.ensemble.faults import ChoiceNeeded, SourceError
from confevi_core.ensemble.vocabulary import direction, is_geometry, is_point_axis, is_run_axis, is_time
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

ALL = "all"


class NotThere(ConfeviError):
    """This file lacks the variable or the time. If every file does, `choice` is what the user should see."""

    def __init__(self, reason: str, choice: ChoiceNeeded) -> None:
        super().__init__(reason)
        self.choice = choice


def variables(dataset: xr.Dataset) -> list[str]:
    """The names that could be the field: not geometry, and not a mere list beside arrays of more axes."""
    linked = {str(item.attrs.get(key)) for item in dataset.variables.values() for key in ("bounds", "edges")}
    axes = {
        str(name): [
            dim for dim in item.dims if item.sizes[dim] > 1 and not is_run_axis(dim) and not _is_time(item, dim)
        ]
        for name, item in dataset.data_vars.items()
        if item.dtype.kind in "fiub" and name not in linked
    }
    # On its own, `z` is as likely to be a field as a position.
    positions = {"x", "y", "z"} if {"x", "y"} <= {name.lower() for name in axes} else set()
    axes = {
        name: dims for name, dims in axes.items() if dims and not is_geometry(name) and name.lower() not in positions
    } or axes
    wide = any(len(dims) > 1 for dims in axes.values())
    return [name for name, dims in axes.items() if len(dims) > wide or any(map(is_point_axis, dims))]


def choose_variable(dataset: xr.Dataset, variable: str | None, file: str) -> xr.DataArray:
    names = variables(dataset)
    if variable is not None:
        found = [
            name for name in map(str, dataset.data_vars) if variable.lstrip("/") in (name, name.rpartition("/")[2])
        ]
        if variable in dataset.data_vars or len(found) == 1:
            return dataset[variable if variable in dataset.data_vars else found[0]]
        choice = ChoiceNeeded(f"{file} has no variable {variable!r}.", "variable", found or names)
        raise NotThere(f"{file} has no {variable!r}", choice)
    if not names:
        raise ConfeviError(f"{file} holds no field")
    if len(names) > 1:
        raise ChoiceNeeded(f"{file} holds {len(names)} fields.", "variable", names)
    return dataset[names[0]]


def choose_time(field: xr.DataArray, dataset: xr.Dataset, time: Any, file: str) -> tuple[xr.DataArray, float | None]:
    """The field at one time, and that time."""
    dim = next((str(dim) for dim in field.dims if dim != "run" and _is_time(field, dim)), None)
    if dim is None or time == ALL:
        if time not in (None, "first", "last", ALL) and not any(map(is_time, field.coords)):
            raise SourceError(f"`time` is {time!r}, but {field.name!r} in {file} has no time axis. Leave it out.")
        return field, None
    if not field.sizes[dim]:
        raise ConfeviError(f"{file} is empty: it has no time steps")
    values = field[dim].values
    values = values if values.dtype.kind in "fiu" else np.arange(values.size)
    position = choose_position(values, time, file, _dates(field, dataset, dim))
    known = dim in field.coords or time is not None
    return field.isel({dim: position}, drop=True), float(values[position]) if known else None


def choose_position(values: np.ndarray, time: Any, place: str, dates: Sequence[str] = ()) -> int:
    """`time` is one of `values`, the start of one of `dates`, "first" or "last"."""
    choices = ["last", "first", *(f"{value:.10g}" for value in values)]
    if time is None and values.size > 1:
        span = f", from {dates[0]} to {dates[-1]}" if dates else ""
        raise ChoiceNeeded(f"{place} holds {values.size} times{span}.", "time", choices)
    if time in (None, "first", "last"):
        return int(values.argmax() if time == "last" else values.argmin())
    try:
        distances = np.abs(values - float(time))
        gap = np.diff(np.unique(values)).min() if np.unique(values).size > 1 else 0
        found = np.flatnonzero(distances <= max(0.01 * gap, 1e-7 * abs(float(time)))).tolist()
        found = [int(distances.argmin())] if found else [int(values.argmax())] * (float(time) == -1)
    except ValueError:
        found = [i for i, date in enumerate(dates) if date.startswith(re.sub("[T_]", " ", time))]
    if len(found) != 1:
        choice = ChoiceNeeded(f"{place} has no single time {time!r}.", "time", choices)
        raise NotThere(f"incomplete: {place} has no time {time}; it ends at {values.max():.10g}", choice)
    return found[0]


def choose_slices(field: xr.DataArray, select: Any) -> xr.DataArray:
    for dim, value in select.items():
        if dim not in field.dims or dim == "run":
            raise SourceError(f"`select` names {dim!r}, but the axes are {listing(set(field.dims) - {'run'})}.")
        labels = field[dim].values
        numeric = labels.dtype.kind in "fiu" and not isinstance(value, str)
        found = np.flatnonzero(np.isclose(labels, value, rtol=1e-6, atol=0) if numeric else labels.astype(str) == value)
        if not found.size:
            raise SourceError(f"`select` asks for {dim} = {value!r}, but it holds {listing(labels.tolist(), 24)}.")
        field = field.isel({dim: found[0]}, drop=True)
    return field


def is_spatial(field: xr.DataArray, dim: Any) -> bool:
    return is_point_axis(dim) or direction(dim, field[dim].attrs if dim in field.coords else {}) is not None


def _is_time(field: xr.DataArray, dim: Any) -> bool:
    return is_time(dim, field[dim].attrs if dim in field.coords else {})


def _dates(field: xr.DataArray, dataset: xr.Dataset, dim: str) -> list[str]:
    """The times as dates, where the file says enough: by CF units, or as text in the way of MPAS."""
    import cftime

    for name, item in dataset.variables.items():
        if item.dims == (dim,) and str(name).startswith(("xtime", "Times")) and item.dtype.kind == "S":
            return [text.decode(errors="replace").strip().replace("_", " ") for text in item.values]
    attrs = field[dim].attrs
    if " since " not in str(attrs.get("units")) or (" since 0000" in attrs["units"] and "calendar" not in attrs):
        return []
    try:
        dates = cftime.num2date(field[dim].values, attrs["units"], attrs.get("calendar", "standard"))
    except (ValueError, OverflowError, TypeError):
        return []
    return [str(date) for date in dates]

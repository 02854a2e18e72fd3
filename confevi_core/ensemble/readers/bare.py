"""Arrays whose axes have no names, as in NumPy and HDF5 files, gathered into a Dataset."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from confevi_core.ensemble.naming import name_runs, natural, template
from confevi_core.ensemble.readers.access import Key, by_rows, deferred
from confevi_core.ensemble.vocabulary import direction, is_run_axis, is_time, names_runs
from confevi_core.errors import ConfeviError

BARE = "axis_"
"""How the name of an axis starts if the file gives it none, and the key in a Dataset's encoding that says so."""


@dataclass(frozen=True)
class Bare:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Key], Any]
    attrs: dict[str, Any] = field(default_factory=dict)
    dims: tuple[str, ...] = ()


def axis_name(position: int, size: int) -> str:
    """The size is part of the name, since a Dataset allows each name only one."""
    return f"{BARE}{position}_{size}"


def assemble(arrays: Mapping[str, Bare], groups: Mapping[str, Mapping[str, Any]] | None = None) -> xr.Dataset:
    """`groups` has the attributes of each group, under its path. Groups or arrays named like runs are stacked."""
    groups = groups or {}
    runs = _run_names(arrays)
    own = {name: array for name, array in arrays.items() if name.partition("/")[0] not in runs}
    axes = {
        name.rpartition("/")[2]: array
        for name, array in arrays.items()
        if len(array.shape) == 1 and _is_axis(name.rpartition("/")[2]) and (name in own or name.startswith(runs[0]))
    }
    variables = {
        name: deferred(_dims(array, axes), array.shape, array.dtype, array.read, array.attrs)
        for name, array in own.items()
        if name.rpartition("/")[2] not in axes
    }
    stated = {}
    if runs:
        variables |= _stacked(arrays, runs, axes)
        facts = pd.DataFrame([{**groups.get(run, {}), **(arrays[run].attrs if run in arrays else {})} for run in runs])
        stated = {name: ("run", facts[name].to_numpy()) for name in facts if facts[name].dtype.kind in "fiub"}
        stated["run"] = ("run", np.array(name_runs(runs).ids))
    used = {dim for variable in variables.values() for dim in variable.dims}
    for name, array in axes.items():
        dim = name if name in used else axis_name(0, array.shape[0])
        variables[name] = xr.Variable(dim, np.asarray(array.read((slice(None),))), array.attrs)
    attrs = {
        key: value
        for name, found in groups.items()
        if name.partition("/")[0] not in runs
        for key, value in found.items()
    }
    dataset = xr.Dataset(variables, stated, attrs)
    dataset.encoding[BARE] = not any(array.dims for array in arrays.values())
    return dataset


def _is_axis(name: str) -> bool:
    return direction(name, {}) is not None or is_run_axis(name) or (is_time(name) and name != "T")


def _dims(array: Bare, axes: Mapping[str, Bare]) -> tuple[str, ...]:
    """An axis takes the name of the coordinate array of its length. Equal lengths are read as (z, y, x)."""
    if array.dims:
        return array.dims
    dims = [axis_name(position, size) for position, size in enumerate(array.shape)]
    for size in set(array.shape):
        places = [position for position, length in enumerate(array.shape) if length == size]
        names = [name for name, axis in axes.items() if axis.shape == (size,)]
        names.sort(key=lambda name: (not is_run_axis(name), "_zyx".index(direction(name, {}) or "_")))
        if len(names) == len(places) or (places[0] == 0 and len(names) == len(places) - 1 and len(dims) > 2):
            for position, name in zip(places[::-1], names[::-1], strict=False):
                dims[position] = name
    return tuple(dims)


def _run_names(arrays: Mapping[str, Bare]) -> list[str]:
    """The names at the top of the file that are one word and a number, such as `run_7`."""
    families = defaultdict(set)
    for name in arrays:
        top = name.partition("/")[0]
        word = template(top).replace("*", "")
        if word != top and (not word or names_runs(word) or word == "arr_"):
            families[word].add(top)
    largest = max(families.values(), key=len, default=set())
    return sorted(largest, key=natural) if len(largest) > 1 else []


def _stacked(arrays: Mapping[str, Bare], runs: list[str], axes: Mapping[str, Bare]) -> dict[str, xr.Variable]:
    members: dict[str, dict[str, Bare]] = defaultdict(dict)
    known = set(runs)
    for name, array in arrays.items():
        top, _, rest = name.partition("/")
        if top in known and rest.rpartition("/")[2] not in axes:
            members[rest or "field"][top] = array
    return {name: _stack(name, [found.get(run) for run in runs], axes) for name, found in members.items()}


def _stack(name: str, arrays: list[Bare | None], axes: Mapping[str, Bare]) -> xr.Variable:
    shapes = pd.Series([array.shape for array in arrays if array])
    usual = next(array for array in arrays if array and array.shape == shapes.mode()[0])

    def run(position: int) -> np.ndarray:
        if (array := arrays[position]) and array.shape == usual.shape:
            return np.asarray(array.read((slice(None),) * len(array.shape)))
        if not usual.shape:
            return np.array(np.nan)
        raise ConfeviError(f"its shape is {array.shape}, not {usual.shape}" if array else f"it has no {name!r}")

    dtype = np.result_type(np.float32, *{array.dtype for array in arrays if array})
    attrs = {key: value for key, value in usual.attrs.items() if isinstance(value, str)}
    return deferred(("run", *_dims(usual, axes)), (len(arrays), *usual.shape), dtype, by_rows(len(arrays), run), attrs)

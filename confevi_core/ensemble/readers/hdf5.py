"""HDF5 files."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.readers import netcdf
from confevi_core.ensemble.readers.access import Key
from confevi_core.ensemble.readers.bare import Bare, assemble


def read(path: Path, layout: Layout) -> xr.Dataset:
    with h5py.File(path, "r") as file:
        is_netcdf = "_NCProperties" in file.attrs
    return netcdf.read(path, layout) if is_netcdf else read_groups(path)


def read_groups(path: Path) -> xr.Dataset:
    arrays: dict[str, Bare] = {}
    groups: dict[str, dict[str, Any]] = {}

    def visit(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset):
            groups[name] = _attrs(item)
        elif item.shape is not None and item.dtype.kind in "fiub" and not _is_placeholder(item):
            dims = tuple(axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in item.dims)
            read = partial(_values, path, name)
            arrays[name] = Bare(item.shape, item.dtype, read, _attrs(item), dims if all(dims) else ())

    with h5py.File(path, "r") as file:
        visit("", file)
        file.visititems(visit)
    return netcdf.decoded(assemble(arrays, groups))


def _values(path: Path, name: str, key: Key) -> np.ndarray:
    with h5py.File(path, "r") as file:
        return file[name][key]


def _is_placeholder(item: Any) -> bool:
    """NetCDF stores a dimension that has no coordinates as an array of zeros."""
    return "but not a netCDF variable" in str(item.attrs.get("NAME", ""))


def _attrs(item: Any) -> dict[str, Any]:
    values = {name: np.asarray(item.attrs[name]) for name in item.attrs if not name.startswith(("_N", "DIMENSION_"))}
    values = {name: value for name, value in values.items() if name not in ("CLASS", "NAME") and value.size == 1}
    return {
        name: value.item().decode(errors="replace") if value.dtype.kind == "S" else value.ravel()[0]
        for name, value in values.items()
        if value.dtype.kind in "fiubSU"
    }

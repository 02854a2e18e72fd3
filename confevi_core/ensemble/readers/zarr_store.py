"""Zarr stores, with or without the names of axes that xarray adds."""

from pathlib import Path

import xarray as xr
import zarr

from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.readers.bare import Bare, assemble
from confevi_core.ensemble.readers.netcdf import decoded


def read(path: Path, layout: Layout) -> xr.Dataset:
    root = zarr.open(path, mode="r")
    members = {"field": root} if isinstance(root, zarr.Array) else dict(root.members(max_depth=None))
    arrays = {name: item for name, item in sorted(members.items()) if isinstance(item, zarr.Array)}
    if isinstance(root, zarr.Group) and any("/" not in name and _has_dims(item) for name, item in arrays.items()):
        return decoded(xr.open_dataset(path, engine="zarr", consolidated=False, decode_cf=False, cache=False))
    bare = {name: Bare(item.shape, item.dtype, item.__getitem__, dict(item.attrs)) for name, item in arrays.items()}
    groups = {name: dict(item.attrs) for name, item in members.items() if isinstance(item, zarr.Group)}
    return assemble(bare, groups | {"": dict(root.attrs)})


def _has_dims(array: zarr.Array) -> bool:
    return bool(array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None))

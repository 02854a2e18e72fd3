"""Which reader opens which file."""

from importlib import import_module
from pathlib import Path

import xarray as xr

from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.readers.access import reading
from confevi_core.errors import ConfeviError

_SUFFIXES = {
    "netcdf": (".nc", ".nc4", ".cdf", ".netcdf"),
    "zarr_store": (".zarr",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "numpy_files": (".npy", ".npz"),
    "vtk_files": (".vti", ".vtr", ".vtk", ".vtu", ".vtp", ".vts"),
    "binary": (".bin", ".raw", ".f32", ".f64"),
    "text": (".csv", ".tsv", ".txt", ".dat"),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}


def format_of(path: Path, layout: Layout | None = None) -> str | None:
    """The name of the reader for a file, or for a folder that is one field."""
    if path.is_dir():
        if (path / "Header").is_file() and (path / "Level_0").is_dir():
            return "amrex"
        is_zarr = path.suffix == ".zarr" or any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))
        return "zarr_store" if is_zarr else None
    known = _FORMATS.get(path.suffix.lower())
    return "binary" if layout and layout.dtype and (known is None or path.suffix.lower() == ".dat") else known


def open_dataset(path: Path, layout: Layout) -> xr.Dataset:
    """Raises ConfeviError if the file is damaged. The caller closes the Dataset."""
    with reading(path):
        size = path.stat().st_size
        name = format_of(path, layout)
        if name is None and path.is_dir():
            raise ConfeviError(f"{path.name} is a folder, and not a whole Zarr store or plotfile")
        if name is None:
            raise SourceError(
                f"{path.name} is not in a known format ({', '.join(_FORMATS)}, or an AMReX plotfile). "
                "If it is headerless binary, state its `shape` and `dtype`."
            )
        if not size and path.is_file():
            raise ConfeviError(f"{path.name} is empty")
        return import_module(f"{__package__}.{name}").read(path, layout)

"""Writing fields for other programs: NetCDF and Zarr for xarray, VTK for ParaView."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.readers.access import FIELD_FILES
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.files import check_writable, replacing

MAX_VTK_BYTES = 4 * 2**30
"""A VTK file is built in memory, whereas NetCDF and Zarr are written a piece at a time."""

_EVEN = 0.01
"""An axis is evenly spaced if no point is further than this share of a step from where it would be."""


def suffixes(grid: Grid) -> tuple[str, ...]:
    """The formats that hold this grid's coordinates. The third is the best for ParaView."""
    if not grid.structured:
        return ".nc", ".zarr", ".vtu"
    even = all(_is_even(np.sort(grid.axis(dim))) for dim in grid.dims)
    return (".nc", ".zarr", ".vti", ".vtr") if even else (".nc", ".zarr", ".vtr")


def check_export(grid: Grid, path: str | Path, *, overwrite: bool) -> Path:
    """Refuse a path that `write_fields` would refuse. Call it before long work."""
    if Path(path).suffix.lower() not in suffixes(grid):
        kind = "a mesh" if not grid.structured else "this grid" if ".vti" in suffixes(grid) else "unevenly spaced axes"
        raise ConfeviError(f"Cannot write {path}: for {kind} the name must end in one of {listing(suffixes(grid))}.")
    return check_writable(path, overwrite=overwrite)


def write_fields(dataset: xr.Dataset, grid: Grid, path: str | Path, *, overwrite: bool) -> None:
    """Write fields on `grid` in the format that the suffix names. In VTK, each run gets its own arrays."""
    suffix = check_export(grid, path, overwrite=overwrite).suffix.lower()
    with replacing(path, overwrite=overwrite) as draft:
        if suffix == ".nc":
            _write_netcdf(_storable(dataset), draft)
        elif suffix == ".zarr":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Zarr warns that older readers may not know its text types
                _storable(dataset).to_zarr(draft, zarr_format=2)
        else:
            _write_vtk(dataset, grid, draft)


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    """Both formats read a slash in a name as a group, and neither has attributes of other types than these."""
    result = dataset.drop_encoding().copy()
    holders: list[Any] = [result, *result.variables.values()]
    for item in holders:
        item.attrs = {key: _attribute(value) for key, value in item.attrs.items() if value is not None}
    texts = {name: coord.astype(str) for name, coord in result.coords.items() if coord.dtype.kind not in "fiubM"}
    result = result.assign_coords(texts)
    # NetCDF lists a variable's coordinates with spaces between them, so those names cannot hold one.
    names = {name: str(name).replace("/", "_") for name in (*result.variables, *result.dims)}
    names |= {name: "_".join(names[name].split()) for name in result.coords if name not in result.dims}
    return result.rename({old: new for old, new in names.items() if old != new})


def _attribute(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) and not isinstance(value, bool) else str(value)


def _write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    import dask

    try:
        # Lazy fields may read files too, which other threads could not do while the lock is held.
        with FIELD_FILES, dask.config.set(scheduler="synchronous"):
            dataset.to_netcdf(path, engine="netcdf4")
    except RuntimeError as error:  # how the NetCDF library reports a full disk
        raise OSError(str(error)) from error


def _is_even(axis: np.ndarray) -> bool:
    line = np.linspace(axis[0], axis[-1], axis.size)
    return bool(np.abs(axis - line).max() <= _EVEN * np.ptp(axis) / max(axis.size - 1, 1))


def _write_vtk(dataset: xr.Dataset, grid: Grid, path: Path) -> None:
    from vtkmodules.vtkIOXML import vtkXMLDataSetWriter

    from confevi_core.ensemble.readers.vtk_files import vtk_messages

    if dataset.nbytes > MAX_VTK_BYTES:
        raise ConfeviError(f"{dataset.nbytes / 2**30:.0f} GiB is past the limit of 4 GiB for VTK. Write .nc or .zarr.")
    if grid.structured:
        dims = [dim for dim in grid.xyz[::-1] if dim]
        order = {dim: _ascending(grid.axis(dim)) for dim in dims}
        axes = [grid.axis(dim)[order[dim]] if dim else np.zeros(1) for dim in grid.xyz]
        shape = _image(axes) if path.suffix.lower() == ".vti" else _rectilinear(axes)
    else:
        dims, order = sorted(grid.dims, key=lambda dim: dim == grid.point_dim), {}
        shape = _mesh(grid)
    for name, field in _fields(dataset, grid):
        shape.GetPointData().AddArray(_array(field.isel(order).transpose(*dims).values.ravel(), name, deep=False))
    shape.GetPointData().SetActiveScalars(shape.GetPointData().GetArrayName(0))
    _describe(shape.GetFieldData(), dataset, grid)
    writer = vtkXMLDataSetWriter()
    writer.SetInputData(shape)
    writer.SetFileName(str(path))
    with FIELD_FILES, vtk_messages():
        written = writer.Write()
    if not written or not _is_complete(path):
        raise OSError("the disk is full or the file is closed to writing")


def _ascending(axis: np.ndarray) -> np.ndarray | slice:
    """A slice where the axis is in order already, so that the fields are not copied."""
    return slice(None) if (np.diff(axis) > 0).all() else np.argsort(axis)


def _is_complete(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 32, 0))
        return b"</VTKFile>" in file.read()


def _fields(dataset: xr.Dataset, grid: Grid) -> Iterator[tuple[str, xr.DataArray]]:
    for name, field in dataset.data_vars.items():
        if set(field.dims) == set(grid.dims):
            yield str(name), field
        elif set(field.dims) == {"run", *grid.dims}:
            labels = dataset["run"].values
            labels = labels if len(set(labels)) == len(labels) else np.arange(len(labels))
            yield from ((f"{name}_{run}", field.isel(run=i)) for i, run in enumerate(labels))


def _describe(data: Any, dataset: xr.Dataset, grid: Grid) -> None:
    """The attributes and the parameters, as field data."""
    from vtkmodules.vtkCommonCore import vtkStringArray

    facts: Mapping[Any, Any] = dataset.attrs | {
        name: item.values for name, item in dataset.variables.items() if not set(item.dims) & set(grid.dims)
    }
    for name, value in facts.items():
        values = np.atleast_1d(value)
        if values.dtype.kind in "fiu":
            data.AddArray(_array(values, str(name)))
        else:
            texts = vtkStringArray()
            texts.SetName(_escaped(str(name)))
            for text in values:
                texts.InsertNextValue(str(text))
            data.AddArray(texts)


def _array(values: np.ndarray, name: str = "", *, deep: bool = True) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk

    array = numpy_to_vtk(values.astype(np.uint8) if values.dtype == bool else values, deep=deep)
    array.SetName(_escaped(name))
    return array


def _escaped(name: str) -> str:
    """VTK writes names into its XML as they are."""
    from xml.sax.saxutils import escape

    return escape(name, {'"': "&quot;"})


def _image(axes: list[np.ndarray]) -> Any:
    from vtkmodules.vtkCommonDataModel import vtkImageData

    image = vtkImageData()
    image.SetDimensions(*(axis.size for axis in axes))
    image.SetOrigin(*(axis[0] for axis in axes))
    image.SetSpacing(*(np.ptp(axis) / (axis.size - 1) if axis.size > 1 else 1.0 for axis in axes))
    return image


def _rectilinear(axes: list[np.ndarray]) -> Any:
    from vtkmodules.vtkCommonDataModel import vtkRectilinearGrid

    shape = vtkRectilinearGrid()
    shape.SetDimensions(*(axis.size for axis in axes))
    shape.SetXCoordinates(_array(axes[0], "x"))
    shape.SetYCoordinates(_array(axes[1], "y"))
    shape.SetZCoordinates(_array(axes[2], "z"))
    return shape


def _mesh(grid: Grid) -> Any:
    """The points, once for each layer, joined by the mesh's triangles if it has them."""
    from vtkmodules.util.numpy_support import numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import VTK_TRIANGLE, VTK_VERTEX, vtkCellArray, vtkUnstructuredGrid

    flat = np.pad(grid.points, ((0, 0), (0, 3 - grid.points.shape[1])))
    layers = [grid.axis(dim) for dim in grid.dims if dim != grid.point_dim]
    if len(layers) + grid.points.shape[1] > 3:
        raise ConfeviError(f"VTK has three axes, too few for a mesh of {grid.describe()}. Write .nc or .zarr.")
    heights = layers[0] if layers else np.zeros(1)
    cells = np.arange(len(flat))[:, None] if grid.cells is None else grid.cells
    corners = (cells + len(flat) * np.arange(heights.size)[:, None, None]).astype(np.int64)
    points, joined, shape = vtkPoints(), vtkCellArray(), vtkUnstructuredGrid()
    points.SetData(_array((flat + heights[:, None, None] * [0, 0, 1]).reshape(-1, 3), "Points"))
    joined.SetData(cells.shape[1], numpy_to_vtkIdTypeArray(corners.ravel(), deep=True))
    shape.SetPoints(points)
    shape.SetCells(VTK_VERTEX if grid.cells is None else VTK_TRIANGLE, joined)
    return shape

"""Giving an unstructured field the positions of its points, from its own file or from a mesh beside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.grid import AREA, Grid
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.readers.access import FIELD_FILES
from confevi_core.ensemble.readers.bare import BARE
from confevi_core.ensemble.readers.formats import format_of, open_dataset
from confevi_core.ensemble.vocabulary import is_point_axis
from confevi_core.errors import ConfeviError

MESH_FILES = re.compile(r"mesh|coord|nod2d|^points|^nodes|^grid\b|triangles", re.IGNORECASE)
_DEGREES = {"lon": {"units": "degrees_east", "long_name": "longitude"}}
_DEGREES["lat"] = {"units": "degrees_north", "long_name": "latitude"}
_POSITIONS = (
    ("lonCell", "latCell"),
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("clon", "clat"),
    ("x", "y", "z"),
    ("x", "y"),
)


@dataclass(frozen=True)
class Mesh:
    count: int
    coords: dict[str, tuple[np.ndarray, dict[str, Any]]]
    cells: np.ndarray | None = None
    depths: np.ndarray | None = None
    floor: np.ndarray | None = None
    """For each point, the number of levels that hold water."""
    files: tuple[str, ...] = field(default=())


def find_mesh(array: xr.DataArray, dataset: xr.Dataset, path: Path, layout: Layout) -> tuple[str, Mesh] | None:
    """The dimension that runs over points, and their mesh. None for a field on a structured grid."""
    sizes = {str(dim): size for dim, size in array.sizes.items() if dim != "run"}
    free = {dim: size for dim, size in sizes.items() if is_point_axis(dim) or dim not in array.coords}
    free = {dim: size for dim, size in free.items() if is_point_axis(dim)} or free
    if layout.mesh:
        mesh = _mesh_in(layout.mesh)
        if mesh.count not in free.values():
            shape = " × ".join(map(str, sizes.values()))
            raise SourceError(f"{layout.mesh.name} has {mesh.count:,} points, but the field in {path.name} is {shape}.")
    elif (own := _from_dataset(dataset)) and own.count in free.values():
        mesh = own
    elif len(sizes) > 2 or not any(is_point_axis(dim) or (dim.startswith(BARE) and len(sizes) == 1) for dim in free):
        return None
    elif beside := next((mesh for mesh in _meshes_beside(path) if mesh.count in free.values()), None):
        mesh = beside
    elif dim := next((dim for dim in free if dim in ("nCells", "nod2")), None):
        raise SourceError(f"{path.name} does not say where its {sizes[dim]:,} points are. Name their file with `mesh`.")
    else:
        return None
    if layout.triangles:
        mesh = _with_triangles(mesh, layout.triangles)
    if mesh.floor is None and "maxLevelCell" in dataset:
        mesh = replace(mesh, floor=dataset["maxLevelCell"].values)
    if mesh.depths is None and "refBottomDepth" in dataset:
        mesh = replace(mesh, depths=dataset["refBottomDepth"].values)
    return [dim for dim, size in free.items() if size == mesh.count][-1], mesh


def place(array: xr.DataArray, dim: str, mesh: Mesh) -> xr.DataArray:
    """The field with the mesh's coordinates."""
    coords = {name: (dim, *coord) for name, coord in mesh.coords.items()}
    if mesh.depths is not None and array.sizes.get("nVertLevels") == mesh.depths.size:
        coords["nVertLevels"] = "nVertLevels", mesh.depths, {"long_name": "depth", "units": "m", "positive": "down"}
    elif "nVertLevels" in array.dims and "nVertLevels" not in array.coords:
        levels = np.arange(1, array.sizes["nVertLevels"] + 1)
        coords["nVertLevels"] = "nVertLevels", levels, {"long_name": "level", "positive": "down"}
    return array.assign_coords(coords)


def below_floor(values: np.ndarray, grid: Grid, mesh: Mesh, dataset: xr.Dataset) -> np.ndarray | None:
    """The cells of one run that lie under the sea floor, which ocean models fill without saying so."""
    if len(grid.dims) != 2:
        return None
    vertical = 1 - grid.dims.index(str(grid.point_dim))
    if mesh.floor is not None and grid.dims[vertical].startswith("nVertLevels"):
        dry = np.arange(grid.shape[vertical])[:, None] >= mesh.floor + grid.dims[vertical].endswith("P1")
    elif "FESOM_model" in dataset.attrs:
        # Zero is a legal value, so only zeros that reach the lowest level count.
        dry = np.logical_and.accumulate(np.moveaxis(values, vertical, 0)[::-1] == 0)[::-1]
    else:
        return None
    return np.moveaxis(dry, 0, vertical)


def _meshes_beside(path: Path) -> Iterator[Mesh]:
    for other in _mesh_files(path.parent, path.parent.stat().st_mtime_ns):
        if other != path:
            try:
                yield _mesh_in(other)
            except SourceError:
                continue


@lru_cache(maxsize=4)
def _mesh_files(folder: Path, changed: int) -> list[Path]:
    return sorted(path for path in folder.iterdir() if MESH_FILES.search(path.stem) and "triang" not in path.stem)


def _mesh_in(path: Path) -> Mesh:
    try:
        stamps = tuple(item.stat().st_mtime_ns for item in (path, path.parent))
        mesh = _read_mesh(path, stamps)
    except (OSError, ValueError, EOFError, ConfeviError) as error:
        raise SourceError(f"Cannot read the mesh {path.name}: {getattr(error, 'strerror', None) or error}.") from error
    if mesh is None:
        raise SourceError(f"{path.name} holds no positions: it needs x and y, or longitude and latitude.")
    return mesh


@lru_cache(maxsize=2)
def _read_mesh(path: Path, stamps: tuple[int, ...]) -> Mesh | None:
    if path.name == "nod2d.out":
        nodes = np.loadtxt(path, skiprows=1, usecols=(1, 2), ndmin=2)
        mesh: Mesh | None = _from_arrays(("lon", "lat"), list(nodes.T), [{}, {}])
    else:
        with FIELD_FILES, open_dataset(path, Layout()) as dataset:
            mesh = _from_dataset(dataset)
            if mesh is None and format_of(path) in ("numpy_files", "text") and len(dataset.data_vars) == 1:
                points = next(iter(dataset.data_vars.values())).values
                if points.ndim == 2 and min(points.shape) in (2, 3):
                    columns = list(points if len(points) <= 3 else points.T)
                    mesh = _from_arrays(tuple("xyz")[: len(columns)], columns, [{}] * len(columns))
    mesh = mesh and replace(mesh, files=(path.name,))
    beside = path.with_name("triangles.npy")
    return _with_triangles(mesh, beside) if mesh and mesh.cells is None and beside.is_file() else mesh


def _from_dataset(dataset: xr.Dataset) -> Mesh | None:
    known = {str(name).lower(): item for name, item in dataset.variables.items() if item.ndim == 1}
    for names in _POSITIONS:
        found = [known[name.lower()] for name in names if name.lower() in known]
        if len(found) == len(names) and len({item.dims for item in found}) == 1:
            if names[0] == "lonCell" and dataset.attrs.get("on_a_sphere", "").strip() == "NO":
                names, found = ("x", "y"), [known["xcell"], known["ycell"]]
            mesh = _from_arrays(names, [item.values for item in found], [item.attrs for item in found])
            extra = {name: dataset[name].values for name in dataset.variables if name in _EXTRAS}
            if "areaCell" in extra:
                mesh.coords[AREA] = extra["areaCell"], {}
            return replace(
                mesh,
                cells=extra.get("mesh_triangles"),
                depths=extra.get("refBottomDepth"),
                floor=extra.get("maxLevelCell"),
            )
    return None


_EXTRAS = ("areaCell", "mesh_triangles", "refBottomDepth", "maxLevelCell")


def _from_arrays(names: tuple[str, ...], columns: list[np.ndarray], attrs: list[Any]) -> Mesh:
    if not np.isfinite(columns).all():
        raise SourceError("Some of the mesh's points have no position. Remove them from the mesh and the field.")
    if names[0] == "x":
        return Mesh(len(columns[0]), dict(zip(names, zip(columns, attrs, strict=True), strict=True)))
    radians = names[0] == "lonCell" or str(attrs[0].get("units")).startswith("rad")
    lon, lat = (np.degrees(column) if radians else column for column in columns)
    names = names if names[0] == "longitude" else ("lon", "lat")
    return Mesh(len(lon), {names[0]: (lon, _DEGREES["lon"]), names[1]: (lat, _DEGREES["lat"])})


def _with_triangles(mesh: Mesh, path: Path) -> Mesh:
    with FIELD_FILES, open_dataset(path, Layout()) as dataset:
        cells = next(iter(dataset.data_vars.values())).values
    cells = cells.T if len(cells) == 3 != cells.shape[-1] else cells
    cells = cells.astype(np.int64) - (cells.max() == mesh.count)  # counted from 1
    if cells.shape[1:] != (3,) or cells.min() < 0 or cells.max() >= mesh.count:
        raise SourceError(f"{path.name} must give three of the mesh's {mesh.count:,} points in each row.")
    return replace(mesh, cells=cells, files=(*mesh.files, path.name))

"""VTK files, XML and legacy. Cell data is placed at the cells' centres."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import VTK_TRIANGLE, vtkImageData, vtkRectilinearGrid
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkCellCenters
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import (
    vtkXMLImageDataReader,
    vtkXMLPolyDataReader,
    vtkXMLRectilinearGridReader,
    vtkXMLStructuredGridReader,
    vtkXMLUnstructuredGridReader,
)

from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.limits import check_shape
from confevi_core.errors import ConfeviError

TRIANGLES = "mesh_triangles"
"""The variable that holds a mesh's triangles."""

_READERS = {
    ".vti": vtkXMLImageDataReader,
    ".vtr": vtkXMLRectilinearGridReader,
    ".vts": vtkXMLStructuredGridReader,
    ".vtu": vtkXMLUnstructuredGridReader,
    ".vtp": vtkXMLPolyDataReader,
    ".vtk": vtkDataSetReader,
}


def read(path: Path, layout: Layout) -> xr.Dataset:
    """VTK's readers take in a whole file, so only one kind of array is kept: that of the variable asked for."""
    shape = _load(path)
    points, cells = _arrays(shape.GetPointData()), _arrays(shape.GetCellData())
    cells = {f"{name} (cells)" if name in points else name: values for name, values in cells.items()}
    on_cells = layout.variable in cells or not points
    if layout.variable not in points | cells and points and cells:
        # The choice of variable is still to be made, and it needs only the names.
        return xr.Dataset({name: (("row", "column"), np.zeros((2, 2))) for name in cells | points})
    build = _structured if isinstance(shape, vtkImageData | vtkRectilinearGrid) else _unstructured
    facts = {name: values[0] for name, values in _arrays(shape.GetFieldData()).items() if values.size == 1}
    return build(shape, cells if on_cells else points, on_cells).assign_attrs(facts)


def _load(path: Path) -> Any:
    reader: Any = _READERS[path.suffix.lower()]()
    reader.SetFileName(str(path))
    if isinstance(reader, vtkDataSetReader):
        for kind in ("Scalars", "Vectors", "Tensors", "Fields"):
            getattr(reader, f"ReadAll{kind}On")()
        if _ends_mid_line(path):
            # VTK notices that text ends early only if a line break follows the last number.
            text: Any = path.read_bytes() + b"\n"
            reader.SetBinaryInputString(text, len(text))
            reader.ReadFromInputStringOn()
    with _complaints(path):
        reader.UpdateInformation()
    if extent := reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.WHOLE_EXTENT()):
        check_shape([max(high - low, 1) for low, high in zip(extent[::2], extent[1::2], strict=True)])
    with _complaints(path):
        reader.Update()
    if not (shape := reader.GetOutput()) or not shape.GetNumberOfPoints():
        raise ConfeviError(f"{path.name} is truncated or damaged: it holds no grid")
    return shape


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        is_text = any(file.readline(1024).strip().upper() == b"ASCII" for _ in range(3))
        file.seek(-1, os.SEEK_END)
        return is_text and not file.read().isspace()


@contextmanager
def vtk_messages() -> Iterator[vtkStringOutputWindow]:
    """Collect what VTK would print."""
    usual, window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield window
    finally:
        vtkOutputWindow.SetInstance(usual)
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_WARNING)


@contextmanager
def _complaints(path: Path) -> Iterator[None]:
    """VTK raises nothing for a damaged file. It prints a message, and returns whatever was in memory."""
    with vtk_messages() as window:
        yield
    text = str(window.GetOutput())
    if any(word in text for word in ("Reader", "Parser")) and "higher reader version" not in text:
        raise ConfeviError(f"{path.name} is truncated or damaged")


def _arrays(data: Any) -> dict[str, np.ndarray]:
    """Each component of a vector is a variable of its own."""
    found: dict[str, np.ndarray] = {}
    for array in filter(None, map(data.GetArray, range(data.GetNumberOfArrays()))):
        name, values = array.GetName() or "field", np.array(vtk_to_numpy(array))
        if values.ndim > 1:
            labels: Sequence[Any] = "xyz" if values.shape[1] <= 3 else range(values.shape[1])
            found |= {f"{name}_{label}": column for label, column in zip(labels, values.T, strict=False)}
        elif not name.startswith("vtk"):
            found[name] = values
    return found


def _structured(shape: Any, arrays: dict[str, np.ndarray], on_cells: bool) -> xr.Dataset:
    if isinstance(shape, vtkRectilinearGrid):
        axes = [vtk_to_numpy(getattr(shape, f"Get{name}Coordinates")()).astype(float) for name in "XYZ"]
    else:
        turn = np.reshape(shape.GetDirectionMatrix().GetData(), (3, 3))
        if not np.allclose(np.abs(turn), np.eye(3)):
            raise SourceError("The image is rotated against the axes. Resample it, or save it as a .vts file.")
        extent, origin, step = shape.GetExtent(), shape.GetOrigin(), np.diag(turn) * shape.GetSpacing()
        axes = [origin[i] + step[i] * np.arange(extent[2 * i], extent[2 * i + 1] + 1) for i in range(3)]
    if on_cells:
        axes = [(axis[1:] + axis[:-1]) / 2 if axis.size > 1 else axis for axis in axes]
    sizes = [axis.size for axis in axes[::-1]]  # x varies fastest
    variables = {name: (("z", "y", "x"), values.reshape(sizes)) for name, values in arrays.items()}
    return xr.Dataset(variables, dict(zip("xyz", axes, strict=True)))


def _unstructured(shape: Any, arrays: dict[str, np.ndarray], on_cells: bool) -> xr.Dataset:
    step = vtkCellCenters() if on_cells else vtkAppendFilter()
    step.SetInputData(shape)
    step.Update()
    mesh = step.GetOutput()
    points = np.array(vtk_to_numpy(mesh.GetPoints().GetData()))
    variables: dict[str, Any] = {name: ("point", values) for name, values in arrays.items()}
    if not on_cells and mesh.GetNumberOfCells() and mesh.IsHomogeneous() and mesh.GetCellType(0) == VTK_TRIANGLE:
        corners = np.array(vtk_to_numpy(mesh.GetCells().GetConnectivityArray()))
        variables[TRIANGLES] = ("triangle", "corner"), corners.reshape(-1, 3)
    names = "xyz" if np.ptp(points[:, 2]) else "xy"
    return xr.Dataset(variables, {name: ("point", column) for name, column in zip(names, points.T, strict=False)})

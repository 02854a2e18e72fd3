import numpy as np
import pytest
import xarray as xr
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLGenericDataObjectReader

from confevi_core import ConfeviError
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.opening import read_field
from confevi_core.export import write_fields

NAME = 'é <b> & "c"'


def ramp(**axes):
    """A field whose value at each point is x + 10 y + 100 z."""
    weights = {"x": 1, "lon": 1, "y": 10, "lat": 10, "z": 100, "depth": 100}
    return sum(weights[dim] * xr.DataArray(np.array(axis, float), {dim: axis}) for dim, axis in axes.items())


def written(field, path, cells=None):
    write_fields(xr.Dataset({NAME: field}, attrs={"promise": "<90%>"}), Grid.of(field, cells), path, overwrite=False)
    reader = vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


@pytest.mark.parametrize(
    ("suffix", "axes"),
    [
        (".vti", {"z": [1, 3], "y": [0, 1, 2], "x": [5, 6, 7, 8]}),
        (".vti", {"x": [8, 7, 6, 5], "z": [1, 3], "y": [0, 1, 2]}),
        (".vti", {"z": [1, 3], "x": [5, 6, 7]}),
        (".vti", {"x": [5, 6, 7]}),
        (".vtr", {"lon": [1, 2, 3, 4], "lat": [30, 10, 0], "depth": [5, 50]}),
    ],
)
def test_vtk_puts_each_value_at_its_coordinates(tmp_path, suffix, axes):
    field = ramp(**axes)
    shape = written(field, tmp_path / f"out{suffix}")
    points = np.array([shape.GetPoint(i) for i in range(field.size)])
    np.testing.assert_allclose(vtk_to_numpy(shape.GetPointData().GetArray(NAME)), points @ [1, 10, 100])
    assert shape.GetFieldData().GetAbstractArray("promise").GetValue(0) == "<90%>"


def test_a_layered_mesh_keeps_its_points_and_triangles(tmp_path):
    x, y, depth = np.array([0.0, 1, 0, 1]), np.array([0.0, 0, 2, 2]), np.array([5.0, 9])
    coords = {"x": ("point", x), "y": ("point", y), "depth": depth}
    field = xr.DataArray((x + 10 * y)[:, None] + 100 * depth, coords, ("point", "depth"))
    shape = written(field, tmp_path / "out.vtu", np.array([[0, 1, 2], [1, 3, 2]]))
    points = vtk_to_numpy(shape.GetPoints().GetData())
    np.testing.assert_allclose(vtk_to_numpy(shape.GetPointData().GetArray(NAME)), points @ [1, 10, 100])
    assert shape.GetNumberOfCells() == 4
    read = read_field(tmp_path / "out.vtu")
    np.testing.assert_allclose(read, read["x"] + 10 * read["y"] + 100 * read["z"])


@pytest.mark.parametrize("suffix", [".nc", ".zarr", ".vtr"])
def test_several_runs(tmp_path, suffix):
    field = ramp(y=[4, 1, 0], x=[5, 6]).assign_attrs(units="K")
    fields = xr.concat([field, field.where(field.x > 5)], "run").assign_coords(run=["é", "b"], speed=("run", [1, 2.0]))
    dataset = fields.to_dataset(name="prediction").chunk(run=1).assign_attrs(level=0.9)
    path = tmp_path / f"out{suffix}"
    for _ in range(2):
        write_fields(dataset, Grid.of(field), path, overwrite=True)
    if suffix == ".vtr":
        assert read_field(path, variable="prediction_b").equals(fields.isel(run=1).reset_coords(drop=True).sortby("y"))
    else:
        with xr.open_dataset(path) as read:
            xr.testing.assert_identical(read, dataset)


def test_a_refused_or_failed_write_keeps_the_old_file(tmp_path):
    field, path = ramp(y=[0, 1, 5], x=[5, 6]), tmp_path / "out.nc"
    path.write_text("old")
    with pytest.raises(ConfeviError, match=r"unevenly spaced axes .*\.vtr"):
        write_fields(field.to_dataset(name="a"), Grid.of(field), tmp_path / "out.vti", overwrite=False)
    with pytest.raises(ConfeviError, match="exists"):
        write_fields(field.to_dataset(name="a"), Grid.of(field), path, overwrite=False)

    def full(block):
        raise OSError(28, "No space left on device")

    failing = field.copy(data=field.chunk().data.map_blocks(full, meta=np.empty((0, 0))))
    with pytest.raises(ConfeviError, match="No space left"):
        write_fields(failing.to_dataset(name="a"), Grid.of(field), path, overwrite=True)
    assert [(item.name, item.read_text()) for item in tmp_path.iterdir()] == [("out.nc", "old")]

import numpy as np
import pytest
import xarray as xr

import confevi_core as ce
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.opening import read_field
from confevi_core.ensemble.resampling import resampler
from tests.ensemble.lookalikes import designs, ocean_mesh, ocean_run

TABLE = designs(4)
MESH = ocean_mesh()


@pytest.mark.parametrize("place", ["inside", "beside", "elsewhere"])
def test_the_papers_mpas_files(tmp_path, place):
    folder = tmp_path / "runs"
    folder.mkdir()
    for run, (a, _) in TABLE.iterrows():
        dataset = ocean_run(MESH, 10 * a)
        dataset = dataset.merge(MESH) if place == "inside" else dataset
        dataset.to_netcdf(folder / f"{run:04}_{a}_{300 * run}_0.{run + 2}_{100 + run}.5.nc")
    options = {"mesh": tmp_path / "init.nc"} if place == "elsewhere" else {}
    if place != "inside":
        with pytest.raises(ce.ConfeviError, match="`mesh`"):
            ce.open_ensemble(folder, recipe="paper-mpas")
        MESH.to_netcdf(options.get("mesh", folder / "mesh.nc"))
    runs = ce.open_ensemble(folder, recipe="paper-mpas", **options)
    assert runs.parameters.loc[2].to_dict() == {"BwsA": TABLE.loc[2, "a"], "GM": 600, "CbrN": 0.4, "HV": 102.5}
    np.testing.assert_array_equal(runs.mask.sum(axis=1), MESH["maxLevelCell"])

    display = resampler(runs.grid)
    drawn = display.grid.label(display(runs.read(0))).rename(nVertLevels="depth")
    assert dict(drawn.sizes) == {"depth": 96, "lat": 96, "lon": 192}
    surface = drawn.isel(depth=0)
    assert abs(surface - 10 * TABLE.loc[1, "a"] * np.cos(np.radians(drawn["lat"])) - 10).max() < 1
    assert surface.sel(lat=slice(-20, 20), lon=slice(90, 140)).isnull().all()  # the continent
    assert surface.sel(lat=slice(-70, 70)).isel(lon=[0, -1]).notnull().all()  # no seam
    assert drawn.sel(lat=slice(55, 90), depth=slice(200, None)).isnull().all()  # the shelf
    assert display.source_index((0, 48, 61)) is None
    cell, level = display.source_index((95, 48, 150))
    assert level == 3
    assert runs.grid.points[cell] == pytest.approx([drawn["lon"].values[150], 0], abs=5)


def test_mpas_levels_without_depths_still_count_downwards(tmp_path):
    ocean_run(MESH, 10).merge(MESH.drop_vars("refBottomDepth")).to_netcdf(tmp_path / "run.nc")
    levels = read_field(tmp_path / "run.nc", variable="temperature")["nVertLevels"]
    assert (levels.values.tolist(), levels.attrs["positive"]) == ([1, 2, 3, 4], "down")


def test_fesom_zeros_are_masked_only_below_the_floor(tmp_path):
    temp = np.array([[[1.0, 0.0, 2.0], [0.0, 3.0, 2.0], [0.0, 0.0, 1.0]]])
    run = xr.Dataset({"temp": (("time", "nz1", "nod2"), temp)}, {"nz1": [2.5, 10, 50]}, {"FESOM_model": "FESOM2"})
    run.to_netcdf(tmp_path / "temp.fesom.nc")
    (tmp_path / "nod2d.out").write_text("3\n1 10 50 0\n2 11 50 0\n3 10 52 1\n")
    read = read_field(tmp_path / "temp.fesom.nc")
    assert read.isnull().values.tolist() == [[False] * 3, [True, False, False], [True, True, False]]
    assert read["lat"].values.tolist() == [50, 50, 52]


def test_snapshots_on_triangles_are_drawn_exactly_and_only_on_the_mesh(tmp_path):
    points = np.array([[0, 0], [2, 0], [2, 1], [0, 1], [0, 3], [1, 1]], float)
    np.save(tmp_path / "coords.npy", points.T)
    np.save(tmp_path / "triangles.npy", np.array([[0, 1, 2], [0, 2, 3], [3, 5, 4]], np.uint32))
    np.save(tmp_path / "snapshots.npy", TABLE.values @ points.T)
    np.save(tmp_path / "params.npy", TABLE.values)
    runs = ce.open_ensemble(tmp_path)
    assert runs.grid.cell_sizes().sum() == pytest.approx(3)
    display = resampler(runs.grid)
    drawn, (a, b) = display.grid.label(display(runs.read(0))), TABLE.iloc[0]
    assert abs(drawn - a * drawn["x"] - b * drawn["y"]).max() < 1e-5
    assert drawn.notnull().mean() == pytest.approx(0.5, abs=0.01)


def cloud(points):
    coords = {name: ("point", column) for name, column in zip("xyz", points.T, strict=False)}
    return Grid.of(xr.DataArray(points[:, 0], coords, "point"))


@pytest.mark.parametrize("axes", [2, 3])
def test_scattered_points_fill_their_box(axes):
    points = np.random.default_rng(0).random((2000, axes))
    display = resampler(cloud(points), (24,) * axes)
    drawn = display.grid.label(display(points[:, 0]))
    assert drawn.notnull().mean() > 0.95
    assert abs(drawn - drawn["x"]).mean() < 0.02


def test_a_curve_is_drawn_as_a_line():
    angle = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    display = resampler(cloud(np.column_stack([np.cos(angle), np.sin(angle)])), (100, 100))
    drawn = display.grid.label(display(angle))
    assert abs(np.hypot(drawn["x"], drawn["y"]).where(drawn.notnull()) - 1).max() < 0.05
    assert drawn.count() > 300

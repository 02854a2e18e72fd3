import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
import pyvista
import xarray as xr
import zarr

import confevi_core as ce
from confevi_core.ensemble.faults import ChoiceNeeded
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.opening import read_field
from confevi_core.export import write_fields
from tests.ensemble import lookalikes
from tests.ensemble.lookalikes import AXES, SHAPE, assert_joined, designs, field, stack, values, write_runs

TABLE = designs(4)


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def vtk(field, path):
    write_fields(field.to_dataset(), Grid.of(field), path, overwrite=False)


def labelled(table=TABLE):
    coords = {"run": table.index.values, **AXES, "a": ("run", table["a"].values), "b": ("run", table["b"].values)}
    return xr.DataArray(stack(table), coords, ("run", *AXES), "heat")


EACH = {
    "run_{}.nc": lambda field, path: field.to_netcdf(path),
    "classic_{}.nc": lambda field, path: field.to_netcdf(path, format="NETCDF3_CLASSIC"),
    "cdf5_{}.nc": lambda field, path: field.to_netcdf(path, format="NETCDF3_64BIT_DATA", engine="netcdf4"),
    "run_{}.h5": lambda field, path: hdf5(
        path, {"out/heat": field.values, **{f"grid/{k}": v for k, v in AXES.items()}}
    ),
    "run_{}.npy": lambda field, path: np.save(path, np.asfortranarray(field.values)),
    "run_{}.npz": lambda field, path: np.savez(path, heat=field.values, **AXES),
    "packed_{}.npz": lambda field, path: np.savez_compressed(path, heat=field.values),
    "run_{}.bin": lambda field, path: field.values.astype(">f4").tofile(path),
    "run_{}.vtr": vtk,
    "run_{}.vtk": lookalikes.write_clover,
}


@pytest.mark.parametrize("name", EACH)
def test_a_file_for_each_run_of_which_one_is_cut_short_and_one_empty(tmp_path, name, capfd):
    table = designs(7)
    write_runs(tmp_path, table, name, EACH[name])
    for run, share in (1, 0.0), (2, 0.5), (3, 0.9):
        path = tmp_path / name.format(run)
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    options = {".bin": {"shape": SHAPE, "dtype": ">f4"}, ".vtk": {"variable": "energy"}}.get(name[-4:], {})
    runs = ce.open_ensemble(tmp_path, parameters=table, **options)
    assert_joined(runs, 4)
    assert runs.grid.dims == ("z", "y", "x")
    assert "empty" in runs.problems.loc[1, "reason"]
    assert runs.problems.loc[[2, 3], "reason"].str.contains("truncated").all()
    assert not capfd.readouterr().err
    if name in ("run_{}.nc", "run_{}.h5", "run_{}.npz", "run_{}.vtr"):
        np.testing.assert_array_equal(runs.fields["z"], AXES["z"])


def test_a_zarr_store_for_each_run(tmp_path):
    write_runs(tmp_path, TABLE, "run_{}.zarr", lambda field, path: field.to_zarr(path, consolidated=False))
    assert_joined(ce.open_ensemble(tmp_path, parameters=TABLE), 4)


ALL = {
    "all.nc": lambda path: labelled().to_netcdf(path),
    "last.nc": lambda path: labelled().rename(run="member").transpose(..., "member").to_netcdf(path),
    "all.zarr": lambda path: labelled().to_zarr(path, consolidated=False),
    "plain.zarr": lambda path: zarr.save_array(path, stack(TABLE)),
    "all.h5": lambda path: hdf5(path, {"heat": stack(TABLE), **AXES}),
    "groups.h5": lambda path: hdf5(path, {f"run_{run}/heat": values(*row) for run, row in TABLE.iterrows()}),
    "all.npy": lambda path: np.save(path, stack(TABLE)),
    "all.npz": lambda path: np.savez(path, heat=stack(TABLE), params=TABLE.values),
    "all.bin": lambda path: stack(TABLE).tofile(path),
    "bare.csv": lambda path: np.savetxt(path, stack(TABLE).reshape(4, -1), delimiter=","),
    "pandas.csv": lambda path: pd.DataFrame(stack(TABLE).reshape(4, -1)).to_csv(path),
    "ids.csv": lambda path: pd.DataFrame(stack(TABLE).reshape(4, -1), TABLE.index)[::-1].to_csv(path),
    "comma.csv": lambda path: pd.DataFrame(stack(TABLE).reshape(4, -1)).to_csv(path, sep=";", decimal=",", index=False),
}


@pytest.mark.parametrize("name", ALL)
def test_one_file_for_all_runs(tmp_path, name):
    ALL[name](tmp_path / name)
    options = {".bin": {"shape": SHAPE, "dtype": "f8"}, ".csv": {"shape": SHAPE}}.get(name[-4:], {})
    runs = ce.open_ensemble(tmp_path / name, parameters=TABLE, **options)
    assert_joined(runs, 4)
    assert runs.fields.dims == ("run", "z", "y", "x")


def test_one_file_that_states_its_own_parameters(tmp_path):
    labelled().reset_coords().to_netcdf(tmp_path / "variables.nc")
    assert_joined(ce.open_ensemble(tmp_path / "variables.nc"), 4)
    TABLE.join(pd.DataFrame(stack(TABLE).reshape(4, -1), TABLE.index).add_prefix("u")).to_csv(tmp_path / "wide.csv")
    assert_joined(ce.open_ensemble(tmp_path / "wide.csv", shape=SHAPE), 4)
    with h5py.File(tmp_path / "groups.h5", "w") as file:
        for run, row in TABLE.iterrows():
            file[f"case{run}/heat"] = values(*row)
            file[f"case{run}"].attrs.update(row.to_dict())
    assert_joined(ce.open_ensemble(tmp_path / "groups.h5"), 4)
    sweep = [[values(a, b) for b in (1.0, 2.0)] for a in (3.0, 4.0, 5.0)]
    xr.DataArray(sweep, {"a": [3.0, 4.0, 5.0], "b": [1.0, 2.0], **AXES}).to_netcdf(tmp_path / "sweep.nc")
    assert_joined(ce.open_ensemble(tmp_path / "sweep.nc"), 6)


def test_batches_are_joined_only_when_asked(tmp_path):
    labelled(TABLE[:3]).to_netcdf(tmp_path / "train.nc")
    labelled(TABLE[3:]).to_netcdf(tmp_path / "test.nc")
    with pytest.raises(ChoiceNeeded, match="ensemble of its own"):
        ce.open_ensemble(tmp_path)
    runs = ce.open_ensemble(tmp_path / "*.nc")
    assert_joined(runs, 4)
    assert sorted(runs.parameters.index) == [1, 2, 3, 4]


def test_int16_runs_packed_differently(tmp_path):
    for run, (a, b) in TABLE.iterrows():
        packing = {"dtype": "int16", "scale_factor": 0.0005 * run, "add_offset": 2.0 * run, "_FillValue": -32768}
        field(a, b).where(lambda heat: heat.x < 1).to_netcdf(tmp_path / f"{run}.nc", encoding={"heat": packing})
    runs = ce.open_ensemble(tmp_path, parameters=TABLE)
    np.testing.assert_allclose(runs.fields[..., :-1], stack(TABLE)[..., :-1], atol=1.1e-3)
    assert runs.fields[..., -1].isnull().all()


def in_time(field, times=(0.0, 30.0, 60.0)):
    series = xr.concat([field * time / 60 for time in times], "time").assign_attrs(field.attrs)
    return series.assign_coords(time=("time", list(times), {"units": "days since 0000-01-01", "calendar": "360_day"}))


def test_a_time_axis_that_starts_in_year_0(tmp_path):
    write_runs(tmp_path, TABLE, save=lambda field, path: in_time(field).to_netcdf(path))
    in_time(field(1, 1), (0.0, 30.0)).to_netcdf(tmp_path / "run_2.nc")
    with pytest.raises(ChoiceNeeded, match="3 times, from 0000-01-01") as caught:
        ce.open_ensemble(tmp_path, parameters=TABLE)
    assert (caught.value.option, caught.value.choices) == ("time", ["last", "first", "0", "30", "60"])
    for time in 60, "last", -1, "0000-03":
        runs = ce.open_ensemble(tmp_path, parameters=TABLE, time=time)
        assert_joined(runs, 3)
        assert runs.problems.loc[2, "reason"].startswith("incomplete")
    with pytest.raises(ChoiceNeeded, match="no single time 45"):
        ce.open_ensemble(tmp_path, parameters=TABLE, time=45)


def test_an_ambiguous_or_unknown_variable_lists_the_options(tmp_path):
    def save(field, path):
        xr.Dataset(
            {"heat": field, "salt": -field, "mask": field > 0, "z_bnds": (("z", "two"), np.ones((3, 2)))}
        ).to_netcdf(path)

    write_runs(tmp_path, TABLE, save=save)
    for variable in None, "Heat":
        with pytest.raises(ChoiceNeeded, match=r"one of: 'heat', 'salt'\."):
            ce.open_ensemble(tmp_path, parameters=TABLE, variable=variable)
    assert_joined(ce.open_ensemble(tmp_path, parameters=TABLE, variable="heat"), 4)


def test_runs_stored_in_another_order_are_turned(tmp_path):
    write_runs(tmp_path, TABLE)
    field(*TABLE.loc[2]).transpose("x", "z", "y").to_netcdf(tmp_path / "run_2.nc")
    field(*TABLE.loc[3]).isel(y=slice(None, None, -1)).to_netcdf(tmp_path / "run_3.nc")
    assert_joined(ce.open_ensemble(tmp_path, parameters=TABLE), 4)


def test_bare_axes_take_the_names_of_their_coordinates(tmp_path):
    np.savez(tmp_path / "a.npz", heat=values(1, 1).T, **AXES)
    assert read_field(tmp_path / "a.npz").transpose(*AXES).equals(field(1, 1))
    np.save(tmp_path / "b.npy", values(1, 1))
    read = read_field(tmp_path / "b.npy", dims=["x", "y", "z"], extent={"x": (0, 6)}, select={"z": 1}, fill_value=1.1)
    assert read.dims == ("x", "y")
    assert read["x"].values.tolist() == [1, 3, 5]
    assert np.isnan(read.values).sum() == 1


def test_binary_of_the_wrong_width_is_not_read_as_two_runs(tmp_path):
    write_runs(tmp_path, TABLE, "{}.bin", lambda field, path: field.values.tofile(path))
    with pytest.raises(ce.ConfeviError, match="state its `shape`"):
        ce.open_ensemble(tmp_path, parameters=TABLE)
    with pytest.raises(ce.ConfeviError, match="2 × 3 × 4 × 5 values"):
        ce.open_ensemble(tmp_path, parameters=TABLE, shape=SHAPE, dtype="float32")


def test_vtk_cell_and_point_data(tmp_path):
    lookalikes.write_clover(values(1, 1), tmp_path / "a.vtk")
    with pytest.raises(ChoiceNeeded, match="'energy', 'x_vel'"):
        read_field(tmp_path / "a.vtk")
    assert read_field(tmp_path / "a.vtk", variable="energy").sel(x=3, y=1, z=5) == values(1, 1)[2, 0, 1]
    assert read_field(tmp_path / "a.vtk", variable="x_vel").sel(x=2, y=4, z=0) == 13


@pytest.mark.parametrize("dtype", ["<f8", ">f4"])
def test_amrex_levels_are_merged(tmp_path, dtype):
    coarse = values(1, 1)
    levels = [[((0, 0, 0), coarse[..., :2]), ((0, 0, 2), coarse[..., 2:])], [((2, 0, 4), np.full((2, 4, 6), 9.0))]]
    lookalikes.write_plotfile(tmp_path / "plt00007", levels, dtype=dtype)
    expected = coarse.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    expected[2:4, :4, 4:] = 9
    read = read_field(tmp_path / "plt00007", variable="Temp")
    np.testing.assert_allclose(read, -expected, rtol=1e-6)
    assert (read["x"][-1], read["z"][-1]) == (4.75, 2.75)
    np.testing.assert_allclose(read_field(tmp_path / "plt00007", variable="density", level=0), coarse, rtol=1e-6)


def test_nyx_runs_take_the_later_value_in_job_info(tmp_path):
    for run, (a, b) in TABLE.iterrows():
        inputs = (
            f"CPU time: {run}\nnyx.comoving_OmM = 0.27\nnyx.cfl = 0.9\nnyx.comoving_OmM = {a}\nnyx.comoving_h = {b}\n"
        )
        path = tmp_path / f"run_{run}" / f"plt{100 - run:05}"
        lookalikes.write_plotfile(path, [[((0, 0, 0), values(a, b))]], inputs=inputs)
    (path / "Level_0" / "Cell_D_00000").write_bytes((path / "Level_0" / "Cell_D_00000").read_bytes()[:300])
    runs = ce.open_ensemble(tmp_path, variable="density")
    assert_joined(runs, 3)
    assert runs.space.names == ("OmM", "h")
    assert "truncated" in runs.problems.loc[4, "reason"]


def test_reading_is_lazy_and_leaves_the_files_alone(tmp_path):
    fields = np.random.default_rng(0).random((100, 32, 32, 32), np.float32)
    np.save(tmp_path / "all.npy", fields)
    before = (tmp_path / "all.npy").stat().st_mtime_ns
    ce.open_ensemble(tmp_path / "all.npy", parameters=designs(100)).fields  # noqa: B018 (imports are not data)
    tracemalloc.start()
    runs = ce.open_ensemble(tmp_path / "all.npy", parameters=designs(100))
    last = runs.fields[-1].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < fields.nbytes / 4
    runs.read(99)[:] = 0
    np.testing.assert_array_equal(last, runs.read(99))
    assert [(path.name, path.stat().st_mtime_ns) for path in tmp_path.iterdir()] == [("all.npy", before)]


@pytest.mark.parametrize(("shape", "cause"), [((2, 600, 600, 600), "512³"), ((200_000, 4, 4), "100,000")])
def test_limits_are_refused_from_the_header(tmp_path, shape, cause):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("heat", shape, "f4", chunks=True)
    with pytest.raises(ce.ConfeviError, match=cause):
        ce.open_ensemble(tmp_path / "huge.h5", parameters=TABLE)


def test_too_many_parameters():
    with pytest.raises(ce.ConfeviError, match="limit of 64"):
        ce.Ensemble(stack(TABLE), np.random.default_rng(0).random((4, 65)))


def test_netcdf_groups_and_hdf5_dimension_scales(tmp_path):
    field(1, 1).to_netcdf(tmp_path / "a.nc", group="ocean/upper")
    for variable in None, "heat", "ocean/upper/heat":
        assert read_field(tmp_path / "a.nc", variable=variable).equals(field(1, 1))
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["heat"], file["x"], file["y"] = [[0, 1], [2, 3]], [5, 6], [7, 8]
        for axis, name in zip(file["heat"].dims, "xy", strict=True):
            file[name].make_scale()
            axis.attach_scale(file[name])
    assert read_field(tmp_path / "b.h5").sel(x=6, y=7) == 2


def test_time_as_an_axis(tmp_path):
    in_time(field(1, 1)[0]).to_netcdf(tmp_path / "a.nc")
    assert read_field(tmp_path / "a.nc", time="all").dims == ("time", "y", "x")


def test_a_csv_of_points_for_each_run(tmp_path):
    write_runs(tmp_path, TABLE, "{}.csv", lambda field, path: field.to_dataframe().to_csv(path))
    runs = ce.open_ensemble(tmp_path, parameters=TABLE)
    np.testing.assert_allclose(runs.fields, stack(TABLE).reshape(4, -1))
    assert runs.grid.points[-2].tolist() == [0.5, 16, 4]


@pytest.mark.parametrize("name", ["a.vti", "a.vtk", "a.vts", "a.vtu"])
def test_vtk_vectors_as_cell_data_whole_and_cut_short(tmp_path, name):
    image = pyvista.ImageData(dimensions=(6, 5, 4), spacing=(1, 2, 3), origin=(10, 0, -5))
    image.cell_data["place"] = image.cell_centers().points
    cast = {".vts": image.cast_to_structured_grid, ".vtu": image.cast_to_unstructured_grid}.get(name[1:], image.copy)
    cast().save(tmp_path / name)
    for axis in "xyz":
        read = read_field(tmp_path / name, variable=f"place_{axis}")
        assert abs(read - read[axis]).max() < 1e-6
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-300])
    with pytest.raises(ce.ConfeviError, match="truncated"):
        read_field(tmp_path / name, variable="place_x")

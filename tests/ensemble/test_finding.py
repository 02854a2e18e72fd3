import numpy as np
import pytest

import confevi_core as ce
from confevi_core.ensemble.faults import ChoiceNeeded
from confevi_core.ensemble.naming import name_runs
from tests.ensemble.lookalikes import assert_joined, designs, field, write_arrays, write_clover, write_runs

TABLE = designs(4)


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["v2_run_1_64", "v2_run_10_64"], [1, 10]),
        (["run_0/plt00082", "run_1/plt00227"], [0, 1]),
        (["seed7_run2", "seed9_run1"], [2, 1]),
        (["0003_0.14_0.8", "0001_0.15_0.7"], [3, 1]),
        (["case3/out3", "case4/out4"], [3, 4]),
        (["run_1", "run_2", "baseline"], [1, 2, "baseline"]),
        (["low/out", "high/out"], ["low", "high"]),
        (["a1_b5", "a2_b3"], ["a1_b5", "a2_b3"]),
        (["run_1_hot", "run_2_cold"], [1, 2]),
    ],
)
def test_a_runs_id_is_the_number_that_varies(names, ids):
    assert name_runs(names).ids == ids


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{:04}_{a}_{b}.npy", "{id}_{a}_{b}.npy"),
        ("a={a}/b={b}/out.npy", "a={a}/b={b}/*.npy"),
        ("r{0}_{a}/{0}_{b}.npy", "r{run}_{a}/{run}_{b}.npy"),
    ],
)
def test_parameters_from_names(tmp_path, name, pattern):
    write_arrays(tmp_path, TABLE, name)
    runs = ce.open_ensemble(tmp_path / pattern)
    assert_joined(runs, 4)
    assert runs.space.names == ("a", "b")


@pytest.mark.parametrize("place", ["attrs", "coords", "data_vars"])
def test_parameters_from_inside_the_files(tmp_path, place):
    for run, (a, b) in TABLE.iterrows():
        dataset = (
            field(a, b)
            .to_dataset()
            .assign_attrs(seed=run, nummer=run, history=f"run {run}", g=9.8, train_only=int(run == 2))
        )
        assign = {"attrs": dataset.assign_attrs, "coords": dataset.assign_coords, "data_vars": dataset.assign}[place]
        assign(a=a, b=b).to_netcdf(tmp_path / f"out{run}.nc")
    runs = ce.open_ensemble(tmp_path)
    assert_joined(runs, 4)
    assert runs.space.names == ("a", "b")
    assert runs.train_only.tolist() == [False, True, False, False]


def test_a_folder_with_clutter(tmp_path):
    write_runs(tmp_path / "out", TABLE)
    TABLE.to_csv(tmp_path / "design.csv")
    for name in "README.txt", "out/._run_1.nc", "out/run_1.log", "out/mesh.nc", "~$design.xlsx", "plot.npy":
        (tmp_path / name).write_text("1 2 3")
    runs = ce.open_ensemble(tmp_path)
    assert_joined(runs, 4)
    assert runs.problems.empty
    assert any("plot.npy" in note for note in runs.notes)
    field(1, 1).rename("salt").to_netcdf(tmp_path / "out" / "run_1.nc")
    runs = ce.open_ensemble(tmp_path / "out" / "*.nc", parameters=TABLE)
    assert runs.problems["reason"].to_dict() == {1: "run_1.nc has no 'heat'"}


def test_two_sets_of_files_or_two_tables_need_a_choice(tmp_path):
    write_arrays(tmp_path, TABLE, "heat_{}.npy")
    for name in "design.csv", "design_old.csv":
        TABLE.to_csv(tmp_path / name)
    with pytest.raises(ChoiceNeeded, match="several tables"):
        ce.open_ensemble(tmp_path)
    write_arrays(tmp_path, TABLE + 1, "salt_{}.npy")
    with pytest.raises(ChoiceNeeded) as caught:
        ce.open_ensemble(tmp_path, parameters=TABLE)
    assert_joined(ce.open_ensemble(caught.value.choices[0], parameters=TABLE), 4)


def test_a_file_for_each_step_as_cloverleaf_writes(tmp_path):
    write_runs(tmp_path, TABLE * 0 + 1, "run_{}/clover.00001.00000.vtk", write_clover)
    write_runs(tmp_path, TABLE.drop(3), "run_{}/clover.00001.00040.vtk", write_clover)
    with pytest.raises(ChoiceNeeded, match="'0', '40'"):
        ce.open_ensemble(tmp_path, parameters=TABLE, variable="energy")
    for time in 40, "40", "last":
        runs = ce.open_ensemble(tmp_path, parameters=TABLE, variable="energy", time=time)
        assert_joined(runs, 3)
        assert runs.problems.loc[3, "reason"].startswith("incomplete")
    np.testing.assert_allclose(runs.grid.axis("x"), [1, 3, 5, 7, 9])


def test_a_list_of_files_and_two_files_with_one_id(tmp_path):
    write_arrays(tmp_path, TABLE)
    write_arrays(tmp_path, TABLE[:1] + 1, "run_0{}.npy")
    runs = ce.open_ensemble(sorted(tmp_path.iterdir()), parameters=TABLE)
    assert_joined(runs, 3)
    assert runs.problems["reason"].to_dict() == {1: "2 fields have this id"}


@pytest.mark.parametrize(
    ("source", "cause"), [("absent.nc", "does not exist"), ("*.nc", "No file matches"), (".", "no field files")]
)
def test_nothing_found(tmp_path, source, cause):
    with pytest.raises(ce.ConfeviError, match=cause):
        ce.open_ensemble(tmp_path / source)

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from tests.ensemble.lookalikes import AXES, assert_joined, designs, stack, write_arrays, write_runs

TABLE = designs()
SHUFFLED = TABLE.sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    write_arrays(folder, TABLE)
    return folder


def opened(folder, table, **options):
    return ce.open_ensemble(folder / "run_*.npy", parameters=table, **options)


def test_twelve_runs_with_a_shuffled_table_and_one_missing(tmp_path):
    write_runs(tmp_path, TABLE.drop(7))
    SHUFFLED.to_csv(tmp_path / "design.csv")
    for runs in ce.open_ensemble(tmp_path), ce.open_ensemble(f"{tmp_path}/*.nc", parameters=tmp_path / "design.csv"):
        assert_joined(runs, 11)
        pd.testing.assert_frame_equal(runs.parameters, TABLE.drop(7))
        assert runs.problems["reason"].to_dict() == {7: "missing: no field found"}
        pd.testing.assert_frame_equal(runs.failed, TABLE.loc[[7]])
        assert runs.fields["run"].values.tolist() == list(runs.parameters.index)


@pytest.mark.parametrize("column", ["run", "Run ID", "Lauf", "file"])
@pytest.mark.parametrize("form", ["{}", "{:03}", "{}.0", "run_{}", "run_{}.npy", "C:\\out\\run_{}.npy", "LH_{}"])
def test_ids_however_they_are_spelled(folder, column, form):
    table = SHUFFLED.reset_index(drop=True)
    table.insert(0, column, [form.format(run) for run in SHUFFLED.index])
    runs = opened(folder, table)
    assert_joined(runs, 12)
    assert runs.space.names == ("a", "b")


def test_the_id_column_need_not_come_first_and_beats_a_row_number(folder, tmp_path):
    SHUFFLED.reset_index()[["a", "b", "run"]].to_csv(tmp_path / "design.csv")
    assert_joined(opened(folder, tmp_path / "design.csv"), 12)


def test_columns_that_are_not_parameters(folder):
    extra = {"seed": range(100, 112), "g": 9.81, "solver": list("ab") * 6, "wall_time": np.linspace(1, 2, 12)}
    table = SHUFFLED.assign(**extra)
    assert opened(folder, table).space.names == ("a", "b")
    assert opened(folder, table, columns=["b", "seed"]).space.names == ("b", "seed")
    with pytest.raises(ce.ConfeviError, match="'speed' holds '10 m/s'"):
        opened(folder, table.assign(speed=[f"{i} m/s" for i in range(12)]))


def test_bad_rows_cost_only_their_own_run(folder):
    table = pd.concat([TABLE.drop(2), TABLE.loc[[3]] + 1, TABLE.loc[[4]]]).astype(object)
    table.loc[5, "a"], table.loc[6, "b"] = np.nan, "failed"
    runs = opened(folder, table)
    assert_joined(runs, 8)
    assert runs.problems["reason"].to_dict() == {
        2: "no row in the table",
        3: "2 different rows have this id",
        5: "no value for 'a'",
        6: "'b' is 'failed', not a number",
    }


def test_position_follows_the_numbers_not_the_alphabet(folder, tmp_path):
    assert_joined(opened(folder, TABLE.reset_index(drop=True)), 12)
    TABLE.reset_index(drop=True).to_csv(tmp_path / "numbered_from_0.csv")
    assert_joined(opened(folder, tmp_path / "numbered_from_0.csv"), 12)


def test_position_is_refused_when_the_counts_differ(tmp_path):
    write_arrays(tmp_path, TABLE.drop(7))
    with pytest.raises(ce.ConfeviError, match="11 runs but 12 rows"):
        opened(tmp_path, TABLE.reset_index(drop=True))
    with pytest.raises(ce.ConfeviError, match="do not simply count up"):
        opened(tmp_path, TABLE.reset_index(drop=True)[:11])
    assert_joined(opened(tmp_path, TABLE.reset_index(drop=True), pairing="from 1"), 11)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE.set_axis(pd.RangeIndex(12, name="run")), "neighbour's row"),
        (TABLE.set_axis(pd.RangeIndex(100, 112, name="run")), "No run has a row"),
        (TABLE.assign(case=SHUFFLED.index), "disagree"),
    ],
)
def test_doubtful_ids_are_refused(folder, table, cause):
    with pytest.raises(ce.ConfeviError, match=cause):
        opened(folder, table)


def test_a_table_that_contradicts_the_file_names_is_refused(tmp_path):
    write_arrays(tmp_path, TABLE, "{}_{a}_{b}.npy")
    with pytest.raises(ce.ConfeviError, match="do not belong to these runs"):
        ce.open_ensemble(tmp_path / "{id}_{a}_{b}.npy", parameters=SHUFFLED.reset_index(drop=True))


def test_one_file_without_ids_and_a_shuffled_table_needs_a_choice(tmp_path):
    np.save(tmp_path / "all.npy", stack(TABLE))
    SHUFFLED.to_csv(tmp_path / "design.csv")
    with pytest.raises(ce.ConfeviError, match="`pairing`"):
        ce.open_ensemble(tmp_path)
    assert_joined(ce.open_ensemble(tmp_path, pairing="from 1"), 12)


@pytest.mark.parametrize("place", ["axis", "coordinate", "variable"])
@pytest.mark.parametrize("labels", [list("qwertyuiopas"), list(range(12, 0, -1))])
def test_ids_inside_one_file(tmp_path, place, labels):
    dataset = xr.DataArray(stack(TABLE), AXES, ("scenario", *AXES)).to_dataset(name="heat")
    name = "scenario" if place == "axis" else "run_id"
    assign = dataset.assign if place == "variable" else dataset.assign_coords
    assign({name: ("scenario", labels)}).to_netcdf(tmp_path / "all.nc")
    table = TABLE.assign(**{name: labels}).sample(frac=1, random_state=0).reset_index(drop=True)
    runs = ce.open_ensemble(tmp_path / "all.nc", parameters=table)
    assert_joined(runs, 12)
    assert (list(runs.parameters.index), runs.space.names) == (labels, ("a", "b"))


def test_arrays_in_memory():
    runs = ce.Ensemble(stack(SHUFFLED), SHUFFLED)
    assert_joined(runs, 12)
    assert list(runs.parameters.index) == list(SHUFFLED.index)
    labelled = xr.DataArray(stack(TABLE), {"member": TABLE.index.values, **AXES})
    for table in SHUFFLED, SHUFFLED.rename_axis(None), SHUFFLED.reset_index(), TABLE.reset_index(drop=True):
        assert_joined(ce.Ensemble(labelled, table), 12)
    singles = [labelled[0].drop_vars("member"), *labelled[1:].drop_vars("member").transpose("member", "x", "y", "z")]
    assert_joined(ce.Ensemble(singles, TABLE), 12)
    assert ce.Ensemble(stack(TABLE), {"n": range(12), "b": TABLE["b"].values}).space.names == ("n", "b")


def test_a_sweep_named_by_its_own_value_keeps_that_parameter(tmp_path):
    table = TABLE.set_axis(pd.Index(range(100, 1300, 100), name="Re"))
    write_arrays(tmp_path, table, "Re{}.npy")
    runs = ce.open_ensemble(tmp_path, parameters=table.reset_index()[["a", "b", "Re"]][::-1].reset_index(drop=True))
    assert_joined(runs, 12)
    assert runs.space.names == ("a", "b", "Re")


def test_dakota_responses_are_never_parameters(folder, tmp_path):
    rows = "".join(f"{run} NO_ID {a} {b} {a * b}\n" for run, (a, b) in SHUFFLED.iterrows())
    path = tmp_path / "dakota.dat"
    path.write_text(f"%eval_id interface a b response_fn_1\n{rows}")
    assert opened(folder, path).space.names == ("a", "b")
    path.write_text(f"%eval_id interface a b lift\n{rows}")
    with pytest.raises(ce.ConfeviError, match="inputs and responses"):
        opened(folder, path)
    assert_joined(opened(folder, path, columns=["a", "b"]), 12)


@pytest.mark.parametrize("names", [None, "files", "columns"])
def test_params_npy_whose_first_column_is_a_file_index(tmp_path, names):
    write_runs(tmp_path, TABLE, "{:04}_{a}_{b}.bin", lambda field, path: field.values.tofile(path))
    np.save(tmp_path / "params.npy", SHUFFLED.reset_index().to_numpy())
    files = [f"{run:04}_{a}_{b}.bin" for run, (a, b) in SHUFFLED.iterrows()]
    if names:
        (tmp_path / "names.txt").write_text("\n".join(files if names == "files" else "ab"))
    runs = ce.open_ensemble(tmp_path, shape=(3, 4, 5), dtype="float64")
    assert_joined(runs, 12)
    assert runs.space.names == (("a", "b") if names == "columns" else ("p1", "p2"))


def test_names_with_spaces_accents_and_html(tmp_path):
    names = ["vitesse élevée", "<b>angle & co"]
    table = TABLE[:4].set_axis(pd.Index(["café", "run two", "<i>x", "Ünï [1]"], name="case"))
    write_runs(tmp_path / "mes données [2]", table, "{}.nc")
    typed = table.set_axis(names, axis=1).rename(index={"café": "cafe\u0301"})
    typed[::-1].to_csv(tmp_path / "mes données [2]" / "plan d'expérience.csv")
    for source in tmp_path / "mes données [2]", tmp_path / "mes données [2]" / "*.nc":
        table_path = tmp_path / "mes données [2]" / "plan d'expérience.csv"
        runs = ce.open_ensemble(source, parameters=table_path, constraints=[f"{names[0]} < 2 * {names[1]}"])
        assert_joined(runs, 4)
        assert runs.space.names == tuple(names)


def test_train_only_failures_and_groups_follow_their_rows(folder):
    table = pd.concat([SHUFFLED, pd.DataFrame({"a": [1.0], "b": [1.0], "failure": ["diverged"]}, [13])])
    table = table.rename_axis("run").assign(train_only=lambda rows: rows.index > 10, rig=lambda rows: rows.index % 3)
    for groups in "rig", table["rig"].to_numpy(), table["rig"].sort_index(), table["rig"].to_dict():
        runs = opened(folder, table, groups=groups, columns=["a", "b"])
        assert runs.groups.tolist() == [0, 1, 2] * 4
    assert runs.train_only.tolist() == [False] * 10 + [True] * 2
    assert runs.select([0, 11]).train_only.tolist() == [False, True]
    assert runs.problems["reason"].to_dict() == {13: "failed: diverged"}
    assert opened(folder, table, groups="rig").space.names == ("a", "b")


def test_pooling_sources(tmp_path):
    more = designs(3)
    for name, table in ("first", TABLE), ("more", pd.concat([more, TABLE[-1:]]).assign(train_only=True)):
        write_runs(tmp_path / name, table)
        table.to_csv(tmp_path / name / "design.csv")
    runs = ce.open_ensemble([tmp_path / "first", tmp_path / "more"])
    assert_joined(runs, 15)
    assert list(runs.parameters.index[-4:]) == ["12", "1+", "2+", "3+"]
    assert runs.train_only.sum() == 3
    assert (runs.space.to_unit(runs.designs) >= 0).all()

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from confevi_core.ensemble.splitting import split
from tests.ensemble.lookalikes import AXES, assert_joined, designs, field, stack, write_runs

TABLE = designs()


def test_bad_runs_are_listed_and_a_strong_one_stays():
    table = designs(16)
    fields = stack(table)
    fields[0], fields[1], fields[2] = np.nan, 0, fields[11]
    fields[3, 0, 0, 0], fields[4, 1, 1, 1], fields[5, 1:] = np.inf, 1e9, np.nan
    runs = ce.Ensemble(fields, table)
    words = {run: reason.split(":")[0] for run, reason in runs.problems["reason"].items()}
    assert words == {
        1: "every value is NaN or a fill value",
        2: "empty",
        4: "blown up",
        5: "blown up",
        6: "incomplete",
        3: "duplicate",
    }
    fields[6] *= 8
    assert 7 in ce.Ensemble(fields, table).parameters.index
    assert 5 in ce.Ensemble(fields, table, keep=[5]).parameters.index


def test_a_response_that_spans_decades_loses_no_run():
    runs = ce.Ensemble(stack(TABLE) * np.logspace(-3, 3, 12)[:, None, None, None], TABLE)
    assert runs.problems.empty
    assert runs.log
    assert not ce.Ensemble(stack(TABLE), TABLE).log


@pytest.mark.parametrize("fill", [-1e34, 9.96921e36, -9999])
def test_undeclared_fills_and_masks_that_differ_by_run(fill):
    fields = stack(TABLE).astype(np.float32)
    fields[:, 0, 0], fields[3, 2, 3, 4] = fill, fill
    runs = ce.Ensemble(fields, TABLE)
    assert runs.problems.empty
    assert runs.limits[0] > 0
    assert runs.limits[1] < 20
    assert (~runs.mask).sum() == 6
    np.testing.assert_array_equal(runs.fields.isnull(), fields == np.float32(fill))


def test_rounded_grids_are_one_grid_but_a_half_cell_shift_is_an_error(tmp_path):
    write_runs(tmp_path, TABLE)
    run = field(*TABLE.loc[5])
    run.assign_coords(x=(AXES["x"] + 1e-4).astype(np.float32)).to_netcdf(tmp_path / "run_5.nc")
    run[:2].to_netcdf(tmp_path / "run_1.nc")
    runs = ce.open_ensemble(tmp_path, parameters=TABLE)
    assert_joined(runs, 11)
    assert "2 z × 4 y × 5 x" in runs.problems.loc[1, "reason"]
    run.assign_coords(x=AXES["x"] + 0.25).to_netcdf(tmp_path / "run_5.nc")
    with pytest.raises(ce.ConfeviError, match=r"run_5\.nc .* shifted"):
        ce.open_ensemble(tmp_path, parameters=TABLE)


def test_five_noisy_repeats_stay_together():
    table = pd.concat([TABLE, *[TABLE[:1] + 1e-5 * i for i in range(4)]], ignore_index=True)
    runs = ce.Ensemble(stack(table) + np.random.default_rng(0).normal(0, 0.01, (16, 3, 4, 5)), table)
    assert len(runs) == 16
    assert len(set(runs.groups)) == 12
    sides = {int(np.isin([0, 12, 13, 14, 15], split(runs.groups, 0.4, seed)[1]).sum()) for seed in range(20)}
    assert sides == {0, 5}


def test_a_change_of_units_changes_nothing_that_a_model_sees():
    plain, scaled = ce.Ensemble(stack(TABLE), TABLE), ce.Ensemble(stack(TABLE), TABLE * [1e-5, 1e9])
    np.testing.assert_allclose(scaled.space.to_unit(scaled.designs), plain.space.to_unit(plain.designs), atol=1e-12)
    assert scaled.groups.tolist() == plain.groups.tolist() == list(range(12))


@pytest.mark.parametrize("slab", [1e12, 2e12])
def test_values_near_1e12_with_a_constant_slab(slab):
    fields = 1e12 + stack(TABLE)
    fields[:, 0] = slab
    runs = ce.Ensemble(fields, TABLE)
    assert len(set(runs.fingerprints)) == 12
    np.testing.assert_array_equal(runs.fields, fields)


def test_other_runs_conform_to_a_grid():
    labelled = xr.DataArray(stack(TABLE), {"run": TABLE.index.values, **AXES})
    runs = ce.Ensemble(labelled, TABLE)
    turned = ce.Ensemble(labelled.transpose("run", "x", "y", "z")[..., ::-1], TABLE[["b", "a"]])
    conformed = turned.conform(runs.grid, runs.space)
    assert_joined(conformed, 12)
    assert conformed.fingerprints == runs.fingerprints


def test_cell_sizes_across_the_date_line():
    run = xr.DataArray(np.ones((2, 4)), {"lat": [0.0, 60.0], "lon": [0.0, 330.0, 340.0, 350.0]})
    grid = ce.Ensemble(xr.concat([run, 2 * run], "run"), {"a": [1, 2]}).grid
    np.testing.assert_allclose(grid.cell_sizes(), [[600] * 4, [300] * 4])

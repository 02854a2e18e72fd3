"""The runs under datasets/, and the script that packs them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from assets.pack_runs import labelled, pack, unpacked

NYX = Path(__file__).parents[1] / "datasets" / "nyx"
CRITICAL_DENSITY = 2.775e11  # in solar masses per cubic megaparsec, at h = 1


@pytest.mark.parametrize("log10", [False, True])
def test_packed_runs_come_back_to_within_a_step(log10, tmp_path):
    random = np.random.default_rng(0)
    values = 10 ** random.uniform(0, 4, (5, 3, 4))
    values[:, 0, 0] = np.nan
    attributes = {"units": "kg/(m s)", "long_name": "viscosity"}
    fields = xr.DataArray(values, {"y": range(3), "x": range(4)}, ("run", "y", "x"), "mu", attributes)
    runs = ce.Ensemble(fields, pd.DataFrame({"a": random.random(5)}))
    pack(labelled(runs, log10=log10, axis_units="m"), tmp_path / "runs.nc")

    back = unpacked(tmp_path / "runs.nc")
    np.testing.assert_allclose(back.fields, values, **({"rtol": 1e-4} if log10 else {"atol": 0.1}))
    np.testing.assert_array_equal(back.designs, runs.designs)
    assert (back.fields.name, back.fields.attrs, back.fields.x.units) == ("mu", attributes, "m")


def test_each_nyx_run_holds_the_baryons_that_its_cosmology_states():
    runs = unpacked(NYX / "test.nc")
    expected = CRITICAL_DENSITY * runs.parameters.OmB * runs.parameters.h**2
    np.testing.assert_allclose(runs.fields.mean(["z", "y", "x"]), expected, rtol=1e-5)

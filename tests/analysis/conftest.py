import numpy as np
import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from tests.analysis.odd import ODD, odd_runs
from tests.fronts import front_runs


@pytest.fixture(scope="session", params=ODD)
def odd(request):
    """A cross-validated model on an unusual grid, and its name."""
    return ce.fit(odd_runs(request.param, 24, 0), model="latent", progress=False), request.param


@pytest.fixture(scope="session", params=["cnn", ce.Paper(ch=2, k=1)], ids=["cnn", "paper"])
def network(request):
    train, calibration = (front_runs(count, seed, (4, 6, 8)) for count, seed in ((11, 0), (19, 1)))
    return ce.fit(train, calibration=calibration, model=request.param, time_budget=0.5, progress=False)


@pytest.fixture(scope="session")
def plane():
    """A model, exact to rounding, of the field a + b·x on 0 ≤ x ≤ 1, where a < b."""
    designs = pd.DataFrame(np.sort(np.random.default_rng(0).random((30, 2))), columns=["a", "b"])
    x = np.linspace(0, 1, 21)
    fields = xr.DataArray(designs[["a"]].to_numpy() + designs[["b"]].to_numpy() * x, {"x": x}, ("run", "x"))
    runs = ce.Ensemble(fields, designs, ranges={"a": (0, 1), "b": (0, 1)}, constraints=["a < b"], log=False)
    return ce.fit(runs, model="latent", progress=False)

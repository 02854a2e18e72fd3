import pytest

import confevi_core as ce
from tests.fronts import front_runs


@pytest.fixture(scope="session")
def runs():
    return front_runs(60, seed=0)


@pytest.fixture(scope="session")
def surrogate(runs):
    return ce.fit(runs, calibration=front_runs(100, seed=1), model="latent", progress=False)

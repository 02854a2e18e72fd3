import pytest

from tests.fronts import front_runs


@pytest.fixture(scope="session")
def unseen():
    return front_runs(32, seed=2)


@pytest.fixture(scope="session")
def evaluation(surrogate, unseen):
    return surrogate.evaluate(unseen, tolerance=0.03)

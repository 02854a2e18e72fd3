import numpy as np
import pytest

import confevi_core as ce
from tests.fronts import front_designs, front_fields, front_runs

ODD_FIELD = "mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air $x^$ <b>&"
ODD_PARAMETER = "$r_{0$ <x>"


def fitted(runs):
    return ce.fit(runs, model="latent", progress=False)


@pytest.fixture(scope="session")
def flat():
    """Most tests use a 2D model, which draws without OpenGL and so quickly."""
    return fitted(front_runs(24, seed=0, shape=(20, 30)))


@pytest.fixture(scope="session")
def curve():
    return fitted(front_runs(8, seed=0, shape=(40,)))


@pytest.fixture(scope="session")
def odd():
    """Long names with markup in them, tiny values, huge coordinates and a mask."""
    designs = front_designs(8, seed=0)
    fields = (1e-17 * front_fields(designs, (16, 24))).rename(ODD_FIELD).assign_attrs(units="kg m-3 s-1")
    fields = fields.assign_coords(x=("x", np.linspace(1e24, 3e24, 24), {"units": "cm"}))
    fields.values[:, :5, :8] = np.nan
    return fitted(ce.Ensemble(fields, designs.rename(columns={"radius": ODD_PARAMETER, "shift": "long_" * 20})))

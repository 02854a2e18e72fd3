import numpy as np
import pytest

import confevi_core as ce
from confevi_core.analysis.indices import indices
from confevi_core.ensemble.space import ParameterSpace


def assert_matches_differences(surrogate, tolerance):
    space = surrogate.space
    design = space.sample(1, 3).iloc[0].to_dict()
    volumes = surrogate.derivatives(design)
    for item in space.parameters:
        step = 3e-4 * (item.high - item.low)
        above, below = (
            surrogate.predict(design | {item.name: design[item.name] + by}).prediction for by in (step, -step)
        )
        quotient, found = ((above - below) / (2 * step)).values, volumes.sel(parameter=item.name).values
        assert np.array_equal(np.isnan(found), ~surrogate.mask)
        assert np.nansum((found - quotient) ** 2) < tolerance**2 * np.nansum(quotient**2)


def test_derivatives_match_differences(surrogate):
    assert_matches_differences(surrogate, 0.01)


def test_derivatives_on_odd_grids(odd):
    assert_matches_differences(odd[0], 0.01)


def test_derivatives_of_networks(network):
    assert_matches_differences(network, 0.1)  # a step can cross a kink of ReLU


def test_derivatives_per_range(surrogate):
    plain, ranged = surrogate.derivatives(), surrogate.derivatives(per_range=True)
    np.testing.assert_allclose(ranged.sel(parameter="radius"), 0.5 * plain.sel(parameter="radius"), rtol=1e-5)
    assert ranged.dims == ("parameter", "z", "y", "x")


def ishigami(units):
    a, b, c = (2 * np.pi * units - np.pi).T
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


CUBE = ParameterSpace.declare(dict.fromkeys("abc", (0, 1)))
ORDERED = ParameterSpace.declare(dict.fromkeys("ab", (0, 1)), ["a < b"])


@pytest.mark.parametrize(
    ("function", "space", "first", "total"),
    [
        (ishigami, CUBE, [0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]),
        (lambda units: units.sum(1), ORDERED, [0.75, 0.75], [0.25, 0.25]),
        (lambda units: units[:, 0], ORDERED, [1, 0.25], [0.75, 0]),
    ],
)
def test_indices_and_their_error_bars_match_known_ones(function, space, first, total):
    def checked(units):
        assert space.valid(units).all()
        return function(units)

    tables = [indices(checked, space, 512, seed) for seed in range(12)]
    for name, known in (("first", first), ("total", total)):
        found, bars = (np.array([table[column] for table in tables]) for column in (name, f"{name}_error"))
        np.testing.assert_allclose(found.mean(0), known, atol=0.035)
        assert (np.abs(found - known) <= bars + 1e-9).mean() > 0.8
        assert bars.max() < 0.2


def test_indices_of_a_model(plane):
    # It is proportional to 2a + b, of variance 7/18. Given the other, 2a has a mean variance of 1/6, and b of 1/24.
    table = plane.sensitivity("integral", samples=2048)
    np.testing.assert_allclose(table["total"], [3 / 7, 3 / 28], atol=0.04)


def test_a_constant_quantity_and_too_few_samples_are_refused(plane):
    with pytest.raises(ce.ConfeviError, match="0 at every design"):
        plane.sensitivity(ce.Quantity("volume_above", threshold=9), samples=64)
    with pytest.raises(ce.ConfeviError, match="from 64"):
        plane.sensitivity("mean", samples=3)

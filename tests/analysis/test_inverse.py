import numpy as np
import pytest
from scipy.spatial.distance import pdist

import confevi_core as ce
from tests.fronts import front_designs, front_fields, front_runs


def misfit(surrogate, design, observed):
    return np.linalg.norm(surrogate.predict(design).prediction - observed) / np.linalg.norm(observed)


def test_the_optimum_lies_on_a_constraint_but_never_past_it(plane):
    def left_heavy(field):
        left, right = field.values[[0, -1]]
        return 4 * left - 2 * right - (left - 0.4) ** 2

    # That is 2(a − b) − (a − 0.4)², which is largest where a = b = 0.4.
    found = plane.search(ce.Quantity(left_heavy), "maximise", count=3)
    assert found.best == pytest.approx({"a": 0.4, "b": 0.4}, abs=0.02)
    assert (found.designs.a < found.designs.b).all()
    assert pdist(found.designs).min() >= 0.25
    assert found.results.prediction.is_monotonic_decreasing
    assert found.results.lower.isna().all()


def test_minimise_and_target(plane):
    assert plane.search("mean", "minimise", count=1).best == pytest.approx({"a": 0, "b": 0}, abs=0.01)
    found = plane.search("mean", 0.6, count=2)
    np.testing.assert_allclose(found.designs.a + found.designs.b / 2, 0.6, atol=2e-3)
    assert found.results.decision.tolist() == plane.assess(found.designs).decision.tolist()
    assert "Coverage is not promised" in repr(found)


def test_a_pessimistic_search_finds_a_better_bound(surrogate):
    plain, careful = (
        surrogate.search("maximum", 3.0, pessimistic=flag, count=1).results.iloc[0] for flag in (False, True)
    )
    assert max(careful.upper - 3, 3 - careful.lower) < max(plain.upper - 3, 3 - plain.lower)


def test_a_match_fits_at_least_as_well_as_the_true_design(surrogate):
    designs = front_designs(3, seed=9)
    for design, observed in zip(designs.to_dict("records"), front_fields(designs), strict=True):
        found = surrogate.match(observed.transpose("x", "z", "y"), count=2)
        assert found.results.misfit[1] == pytest.approx(misfit(surrogate, found.best, observed), rel=1e-3)
        assert found.results.misfit[1] <= misfit(surrogate, design, observed)
        assert found.best == pytest.approx(design, abs=0.05)


def test_a_few_observed_cells_are_enough(odd):
    surrogate, design = odd[0], {"place": 0.4, "height": 3.0}
    observed = surrogate.predict(design).prediction.values
    observed.ravel()[np.arange(observed.size) % 7 > 0] = np.nan
    assert surrogate.match(observed, count=1).best == pytest.approx(design, rel=0.02)


def test_networks_are_searched_and_extended_too(network):
    design = network.space.defaults
    assert network.match(network.predict(design).prediction, count=1).results.misfit[1] < 0.01
    assert (
        network.search("mean", "maximise", count=1).results.prediction[1] >= network.quantity("mean", design).prediction
    )
    assert len(network.suggest(2)) == 2


def test_an_uncalibrated_model_gives_no_bounds_and_approves_nothing():
    raw = ce.fit(front_runs(8, 0, (5, 6)), model="latent", progress=False)
    results = raw.search("mean", "maximise", count=2).results
    assert results.upper.isna().all()
    assert "APPROVED" not in results.decision.tolist()
    with pytest.raises(ce.ConfeviError, match="at least 20 independent runs"):
        raw.search("mean", "maximise", pessimistic=True)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda model: model.search("mean", "best"), "The goal must be"),
        (lambda model: model.search("mean", np.nan), "The goal must be"),
        (lambda model: model.search("mean", 1, count=0), "number of candidates"),
        (lambda model: model.search("mean", 1, tolerance=-1), "tolerance"),
        (lambda model: model.match(np.ones(5)), "shape"),
        (lambda model: model.match(np.full(21, np.nan)), "no value"),
        (lambda model: model.match("field.nc"), "array of numbers"),
    ],
)
def test_refusals(plane, ask, words):
    with pytest.raises(ce.ConfeviError, match=words):
        ask(plane)

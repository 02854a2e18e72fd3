import numpy as np
import pandas as pd
import pytest

import confevi_core as ce
from confevi_core import fitting, scratch
from tests.fronts import front_designs, front_fields, front_runs

FLAT = (8, 10)
NEW = front_designs(150, seed=9)


def fit(fields, designs, **options):
    return ce.fit(ce.Ensemble(fields, designs, **options), model="latent", progress=False)


def coverage(answer, truth):
    return float(((answer.lower.values <= truth) & (truth <= answer.upper.values)).mean())


def test_over_100_runs_are_split_and_calibrated():
    surrogate = ce.fit(front_runs(130, 0, FLAT), model="latent", progress=False)
    assert surrogate.runs.split.value_counts().to_dict() == {"train": 91, "calibration": 39}
    assert "at least 90%" in surrogate.promise()


def test_20_to_100_runs_are_cross_validated_and_say_so():
    answers = [
        ce.fit(front_runs(30, seed, FLAT), progress=False).predict(NEW, confidence_level=0.8) for seed in range(3)
    ]
    assert "Approximate" in answers[0].attrs["promise"]
    assert 0.74 < np.mean([coverage(answer, front_fields(NEW, FLAT).values) for answer in answers]) < 0.9


def test_under_20_runs_give_raw_intervals_and_approve_nothing():
    surrogate = ce.fit(front_runs(8, 0, FLAT), progress=False)
    assert surrogate.predict(NEW).attrs["guarantee"] == "none"
    assert "not calibrated" in surrogate.promise()
    assert "APPROVED" not in set(surrogate.assess(NEW, tolerance=100).decision)
    with pytest.raises(ce.ConfeviError, match="at least 20"):
        surrogate.predict(NEW, guarantee="voxel")


def test_a_change_of_units_changes_no_answer():
    designs, factors = front_designs(30, 0), pd.Series({"radius": 1e-5, "strength": 1e9, "shift": 1.0})
    fields = front_fields(designs, FLAT).astype(float)
    plain, converted = fit(fields, designs).predict(NEW), fit(fields * 1e-20, designs * factors).predict(NEW * factors)
    np.testing.assert_allclose(converted.prediction * 1e20, plain.prediction, rtol=1e-4)
    np.testing.assert_allclose(converted.upper * 1e20, plain.upper, rtol=5e-3)


@pytest.mark.parametrize(("dtype", "gain"), [("float64", 1.0), ("float32", 1e11)])
def test_values_near_1e12_with_a_constant_slab(dtype, gain):
    def lifted(designs):
        fields = 1e12 + gain * front_fields(designs, FLAT).values.astype(float)
        fields[:, :2] = 1.234e12
        return fields.astype(dtype)

    designs = front_designs(50, 0)
    answer, truth = fit(lifted(designs), designs).predict(NEW), lifted(NEW)
    assert (answer.prediction.values[:, :2] == truth[:, :2]).all()
    assert not answer.width.values[:, :2].any()
    assert np.abs(answer.prediction.values - truth).mean() < 0.03 * gain
    assert 0.84 < coverage(answer.isel(y=slice(2, None)), truth[:, 2:]) < 0.97


def test_noisy_repeats_count_once_and_are_averaged():
    designs = front_designs(30, 0).iloc[[*range(30), 0, 0, 0, 0]].reset_index(drop=True)
    clean = front_fields(designs, FLAT).values
    surrogate = fit(clean + 0.1 * np.random.default_rng(0).normal(size=clean.shape), designs)
    assert surrogate.calibration.runs == 30
    assert np.std(surrogate.predict(designs.iloc[0]).prediction.values - clean[0]) < 0.07


@pytest.mark.parametrize("decades", [1, 8])
def test_bounds_of_a_positive_field_stay_positive(decades):
    designs = front_designs(25, 0)
    surrogate = fit(10 ** (decades * (front_fields(designs, FLAT) - 2.5) / 2), designs, log=decades > 1)
    answer = surrogate.predict(NEW.assign(radius=NEW.radius * 3), guarantee="none", confidence_level=0.999)
    assert (answer.lower > 0).all()
    assert surrogate.runs.error.mean() < 5  # some held-out fronts are misplaced, but none by decades
    assert ("median" in answer.attrs["promise"]) == (decades > 1)


def test_answers_are_nan_exactly_where_any_run_is_masked():
    designs, others = front_designs(30, 0), front_designs(20, 1)
    fields, held = front_fields(designs, FLAT), front_fields(others, FLAT)
    fields[:, 0, 0] = held[:, 0, 0] = fields[3, 1, 1] = held[4, 2, 2] = np.nan
    surrogate = ce.fit(ce.Ensemble(fields, designs), calibration=ce.Ensemble(held, others), progress=False)
    for values in surrogate.predict(NEW.iloc[0]).values():
        assert np.argwhere(values.isnull().values).tolist() == [[0, 0], [1, 1], [2, 2]]


def test_a_fit_says_plainly_when_it_has_no_skill(surrogate):
    noise = fit(np.random.default_rng(0).normal(size=(30, 8, 8)), front_designs(30, 0))
    assert "no better than the ensemble mean" in repr(noise)
    assert noise.skill < 0.05
    assert surrogate.skill > 0.95


def test_runs_that_do_not_fit_in_memory_give_the_same_model(monkeypatch):
    runs = front_runs(25, 0, FLAT)
    expected = ce.fit(runs, progress=False).predict(NEW)
    monkeypatch.setattr(scratch, "IN_MEMORY", 0)
    assert ce.fit(runs, progress=False).predict(NEW).equals(expected)


def test_a_failed_calibration_keeps_the_model(monkeypatch):
    def fail(*_, **__):
        raise OSError("the disk is full")

    monkeypatch.setattr(fitting, "calibrated", fail)
    with pytest.warns(fitting.CalibrationWarning, match="the disk is full"):
        surrogate = ce.fit(front_runs(25, 0, FLAT), calibration=front_runs(20, 1, FLAT), progress=False)
    assert surrogate.skill > 0.9
    assert surrogate.levels() == ()
    assert "the disk is full" in surrogate.calibration_failure


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "gp"}, "one of auto"),
        ({"time_budget": -1}, "time budget"),
        ({"seed": 0.5}, "seed"),
        ({"device": "tpu"}, "no device 'tpu'"),
        ({"calibration": "runs.nc"}, "must be an Ensemble"),
    ],
)
def test_bad_options_are_named(runs, options, cause):
    with pytest.raises(ce.ConfeviError, match=cause):
        ce.fit(runs, **options)


def test_too_few_runs_are_refused(runs):
    with pytest.raises(ce.ConfeviError, match="at least 3"):
        ce.fit(runs.select([0, 1]))

import numpy as np
import pytest

import confevi_core as ce
from tests.fronts import front_designs, front_runs

NEW = front_designs(20, seed=5)


def fitted(count, noise=0.0):
    return ce.fit(front_runs(count, 0, (16, 20), noise), model="latent", progress=False)


def rms(field):
    return float(np.sqrt((field**2).mean()))


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_aleatoric_uncertainty_recovers_injected_noise(noise):
    aleatoric = fitted(80, noise).predict(NEW).aleatoric
    assert float(aleatoric.median()) == pytest.approx(noise, rel=0.2)
    assert rms(aleatoric) == pytest.approx(noise, rel=0.2)


def test_epistemic_uncertainty_falls_with_runs_and_grows_outside_the_design():
    few, many = fitted(25), fitted(90)
    inside = rms(many.predict(NEW).epistemic)
    assert inside < 0.7 * rms(few.predict(NEW).epistemic)
    assert rms(many.predict(NEW.assign(shift=1.0)).epistemic) > 2 * inside
    assert rms(many.predict(NEW).aleatoric) < inside  # these runs have no noise


def test_uncertainty_follows_the_front_better_than_a_fixed_map(surrogate):
    test = front_runs(40, seed=7)
    answer = surrogate.predict(test.parameters)
    errors = np.abs(answer.prediction.values - test.fields.values)
    moving = np.mean(
        [np.corrcoef(e.ravel(), u.ravel())[0, 1] for e, u in zip(errors, answer.epistemic.values, strict=True)]
    )
    fixed = np.mean([np.corrcoef(e.ravel(), errors.mean(0).ravel())[0, 1] for e in errors])
    assert moving > fixed + 0.1
